"""What cross-validation does to each block: list its labelled users, hide labels, and test."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ssmil_spark.core.bags import POSITIVE, UNLABELLED
from ssmil_spark.io.rules import Rule
from ssmil_spark.users import blocks
from ssmil_spark.users.lookup import UserLookup
from ssmil_spark.users.scoring import Scorer

MESSAGE_LABEL = "_message_label"


@dataclass(frozen=True)
class MarkMessages(Rule):
    """Adds each message's own label, which only ever scores the evidence."""

    labels: pa.Table | None  # message_id and label

    def apply(self, block: pa.Table, counts: Counter[str]) -> pa.Table:
        marks = pa.nulls(len(block), pa.float64())
        if self.labels is not None:
            marks = self.labels["label"].take(
                pc.index_in(block["message_id"], self.labels["message_id"])
            )
        return block.append_column(MESSAGE_LABEL, marks)


@dataclass(frozen=True)
class TrainingFold(Rule):
    """Without the test users, and with labels for the training users alone."""

    train: UserLookup
    test: UserLookup

    def apply(self, block: pa.Table, counts: Counter[str]) -> pa.Table:
        visible = np.where(self.train.has(block), blocks.label_values(block), np.nan)
        block = blocks.with_column(block, "label", blocks.as_labels(visible))
        return blocks.only(block, ~self.test.has(block))


def labelled_users(marking: MarkMessages, block: pa.Table) -> tuple[pa.Table, tuple[int, int]]:
    """user_id, KEY, label, messages, and whether they are eligible for the evidence hit rate.
    Also the numbers of all users and messages."""
    users = blocks.users_of(block)
    labels, marks = (
        blocks.labels_of(block, users),
        marking.apply(block, Counter())[MESSAGE_LABEL].to_numpy(),
    )
    mixed = users.any(marks == 0) & users.any(marks == 1) & ~users.any(np.isnan(marks))
    table = block.select(["user_id", blocks.KEY]).take(users.starts)
    added = {
        "label": labels.astype(float),
        "messages": users.sizes,
        "eligible": mixed & (labels == POSITIVE),
    }
    table = pa.table(dict(zip(table.column_names, table.columns, strict=True)) | added)
    return table.filter(labels != UNLABELLED), (len(users), users.total)


def score_held_out(scorer: Scorer, marking: MarkMessages, block: pa.Table) -> pa.Table:
    scored = marking.apply(scorer.users(block), Counter())
    return scored.select(["user_id", "probability", "prediction", MESSAGE_LABEL])
