"""Choosing the values that the user left open."""

import logging
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from statistics import median_high
from typing import Any

import numpy as np

from ssmil_spark.core.arrays import Floats
from ssmil_spark.core.bags import POSITIVE, UNLABELLED
from ssmil_spark.core.features import EMBEDDING
from ssmil_spark.selection.candidates import as_given, first_guess, forms_of, poolings_of
from ssmil_spark.selection.checks import keywords_set_labelled_apart
from ssmil_spark.selection.design import EVERYONE, Design, Sample
from ssmil_spark.selection.held_out import HeldOutScores
from ssmil_spark.selection.settings import Hyperparameters, Settings
from ssmil_spark.selection.sharing import EXAMPLES, SYMPTOMS
from ssmil_spark.selection.validation import FOLDS, Needs, Trial, Validation

log = logging.getLogger(__name__)

_LEAST_PER_CLASS = 2 * FOLDS
_LEAST_SAMPLED_PER_CLASS = 1000
# Texts are all of one scale, and fewer labels than this cannot better their first penalties.
_LABELS_TO_TUNE_TEXT = 100
# Standard errors between the labelled and the unlabelled users' mean scores. The folds
# share their users, so by chance this is wider than a standard normal.
_ALIKE_ERRORS, _UNLIKE_ERRORS = 2.0, 4.0
_STEP = 3.0
_MOST_STEPS = 6
# The total weight of the unlabelled users with pseudo-labels, as a multiple of the labelled.
_PSEUDO_LABEL_WEIGHT = 2.0
# More than a few times the labelled users' messages add nothing to them.
_GUESSED_PER_LABELLED, _LEAST_GUESSED_MESSAGES = 3, 10_000


@dataclass(frozen=True)
class Outcome:
    choice: Hyperparameters
    reason: str
    sample: Sample = EVERYONE  # for the final fit
    start: Floats | None = None
    scores: HeldOutScores | None = None
    passes: int = 0
    trials: list[dict[str, Any]] = field(default_factory=list)
    picked: bool = False  # see `Checks`


def choose(design: Design, settings: Settings) -> Outcome:
    rarer = int(design.census.users[:UNLABELLED].min())
    if rarer < _LEAST_PER_CLASS:
        log.warning("%s", shortage := _shortage(design))
    if settings.l1 is not None:
        return Outcome(as_given(design, settings), "l1 was given, so there was no search")

    if rarer < _LEAST_PER_CLASS and settings.l1_grid:
        middle = replace(as_given(design, settings), l1=median_high(settings.l1_grid))
        return Outcome(middle, f"the middle of the grid, without a search: {shortage}")

    sample = _sample(design, settings, rarer)
    if rarer < _LEAST_PER_CLASS:
        safe = first_guess(design, settings, forms_of(design, settings, sample)[0], sample)
        factors = design.basis.factors
        safe = replace(safe, symptom_list=SYMPTOMS in factors, examples=EXAMPLES in factors)
        safe = replace(safe, nu=settings.nu or 0.0)
        how = "safe values" if rarer else "the examples alone"
        return Outcome(safe, f"{how}, without a search: {shortage}", _final(safe, sample))
    return _search(design, settings, sample)


def _shortage(design: Design) -> str:
    users = design.census.users[:UNLABELLED]
    if not design.census.has_both_classes:
        return (
            f"the model is untested, and its probabilities only rank users: label at least "
            f"{_LEAST_PER_CLASS} positive and {_LEAST_PER_CLASS} negative users"
        )
    rarer = int(users.min())
    kind = "positive" if rarer == users[POSITIVE] else "negative"
    return (
        f"only {rarer} labelled {'user is' if rarer == 1 else 'users are'} {kind}: label at "
        f"least {_LEAST_PER_CLASS - rarer} more, so that the model can be tuned and tested"
    )


def _sample(design: Design, settings: Settings, rarer: int) -> Sample:
    census, wanted = design.census, settings.search_messages
    labelled = max(
        wanted / max(census.messages[:UNLABELLED].sum(), 1),
        _LEAST_SAMPLED_PER_CLASS / max(rarer, 1),
    )
    if not settings.weighs_unlabelled:
        enough = _GUESSED_PER_LABELLED * int(census.counted_messages[:UNLABELLED].sum())
        wanted = min(wanted, max(enough, _LEAST_GUESSED_MESSAGES))
    return Sample(
        min(1.0, labelled), min(1.0, wanted / max(census.counted_messages[UNLABELLED], 1))
    )


