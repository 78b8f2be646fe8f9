"""Parse `y ~ x + [d ~ z] | firm`. We cut it into parts; formulaic expands each into terms."""

import ast
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser
from formulaic.parser.algos.tokenize import tokenize
from formulaic.parser.types import ASTNode, OrderedSet, Token

from regress.design.factors import Factor, Quotes, Term
from regress.design.scope import dotted
from regress.errors import RegressError

MAX_LENGTH = 200_000
MAX_TERMS = 10_000
MAX_DEGREE = 10

_PARSER = DefaultFormulaParser(feature_flags=DefaultFormulaParser.FeatureFlags.NONE)
_FORM = "A formula reads 'y ~ x1 + x2', 'y ~ x | firm' or 'y ~ x + [d ~ z]'."


@dataclass(frozen=True, eq=False)
class Formula:
    text: str
    response: Factor
    intercept: bool
    exogenous: tuple[Term, ...]
    endogenous: tuple[Term, ...] = ()
    instruments: tuple[Term, ...] = ()
    effects: tuple[Term, ...] = ()

    @cached_property
    def factors(self) -> tuple[Factor, ...]:
        """Those that make columns of the design, the response first."""
        terms = self.exogenous + self.endogenous + self.instruments
        return tuple(dict.fromkeys([self.response, *(f for term in terms for f in term.factors)]))

    @cached_property
    def absorbed(self) -> tuple[Factor, ...]:
        return tuple(dict.fromkeys(factor for term in self.effects for factor in term.factors))


def parse(text: str, columns: Sequence[str]) -> Formula:
    if not isinstance(text, str):
        raise RegressError(f"The formula comes first, as text, then the data. {_FORM}")
    if len(text) > MAX_LENGTH:
        raise RegressError(
            f"A formula may have {MAX_LENGTH:,} characters. Use `.` for many columns."
        )
    odd = [name for name in columns if not name.isidentifier() and name in text]
    masked = Quotes(text).masked if odd else text
    for name in (name for name in odd if name in masked):
        is_operation = re.fullmatch(r"[\w. ]+([-+*/:^|][\w. ]+)+", name)
        if is_operation and re.search(rf"(?<![\w.]){re.escape(name)}(?![\w.(])", masked):
            raise RegressError(
                f"{name} is a column, but would be read as an operation. Write `{name}` in "
                "backticks for the column, or space it differently for the operation."
            )
    try:
        return _parse(text, tuple(columns) if "." in text else ())
    except RegressError as error:
        spaced = [name for name in odd if name.strip() and name in masked]
        if spaced and f"`{spaced[0]}`" not in text:
            raise RegressError(f"{error} To name that column, write `{spaced[0]}`.") from error
        raise


@lru_cache(maxsize=256)
def _parse(text: str, columns: tuple[str, ...]) -> Formula:
    try:
        return _Parser(text, columns).formula()
    except (FormulaicError, IndexError, TypeError, StopIteration) as error:
        reason = re.sub(r"`?_\d+`?", "a term", str(error).partition("\n")[0])
        raise RegressError(f"Cannot read the formula {text[:200]!r}. {reason} {_FORM}") from error


@lru_cache(maxsize=32)
def of_columns(names: tuple[str, ...]) -> Formula:
    """Just these regressors. Their names never pass through text that is run.

    A design needs a response. This one is zero in every row used, and is never looked at.
    """
    _refuse_past_limit(len(names))
    code: Any = ast.parse("I(x).isna()", mode="eval").body
    code.func.value.args[0].id = names[0]
    response = Factor("<no response>", code)
    return Formula("", response, True, tuple(Term((Factor.column(name),)) for name in names))


