"""Choosing the values that the user left open."""

import logging
import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from statistics import median_high
from typing import Any

import numpy as np

from ssmil_spark.core.arrays import Floats
from ssmil_spark.core.bags import POSITIVE, UNLABELLED
from ssmil_spark.core.features import EMBEDDING
from ssmil_spark.selection.design import EVERYONE, Design, Sample
from ssmil_spark.selection.held_out import HeldOutScores
from ssmil_spark.selection.settings import PAPER_SHARPNESS, Hyperparameters, Settings
from ssmil_spark.selection.validation import FOLDS, Trial, Validation

log = logging.getLogger(__name__)

_LEAST_PER_CLASS = 2 * FOLDS
_LEAST_SAMPLED_PER_CLASS = 1000
_FIRST_SHARPNESS = 2.0
# Any softer, pooling is all but a mean, and the top message no longer decides.
_SOFTEST = 0.5
_ENCODER_WEIGHT = 0.5
_L2_PER_SPREAD = 0.05
_STEP = 3.0
_MOST_STEPS = 6
# The total weight of the unlabelled users with pseudo-labels, as a multiple of the labelled.
_PSEUDO_LABEL_WEIGHT = 2.0


@dataclass(frozen=True)
class Outcome:
    choice: Hyperparameters
    reason: str
    sample: Sample = EVERYONE  # for the final fit
    start: Floats | None = None
    scores: HeldOutScores | None = None
    passes: int = 0
    trials: list[dict[str, Any]] = field(default_factory=list)


def choose(design: Design, settings: Settings) -> Outcome:
    rarer = int(design.census.users[:UNLABELLED].min())
    if rarer < _LEAST_PER_CLASS:
        kind = "positive" if rarer == design.census.users[POSITIVE] else "negative"
        shortage = (
            f"only {rarer} labelled {'user is' if rarer == 1 else 'users are'} {kind}: label at "
            f"least {_LEAST_PER_CLASS - rarer} more, so that the model can be tuned and tested"
        )
        log.warning("%s", shortage)
    if settings.l1 is not None:
        return Outcome(_as_given(design, settings), "l1 was given, so there was no search")

    if rarer < _LEAST_PER_CLASS and settings.l1_grid:
        middle = replace(_as_given(design, settings), l1=median_high(settings.l1_grid))
        return Outcome(middle, f"the middle of the grid, without a search: {shortage}")

    wanted = settings.search_messages
    sample = Sample(
        min(
            1.0,
            max(
                wanted / design.census.messages[:UNLABELLED].sum(), _LEAST_SAMPLED_PER_CLASS / rarer
            ),
        ),
        min(1.0, wanted / max(design.census.messages[UNLABELLED], 1)),
    )
    if rarer < _LEAST_PER_CLASS:
        safe = _first_guess(design, settings, _forms(design, settings, sample)[0], sample)
        safe = replace(safe, nu=settings.nu or 0.0)
        return Outcome(safe, f"safe values, without a search: {shortage}", _final(safe, sample))
    return _search(design, settings, sample)


def _search(design: Design, settings: Settings, sample: Sample) -> Outcome:
    validation = Validation(design, settings, sample)
    if settings.l1_grid:
        for l1 in sorted(settings.l1_grid, reverse=True):
            validation.trial(replace(_as_given(design, settings), l1=l1, nu=0.0))
    else:
        _explore(validation, design, settings, sample)
    _try_unlabelled(validation, design, settings)

    winner = validation.leader
    final = _final(winner.choice, sample)
    where = f" on {sample.labelled:.0%} of the users" if sample.labelled < 1 else ""
    reason = (
        f"of {len(validation.trials)} candidates in {FOLDS}-fold cross-validation{where}, none had "
        f"a log loss clearly below this one's {winner.loss:.4f}"
    )
    return Outcome(
        winner.choice,
        reason,
        final,
        np.mean(winner.thetas, axis=0),
        validation.one_fold_of(final) if sample.labelled < 1 else winner.scores,
        validation.trace.passes,
        [_described(trial) for trial in validation.trials.values()],
    )


def _final(choice: Hyperparameters, sample: Sample) -> Sample:
    """The final fit takes all labelled users, and all others too if the paper's term is on."""
    return EVERYONE if choice.nu and not choice.guessed else Sample(1.0, sample.unlabelled)


def _as_given(design: Design, settings: Settings) -> Hyperparameters:
    return Hyperparameters(
        weighting=settings.weighting or "counts",
        standardization=bool(settings.standardization),
        size_term=bool(settings.size_term),
        encoder_weight=_ENCODER_WEIGHT,
        l1=settings.l1 or 0.0,
        l2=settings.l2 or 0.0,
        nu=design.census.default_nu if settings.nu is None else settings.nu,
        a=settings.a or PAPER_SHARPNESS,
        b=settings.b,
    )


