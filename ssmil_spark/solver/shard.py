"""One worker's users, and the requests that it answers about them.

Every reply is a sum over users, of a size that does not depend on their number. A request
names its θ by `values` at `columns`; no `columns` stands for all of them.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
from scipy import sparse

from ssmil_spark.solver import features as matrices
from ssmil_spark.solver.arrays import Floats, Hashes, Ints, mix
from ssmil_spark.solver.bags import NEGATIVE, POSITIVE, UNLABELLED, Bags
from ssmil_spark.solver.features import Features, Keep, in_memory
from ssmil_spark.solver.losses import labelled_terms, pool, unlabelled_terms
from ssmil_spark.solver.scores import BINS, bins_of, count_scores
from ssmil_spark.solver.splitting import Splitting
from ssmil_spark.solver.workers import Message

DRAW_BITS = 14


class Shard:
    def __init__(self, blocks: Iterable[Bags], width: int, keep: Keep = in_memory) -> None:
        self._width = self._given_width = width
        self._keep = keep
        self._given = [self._kept(bags) for block in blocks for bags in block.by_labelling()]
        self._blocks = self._given
        self._fold_rule: tuple[int, Ints] | None = None
        self._folds: dict[int, Ints] = {}
        self._guesses: dict[int, Ints] = {}
        self._splittings: list[Splitting] | None = None

    def census(self) -> Message:
        """Users and messages by label, and each column's non-zeros."""
        users, messages = np.zeros(3), np.zeros(3)
        nonzeros = np.zeros(self._given_width, dtype=np.int64)
        for bags in self._given:
            users += np.bincount(bags.labels, minlength=3)
            messages += np.bincount(bags.labels, bags.users.sizes, minlength=3)
            nonzeros += np.concatenate(
                [matrices.nonzeros_by_column(part) for part in bags.features.parts]
            )
        return {"users": users, "messages": messages, "nonzeros": nonzeros}

    def value_kinds(self) -> Message:
        """How many blocks hold something other than counts, and other than 0 and 1."""
        values = [matrices.entries(bags.features.parts[0]) for bags in self._given]
        return {
            "not_counts": sum(bool((v != np.abs(np.rint(v))).any()) for v in values),
            "not_binary": sum(bool((v != v * v).any()) for v in values),
        }

    def lowest(self, columns: Ints) -> Message:
        """The least value of each of these columns, which hold no zero."""
        least = [bags.features.columns(columns).min(axis=0) for bags in self._given]
        return {"lowest": np.min([np.full(len(columns), np.inf), *least], axis=0)}

    def weigh(
        self, weighting: str, idf: Floats, offsets: Floats, size_term: bool, shares: Floats
    ) -> Message:
        """From now on, work on these shares of labelled and unlabelled users, in this form."""
        self._width = self._given_width + size_term
        self._blocks, self._folds, self._splittings = [], {}, None
        for bags in self._given:
            sampled = (mix(~bags.keys) >> np.uint64(11)) < shares[
                0 if bags.labelled else 1
            ] * 2.0**53
            if not sampled.any():
                continue
            sample = bags.select(sampled)
            counts, *others = sample.features.parts
            parts = matrices.weighted(counts, weighting, idf), *others
            shifted = list(map(matrices.shifted, parts, bags.features.split(offsets)))
            if size_term:
                shifted.append(sample.users.spread(np.log(sample.users.sizes))[:, None])
            self._blocks.append(self._kept(replace(sample, features=Features(tuple(shifted)))))
        return {}

    def moments(self) -> Message:
        """Σ x and Σ x² per column."""
        sums = np.zeros((2, self._width + 1))
        for bags in self._blocks:
            sums += _moments(bags.features, np.ones(bags.users.total))
        return {"first": sums[0], "second": sums[1]}

    def draws(self, seed: int) -> Message:
        """A histogram, by class, of the labelled users' random draws."""
        counts = np.zeros(2 << DRAW_BITS, dtype=np.int64)
        for bags in self._given:
            if bags.labelled:
                cells = _draws(bags.keys, seed) + (bags.labels.astype(int) << DRAW_BITS)
                counts += np.bincount(cells, minlength=len(counts))
        return {"counts": counts}

    def set_folds(self, seed: int, fold_of_draw: Ints) -> Message:
        self._fold_rule, self._folds = (seed, fold_of_draw.reshape(2, -1)), {}
        return {}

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
        theta = self._expand(values, columns)
        loss, sums = 0.0, np.zeros((3 if curvature else 1, self._width + 1))
        for bags, weight in self._weighted_blocks(nu):
            users = bags.users
            pooled, shares, totals = pool(bags.features.scores(theta), users, a)
            weights = np.full(len(users), weight, dtype=float)
            if bags.labelled:
                terms = labelled_terms(pooled, bags.labels)
                if held_out >= 0:
                    weights *= self._folds_of(bags) != held_out
            elif guessed:
                terms = labelled_terms(pooled, self._guesses[id(bags)])
                weights *= self._guesses[id(bags)] != UNLABELLED
            else:
                terms = unlabelled_terms(pooled, b)
            loss += weights @ terms.value
            weights /= totals
            sums[0] += bags.features.totals(shares * users.spread(weights * terms.slope))
            if curvature:
                sums[1:] += _moments(
                    bags.features, shares * users.spread(weights * terms.curvature)
                )
        if columns is not None and not full_reply:
            sums = sums[:, columns]
        return {"loss": loss, **dict(zip(("gradient", "first", "second"), sums, strict=False))}

    def held_out_scores(self, values: Floats, columns: Ints, a: float, fold: int) -> Message:
        theta, counts = self._expand(values, columns), np.zeros(2 * BINS, dtype=np.int64)
        for bags, _ in self._weighted_blocks(nu=0.0):
            pooled, _, _ = pool(bags.features.scores(theta), bags.users, a)
            held_out = self._folds_of(bags) == fold
            counts += count_scores(pooled[held_out], bags.labels[held_out])
        return {"counts": counts}

    def unlabelled_scores(self, values: Floats, columns: Ints, a: float) -> Message:
        counts = np.zeros(BINS, dtype=np.int64)
        for _, bins in self._unlabelled_bins(self._expand(values, columns), a):
            counts += np.bincount(bins, minlength=BINS)
        return {"counts": counts}

    def guess(self, values: Floats, columns: Ints, a: float, low: int, high: int) -> Message:
        """Guess negative below the score bin `low`, and positive from the bin `high` up."""
        self._guesses = {
            id(bags): np.select([bins < low, bins >= high], [NEGATIVE, POSITIVE], UNLABELLED)
            for bags, bins in self._unlabelled_bins(self._expand(values, columns), a)
        }
        return {}

    def gram(self, head: Ints, tail: Ints, nu: float) -> Message:
        """XᵀX and Xᵀ1 over the `head` columns, and the diagonal |X|ᵀ|X|1 over the `tail`."""
        gram, sums, rows = np.zeros((len(head), len(head))), np.zeros(len(head)), 0
        diagonal = np.zeros(len(tail))
        for bags, _ in self._weighted_blocks(nu):
            matrix = bags.features.columns(head)
            product = matrix.T @ matrix
            gram += product.toarray() if sparse.issparse(product) else product
            sums += matrix.sum(axis=0)
            rows += bags.users.total
            if len(tail):
                matrix = abs(bags.features.columns(tail))
                diagonal += matrix.T @ matrix.sum(axis=1)
        return {"gram": gram.ravel(), "sums": sums, "rows": rows, "diagonal": diagonal}

    def begin_round(
        self, values: Floats, columns: Ints, nu: float, rho: float, warm_a: float
    ) -> Message:
        """Start Algorithm 1 at θ. A positive `warm_a` makes it a round with choices held."""
        theta = self._expand(values, columns)
        if self._splittings is None:
            blocks = self._weighted_blocks(nu)
            self._splittings = [Splitting(bags, weight, theta, rho) for bags, weight in blocks]
            for splitting in self._splittings if warm_a else ():
                splitting.warm_duals(warm_a)
        # Ties between different messages then break the same way in any row order.
        tie_breaker = np.zeros(len(theta))
        tie_breaker[columns] = 1e-9 * values * np.cos(columns)
        sums = {"gap": np.zeros(len(theta)), "v2": np.zeros(len(theta))}
        for splitting in self._splittings:
            if warm_a:
                splitting.hold(theta, tie_breaker)
            _add(sums, splitting.pulls(theta))
        return sums

    def split_step(self, values: Floats, columns: Ints, rho: float) -> Message:
        """One iteration of Algorithm 1. A worker that is new to the round says so instead."""
        theta = self._expand(values, columns)
        sums: Message = {"gap": np.zeros(len(theta)), "move": np.zeros(len(theta))}
        sums |= {"primal_squared": 0.0, "tied_move_squared": 0.0}
        for splitting in self._splittings or ():
            _add(sums, splitting.step(theta, rho))
        sums |= {"gap": sums["gap"][columns], "move": sums["move"][columns]}
        return sums | {"lost": int(self._splittings is None)}

    def _expand(self, values: Floats, columns: Ints | None) -> Floats:
        if columns is None:
            return values
        theta = np.zeros(self._width + 1)
        theta[columns] = values
        return theta

    def _weighted_blocks(self, nu: float) -> Iterator[tuple[Bags, float]]:
        for bags in self._blocks:
            if bags.labelled or nu > 0:
                yield bags, 1.0 if bags.labelled else nu

    def _unlabelled_bins(self, theta: Floats, a: float) -> Iterator[tuple[Bags, Ints]]:
        for bags in self._blocks:
            if not bags.labelled:
                yield bags, bins_of(pool(bags.features.scores(theta), bags.users, a)[0])

    def _folds_of(self, bags: Bags) -> Ints:
        if id(bags) not in self._folds:
            assert self._fold_rule is not None and UNLABELLED not in bags.labels
            seed, fold_of_draw = self._fold_rule
            self._folds[id(bags)] = fold_of_draw[bags.labels, _draws(bags.keys, seed)]
        return self._folds[id(bags)]

    def _kept(self, bags: Bags) -> Bags:
        return replace(bags, features=bags.features.map(lambda m: matrices.kept(m, self._keep)))


def _draws(keys: Hashes, seed: int) -> Ints:
    salt = mix(np.array([seed + 1]).astype(np.uint64))
    return (mix(keys ^ salt) >> np.uint64(64 - DRAW_BITS)).astype(int)


def _moments(features: Features, weights: Floats) -> Floats:
    return np.array([features.totals(weights), features.map(matrices.squared).totals(weights)])


def _add(sums: Message, terms: Message) -> None:
    for name, term in terms.items():
        sums[name] += term
