"""When users were vaccinated. Each way gives the user and the time of every dose in a block."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from ssmil_spark.core.arrays import Mask
from ssmil_spark.text.mentions import TermList
from ssmil_spark.text.words import Tokens
from ssmil_spark.users.blocks import KEY, user_keys
from ssmil_spark.users.scoring import Scorer

_COLUMNS = [KEY, "created_at"]


@dataclass(frozen=True)
class DosesByPhrase:
    """Posts that have one of the phrases, unless it is negated ("haven't had my flu shot")."""

    phrases: TermList

    def find(self, block: pa.Table, selected: Mask, tokens: Tokens | None) -> pa.Table:
        assert tokens is not None
        said = self.phrases.find(tokens).affirmed.counts > 0
        return block.select(_COLUMNS).filter(selected & said)


@dataclass(frozen=True)
class DosesByModel:
    """Posts that a model trained on single messages calls positive."""

    scorer: Scorer

    def find(self, block: pa.Table, selected: Mask, tokens: Tokens | None) -> pa.Table:
        block = block.filter(selected)
        positive = self.scorer.lone_verdicts(self.scorer.score(block).totals)["prediction"] == 1
        return block.select(_COLUMNS).filter(positive)


class DosesFromTable:
    def __init__(self, doses: pa.Table) -> None:
        """`doses` has user_id and created_at."""
        self.doses = doses.append_column(KEY, pa.array(user_keys(doses["user_id"])))

    def of_users(self, block: pa.Table) -> pa.Table:
        return self.doses.select(_COLUMNS).filter(np.isin(self.doses[KEY], block[KEY]))

    def find(self, block: pa.Table, selected: Mask, tokens: Tokens | None) -> pa.Table:
        return self.of_users(block.select([KEY]).filter(selected))


Doses = DosesByPhrase | DosesByModel | DosesFromTable
