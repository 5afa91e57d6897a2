"""What may be claimed for a model on some users, and what to warn of."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import logit

from ssmil_spark.core.estimates import Outcomes
from ssmil_spark.core.features import message_shares
from ssmil_spark.errors import InputError
from ssmil_spark.model.trained import TrainedModel
from ssmil_spark.selection.thresholds import OperatingPoint, outcomes_at
from ssmil_spark.solver.workers import total
from ssmil_spark.users.profile import Profile

_NEAR_CHANCE, _AUC_MARGIN = 0.6, 0.02
_LEAST_FLAGGED = 5  # labelled users, for a precision
_LENGTH_FACTOR = 2.0
# A model flags somewhat more or fewer than its folds did, since it learned from more users.
_FLAGGED_FACTOR = 1.3
# Posts are unlike the training data's if terms that are so many times rarer in them make up this
# share of its commonest terms' uses. A term is tested if it should be in so many posts, and so many
# terms must be.
_MISSING_SHARE, _RARER, _LEAST_EXPECTED, _LEAST_TERMS = 0.3, 3, 8, 4
_PICKED = (
    "the labelled users are unlike the others, so no figure holds for everyone: "
    "mark the Audit tab of a report, and train again"
)
_LEFT_OVER = (
    "That is not for the users who still wait after a review: the clear cases are gone from them, "
    "and only a new audit gives their figures."
)


@dataclass(frozen=True)
class Expectation:
    point: OperatingPoint | None
    reason: str = ""  # why there is none
    warnings: Sequence[str] = ()
    caveat: str = ""

    def __str__(self) -> str:
        if self.point is None:
            return f"Precision and recall are unknown: {self.reason}."
        return f"On new users like these, expect {self.point}. {self.caveat}".strip()


def model_warnings(model: TrainedModel) -> list[str]:
    if (scores := model.held_out) is None:
        return []
    warnings = []
    if scores.auc < _NEAR_CHANCE or scores.auc_interval[0] <= 0.5:
        warnings.append(
            f"the model may be no better than chance (AUC {scores.auc:.2f} in cross-validation): "
            "label more users, and check the labels"
        )
    if _counts_posts(model):
        warnings.append(
            f"the model is no better than the count of posts, which alone has an AUC of "
            f"{model.checks.count_auc:.2f} beside its {scores.auc:.2f}: label positive and "
            "negative users who post about as much"
        )
    return warnings


def _counts_posts(model: TrainedModel) -> bool:
    if model.held_out is None or model.checks.count_auc is None:
        return False
    return model.checks.count_auc >= max(model.held_out.auc - _AUC_MARGIN, _NEAR_CHANCE)


def on_training_input(model: TrainedModel) -> Expectation:
    """For new users like those that the model was trained on, labelled or not."""
    if model.held_out is None:
        return Expectation(None, "the model was trained without cross-validation")
    warnings = model_warnings(model)
    if model.checks.picked:
        return Expectation(None, _PICKED, warnings)
    if _counts_posts(model):
        return Expectation(None, "the count of posts alone explains the labels", warnings)
    outcomes = outcomes_at(model.held_out, model.threshold)
    if (flagged := int(outcomes.users[1].sum())) < _LEAST_FLAGGED:
        reason = f"cross-validation flagged {flagged} users at this threshold, which is too few"
        return Expectation(None, reason, warnings)
    if not outcomes.weights.sum(axis=0).all():
        return Expectation(None, "the audit has verdicts of one kind only", warnings)
    # An audit makes the figures hold for the whole of an input from which users were picked.
    caveat = "" if model.held_out.survey is None else _LEFT_OVER
    return Expectation(OperatingPoint.of(model.held_out, model.threshold), "", warnings, caveat)


def on_scored_users(
    model: TrainedModel, profiles: Sequence[Profile], flagged: int, prevalence: float | None = None
) -> Expectation:
    known = on_training_input(model)
    if not profiles:
        return Expectation(None, "no user was scored", known.warnings)
    profile = total(profiles)
    if unlike := _unlike_words(model, profile):
        return Expectation(
            None, "these posts are unlike the training data's", [*known.warnings, unlike]
        )
    if known.point is None or model.held_out is None:
        return known
    reason = _unlike_lengths(model, profile)
    if prevalence is None:
        outcomes = outcomes_at(model.held_out, model.threshold)
        reason = reason or _unlike_share(outcomes, flagged, profile.users)
    if reason or not flagged:
        return replace(known, point=None, reason=reason or "no user was flagged")
    return replace(
        known, point=OperatingPoint.of(model.held_out, model.threshold, prevalence, flagged)
    )


def odds_shift(model: TrainedModel, prevalence: float) -> float:
    """What Bayes's rule adds to the model's log odds, where this share of users is positive."""
    if not 0 < prevalence < 1:
        raise InputError(
            f"`prevalence` is a share between 0 and 1, such as 0.03, not {prevalence:g}"
        )
    if model.held_out is None:
        raise InputError(
            "`prevalence` needs cross-validated scores, and this model was trained without a search"
        )
    return float(logit(prevalence) - logit(model.held_out.positive_share))


def _unlike_words(model: TrainedModel, profile: Profile) -> str:
    shares = message_shares(model.linear.idf, model.summary.messages)
    expected = profile.posts * shares[model.linear.commonest]
    tested = expected >= _LEAST_EXPECTED
    missing = tested & (_RARER * profile.holding < expected)
    if tested.sum() < _LEAST_TERMS or expected @ missing < _MISSING_SHARE * (expected @ tested):
        return ""
    return (
        f"the words of these posts are unlike the training data's: {missing.sum()} of its "
        f"{tested.sum()} commonest terms are rare here, so label some of these users and retrain"
    )


def _unlike_lengths(model: TrainedModel, profile: Profile) -> str:
    here, trained = profile.length / profile.users, model.checks.mean_length
    if trained / _LENGTH_FACTOR <= here <= trained * _LENGTH_FACTOR:
        return ""
    return f"these users have {here:.1f} posts each, and the model was tested on {trained:.1f}"


def _unlike_share(outcomes: Outcomes, flagged: int, users: int) -> str:
    low, high = outcomes.flagged_share_interval()
    counts = np.array([[users - flagged, 0.0], [flagged, 0.0]])
    least, most = Outcomes(counts, counts, counts).flagged_share_interval()
    if least <= high * _FLAGGED_FACTOR and most >= low / _FLAGGED_FACTOR:
        return ""
    return (
        f"{flagged / users:.1%} of these users are flagged, and {low:.1%} to {high:.1%} were in "
        "cross-validation; if you know the share of positives, give predict its `prevalence`"
    )
