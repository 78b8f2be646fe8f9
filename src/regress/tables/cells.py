"""What a cell holds, and how it reads."""

import math
import numbers
import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import pandas as pd

from regress.errors import choose

# Controls, line separators, overrides of text direction, and what XML cannot hold.
_INVISIBLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def _estimate(value: float, digits: int = 4) -> str:
    if digits > 2 and 1e-4 <= abs(value) < 99:  # the usual case, which takes one conversion
        return format(value, f"#.{digits}g")
    if value == 0:
        return "0"
    scientific = f"{value:.{max(digits - 1, 0)}e}"
    exponent = int(scientific.partition("e")[2])  # after rounding, since 9.99996 is 10.00
    return f"{value:,.{max(digits - 1 - exponent, 0)}f}" if -5 < exponent < 9 else scientific


def _statistic(value: float, digits: int = 2) -> str:
    return f"{value:z,.{digits}f}" if abs(value) < 1e6 else f"{value:.{digits}e}"


def _p(value: float, digits: int = 3) -> str:
    least = 10.0**-digits
    return f"<{least:.{digits}f}" if value < least else f"{value:.{digits}f}"


def _count(value: float, digits: int = 1) -> str:
    return f"{value:z,.{0 if value == round(value) else digits}f}"


def _share(value: float, digits: int = 1) -> str:
    """A percentage that never rounds some to none, or most to all."""
    least = 10.0 ** -(digits + 2)
    if 0 < value < least:
        return f"<{least:.{digits}%}"
    if 1 - least < value < 1:
        return f">{1 - least:.{digits}%}"
    return f"{value:z,.{digits}%}"


_STYLES: dict[str, Callable[..., str]] = {
    "estimate": _estimate,
    "statistic": _statistic,
    "p": _p,
    "count": _count,
    "share": _share,
    "whole": lambda value, digits=0: f"{value:z.{digits}f}",
}


@dataclass(slots=True)  # a frozen one takes four times as long to make
class Number:
    """A numeric cell, which keeps its full value for frames and spreadsheets.

    Attributes:
        value: The number.
        style: "estimate", "statistic", "p", "count", "share", or "whole" for a year or a code.
        template: Text around the number, as in "({})" or "{}***".
        digits: Significant digits for an estimate, and decimals for the other styles.
    """

    value: float
    style: str = "estimate"
    template: str = "{}"
    digits: int | None = None

    def __post_init__(self) -> None:
        if self.style not in _STYLES:
            self.style = choose("style", self.style, _STYLES)

    def __str__(self) -> str:
        value, write = float(self.value), _STYLES[self.style]
        if math.isfinite(value):
            text = write(value) if self.digits is None else write(value, self.digits)
        else:
            text = "n/a" if math.isnan(value) else str(value)
        return self.template.replace("{}", text)


Cell: TypeAlias = str | Number | float


def as_cell(value: object, style: str | None = None) -> str | Number:
    """Integers are counts and other numbers are estimates, unless a style is given."""
    if isinstance(value, (str, Number)):
        return value
    if value is pd.NA:
        value = math.nan
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        return "" if value is None else str(value)
    if isinstance(value, numbers.Integral):
        return Number(int(value), style or "count")
    return Number(float(value), style or "estimate")


def visible(value: object) -> str:
    """The text on one line, with control characters spelt out so that no format acts on them."""
    text = str(value)
    return text if text.isprintable() else _INVISIBLE.sub(lambda hit: ascii(hit[0])[1:-1], text)


def width(text: str) -> int:
    """The columns that it takes in a console: two for a CJK character, and none for an accent."""
    if text.isascii():
        return len(text)
    seen = (own for own in text if unicodedata.category(own) not in ("Mn", "Me", "Cf"))
    return sum(1 + (unicodedata.east_asian_width(own) in ("W", "F")) for own in seen)