def _forms(design: Design, settings: Settings, sample: Sample) -> list[Hyperparameters]:
    """The weightings worth trying on this kind of data, the safest first."""
    kind = design.census.value_kind
    weightings = ["counts"] if kind == "numbers" else ["tfidf", "pivoted", "presence"]
    weightings += ["counts"] if kind == "counts" else []
    scalings = [False]
    if kind == "numbers":  # standardizing inflates nearly constant columns, so it must be needed
        design.apply(plain := replace(_as_given(design, settings), weighting="counts"), sample)
        scalings = [False, True] if design.evenly_scaled(plain) else [True, False]
    sharpness = PAPER_SHARPNESS if settings.solver == "nssm" else _FIRST_SHARPNESS
    base = replace(_as_given(design, settings), nu=0.0, a=settings.a or sharpness)
    return [
        replace(base, weighting=weighting, standardization=standardization)
        for weighting in ([settings.weighting] if settings.weighting else weightings)
        for standardization in (
            scalings if settings.standardization is None else [settings.standardization]
        )
    ]


def _first_guess(
    design: Design,
    settings: Settings,
    form: Hyperparameters,
    sample: Sample,
    strength: float = _L2_PER_SPREAD,
) -> Hyperparameters:
    """`form` with a penalty that suits the scale of its features."""
    design.apply(form, sample)
    l2 = strength * design.spread(form)
    if settings.l2 is None:
        return replace(form, l2=l2)
    return form if form.l2 else replace(form, l1=math.sqrt(l2))


def _explore(validation: Validation, design: Design, settings: Settings, sample: Sample) -> None:
    """In turn: the pooling, the form and the encoder's weight, each with its λ₂; then λ."""

    def tune_penalty(choice: Hyperparameters) -> None:
        if settings.l2 is None:
            _walk(validation, lambda k: replace(choice, l2=choice.l2 / _STEP**k))
        else:  # with no L1 term either, these are all one candidate
            _walk(validation, lambda k: replace(choice, l1=choice.l1 / _STEP**k))

    first, *other_forms = _forms(design, settings, sample)
    tune_penalty(_first_guess(design, settings, first, sample))
    if design.census.messages_per_user > 1:
        # A softer maximum grows with the number of messages, which the size term can undo.
        sized = settings.size_term is not False
        free = settings.a is None and settings.solver == "sssm"
        for a in (_SOFTEST, PAPER_SHARPNESS) if free else (first.a,):
            tune_penalty(replace(validation.leader.choice, a=a, size_term=sized))
    leader = validation.leader.choice
    design.apply(leader, sample)
    strength = leader.l2 / design.spread(leader)
    for form in other_forms:
        form = replace(form, a=leader.a, size_term=leader.size_term)
        candidate = _first_guess(design, settings, form, sample, strength or _L2_PER_SPREAD)
        if validation.trial(candidate).complete:
            tune_penalty(candidate)
    if EMBEDDING in design.census.groups:
        leader = validation.leader.choice
        _walk(validation, lambda k: replace(leader, encoder_weight=_ENCODER_WEIGHT * 2.0**k))
        tune_penalty(validation.leader.choice)
    if validation.leader.choice.l2:
        _raise_l1(validation, l2_is_free=settings.l2 is None)
        if validation.leader.choice.l1:
            tune_penalty(validation.leader.choice)


def _raise_l1(validation: Validation, l2_is_free: bool) -> None:
    """λ is matched to λ₂ as the widths of their priors are, and takes over some of its work."""
    leader, previous = validation.leader.choice, None
    base = replace(leader, l2=leader.l2 / _STEP) if l2_is_free else leader
    for k in range(-1, _MOST_STEPS):
        trial = validation.trial(replace(base, l1=math.sqrt(leader.l2) * _STEP**k))
        falling = previous is None or validation.clearly_below(trial.loss, previous.loss)
        if trial is not validation.leader and not falling:
            return
        previous = trial


def _walk(validation: Validation, candidate: Callable[[int], Hyperparameters]) -> None:
    """From candidate 0, step in whichever direction lowers the loss, while it clearly does."""
    for direction in (1, -1):
        steps, loss = 0, validation.trial(candidate(0)).loss
        while steps < _MOST_STEPS:
            previous, loss = loss, validation.trial(candidate(direction * (steps + 1))).loss
            if not validation.clearly_below(loss, previous):
                break
            steps += 1
        if loss < validation.trial(candidate(0)).loss:
            return


def _try_unlabelled(validation: Validation, design: Design, settings: Settings) -> None:
    leader, unlabelled = validation.leader.choice, int(design.census.users[UNLABELLED])
    if settings.nu:
        validation.trial(replace(leader, nu=settings.nu), imposed=True)
    elif settings.nu is None and unlabelled:
        validation.trial(replace(leader, nu=design.census.default_nu))
        if (
            settings.solver == "sssm"
            and not settings.l1_grid
            and unlabelled > design.census.labelled
        ):
            nu = min(1.0, _PSEUDO_LABEL_WEIGHT * design.census.labelled / unlabelled)
            validation.trial(replace(leader, nu=nu, guessed=True))


def _described(trial: Trial) -> dict[str, Any]:
    outcome = {"folds": len(trial.losses), "log_loss": trial.loss, "nonzeros": trial.nonzeros}
    return asdict(trial.choice) | outcome | {"auc": trial.scores.auc}
