"""Rows that an engine holds by user, with the rules that are yet to be applied to them."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial

import pyarrow as pa

from ssmil_spark.engine.interface import Blocks, Engine, ResidentWorkers
from ssmil_spark.io.outputs import Output
from ssmil_spark.io.results import table_format, write_tables
from ssmil_spark.io.rules import KeepUsers, Rule
from ssmil_spark.io.tally import Ledger
from ssmil_spark.users.blocks import KEY, Step, UserFault
from ssmil_spark.users.lookup import UserLookup
from ssmil_spark.users.ordering import Order, in_order
from ssmil_spark.users.partition import Loading


@dataclass(frozen=True)
class UserRows:
    """Rules run inside the next pass over the blocks, so the ledger is whole only after one."""

    engine: Engine
    blocks: Blocks
    schema: pa.Schema  # after the rules, without KEY
    ledger: Ledger = field(default_factory=Ledger)
    rules: tuple[Rule, ...] = ()
    _accounted: list[Rule] = field(default_factory=list)  # shared by all that derive from these

    def then(self, rule: Rule) -> UserRows:
        return replace(self, schema=rule.schema(self.schema), rules=(*self.rules, rule))

    def of_users(self, users: UserLookup) -> UserRows:
        """For a later pass, which spares the others' rows the rules too."""
        return replace(self, rules=(KeepUsers(users), *self.rules))

    def finer(self) -> UserRows:
        return replace(self, blocks=self.blocks.finer())

    def map[Summary](self, work: Callable[[pa.Table], Summary]) -> list[Summary]:
        return self._settled(self.blocks.map(partial(_map, self._steps, work)))

    def transform[Summary](
        self, work: Callable[[pa.Table], tuple[pa.Table, Summary]], schema: pa.Schema
    ) -> tuple[UserRows, list[Summary]]:
        blocks, results = self.blocks.transform(partial(_transform, self._steps, work))
        return UserRows(self.engine, blocks, schema, self.ledger), self._settled(results)

    def stored(self) -> UserRows:
        """With the rules applied once and for all. These rows are released."""
        rows, _ = self.transform(lambda block: (block, None), self.schema)
        self.blocks.release()
        return rows

    @contextmanager
    def workers(self, loading: Loading, count: int | None) -> Iterator[ResidentWorkers]:
        step = partial(_apply, (*self._steps, loading.step))
        try:
            with self.blocks.workers(replace(loading, step=step), count) as workers:
                self._settled([([], Counter(loaded.counts)) for loaded in workers.loaded])
                yield workers
        except UserFault as fault:
            found = self.blocks.map(partial(_ids_with_key, fault.key))
            raise fault.naming(next(user for ids in found for user in ids)) from None

    def write(self, output: Output, order: Order) -> None:
        """The rules that are left must each look at one row at a time."""
        finish = partial(_apply, self._steps, counts=Counter())
        with output.staged() as path:
            if table_format(path) == ".parquet":
                self.blocks.write_parquet(path, finish, self.schema, order)
            else:
                tables = in_order(map(finish, self.blocks.tables()), order, self.engine.store)
                write_tables(path, tables, self.schema, self.engine.zone)

    @property
    def _steps(self) -> tuple[Step, ...]:
        return tuple(rule.apply for rule in self.rules)

    def _settled[Summary](
        self, results: Sequence[tuple[list[Summary], Counter[str]]]
    ) -> list[Summary]:
        counts = sum((own for _, own in results), Counter[str]())
        for rule in self.rules:
            if not any(rule is other for other in self._accounted):
                rule.account(counts, self.ledger)
                self._accounted.append(rule)
        return [summary for summaries, _ in results for summary in summaries]


def _apply(steps: Sequence[Step], block: pa.Table, counts: Counter[str]) -> pa.Table:
    for step in steps:
        block = step(block, counts) if block else block
    return block


def _map[Summary](
    steps: Sequence[Step], work: Callable[[pa.Table], Summary], block: pa.Table
) -> tuple[list[Summary], Counter[str]]:
    block = _apply(steps, block, counts := Counter[str]())
    return [work(block)] if block else [], counts


def _transform[Summary](
    steps: Sequence[Step], work: Callable[[pa.Table], tuple[pa.Table, Summary]], block: pa.Table
) -> tuple[pa.Table, tuple[list[Summary], Counter[str]]]:
    results, counts = _map(steps, work, block)
    return results[0][0] if results else pa.table({}), ([s for _, s in results], counts)


def _ids_with_key(key: int, block: pa.Table) -> list[object]:
    return list(block["user_id"].filter(block[KEY].to_numpy() == key)[:1].to_pylist())
