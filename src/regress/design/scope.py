"""What each name in a formula refers to: a column, something of the caller's, or one of ours."""

import ast
import builtins
import importlib
import sys
from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

from regress.data.source import Source, unknown_column
from regress.data.subset import kept
from regress.design.factors import Factor
from regress.design.functions import FUNCTIONS, SHIFTS
from regress.errors import RegressError, suggest

# Scripts import these libraries' `C`, `Sum` or `log`, which would not work on our columns.
_SUPERSEDED = ("patsy", "formulaic", "math")


@dataclass(frozen=True)
class _Module:
    """A module by its name, which pickles."""

    name: str


@dataclass(frozen=True)
class Scope:
    """A called name is a function and any other is first a column: `C(C)` and `log(log)` work."""

    columns: Mapping[str, str]  # from the name in the formula to the name in the source
    variables: Mapping[str, tuple[str, ...]]  # the columns that each factor reads
    objects: Mapping[str, Any]  # the caller's
    shifted: frozenset[str]  # the factors that hold a lag, lead or difference
    time: str | None  # names in the source
    unit: str | None

    @classmethod
    def bind(
        cls,
        factors: Iterable[Factor],
        source: Source,
        caller: Mapping[str, Any],
        time: str | None,
        unit: str | None,
    ) -> tuple[Source, "Scope"]:
        columns: dict[str, str] = {}
        variables: dict[str, tuple[str, ...]] = {}
        objects, shifted = {}, set()
        for factor in factors:
            if (own := factor.name) is not None and own in source:
                columns[own], variables[factor.label] = own, (own,)
                continue
            read = []
            for path, is_called in _references(factor):
                name, attribute = path[0], path[-1].partition(".")[2].partition(".")[0]
                found = [] if is_called and len(path) == 1 else [p for p in path if p in source]
                if found and (path[-1] in source or not in_library(path[-1])):
                    columns[found[-1]] = found[-1]
                    read.append(found[-1])
                elif _is_column(caller.get(name), source) and not is_called:
                    if name not in columns:
                        source, columns[name] = source.attach(name, caller[name])
                    read.append(name)
                elif factor.is_column:
                    raise unknown_column(name, source.names)
                elif name in caller and _overrides(name, caller[name], is_called and not attribute):
                    objects[name] = _kept(caller[name])
                elif name in SHIFTS and is_called:
                    if time is None:
                        raise RegressError(
                            f"{factor.label} follows the calendar, so it needs time=, and for a "
                            "panel unit= too."
                        )
                    shifted.add(factor.label)
                elif (name == "factor" and is_called) or (name == "i" and attribute):  # R, Stata
                    raise RegressError(f"For {factor.label}, write C(...): a dummy for each level.")
                elif name not in FUNCTIONS and not hasattr(builtins, name):
                    if is_called and not attribute:
                        raise RegressError(
                            f"There is no function {name!r}. {suggest(name, FUNCTIONS)}"
                        )
                    raise unknown_column(name, source.names)
            variables[factor.label] = tuple(dict.fromkeys(read))
        return source.select(columns.values()), cls(
            columns, variables, objects, frozenset(shifted), time, unit
        )

    def lookup(self, name: str) -> Any:
        """Anything but a column."""
        if name not in self.objects:
            return FUNCTIONS[name] if name in FUNCTIONS else getattr(builtins, name)
        value = self.objects[name]
        return importlib.import_module(value.name) if isinstance(value, _Module) else value


def caller() -> Mapping[str, Any]:
    """The names that the user's code can see, where it called into this package."""
    frame = sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] == "regress":
        frame = frame.f_back
    return ChainMap(frame.f_locals, frame.f_globals)


def dotted(node: ast.AST) -> str | None:
    """`Sepal.Length`, which may be one column's name."""
    if isinstance(node, ast.Attribute):
        base = dotted(node.value)
        return base and f"{base}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else None


def in_library(path: str | None) -> bool:
    """`np.log` is numpy's, even beside a column named np."""
    name, attribute, *_ = f"{path}.".split(".")
    return name in ("np", "pd") and hasattr(FUNCTIONS[name], attribute)


@lru_cache(maxsize=4096)
def _cached_references(node: ast.expr) -> tuple[tuple[list[str], bool], ...]:
    nodes = list(ast.walk(node))
    local = {n.arg for n in nodes if isinstance(n, ast.arg)}
    local |= {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    return tuple((path, called) for path, called in _walk(node, False) if path[0] not in local)


def _references(factor: Factor) -> tuple[tuple[list[str], bool], ...]:
    """Each free name with its longer forms (`a`, `a.b`), and whether it is called."""
    return _cached_references(factor.node)


def _walk(node: ast.AST, is_called: bool) -> Iterator[tuple[list[str], bool]]:
    if dotted(node) is None:
        for child in ast.iter_child_nodes(node):
            yield from _walk(child, isinstance(node, ast.Call) and child is node.func)
        return
    path = [str(dotted(node))]
    while isinstance(node, ast.Attribute):
        node = node.value
        path.insert(0, str(dotted(node)))
    yield path, is_called


def _is_column(value: Any, source: Source) -> bool:
    is_vector = isinstance(value, pd.Series | np.ndarray) and value.ndim == 1
    return is_vector and len(value) == len(source.held)


def _overrides(name: str, value: Any, is_called: bool) -> bool:
    module = str(getattr(value, "__module__", "")).partition(".")[0]
    return not (name in FUNCTIONS and module in _SUPERSEDED) and (callable(value) or not is_called)


def _kept(value: Any) -> Any:
    return _Module(value.__name__) if isinstance(value, ModuleType) else kept(value)
