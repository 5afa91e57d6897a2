"""Choosing the values that the user left open."""

import logging
import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from ssmil_spark.solver.arrays import Floats
from ssmil_spark.solver.bags import POSITIVE, UNLABELLED
from ssmil_spark.solver.design import Design
from ssmil_spark.solver.scores import HeldOutScores
from ssmil_spark.solver.settings import PAPER_SHARPNESS, Choice, Settings
from ssmil_spark.solver.validation import FOLDS, TIE, Trial, Validation

log = logging.getLogger(__name__)

LEAST_PER_CLASS = 2 * FOLDS
# Below the first, pooling is all but a mean, and the top message no longer decides.
_SHARPNESSES = (0.5, 2.0, PAPER_SHARPNESS)
_ENCODER_WEIGHT = 0.5
_L2_PER_SPREAD = 0.1
_STEP = 3.0
_MOST_STEPS = 7
# Unlabelled users must win by this share of the loss, or chance alone would often let them in.
_UNLABELLED_MARGIN = 0.02
_LEAST_SAMPLED_PER_CLASS = 1000


@dataclass(frozen=True)
class Outcome:
    choice: Choice
    reason: str
    start: Floats | None = None
    scores: HeldOutScores | None = None
    passes: int = 0
    trials: list[dict[str, Any]] = field(default_factory=list)


def choose(design: Design, settings: Settings) -> Outcome:
    rarer = int(design.users[:UNLABELLED].min())
    if rarer < LEAST_PER_CLASS:
        kind = "positive" if rarer == design.users[POSITIVE] else "negative"
        shortage = (
            f"only {rarer} labelled {'user is' if rarer == 1 else 'users are'} {kind}: label at "
            f"least {LEAST_PER_CLASS - rarer} more, so that the model can be tuned and tested"
        )
        log.warning("%s", shortage)
    if settings.l1 is not None:
        return Outcome(_as_given(design, settings), "l1 was given, so there was no search")
    if rarer < LEAST_PER_CLASS:
        return Outcome(_safe(design, settings), f"safe values, without a search: {shortage}")

    labelled_messages = design.messages[:UNLABELLED].sum()
    share = min(
        1.0, max(settings.search_messages / labelled_messages, _LEAST_SAMPLED_PER_CLASS / rarer)
    )
    validation = Validation(design, settings, share)
    if settings.l1_grid:
        for l1 in sorted(settings.l1_grid, reverse=True):
            validation.loss(replace(_as_given(design, settings), l1=l1, nu=0.0))
        winner = validation.best
    else:
        _explore(validation, design, settings, share)
        winner = validation.sparsest_of_the_best
    winner = _with_unlabelled(validation, winner, design, settings)
    sample = f" on {share:.0%} of the users" if share < 1 else ""
    reason = (
        f"of {len(validation.trials)} candidates in {FOLDS}-fold cross-validation{sample}, this "
        f"has a log loss of {winner.loss:.4f}"
    ) + ("" if settings.l1_grid else f", and is the sparsest within {TIE:.1%} of the lowest")
    trials = [_described(trial) for trial in validation.trials.values()]
    start = np.mean(winner.thetas, axis=0)
    return Outcome(winner.choice, reason, start, winner.scores, validation.trace.passes, trials)


def _as_given(design: Design, settings: Settings) -> Choice:
    return Choice(
        weighting=settings.weighting or "counts",
        standardization=bool(settings.standardization),
        size_term=bool(settings.size_term),
        encoder_weight=_ENCODER_WEIGHT,
        l1=settings.l1 or 0.0,
        l2=settings.l2 or 0.0,
        nu=design.modest_nu if settings.nu is None else settings.nu,
        a=settings.a or PAPER_SHARPNESS,
        b=settings.b,
    )


