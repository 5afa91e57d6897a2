"""The paper's Twitter data, from the authors' data.mat."""

from pathlib import Path

import numpy as np
from scipy import io, sparse

from ssmil_spark.datasets.dataset import Dataset
from ssmil_spark.errors import InputError

_ARRAYS = ("data", "InstanceIndex", "label", "unlabel", "unlabelInstanceIndex")
SOURCE = (
    "supplementary_material/BigData2018/BigData2018.zip "
    "in github.com/xianggebenben/Junxiang_Wang.github.io"
)


def read_flu(path: Path) -> Dataset:
    """Keyword counts of the labelled users, in the file's order, then of the unlabelled ones."""
    with path.open("rb") as file:
        try:
            arrays = io.loadmat(file)
        except (ValueError, IndexError, OSError, io.matlab.MatReadError) as error:
            raise InputError(f"{path} is not a MATLAB file: data.mat is inside {SOURCE}") from error
    if missing := [name for name in _ARRAYS if name not in arrays]:
        raise InputError(f"{path} lacks {', '.join(missing)}: use the data.mat inside {SOURCE}")
    known = arrays["label"].ravel()
    # The file numbers each of the two groups from 1.
    owners = np.concatenate(
        [
            arrays["InstanceIndex"].ravel().astype(np.int64) - 1,
            arrays["unlabelInstanceIndex"].ravel().astype(np.int64) - 1 + len(known),
        ]
    )
    users, sizes = np.unique(owners, return_counts=True)
    labels = np.full(users[-1] + 1, np.nan)
    labels[: len(known)] = known > 0
    counts = sparse.csr_array(np.vstack([arrays["data"], arrays["unlabel"]])).astype(np.float64)
    return Dataset.from_sizes(counts[np.argsort(owners, kind="stable")], sizes, labels[users])
