"""Load a module when it is first used, so that a plain fit does not wait for every feature."""

import importlib
import importlib.util
from collections.abc import Callable
from typing import Any


def on_demand(package: str, **homes: str) -> Callable[[str], Any]:
    """A `__getattr__` that gives a package's modules, and the names that live in `homes`."""

    def find(name: str) -> Any:
        if name in homes:
            return getattr(importlib.import_module(f"{package}.{homes[name]}"), name)
        if name.startswith("_") or not importlib.util.find_spec(f"{package}.{name}"):
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return importlib.import_module(f"{package}.{name}")

    return find
