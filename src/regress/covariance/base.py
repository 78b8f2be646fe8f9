"""What every covariance estimator is: a frozen set of options that turns scores into a variance."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

from regress.covariance.conventions import CONVENTIONS, Conventions
from regress.covariance.scores import Scores
from regress.covariance.variance import Variance
from regress.design.selection import Needs
from regress.numerics import Floats
from regress.numerics.rank import square_root


@dataclass(frozen=True, kw_only=True)
class Covariance(ABC):
    """A subclass's fields are the keywords that `fit` and `with_cov` accept for it."""

    # Options in which the user gives columns. They arrive as names in the model's source.
    COLUMNS: ClassVar[tuple[str, ...]] = ()

    name: str
    conventions: str = "stata"
    use_t: bool | None = None

    @property
    def rules(self) -> Conventions:
        return CONVENTIONS[self.conventions]

    @property
    def needs(self) -> Needs:
        return Needs()

    @property
    def is_bilinear(self) -> bool:
        """Whether each entry of the meat depends only on its own two columns of scores.

        Then `simulate` may pass the scores of many draws side by side.
        """
        return False

    @abstractmethod
    def variance(self, scores: Scores) -> Variance: ...

    def shrinkage(self, scores: Scores) -> float:
        """The rows' worth by which absorbed effects shrink the meat.

        Each takes one, unless the products between its rows enter the meat and give that back.
        """
        return scores.absorber.rank() if scores.absorber else 0

    def sandwich(self, scores: Scores, meat: Floats, label: str, **details: Any) -> Variance:
        """The variance with this meat; by default on n - k degrees of freedom."""
        return Variance(
            root=square_root(meat, scores.scale),
            label=label,
            sigma=scores.scale**0.5,
            use_t=self.rules.robust_t if self.use_t is None else self.use_t,
            **{"df": scores.df_resid, **details},
        )
