"""What a formula must learn from all the partitions before any one of them can be evaluated."""

import ast
import inspect
import re
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from regress.data.columns import as_float
from regress.data.frame import Frame
from regress.design.factors import Factor
from regress.design.functions import FUNCTIONS
from regress.design.interpreter import Interpreter, place_of
from regress.design.operations import CONSTANT, OPAQUE
from regress.design.specification import Specification
from regress.design.variables import Evaluator
from regress.errors import RegressError
from regress.numerics import Floats

# Methods whose reach across rows a test on one partition could miss.
_ACROSS = re.compile(
    r"\.(shift|diff|pct_change|[fb]fill|interpolate|cum\w+|rank|rolling|expanding|ewm|groupby"
    r"|qcut|duplicated|mean|median|std|var|sum|min|max|quantile|mode|nunique|count)\("
)


def learn(spec: Specification, evaluator: Evaluator) -> None:
    """Fill the evaluator's memory, and refuse what would differ from one partition to the next."""
    if spec.subset and _ACROSS.search(spec.subset.query or ""):
        raise _refusal(f"subset={spec.subset.query!r}")
    for factor in spec.formula.factors + spec.formula.absorbed:
        if factor.is_column:
            continue
        if factor.label in spec.scope.shifted or _ACROSS.search(factor.label):
            raise _refusal(factor.label)
        names = [spec.scope.columns[name] for name in spec.scope.variables[factor.label]]
        frames = spec.source.parts([*names, *(spec.subset.columns if spec.subset else ())])
        memory = evaluator.memory.setdefault(factor.label, {})
        for node in reversed(list(ast.walk(factor.node))):  # inner calls first
            if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
                function = spec.scope.lookup(node.func.id)
                if getattr(function, "__is_stateful_transform__", False):
                    samples = frames.map(partial(_argument, node=node, spec=spec, memory=memory))
                    call = Interpreter(Frame({}, spec.source.held.index), spec.scope, {}).run
                    arguments = inspect.signature(function).bind(
                        None,
                        *map(call, node.args[1:]),
                        **{str(k.arg): call(k.value) for k in node.keywords},
                    )
                    memory[place_of(node)] = _state(function, arguments, samples, factor)
        probe = partial(_probe, factor=factor, evaluator=evaluator)
        if frames.first(probe) and frames.reduce(probe, max) > 1:
            raise _refusal(factor.label)


def _argument(frame: Frame, node: ast.Call, spec: Specification, memory: dict[Any, Any]) -> Floats:
    values = as_float(Interpreter(frame, spec.scope, memory).run(node.args[0]))
    return values[np.isfinite(values) & (spec.subset.mask(frame) if spec.subset else True)]


def _state(
    function: Callable[..., Any], call: inspect.BoundArguments, samples: Any, factor: Factor
) -> dict[str, Any]:
    """What formulaic's transform would have stored, had it seen the whole column."""
    call.apply_defaults()
    given = call.arguments
    if function is FUNCTIONS["poly"]:
        alpha, norms = _stieltjes(samples, 0 if given["raw"] else given["degree"])
        return {"alpha": dict(enumerate(alpha)), "norms2": dict(enumerate(norms))}
    if function in (FUNCTIONS["center"], FUNCTIONS["scale"], FUNCTIONS["standardize"]):
        centre, scale = given.get("center", True), given.get("scale", given.get("rescale", False))
        alpha, norms = _stieltjes(samples, int(scale is True))
        centre = alpha[0] if centre is True else None if centre is False else centre
        if scale is True:
            squares = norms[1] + norms[0] * (alpha[0] - (centre or 0)) ** 2
            scale = np.sqrt(squares / (norms[0] - given["ddof"]))
        return {"center": centre, "scale": None if scale is False else scale}
    if given.get("knots") is None or isinstance(given.get("constraints"), str):
        raise _refusal(factor.label)
    ends = samples.reduce(
        lambda x: (x.min(), x.max()), lambda a, b: (min(a[0], b[0]), max(a[1], b[1]))
    )
    state: dict[str, Any] = {}
    options = {name: value for name, value in list(given.items())[1:] if name != "_state"}
    function(np.array(ends), **options, _state=state)
    return state


def _stieltjes(samples: Any, degree: int) -> tuple[list[float], list[float]]:
    """The recurrence of a sample's orthogonal polynomials, a pass for each (Gautschi 2004).

    The first alpha is the mean; the first two norms are n and the centred sum of squares.
    """
    alpha: list[float] = []
    norms: list[float] = []

    def sums(x: Floats) -> Floats:
        before, now = np.zeros_like(x), np.ones_like(x)
        for k, centre in enumerate(alpha):
            before, now = now, (x - centre) * now - (norms[k] / norms[k - 1] if k else 0) * before
        return np.array([now @ now, (x * now) @ now])

    for _ in range(degree + 1):
        norm, moment = samples.reduce(sums)
        alpha.append(moment / norm if norm else 0)
        norms.append(norm)
    return alpha, norms


def _probe(frame: Frame, factor: Factor, evaluator: Evaluator) -> int:
    """0 if the factor is plain arithmetic, 1 if it runs other code, 2 if that looks across rows."""
    memory = dict(evaluator.memory[factor.label])
    trial = Evaluator(evaluator.scope, {factor.label: memory})
    trial.evaluate(factor, frame, learning=True)
    learnt = {key for key in memory.keys() - evaluator.memory[factor.label] if key[0] != CONSTANT}
    return 2 if learnt - {OPAQUE} or trial.looks_across_rows(factor, frame) else len(learnt)


def _refusal(what: str) -> RegressError:
    return RegressError(
        f"{what} looks across rows, and on a Dask frame would see only one partition. Use center, "
        "scale, poly or a spline with knots=, which learn from all, or make it a column first."
    )