def _search(design: Design, settings: Settings, sample: Sample) -> Outcome:
    validation = Validation(design, settings, sample)
    if settings.l1_grid:
        for l1 in sorted(settings.l1_grid, reverse=True):
            validation.trial(replace(as_given(design, settings), l1=l1, nu=0.0))
    else:
        _explore(validation, design, settings, sample)
    gap = validation.unlabelled_gap()
    _try_unlabelled(validation, design, settings, gap)

    winner, audited = validation.leader, design.census.audited
    picked = not audited and (
        design.given.handpicked or gap > _UNLIKE_ERRORS or keywords_set_labelled_apart(design)
    )
    scores = validation.surveyed_scores() if audited else winner.scores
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
        validation.one_fold_of(final) if sample.labelled < 1 and not audited else scores,
        validation.trace.passes,
        [_described(trial) for trial in validation.trials.values()],
        picked,
    )


def _final(choice: Hyperparameters, sample: Sample) -> Sample:
    """The final fit takes all labelled users, and all others too if the paper's term is on."""
    return EVERYONE if choice.nu and not choice.guessed else Sample(1.0, sample.unlabelled)


def _explore(validation: Validation, design: Design, settings: Settings, sample: Sample) -> None:
    """In turn: the penalties, the pooling, the form, the encoder's weight, what is known, and λ."""

    def tune_penalties(choice: Hyperparameters) -> None:
        def weaker(k: int) -> Hyperparameters:
            l2 = choice.l2 / _STEP**k if settings.l2 is None else choice.l2
            l1 = choice.l1 / _STEP ** (k / 2)
            return replace(choice, l2=l2, l1=l1) if l1 >= weakest_l1 else choice

        if design.hints.learned_vocabulary and design.census.labelled < _LABELS_TO_TUNE_TEXT:
            validation.trial(choice)
        else:
            _walk(validation, weaker)

    first, *other_forms = forms_of(design, settings, sample)
    first = first_guess(design, settings, first, sample)
    # Past one step weaker, words learn single posts by heart. Where users copy each other's posts,
    # cross-validation rewards that, and the model then flags many users for their new ones.
    weakest_l1 = first.l1 / _STEP**0.75 if design.hints.learned_vocabulary else 0.0
    tune_penalties(first)
    for a, mean_weight in poolings_of(design, settings)[1:]:
        candidate = replace(validation.leader.choice, a=a, mean_weight=mean_weight)
        if validation.trial(candidate) is validation.leader:
            tune_penalties(candidate)
    leader = validation.leader.choice
    design.apply(leader, sample)
    strength = leader.l2 / design.spread(leader)
    for form in other_forms:
        form = replace(form, a=leader.a, mean_weight=leader.mean_weight)
        candidate = first_guess(design, settings, form, sample, strength)
        if validation.trial(candidate).complete:
            tune_penalties(candidate)
    if EMBEDDING in design.census.groups:
        leader = validation.leader.choice
        _walk(validation, lambda k: replace(leader, encoder_weight=leader.encoder_weight * 2.0**k))
    if EXAMPLES in design.basis.factors:
        validation.trial(replace(validation.leader.choice, examples=True), Needs.ANY_GAIN)
    if SYMPTOMS in design.basis.factors:
        validation.trial(replace(validation.leader.choice, symptom_list=True), Needs.ANY_GAIN)
    if not design.hints.learned_vocabulary:  # there nearly every word has a weight, whatever λ is
        _raise_l1(validation)


def _raise_l1(validation: Validation) -> None:
    for _ in range(_MOST_STEPS):
        leader = validation.leader.choice
        if validation.trial(replace(leader, l1=leader.l1 * _STEP)) is not validation.leader:
            return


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


def _try_unlabelled(validation: Validation, design: Design, settings: Settings, gap: float) -> None:
    leader, unlabelled = validation.leader.choice, int(design.census.users[UNLABELLED])
    if settings.nu:
        validation.trial(replace(leader, nu=settings.nu), Needs.NOTHING)
    elif settings.nu is None and settings.l1_grid and unlabelled:
        validation.trial(replace(leader, nu=design.census.default_nu))
    elif settings.nu is None and settings.solver == "sssm" and unlabelled > design.census.labelled:
        nu = min(1.0, _PSEUDO_LABEL_WEIGHT * design.census.labelled / unlabelled)
        # They help most where labels are too few to prove it, but only if the share of positives
        # among the labelled users holds for the others.
        needs = Needs.NO_CLEAR_LOSS if gap < _ALIKE_ERRORS else Needs.CLEAR_GAIN
        validation.trial(replace(leader, nu=nu, guessed=True), needs)


def _described(trial: Trial) -> dict[str, Any]:
    outcome = {"folds": len(trial.losses), "log_loss": trial.loss, "nonzeros": trial.nonzeros}
    return asdict(trial.choice) | outcome | {"auc": trial.scores.auc}
