import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.special import expit

from ssmil_spark.core.losses import Loss
from ssmil_spark.datasets.synthetic import draw_bags
from ssmil_spark.experiments.paper.solvers import PrintedSignShard
from ssmil_spark.solver.sssm_requests import Evaluate


def test_the_printed_sign_is_equation_3_with_its_gradient():
    rng = np.random.default_rng(0)
    data = draw_bags(rng, 20, dimensions=3).keeping_labels(np.arange(0))
    shard, theta = PrintedSignShard([data.as_bags()], {"keywords": 3}), rng.standard_normal(4)

    def evaluate(theta, sharpness):
        return Evaluate(Loss(sharpness, sharpness, nu=0.5), theta).answer(shard)

    p = expit(data.maxima(data.features @ theta[:-1] + theta[-1]))
    printed = -np.minimum(np.log(p), np.log(1 - p)).sum()
    assert evaluate(theta, 1e6).loss == pytest.approx(0.5 * printed)
    slopes = approx_fprime(theta, lambda theta: evaluate(theta, 10).loss)
    assert evaluate(theta, 10).gradient == pytest.approx(slopes, abs=1e-4)
