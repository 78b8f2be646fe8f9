"""The Python expressions in a formula, and how they are labelled."""

import ast
import keyword
import re
from dataclasses import dataclass, field
from functools import cached_property

from regress.errors import RegressError

MAX_DEPTH = 200

# An open quote runs to the end, so that the text is read once. No later step accepts it.
_QUOTED = re.compile(r"""`[^`]*`|(?:\br)?(?:"(?:\\.|[^"\\])*"?|'(?:\\.|[^'\\])*'?)""", re.DOTALL)
_MASK = re.compile(r"__quoted(\d+)__")
_TOKEN = re.compile(r"(?:\d+(?:\.\d*)?|\.\d+)[eE][-+]?\d+|[\w.]+|\*\*|//|[<>=!]=|<<|>>|\S")
_TOO_DEEP = f"An expression nests more than {MAX_DEPTH} deep. Compute it as a column."
_BINARY = {*"+-*/%&^|<>@", "**", "//", "==", "!=", "<=", ">=", "<<", ">>"}


@dataclass(frozen=True)
class Factor:
    """One expression: a column's name, or code such as `log(x)`."""

    label: str
    node: ast.expr = field(compare=False, repr=False)
    categorical: bool = False

    @classmethod
    def column(cls, name: str) -> "Factor":
        return cls(name, ast.Name(name, ast.Load()))

    @cached_property
    def name(self) -> str | None:
        """The column that it is, if it is no more than that."""
        return self.node.id if isinstance(self.node, ast.Name) else None

    @property
    def is_column(self) -> bool:
        return self.name is not None

    def as_labels(self) -> "Factor":
        """The same factor, categorical whatever it holds."""
        return Factor(self.label, self.node, categorical=True)


@dataclass(frozen=True)
class Term:
    """A product of factors. The intercept has none."""

    factors: tuple[Factor, ...]
    scale: float = 1

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(factor.label for factor in self.factors)

    @cached_property
    def label(self) -> str:
        return ":".join(self.names) or "Intercept"


class Quotes:
    """Hides quoted names and strings behind identifiers, so that no parser looks inside them."""

    def __init__(self, text: str) -> None:
        if _MASK.search(text):
            raise RegressError("Names such as __quoted0__ are reserved in formulas. Rename it.")
        self._quoted: list[str] = []
        self.masked = _QUOTED.sub(self._hide, text)

    def _hide(self, match: re.Match[str]) -> str:
        self._quoted.append(match[0])
        before = match.string[max(match.start() - 1, 0) : match.start()]
        return f"{' ' * before.isalnum()}__quoted{len(self._quoted) - 1}__"

    def reveal(self, text: str) -> str:
        return _MASK.sub(lambda match: self._quoted[int(match[1])], text)

    def factor(self, masked: str) -> Factor:
        """The factor that one token of the masked formula stands for."""
        text = self.reveal(masked)
        if _MASK.fullmatch(masked):
            if text[0] != "`":
                raise RegressError(f"{text} is a string. To name a column, write Q({text}).")
            return Factor.column(text[1:-1])
        if re.fullmatch(r"[\w.]+", text) and ("." not in text or text[0].isdigit()):
            return Factor.column(text)
        label = self.reveal(_spaced(masked))
        try:
            code = masked.strip().replace("\n", " ").replace("\r", " ")
            node = self._unmask(ast.parse(code, mode="eval").body, code.encode(), label, 0)
        except RegressError:
            raise
        except (RecursionError, MemoryError) as error:
            raise RegressError(_TOO_DEEP) from error
        except (SyntaxError, ValueError) as error:
            if "too many nested" in str(error):
                raise RegressError(_TOO_DEEP) from error
            raise RegressError(
                f"Cannot read {label[:200]} as Python. Put I(...) round a chain of methods, and "
                "`backticks` round a column name that has spaces or symbols, or is a keyword."
            ) from error
        return Factor(label, node)

    def _unmask(self, node: ast.AST, code: bytes, label: str, depth: int) -> ast.expr:
        if depth > MAX_DEPTH:
            raise RegressError(_TOO_DEEP)
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitXor):
            raise RegressError(
                f"In {label}, ^ is Python's exclusive or, not a power. "
                f"Write {label.replace(' ^ ', '**')}."
            )
        if isinstance(node, ast.Compare) and _has_bare_connective(node):
            raise RegressError(
                f"In {label}, & and | bind more tightly than comparisons. Bracket each "
                "comparison: (x > 0) & (z < 1)."
            )
        for name, value in ast.iter_fields(node):
            if isinstance(value, ast.AST):
                setattr(node, name, self._unmask(value, code, label, depth + 1))
            elif isinstance(value, list):
                setattr(node, name, [v and self._unmask(v, code, label, depth + 1) for v in value])
        match node:
            case ast.Name(name) if _MASK.fullmatch(name):
                text = self.reveal(name)
                new: ast.expr = ast.Name(text[1:-1], ast.Load())
                if text[0] != "`":
                    new = ast.Constant(ast.literal_eval(text))
                return ast.copy_location(new, node)
            case ast.Name():  # as it was typed: Python reads nº as no, and µ as Greek
                node.id = code[node.col_offset : node.end_col_offset].decode()
            case ast.Call(ast.Name("Q"), [ast.Constant(column)], []):
                return ast.copy_location(ast.Name(str(column), ast.Load()), node)
        return node  # type: ignore[return-value]


def _has_bare_connective(node: ast.Compare) -> bool:
    """As in `b & d == 0`, which Python reads as `(b & d) == 0`."""
    first, *bare, last = node.left, *node.comparators
    bare += [first] * (first.col_offset == node.col_offset)
    bare += [last] * (last.end_col_offset == node.end_col_offset)
    return any(isinstance(getattr(side, "op", None), ast.BitAnd | ast.BitOr) for side in bare)


def _spaced(code: str) -> str:
    """Code with the spacing of statsmodels' labels: `I(x ** 2)`, `bs(x, df=4)`."""
    pieces, after_operand = [], False
    for token in _TOKEN.findall(code):
        if keyword.iskeyword(token) and token not in ("True", "False", "None"):
            token = f"{' ' * after_operand}{token} "
        elif token in _BINARY and after_operand:
            token = f" {token} "
        elif token in ",:":
            token += " "
        pieces.append(token)
        after_operand = token[-1] in ")]}_." or token[-1].isalnum()
    return "".join(pieces)
