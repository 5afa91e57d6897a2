"""Posts that an export holds more than once."""

import numpy as np
import pyarrow as pa

from ssmil_spark.core.arrays import Mask, mix, run_starts
from ssmil_spark.core.hashing import xxhash64
from ssmil_spark.users.blocks import DAYS, as_mask, completed, keys_of, label_values


def duplicates_in(block: pa.Table) -> Mask:
    """The repeats of one user, id and content.

    People do say the same thing twice, so a text with no id is a repeat only if its time is
    equal too, and a feature row with no id never is.
    """
    repeated = np.zeros(block.num_rows, dtype=bool)
    has_text = "text" in block.column_names
    block = completed(block, "label", "message_id", "created_at", DAYS)
    ids, times = block["message_id"], block["created_at"]
    has_id = as_mask(ids.is_valid())
    rows = np.flatnonzero(has_id | (has_text & as_mask(times.is_valid())))
    marks = xxhash64(ids) if has_id.all() else np.where(has_id, xxhash64(ids), xxhash64(times))
    marks = (mix(keys_of(block)) + marks.view(np.uint64))[rows]
    ordered = np.sort(marks)
    suspect = np.isin(marks, ordered[1:][ordered[1:] == ordered[:-1]])
    if not suspect.any():
        return repeated

    rows, copies = rows[suspect], block.take(rows[suspect])
    content = copies["text"] if has_text else pa.array(map(repr, copies["features"].to_pylist()))
    identity = mix(marks[suspect]) + xxhash64(content).view(np.uint64)
    best_first = [("label", "descending"), ("created_at", "ascending"), (DAYS, "ascending")]
    copies = copies.select([name for name, _ in best_first]).append_column("row", pa.array(rows))
    copies = copies.append_column("identity", pa.array(identity))
    copies = copies.sort_by([("identity", "ascending"), *best_first])
    # Dropping a copy must not settle a conflict of labels.
    kept = np.diff(label_values(copies), prepend=np.nan) < 0
    kept[run_starts(copies["identity"].to_numpy())] = True
    repeated[copies["row"].to_numpy()[~kept]] = True
    return repeated
