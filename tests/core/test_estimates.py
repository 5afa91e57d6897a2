import numpy as np
import pytest
from scipy import stats

from ssmil_spark.core.estimates import Outcomes
from ssmil_spark.selection.held_out import HeldOutScores
from ssmil_spark.selection.thresholds import OperatingPoint


def outcomes(true, false, missed, rest, weights=(1, 1)):
    counts = [true, false, missed, rest]
    flagged, labels = (np.repeat(own, counts) for own in ([True, True, False, False], [1, 0, 1, 0]))
    return Outcomes.of(flagged, labels, np.where(flagged, *weights).astype(float))


def test_with_equal_weights_the_intervals_are_jeffreys_s():
    estimate = outcomes(18, 6, 9, 70).estimate()
    assert (estimate.precision, estimate.recall, estimate.missed) == (18 / 24, 18 / 27, 9)
    assert estimate.precision_interval == pytest.approx(stats.beta(18.5, 6.5).interval(0.95))
    assert estimate.recall_interval == pytest.approx(stats.beta(18.5, 9.5).interval(0.95))


def test_finding_nobody_does_not_show_that_nobody_is_missed():
    estimate = outcomes(20, 5, 0, 25, weights=(2, 400)).estimate()
    assert estimate.recall == 1 and estimate.recall_interval[0] < 0.1
    assert estimate.missed_interval[1] == pytest.approx(
        10_000 * stats.beta(0.5, 25.5).ppf(0.975), rel=0.1
    )


def test_a_perfect_ranking_has_an_interval_whatever_the_weights():
    for weights in np.random.default_rng(0).random((50, 2, 20)) * 30:
        separated = weights * [np.arange(20) >= 10, np.arange(20) < 10]
        assert HeldOutScores(-np.arange(20.0), *separated).auc_interval == pytest.approx((1, 1))


def test_an_operating_point_s_intervals_take_in_the_cuts_beside_it():
    positives = np.array([1.0] * 16 + [1, 0] * 4 + [0] * 40)
    scores = HeldOutScores(-np.arange(64.0), 1 - positives, positives)
    point = OperatingPoint.of(scores, scores.thresholds[15]).estimate
    # Of the 20 positives, 12 are among the first 16 - 4 users, and 18 among the first 16 + 4.
    ends = stats.beta(12.5, 8.5).ppf(0.025), stats.beta(18.5, 2.5).ppf(0.975)
    assert point.recall == 0.8 and point.recall_interval == pytest.approx(ends)


def test_precision_at_another_prevalence_is_by_bayes_s_rule():
    estimate = outcomes(40, 5, 10, 45).at_prevalence(0.03).estimate()
    assert estimate.precision == pytest.approx(0.03 * 0.8 / (0.03 * 0.8 + 0.97 * 0.1))
    assert estimate.recall == pytest.approx(0.8)


def test_the_intervals_cover_the_truth_in_stratified_draws():
    sizes, shares, drawn = np.array(
        [[200, 300, 1500, 8000], [0.9, 0.5, 0.1, 0.02], [20, 20, 30, 30]]
    )
    positives, drawn = sizes * shares, drawn.astype(int)
    truths = positives[:2].sum() / 500, positives[:2].sum() / positives.sum(), positives[2:].sum()
    random, strata, covered = np.random.default_rng(0), np.repeat(range(4), drawn), []
    for _ in range(1000):
        labels = random.random(len(strata)) < shares[strata]
        own = Outcomes.of(strata < 2, labels, (sizes / drawn)[strata]).estimate()
        intervals = own.precision_interval, own.recall_interval, own.missed_interval
        covered.append(
            [low <= true <= high for true, (low, high) in zip(truths, intervals, strict=True)]
        )
    assert (np.mean(covered, axis=0) >= 0.93).all()
