"""The errors and warnings that users see, and the checks of arguments that raise them."""

import difflib
import importlib
import os
import sys
import warnings
from collections.abc import Collection, Iterable
from numbers import Integral
from typing import Any

import numpy as np


class RegressError(ValueError):
    """Something that the user can mend. The message names the cause and the way out."""


class RegressWarning(UserWarning):
    """Something about a result that the user should know before relying on it."""


def warn(message: str) -> None:
    """Warn at the user's own line, however deep the cause lies."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(os.path.dirname(__file__) + os.sep):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, RegressWarning, stacklevel=level)


def require(module: str, extra: str) -> Any:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise RegressError(
            f"This needs {module}. Install regress-toolkit with its [{extra}] extra."
        ) from error


def listing(items: Iterable[object], most: int = 5) -> str:
    """The first few items, and a count of the rest."""
    items = list(items)
    shown = ", ".join(str(item) for item in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def count(number: float, noun: str) -> str:
    """'1 row', '2,000 rows'."""
    return f"{number:,.0f} {noun}{'' if number == 1 else 's'}"


def suggest(name: object, known: Iterable[object]) -> str:
    """A sentence that offers the known names nearest to a mistyped one."""
    names = {str(item).casefold(): repr(item) for item in known}
    near = difflib.get_close_matches(str(name).casefold(), names)
    if near:
        return f"Did you mean {' or '.join(names[item] for item in near)}?"
    return f"Choose from {listing(names.values(), 12)}."


def choose(option: str, value: object, choices: Collection[str]) -> str:
    """The choice that `value` names, in any letter case."""
    for choice in choices:
        if isinstance(value, str) and value.casefold() == choice.casefold():
            return choice
    raise RegressError(f"{option}={value!r} is not known. Choose from {listing(choices, 20)}.")


def whole(name: str, value: int, least: int, most: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not least <= value <= most:
        raise RegressError(f"{name}={value!r} must be a whole number from {least:,} to {most:,}.")
    return int(value)


def generator(seed: Any) -> "np.random.Generator":
    """Random numbers of our own, so that numpy's global state is left alone."""
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError) as error:
        raise RegressError(
            f"seed={seed!r} must be a whole number from 0, or a Generator."
        ) from error