def _forms(design: Design, settings: Settings) -> list[Choice]:
    """The weightings worth trying on this kind of data, the safest first."""
    kind = design.value_kind
    weightings = ["counts"] if kind == "numbers" else ["tfidf", "pivoted", "presence"]
    weightings += ["counts"] if kind == "counts" else []
    scalings = [True, False] if kind == "numbers" else [False]
    sharpness = PAPER_SHARPNESS if settings.solver == "nssm" else _SHARPNESSES[1]
    base = replace(_as_given(design, settings), nu=0.0, a=settings.a or sharpness)
    return [
        replace(base, weighting=weighting, standardization=standardization)
        for weighting in ([settings.weighting] if settings.weighting else weightings)
        for standardization in (
            scalings if settings.standardization is None else [settings.standardization]
        )
    ]


def _with_usual_l2(design: Design, settings: Settings, form: Choice, share: float) -> Choice:
    design.apply(form, share)
    return replace(form, l2=_L2_PER_SPREAD * design.spread(form)) if settings.l2 is None else form


def _safe(design: Design, settings: Settings) -> Choice:
    choice = _with_usual_l2(design, settings, _forms(design, settings)[0], 1.0)
    # Without any penalty, a few labels would be separated by unbounded weights.
    return replace(choice, l1=0.0 if choice.l2 else 0.1, nu=settings.nu or 0.0)


def _explore(validation: Validation, design: Design, settings: Settings, share: float) -> None:
    """One value at a time: the form, A, the encoder's weight and λ, each with its own λ₂."""

    def tune_l2(choice: Choice) -> None:
        validation.loss(choice)
        if settings.l2 is None:
            _walk(validation, lambda k: replace(choice, l2=choice.l2 / _STEP**k))
        elif choice.l1:
            _walk(validation, lambda k: replace(choice, l1=choice.l1 / _STEP**k))

    size_term = settings.size_term is not False and design.messages.sum() > design.users.sum()
    for form in _forms(design, settings):
        form = _with_usual_l2(design, settings, replace(form, size_term=bool(size_term)), share)
        tune_l2(form if form.l2 else replace(form, l1=1.0))
    if (
        settings.a is None
        and settings.solver == "sssm"
        and design.messages.sum() > design.users.sum()
    ):
        leader = validation.best.choice
        for a in _SHARPNESSES:
            tune_l2(replace(leader, a=a))
    if design.embedding.stop > design.embedding.start:
        leader = validation.best.choice
        _walk(validation, lambda k: replace(leader, encoder_weight=_ENCODER_WEIGHT * 2.0**k))
        tune_l2(validation.best.choice)
    if (leader := validation.best.choice).l2:
        # λ is matched to λ₂ as the widths of their priors are, and takes over some of its work.
        sparse = replace(leader, l2=leader.l2 / _STEP) if settings.l2 is None else leader
        _walk(validation, lambda k: replace(sparse, l1=math.sqrt(leader.l2) / _STEP**k))
        if validation.best.choice.l1 and settings.l2 is None:
            tune_l2(validation.best.choice)


def _walk(validation: Validation, candidate: Callable[[int], Choice]) -> None:
    """From candidate 0, step in whichever direction lowers the loss, for as long as it does."""
    for direction in (1, -1):
        steps, loss = 0, validation.loss(candidate(0))
        while steps < _MOST_STEPS:
            previous, loss = loss, validation.loss(candidate(direction * (steps + 1)))
            if loss > previous * (1 - TIE / 3):
                break
            steps += 1
        if steps:
            return


def _with_unlabelled(
    validation: Validation, winner: Trial, design: Design, settings: Settings
) -> Trial:
    if settings.nu == 0 or not design.users[UNLABELLED]:
        return replace(winner, choice=replace(winner.choice, nu=settings.nu or 0.0))
    for nu in [settings.nu] if settings.nu else [design.modest_nu, _STEP * design.modest_nu]:
        choice = replace(winner.choice, nu=nu)
        trial = validation.trials[choice] = validation.run(choice, winner, bool(settings.nu))
        if not settings.nu and trial.loss > (1 - _UNLABELLED_MARGIN) * winner.loss:
            break
        winner = trial
    return winner


def _described(trial: Trial) -> dict[str, Any]:
    outcome = {"folds": len(trial.losses), "log_loss": trial.loss, "nonzeros": trial.nonzeros}
    return asdict(trial.choice) | outcome | {"auc": trial.scores.auc}
