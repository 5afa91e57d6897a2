import numpy as np
from problems import Problem
from scipy import sparse

from ssmil_spark.selection.census import Census
from ssmil_spark.selection.company import company_vectors
from ssmil_spark.selection.sharing import NO_HINTS

WORDS, TOPICS = 96, 6


def topical(posts=3000):
    """Each post has four words of one topic, and one of any."""
    rng = np.random.default_rng(0)
    topics = rng.integers(TOPICS, size=(posts, 1))
    own = rng.integers(WORDS // TOPICS, size=(posts, 4)) * TOPICS + topics
    words = np.column_stack([own, rng.integers(WORDS, size=posts)]).ravel()
    x = sparse.csr_array((np.ones(len(words)), (np.arange(posts).repeat(5), words)))
    return Problem(x, np.ones(posts, dtype=int), (topics[:, 0] == 0).astype(int))


def test_the_vectors_are_those_of_an_exact_svd_at_any_partitioning():
    problem, found = topical(), []
    for workers in map(problem.workers, (1, 3)):
        keys = NO_HINTS.keys_of(WORDS)
        found.append(company_vectors(workers, Census(workers), np.arange(WORDS), keys)[1])
    np.testing.assert_array_equal(*found)

    present = (problem.x.toarray() > 0).astype(float)
    together = present.T @ present * (1 - np.eye(WORDS))
    contexts = together.sum(axis=0) ** 0.75
    ratios = together / together.sum(axis=1, keepdims=True) / (contexts / contexts.sum())
    u, sigma, _ = np.linalg.svd(np.log(np.maximum(ratios, 1)))
    exact = u[:, :12] * sigma[:12] ** 0.5
    exact /= np.linalg.norm(exact, axis=1, keepdims=True)
    exact -= exact.mean(axis=0)
    exact /= np.linalg.norm(exact, axis=1, keepdims=True)
    assert np.abs(found[0] @ found[0].T - exact @ exact.T).mean() < 0.03


def test_a_keyword_that_no_labelled_user_wrote_is_weighed_by_its_company():
    problem = topical()
    without = np.flatnonzero(problem.x[:, [0, 1]].sum(axis=1) == 0)[:150]
    of_the_topic, of_another = problem.labelled_only_at(without).fit(nu=0).model.coefficients[:2]
    assert of_the_topic > 0.5 and of_another < 0