class _Parser:
    """Factors reach formulaic as `_0`, `_1`, ..., so that any name or code is safe there."""

    def __init__(self, text: str, columns: Sequence[str]) -> None:
        self.text, self.columns = text, columns
        self.quotes = Quotes(text)
        self.factors: dict[str, Factor] = {}
        self.aliases: dict[str, str] = {}
        self.meanings: dict[str, str] = {}  # of each label
        self.taken: set[str] = set()  # the aliases that have a role other than control

    def formula(self) -> Formula:
        words = " ".join(self._word(token) for token in tokenize(self.quotes.masked))
        left, tilde, right = words.partition("~")
        right, bar, effects = right.partition("|")
        staged = re.fullmatch(r"(.*\+|)\s*\[([^][~]+)~([^][~]+)\]\s*([-+].*|)", right)
        endogenous = instruments = ""
        if staged:
            before, endogenous, instruments, after = staged.groups()
            right = before.removesuffix("+") + after
        if not tilde or re.search(r"[][~|]", left + right + effects + endogenous + instruments):
            raise RegressError(f"Cannot read the formula {self.text[:200]!r}. {_FORM}")
        response = self.factors.get(left.strip("() "))
        if response is None:
            raise RegressError(
                "Left of ~ must stand one response. For arithmetic there, write I(y - z) ~ x."
            )
        self.taken = set(re.findall(r"_\d+", " ".join([left, effects, endogenous, instruments])))
        if dots := (pieces := right.split()).count("."):
            rest = self._the_rest(dots)
            right = " ".join(rest if piece == "." else piece for piece in pieces)
        exogenous = list(self._terms(right))
        others = [
            tuple(term for term in self._terms(part) if term.factors)
            for part in (endogenous, instruments, effects)
        ]
        if (bar and not others[2]) or (staged and not (others[0] and others[1])):
            raise RegressError(f"A part of the formula {self.text[:200]!r} is empty. {_FORM}")
        intercept = bool(bar) or Term(()) in exogenous
        formula = Formula(
            self.text, response, intercept, tuple(t for t in exogenous if t.factors), *others
        )
        _refuse_double_roles(formula)
        return formula

    def _word(self, token: Token) -> str:
        if token.kind is Token.Kind.OPERATOR:
            return "%in%" if token.token == "in" else token.token
        if token.kind in (Token.Kind.NAME, Token.Kind.PYTHON):
            return self._alias(self.quotes.factor(token.token))
        return str(token.token)

    def _alias(self, factor: Factor) -> str:
        meaning = dotted(factor.node) or ast.dump(factor.node)
        if self.meanings.setdefault(factor.label, meaning) != meaning:
            raise RegressError(
                f"{factor.label} is both a column's name and an expression. Rename the column."
            )
        alias = self.aliases.setdefault(meaning, f"_{len(self.aliases)}")
        self.factors.setdefault(alias, factor)
        return alias

    def _the_rest(self, times: int) -> str:
        """What `.` stands for: the columns that have no other role."""
        used = {dotted(node) for alias in self.taken for node in ast.walk(self.factors[alias].node)}
        names = [name for name in self.columns if name not in used]
        _refuse_past_limit(len(names) * max(1, times // 2))
        return f"({' + '.join(self._alias(Factor.column(name)) for name in names)})"

    def _terms(self, words: str) -> Iterator[Term]:
        for term in self._expand(_PARSER.get_ast(words)):
            names = [factor.expr for factor in term.factors]
            factors = tuple(self.factors[name] for name in names if name in self.factors)
            numbers = [name for name in names if name not in self.factors]
            if not all(re.fullmatch(r"(?=.*[1-9])[0-9]*\.?[0-9]*", n) for n in numbers) or (
                not factors and numbers != ["1"]
            ):
                raise RegressError(
                    f"{numbers[0]} cannot stand as a term. For arithmetic, write I(2 * x); for a "
                    "column with such a name, use `backticks`."
                )
            yield Term(factors, math.prod(map(float, numbers)))

    def _expand(self, root: Any) -> list[Any]:
        """Apply formulaic's operators from the leaves up, with a check before each."""
        nodes = [root]
        for node in nodes:
            nodes.extend(node.args if isinstance(node, ASTNode) else ())
        outermost, node = set(), root  # the operations that could see the implied intercept
        while isinstance(node, ASTNode):
            outermost.add(id(node))
            node = node.args[0] if node.args else None
        terms: dict[int, dict[Any, None]] = {}
        for node in reversed(nodes):
            if not isinstance(node, ASTNode):
                continue
            symbol = node.operator.symbol
            operands = [
                terms.pop(id(a)) if id(a) in terms else dict.fromkeys(a.to_terms())
                for a in node.args
            ]
            self._check(symbol, operands)
            if symbol in "+-":  # in place, or a long sum would take quadratic time
                result = operands[0] if len(operands) == 2 else {}
                if symbol == "+":
                    result.update(operands[-1])
                else:
                    self._remove(result, operands[-1], id(node) in outermost)
            else:
                apply = self._power if symbol in ("**", "^") else node.operator.to_terms
                result = dict.fromkeys(apply(*map(OrderedSet, operands)))
            _refuse_past_limit(len(result) - 1)
            terms[id(node)] = result
        return list(terms[id(root)] if terms else root.to_terms())

    def _power(self, base: Any, power: Any) -> Any:
        """Lower orders first, as statsmodels has them."""
        terms = highest = base
        for _ in range(1, min(int(str(next(iter(power)))), len(base))):
            _refuse_past_limit(len(terms) + len(base) * len(highest) // 10)
            highest = OrderedSet(first * second for first in base for second in highest)
            terms |= highest
        return terms

    def _check(self, symbol: str, operands: list[Any]) -> None:
        if symbol == ".":
            raise RegressError("`.` may stand only among the ordinary regressors.")
        if symbol in "+-":
            return
        left, right = operands
        named, is_power = [term for term in left if self._aliases(term)], symbol in ("**", "^")
        power = str(next(iter(right))) if is_power else "2"
        if is_power and not (named and len(right) == 1 and re.fullmatch(r"[1-9][0-9]?", power)):
            raise RegressError("For a power of a variable, write I(x**2).")
        if symbol in ("/", "in") and not all(map(self._aliases, right if symbol == "/" else left)):
            raise RegressError("In a formula, / nests terms. For a ratio, write I(x / 2).")
        if len(named) == 1 and (is_power or (symbol in "*:" and left == right)):
            name = self._label(named[0])
            raise RegressError(
                f"In a formula, {symbol} crosses terms, and {name} crossed with itself is only "
                f"{name}. For its power, write I({name}**{power})."
            )
        _refuse_past_limit(len(left) * len(right))
        for term in (*left, *right):  # here already, since a long chain would take long
            if len(self._aliases(term)) > MAX_DEGREE:
                raise _too_many_factors(self._label(term))

    def _remove(self, terms: dict[Any, None], unwanted: Iterable[Any], is_outermost: bool) -> None:
        """To remove a term that is not there is a slip of spelling, or an attempt to subtract."""
        for term in unwanted:
            if term in terms:
                del terms[term]
            elif not (aliases := self._aliases(term)):
                if str(term) != "1" or not is_outermost:
                    raise RegressError(
                        "To remove the intercept, write 0 + or - 1 outside any brackets. To "
                        "subtract a number, write I(x - 1)."
                    )
            elif not self.taken.issuperset(aliases):
                raise RegressError(
                    f"In a formula, - removes a term, but {self._label(term)} is not among those "
                    "before it. Check its spelling, or for a difference write I(x - z)."
                )

    def _aliases(self, term: Any) -> list[str]:
        return [factor.expr for factor in term.factors if factor.expr in self.factors]

    def _label(self, term: Any) -> str:
        return re.sub(r"_\d+", lambda match: self.factors[match[0]].label, str(term))


def _too_many_factors(label: str) -> RegressError:
    return RegressError(f"A term may cross {MAX_DEGREE} factors; {label} has more.")


def _refuse_past_limit(terms: int) -> None:
    if terms > MAX_TERMS:
        raise RegressError(f"The formula expands to more than {MAX_TERMS:,} terms. Cross fewer.")


def _refuse_double_roles(formula: Formula) -> None:
    roles = {
        "a control": formula.exogenous,
        "endogenous": formula.endogenous,
        "an instrument": formula.instruments,
    }
    seen: dict[frozenset[str], str] = {}
    for role, terms in roles.items():
        for term in terms:
            if len(term.factors) > MAX_DEGREE:
                raise _too_many_factors(term.label)
            if (other := seen.setdefault(frozenset(term.names), role)) != role:
                raise RegressError(
                    f"{term.label} is listed both as {other} and as {role}. Give it one role."
                )
    for term in (*(term for terms in roles.values() for term in terms), *formula.effects):
        if formula.response in term.factors:
            raise RegressError(
                f"The response {formula.response.label} is also on the right of ~. Remove it there."
            )
