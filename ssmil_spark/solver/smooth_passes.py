"""The workers' half of the sSSM and of the search: losses, folds and guessed labels."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ssmil_spark.solver.arrays import Floats, Hashes, Ints, mix
from ssmil_spark.solver.holding import Block, Holding
from ssmil_spark.solver.losses import Terms, labelled_terms, pool, unlabelled_terms
from ssmil_spark.solver.scores import BINS, bins_of, count_scores
from ssmil_spark.solver.workers import Message

DRAW_BITS = 14


class SmoothPasses(Holding):
    _fold_rule: tuple[int, Ints]

    def evaluate(
        self,
        values: Floats,
        a: float,
        b: float,
        nu: float,
        held_out: int,
        curvature: bool,
        columns: Ints | None = None,
        full_reply: bool = False,
        guessed: bool = False,
    ) -> Message:
        """One pass: the loss, its gradient and, if asked, the moments of its curvature."""
        if full_reply:
            values, columns = self._expand(values, columns), None
        loss, sums = 0.0, np.zeros((3 if curvature else 1, len(values)))
        for own, weight in self._weighted_blocks(nu):
            block = own.guessed if guessed and not own.bags.labelled else own
            if block is None:
                continue
            bags, features = block.bags, block.over(columns)
            pooled, shares, totals = pool(features.scores(values), bags.users, a)
            if bags.labelled:
                terms = labelled_terms(pooled, bags.labels)
            else:
                terms = self._unlabelled_terms(pooled, b)
            weights = np.full(len(pooled), weight, dtype=float)
            if held_out >= 0 and own.bags.labelled:
                weights *= self._folds_of(block) != held_out
            loss += weights @ terms.value
            weights /= totals
            features.add_totals(sums[0], bags.users.scaled(shares, weights * terms.slope))
            if curvature:
                features.add_moments(sums[1:], bags.users.scaled(shares, weights * terms.curvature))
        return {"loss": loss, **dict(zip(("gradient", "first", "second"), sums, strict=False))}

    def draws(self, seed: int) -> Message:
        """A histogram, by class, of the labelled users' random draws."""
        counts = np.zeros(2 << DRAW_BITS, dtype=np.int64)
        for bags in self._given:
            if bags.labelled:
                cells = _draws(bags.keys, seed) + (bags.labels.astype(int) << DRAW_BITS)
                counts += np.bincount(cells, minlength=len(counts))
        return {"counts": counts}

    def set_folds(self, seed: int, fold_of_draw: Ints) -> Message:
        self._fold_rule = seed, fold_of_draw.reshape(2, -1)
        for block in self._blocks:
            block.folds = None
        return {}

    def held_out_scores(self, values: Floats, columns: Ints, a: float, fold: int) -> Message:
        theta, counts = self._expand(values, columns), np.zeros(2 * BINS, dtype=np.int64)
        for block, _ in self._weighted_blocks(nu=0.0):
            bags, held_out = block.bags, self._folds_of(block) == fold
            pooled, _, _ = pool(bags.features.scores(theta), bags.users, a)
            counts += count_scores(pooled[held_out], bags.labels[held_out])
        return {"counts": counts}

    def unlabelled_scores(self, values: Floats, columns: Ints, a: float) -> Message:
        counts = np.zeros(BINS, dtype=np.int64)
        for _, bins in self._unlabelled_bins(self._expand(values, columns), a):
            counts += np.bincount(bins, minlength=BINS)
        return {"counts": counts}

    def guess(self, values: Floats, columns: Ints, a: float, low: int, high: int) -> Message:
        """Guess negative below the score bin `low`, and positive from the bin `high` up."""
        for block, bins in self._unlabelled_bins(self._expand(values, columns), a):
            labelled = replace(block.bags, labels=(bins >= low).astype(np.int8))
            sure = (bins < low) | (bins >= high)
            block.guessed = Block(labelled.select(sure), self._keep) if sure.any() else None
        return {}

    def _unlabelled_terms(self, pooled: Floats, b: float) -> Terms:
        return unlabelled_terms(pooled, b)

    def _unlabelled_bins(self, theta: Floats, a: float) -> Iterator[tuple[Block, Ints]]:
        for block in self._blocks:
            if not (bags := block.bags).labelled:
                yield block, bins_of(pool(bags.features.scores(theta), bags.users, a)[0])

    def _folds_of(self, block: Block) -> Ints:
        if block.folds is None:
            seed, fold_of_draw = self._fold_rule
            block.folds = fold_of_draw[block.bags.labels, _draws(block.bags.keys, seed)]
        return block.folds


def _draws(keys: Hashes, seed: int) -> Ints:
    salt = mix(np.array([seed + 1]).astype(np.uint64))
    return (mix(keys ^ salt) >> np.uint64(64 - DRAW_BITS)).astype(int)
