"""Errors that are correlated between places within some distance: Conley (1999)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from regress.covariance.autocorrelated import is_finite
from regress.covariance.base import Covariance
from regress.covariance.cluster import effects_within, score_sums
from regress.covariance.repair import repaired
from regress.covariance.scores import Scores
from regress.covariance.variance import Variance
from regress.design.selection import Needs
from regress.errors import RegressError, choose, count
from regress.numerics.kernels import KERNELS
from regress.numerics.neighbours import nearby_products

EARTH_KM = 6371


@dataclass(frozen=True, kw_only=True)
class Conley(Covariance):
    COLUMNS = ("lat", "lon")

    lat: tuple[str, ...] = ()
    lon: tuple[str, ...] = ()
    cutoff_km: Any = None
    kernel: str = "uniform"
    use_correction: bool = True

    def __post_init__(self) -> None:
        if len(self.lat) != 1 or len(self.lon) != 1 or self.cutoff_km is None:
            raise RegressError(
                "cov_type='conley' needs lat= and lon=, one column of degrees each, and cutoff_km=."
            )
        if not (is_finite(self.cutoff_km) and self.cutoff_km > 0):
            raise RegressError(f"cutoff_km={self.cutoff_km!r} must be a positive number.")
        if self.use_correction not in (True, False):
            raise RegressError("use_correction= must be True or False.")
        object.__setattr__(self, "kernel", choose("kernel", self.kernel, ("uniform", "bartlett")))

    @property
    def needs(self) -> Needs:
        return Needs(numbers=self.lat + self.lon)

    def shrinkage(self, scores: Scores) -> float:
        rows = scores.sample.parts.local("cov_type='conley'")
        lat, lon = (rows.values(name).astype(float) for name in self.lat + self.lon)
        return super().shrinkage(scores) - effects_within(scores, pd.factorize(lat + 1j * lon)[0])

    def variance(self, scores: Scores) -> Variance:
        rows = scores.sample.parts.local("cov_type='conley'")
        lat, lon = (rows.values(name).astype(float) for name in self.lat + self.lon)
        for (name,), values, low, high in ((self.lat, lat, -90, 90), (self.lon, lon, -180, 360)):
            if outside := int(((values < low) | (values > high)).sum()):
                raise RegressError(
                    f"{scores.sample.spec.source.label(name)} lies outside {low} to {high} in "
                    f"{count(outside, 'row')}. Give degrees, and check that lat= and lon= are not "
                    "swapped."
                )
        codes, places = pd.factorize(lat + 1j * lon)  # a panel has far fewer places than rows
        (sums,), kernel = score_sums(scores, rows, [(codes, len(places))]), KERNELS[self.kernel]
        meat = nearby_products(
            sums.T,
            np.radians(places.real),
            np.radians(places.imag),
            self.cutoff_km / EARTH_KM,
            None if self.kernel == "uniform" else kernel.weight,
        )
        factor = scores.nobs / scores.df_resid if self.use_correction else 1
        label = f"Conley ({kernel.name}, {self.cutoff_km:,g} km)"
        return repaired(self, scores, meat * factor, [sums @ sums.T * factor], label)
