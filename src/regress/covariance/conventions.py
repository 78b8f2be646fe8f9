"""The small-sample choices on which packages differ."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Conventions:
    robust_t: bool  # t, not z, with a sandwich
    hac_factor: bool  # n / (n - k) on HAC
    factor_per_term: bool  # in multi-way clustering, each term has its own G / (G - 1)
    robust_comparison: bool  # nested models are compared under the fit's covariance


CONVENTIONS = {
    "stata": Conventions(True, True, False, True),
    "statsmodels": Conventions(False, False, True, False),
}
