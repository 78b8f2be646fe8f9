"""The textbook's formulas on dense matrices: explicit dummies, refits and sums over pairs."""

from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
import pandas as pd
from scipy import linalg, stats

CUTOFF_KM, LAGS = 300, 2


def explained(columns, by):
    return by @ np.linalg.lstsq(by, columns, rcond=None)[0]


def levels(column):
    return column.to_numpy()[:, None] == np.unique(column)


def dummies(rows, factors):
    """A full-rank set with the constant, or the constant alone."""
    parts = [levels(rows[name])[:, 1:] for name in factors]
    return np.column_stack([np.ones(len(rows)), *parts])


@dataclass(frozen=True)
class Dense:
    """A regression of `rows.y`. The slopes come first, and then the constant and any dummies."""

    rows: pd.DataFrame
    slopes: list
    instruments: list = None
    effects: tuple = ()
    weighted: bool = False
    rho: float = 0

    def design(self, names):
        return np.column_stack([*map(self.rows.get, names), dummies(self.rows, self.effects)])

    @cached_property
    def w(self):
        return self.rows.w.to_numpy() if self.weighted else np.ones(len(self.rows))

    @cached_property
    def whiten(self):
        """The inverse Cholesky factor of the covariance that the estimator assumes."""
        if not self.rho:
            return np.diag(np.sqrt(self.w))
        correlation = self.same("firm") * self.rho**self.apart
        order = np.argsort(self.rows.year.to_numpy(), kind="stable")
        factor = np.linalg.inv(np.linalg.cholesky(correlation[order][:, order]))
        return factor[order.argsort()][:, order.argsort()] * np.sqrt(self.w)

    @cached_property
    def X(self):
        return self.whiten @ self.design(self.slopes)

    @cached_property
    def Z(self):
        return self.whiten @ self.design(self.instruments or self.slopes)

    @cached_property
    def y(self):
        return self.whiten @ self.rows.y.to_numpy()

    @cached_property
    def projected(self):
        return explained(self.X, self.Z) if self.instruments else self.X

    @cached_property
    def pull(self):
        """The coefficients are this times y."""
        return np.linalg.pinv(self.projected)

    @cached_property
    def hat(self):
        return self.projected @ self.pull

    @cached_property
    def b(self):
        return self.pull @ self.y

    @cached_property
    def e(self):
        return self.y - self.X @ self.b

    @cached_property
    def scale(self):
        return self.e @ self.e / (len(self.X) - len(self.b))

    @cached_property
    def apart(self):
        return np.abs(np.subtract.outer(*[self.rows.year.to_numpy()] * 2))

    def same(self, name):
        return np.equal.outer(*[self.rows[name].to_numpy()] * 2) * 1.0

    def without(self, gone):
        """The coefficients and s² when both stages are estimated from the other rows."""
        X, Z, y = self.X[~gone], self.Z[~gone], self.y[~gone]
        b, _, rank, _ = np.linalg.lstsq(explained(X, Z) if self.instruments else X, y, rcond=1e-10)
        return b, np.sum((y - X @ b) ** 2) / (len(y) - rank)

    def given(self, y):
        return replace(self, rows=self.rows.assign(y=y))

    @cached_property
    def states(self):
        return levels(self.rows.state).T

    @cached_property
    def adjusted(self):
        """CR2's score for each state, as a map of the errors and as a number.

        The working model is one variance for the unweighted errors (Pustejovsky and Tipton 2018).
        """
        root = np.sqrt(self.w)
        maker = (np.eye(len(root)) - self.hat) * root / root[:, None]
        maps, scores = [], []
        for own in self.states:
            values, vectors = np.linalg.eigh(maker[own] @ maker[own].T)
            half = vectors[:, values > 1e-9] / values[values > 1e-9] ** 0.25
            weights = (self.pull * root)[:, own] @ half @ half.T
            maps.append(weights @ maker[own])
            scores.append(weights @ (self.e / root)[own])
        return np.array(maps), np.array(scores)

    @cached_property
    def cov(self):
        return cache(self._cov)

    def _cov(self, kind):
        (n, k), h, scores = self.X.shape, self.hat.diagonal(), self.pull * self.e
        states, years, ratio = len(self.states), self.rows.year.nunique(), h / h.mean()
        powers = {"HC2": 1, "HC3": 2, "HC4": np.minimum(ratio, 4)}
        powers["HC5"] = np.minimum(ratio, max(4, 0.7 * ratio.max())) / 2
        bartlett = np.maximum(1 - self.apart / (LAGS + 1), 0)

        def pairs(weights):
            return scores @ weights @ scores.T

        def factor(groups, nested=()):
            free = sum(self.rows[name].nunique() - 1 for name in nested if name in self.effects)
            return groups / (groups - 1) * (n - 1) / (n - k + free)

        match kind:
            case "nonrobust":
                return self.scale * self.pull @ self.pull.T
            case "HC0" | "HC1":
                return scores @ scores.T * (n / (n - k) if kind == "HC1" else 1)
            case "cluster":
                return pairs(self.same("state")) * factor(states, ["firm"])
            case "two-way":
                ways = self.same("state"), self.same("year")
                either = self._repaired(pairs(np.maximum(*ways)), map(pairs, ways))
                return either * factor(min(states, years), ["firm", "year"])
            case "CR2":
                return self.adjusted[1].T @ self.adjusted[1]
            case "CR3":
                changes = np.array([self.without(own)[0] - self.b for own in self.states])
                return changes.T @ changes * (states - 1) / states
            case "HAC":
                return pairs(bartlett * self.same("firm")) * n / (n - k)
            case "DK":
                return pairs(bartlett) * factor(years)
            case "conley":
                lat, lon = np.radians(self.rows[["lat", "lon"]].to_numpy().T)
                points = np.c_[np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)]
                near = points @ points.T >= np.cos(CUTOFF_KM / 6371)
                return self._repaired(pairs(near), [pairs(self.same("lat"))]) * n / (n - k)
        return pairs(np.diag((1 - h) ** -powers[kind]))

    @property
    def reported(self):
        return len(self.slopes) + (not self.effects)

    def _repaired(self, cov, stand_ins):
        """The manual's rule for negative eigenvalues, among the coefficients that are reported."""
        own = np.s_[: self.reported, : self.reported]
        values, vectors = linalg.eigh(cov[own], (self.pull @ self.pull.T)[own])
        largest = np.max([np.diag(vectors.T @ other[own] @ vectors) for other in stand_ins], axis=0)
        back = np.linalg.inv(vectors)
        cov[own] = back.T * np.where(values < 0, largest, values) @ back
        return cov

    def contrasts(self, matrix):
        """With zeros for the coefficients that it leaves out."""
        matrix = np.atleast_2d(matrix)
        return np.pad(matrix, [(0, 0), (0, len(self.b) - matrix.shape[1])])

    def df(self, kind, matrix):
        """Of the reference distribution; for CR2, HTZ's η, which is Satterthwaite's for one row."""
        if kind != "CR2":
            states, years = len(self.states), self.rows.year.nunique()
            groups = {"cluster": states, "CR3": states, "two-way": min(states, years), "DK": years}
            return groups.get(kind, len(self.X) - len(self.b) + 1) - 1
        maps = self.contrasts(matrix) @ self.adjusted[0]
        maps = np.linalg.inv(np.linalg.cholesky(np.einsum("gsi,gti->st", maps, maps))) @ maps
        inner, q = np.einsum("gsi,hti->ghst", maps, maps), maps.shape[1]
        spread = np.einsum("ghst,ghts->", inner, inner) + np.einsum("ghss,ghtt->", inner, inner)
        return q * (q + 1) / spread

    def estimates(self, kind, gradient, values=None):
        """As the columns estimate, std_error and conf_high of `tidy`."""
        gradient = self.contrasts(gradient)
        values = gradient @ self.b if values is None else values
        errors = np.sqrt(np.diag(gradient @ self.cov(kind) @ gradient.T))
        critical = stats.t.ppf(0.975, [self.df(kind, row) for row in gradient])
        return np.c_[values, errors, values + critical * errors]

    def f_test(self, kind, matrix):
        """The statistic and its p-value."""
        matrix, q = self.contrasts(matrix), len(matrix)
        values, df = matrix @ self.b, self.df(kind, matrix)
        statistic = values @ np.linalg.solve(matrix @ self.cov(kind) @ matrix.T, values) / q
        if kind == "CR2":
            statistic, df = statistic * (df - q + 1) / df, df - q + 1
        return statistic, stats.f.sf(statistic, q, df)
