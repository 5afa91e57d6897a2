"""Posts that an export holds more than once: as copies, or as versions."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ssmil_spark.core.arrays import Hashes, Mask, Runs, mix, repeated_values, run_starts
from ssmil_spark.core.hashing import xxhash64
from ssmil_spark.users.blocks import DAYS, as_mask, completed, keys_of, label_values

# Where a source has versions: a hash that a post's versions share, a text that is greater for a
# later one, and whether the row only says that the post was deleted.
POST, VERSION, DELETION = "_post", "_version", "_deletion"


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
    hashes = xxhash64(ids) if has_id.all() else np.where(has_id, xxhash64(ids), xxhash64(times))
    marks = (mix(keys_of(block)) + hashes.view(np.uint64))[rows]
    if not (suspect := _shared(marks)).any():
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


def outdated_in(block: pa.Table) -> tuple[Mask, Mask]:
    """The rows of posts whose last version is a deletion, and the earlier versions of others."""
    deleted, earlier = np.zeros((2, block.num_rows), dtype=bool)
    marks = mix(keys_of(block)) + block[POST].fill_null(0).to_numpy().view(np.uint64)
    rows = np.flatnonzero(block[POST].is_valid())
    if len(rows := rows[_shared(marks[rows])]):
        versions = pa.table({"post": marks[rows], "version": block[VERSION].take(rows)})
        order = pc.sort_indices(versions, [("post", "ascending"), ("version", "descending")])
        rows = rows[order.to_numpy()]
        posts = Runs.of(marks[rows])
        last = posts.spread(rows[posts.starts])
        deleted[rows] = as_mask(block[DELETION].take(last))
        earlier[rows] = as_mask(pc.not_equal(block[VERSION].take(rows), block[VERSION].take(last)))
    return deleted, earlier & ~deleted


def _shared(marks: Hashes) -> Mask:
    return np.isin(marks, repeated_values(marks))
