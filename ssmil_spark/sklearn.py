"""A scikit-learn estimator, whose samples are bags: each a list of texts, or a 2-D array."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from ssmil_spark.core.arrays import Floats, Runs
from ssmil_spark.engine.embedded import Embedded
from ssmil_spark.engine.rows import UserRows
from ssmil_spark.errors import InputError
from ssmil_spark.model.options import TrainingOptions
from ssmil_spark.model.prediction import scorer_for
from ssmil_spark.model.training import train_on_posts
from ssmil_spark.users.blocks import KEY, as_labels, user_keys
from ssmil_spark.users.vectors import vector_column


class SSMBagClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """The parameters are those of `ssmil train`, and None leaves one to its default or the search.

    `y` has two classes, and the greater is the positive one. An unlabelled bag has None or NaN,
    or -1 beside two other values. `model_` is what was trained.
    """

    def __init__(
        self,
        *,
        solver: str = "sssm",
        l1: float | None = None,
        l2: float | None = None,
        nu: float | None = None,
        a: float | None = None,
        mean_weight: float | None = None,
        b: float | None = None,
        weighting: str | None = None,
        standardization: bool | None = None,
        size_term: bool | None = None,
        l1_grid: Sequence[float] | None = None,
        search_messages: int | None = None,
        seed: int | None = None,
        as_printed: bool | None = None,
        rho_schedule: str | None = None,
        tol: float | None = None,
        max_iter: int | None = None,
        keywords: Sequence[str] | None = None,
        grammar: str | None = None,
        vocab_size: int | None = None,
        min_users: int | None = None,
        word_pairs: bool | None = None,
        num_workers: int | None = None,
        encoder: str | None = None,
        examples: Sequence[str] | None = None,
        symptoms: str | None = None,
    ) -> None:
        # scikit-learn reads the parameters from this signature, and wants them stored untouched.
        given = dict(locals())
        for name in self._get_param_names():
            setattr(self, name, given[name])

    def fit(self, X: Sequence[Any], y: ArrayLike) -> Self:
        options = TrainingOptions.of(self.get_params())
        classes, labels = _encoded(y, with_examples=options.examples is not None)
        if len(labels) != len(X):
            raise InputError(f"there are {len(X):,} bags and {len(labels):,} labels")
        self.model_, self.classes_ = train_on_posts(_rows(X, labels), options), classes
        return self

    def decision_function(self, X: Sequence[Any]) -> Floats:
        """Each bag's probability less the threshold, so 0 or more where it is flagged."""
        return self.predict_proba(X)[:, 1] - self.model_.threshold

    def predict_proba(self, X: Sequence[Any]) -> Floats:
        probabilities = self.explain(X)["probability"].to_numpy()
        return np.column_stack([1 - probabilities, probabilities])

    def predict(self, X: Sequence[Any]) -> NDArray[Any]:
        """By the model's threshold, which a search need not put at 0.5."""
        flagged = self.explain(X)["prediction"].to_numpy().astype(int)
        return np.asarray(self.classes_[flagged])

    def explain(self, X: Sequence[Any]) -> pd.DataFrame:
        """A row per bag, as `ssmil predict` has per user. `instance` is the top one's place."""
        check_is_fitted(self)
        rows, scorer = scorer_for(_rows(X, np.full(len(X), np.nan)), self.model_)
        bags = pa.concat_tables(rows.map(scorer.users)).sort_by("user_id").to_pandas()
        return bags.drop(columns=["user_id", KEY]).rename(columns={"message_id": "instance"})


def _encoded(y: ArrayLike, with_examples: bool) -> tuple[NDArray[Any], Floats]:
    values = pd.Series(list(np.ravel(np.asarray(y, dtype=object))))
    if values.nunique() == 3:
        values = values.mask(values == -1)
    classes = np.array(sorted(values.dropna().unique()))
    if with_examples and set(classes) < {0, 1}:
        classes = np.array([0, 1])
    if len(classes) != 2:
        raise InputError(f"y must have two classes, not {len(classes)}")
    return classes, np.where(values.isna(), np.nan, values == classes[1])


def _rows(bags: Sequence[Any], labels: Floats) -> UserRows:
    if any(isinstance(bag, str) for bag in bags) or not len(bags):
        raise InputError("X must be a list of bags, each a list of texts or a 2-D array")
    sizes = np.array([bag.shape[0] if sparse.issparse(bag) else len(bag) for bag in bags])
    if not sizes.all():
        raise InputError(f"bag {sizes.argmin()} is empty: give each at least one instance")
    ids = pa.array(np.repeat(np.arange(len(sizes)), sizes))
    places = Runs(sizes).places
    columns = {"user_id": ids, "message_id": places, "label": as_labels(np.repeat(labels, sizes))}
    table, engine = pa.table(columns | _content(list(bags))), Embedded()
    blocks = engine.hold(table, lambda part: part.append_column(KEY, [user_keys(part["user_id"])]))
    return UserRows(engine, blocks, table.schema)


def _content(bags: list[Any]) -> dict[str, pa.Array]:
    try:
        if any(map(sparse.issparse, bags)):
            return {"features": vector_column(sparse.vstack(bags, format="csr"))}
        if np.ndim(bags[0]) == 1:
            return {
                "text": pa.array(
                    [text for bag in bags for text in bag], pa.string(), from_pandas=True
                )
            }
        return {"features": vector_column(np.concatenate(bags, dtype=float))}
    except (ValueError, TypeError) as error:
        raise InputError(
            f"bags must all be lists of texts, or 2-D arrays of one width: {error}"
        ) from None
