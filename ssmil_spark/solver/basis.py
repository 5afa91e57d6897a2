"""Weights that share strength: β = δ + Σ F γ, with a matrix F and a vector γ for each factor.

The solver's variables θ are δ, each γ, and β0. Workers only ever see β and β0.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ssmil_spark.core.arrays import Floats, Ints, Mask
from ssmil_spark.core.features import Matrix, squared, stretches


@dataclass(frozen=True)
class Factor:
    columns: Ints  # of X
    loadings: Matrix  # F, with a row for each of those

    @cached_property
    def transposed(self) -> Matrix:
        return self.loadings.T


@dataclass(frozen=True)
class Basis:
    width: int  # of β
    factors: dict[str, Factor] = field(default_factory=dict)
    sparse_columns: Ints | slice = field(default_factory=lambda: slice(0, -1))  # those with a δ

    @cached_property
    def stretches(self) -> dict[str, slice]:
        """Where δ, under the empty name, and each γ lie in θ."""
        own = self.width if isinstance(self.sparse_columns, slice) else len(self.sparse_columns)
        return stretches({"": own} | {k: f.loadings.shape[1] for k, f in self.factors.items()})

    @property
    def size(self) -> int:
        """Of θ."""
        return max(int(stretch.stop) for stretch in self.stretches.values()) + 1

    def weights(self, theta: Floats) -> Floats:
        """β, then β0."""
        if not self.factors:
            return theta
        weights = np.zeros(self.width + 1)
        weights[self.sparse_columns], weights[-1] = theta[self.stretches[""]], theta[-1]
        for name, factor in self.factors.items():
            weights[factor.columns] += factor.loadings @ theta[self.stretches[name]]
        return weights

    def gradient(self, of_weights: Floats) -> Floats:
        """Over θ, from the gradient over β and β0."""
        if not self.factors:
            return of_weights
        shared = (own.transposed @ of_weights[own.columns] for own in self.factors.values())
        return np.concatenate([of_weights[self.sparse_columns], *shared, of_weights[-1:]])

    def moments(self, of_weights: Floats) -> Floats:
        """Likewise for Σ h x and Σ h x², as if the columns of X varied independently."""
        if not self.factors:
            return of_weights
        first, second = of_weights
        total = max(first[-1], np.finfo(float).tiny)
        sums, spreads = self.gradient(first), np.maximum(second - first**2 / total, 0)
        return np.array([sums, self._squared.gradient(spreads) + sums**2 / total])

    def narrowed(self, working: Ints, occurring: Mask) -> tuple[Basis, Ints]:
        """The basis of some of θ, and the columns that it weighs, both ending with β0. Columns
        that are not `occurring` in the data cannot move the loss, so they are left out."""
        if not self.factors:
            return Basis(len(working) - 1), working
        own, *shared = (
            working[(working >= stretch.start) & (working < stretch.stop)] - stretch.start
            for stretch in self.stretches.values()
        )
        used = np.zeros(self.width + 1, dtype=bool)
        used[own] = used[-1] = True
        for factor in self.factors.values():
            used[factor.columns] |= occurring[factor.columns]
        places, factors = np.cumsum(used) - 1, {}
        for (name, factor), chosen in zip(self.factors.items(), shared, strict=True):
            rows = np.flatnonzero(used[factor.columns])
            factors[name] = Factor(places[factor.columns[rows]], factor.loadings[rows][:, chosen])
        return Basis(int(places[-1]), factors, places[own]), np.flatnonzero(used)

    @cached_property
    def _squared(self) -> Basis:
        factors = {k: Factor(f.columns, squared(f.loadings)) for k, f in self.factors.items()}
        return Basis(self.width, factors, self.sparse_columns)
