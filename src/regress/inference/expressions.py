"""Text about coefficients, as a syntax tree. It is parsed, and never run."""

import ast
import re
from collections import defaultdict
from collections.abc import Sequence

from regress.errors import RegressError, suggest
from regress.inference.names import squeeze

MAX_LENGTH = 200_000
MAX_DEPTH = 200
MAX_ITEMS = 10_000  # expressions, or restrictions

_NUMBER = re.compile(r"(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?(?![\w.])")
_SYMBOL = re.compile(r"\*\*|==?|[-+*/^(),]")
_CALL = re.compile(r"(?:np\.)?([a-z][a-z0-9]*)\s*(?=\()")
_INSIDE_NAME = re.compile(r"\w[\w.(]|.[:\[]")
_TOO_DEEP = f"An expression may nest or chain {MAX_DEPTH} operations. Pass a matrix or a function."
_SPELLINGS = {"=": "==", "^": "**"}


class Parsed:
    """Comma-separated expressions over `names`, each of which becomes a `Name` such as `_3`."""

    def __init__(self, text: str, names: Sequence[str], functions: Sequence[str] = ()) -> None:
        if len(text) > MAX_LENGTH:
            raise RegressError(f"The text may have {MAX_LENGTH:,} characters. Pass a matrix.")
        self.text, self.names, self._functions = text, names, functions
        self._places = defaultdict(list)
        for place, name in enumerate(names):
            self._places[squeeze(name)].append(place)
        self._lengths = sorted({len(key) for key in self._places if key}, reverse=True)
        self._spots = [i for i, character in enumerate(text) if not character.isspace()]
        self._squeezed = squeeze(text)
        tokens = self._tokens()
        try:
            tree = ast.parse(" ".join(tokens), mode="eval").body
        except (SyntaxError, RecursionError, MemoryError) as error:
            is_deep = not isinstance(error, SyntaxError) or "too many nested" in str(error)
            raise RegressError(_TOO_DEEP) if is_deep else self.unreadable() from error
        self.items = tree.elts if isinstance(tree, ast.Tuple) else [tree]
        if len(tokens) > MAX_DEPTH // 2 and _is_too_deep(tree):
            raise RegressError(_TOO_DEEP)
        if not self.items:
            raise self.unreadable()
        refuse_too_many(len(self.items))

    def place(self, node: ast.Name) -> int:
        if not node.id.startswith("_"):
            raise self.unreadable()
        return int(node.id[1:])

    def words(self, node: ast.expr) -> str:
        """An expression as text, with the names in their own spelling."""
        code = re.sub(r"\b(\d+)\.0\b", r"\1", ast.unparse(node)).replace("==", "=")
        return re.sub(r"\b_(\d+)", lambda match: self.names[int(match[1])], code)

    def unreadable(self) -> RegressError:
        return RegressError(
            f"Cannot read {self.text[:200]!r}. Write it like 'x = 0', '2 * x - z = 1' or "
            "'x = 0, z = 0'."
        )

    def _tokens(self) -> list[str]:
        tokens, i = [], 0
        while i < len(self._spots):
            start = self._spots[i]
            place, length = self._name_at(i)
            if (number := _NUMBER.match(self.text, start)) and len(number[0]) >= length:
                token, length = repr(float(number[0])), len(number[0])
                if token == "inf":
                    raise RegressError(f"{number[0][:200]} is not among the finite numbers.")
            elif length:
                token = f"_{place}"
            elif symbol := _SYMBOL.match(self.text, start):
                token, length = _SPELLINGS.get(symbol[0], symbol[0]), len(symbol[0])
            elif (call := _CALL.match(self.text, start)) and call[1] in self._functions:
                token, length = call[1], len(squeeze(call[0]))
            elif self.text[start] in "<>!":
                raise self.unreadable()
            else:
                name = re.split(r"\s*(?:=|,\s|\s[-+*/]\s)(?![^(]*\))", self.text[start:][:200])[0]
                raise RegressError(f"There is no coefficient {name!r}. {suggest(name, self.names)}")
            tokens.append(token)
            i += length
        return tokens

    def _name_at(self, i: int) -> tuple[int, int]:
        """The place and length of the longest name that starts at the i-th visible character."""
        quoted = self._squeezed[i] == "`"
        for length in self._lengths:
            end = i + quoted + length
            places = self._places.get(self._squeezed[i + quoted : end])
            if not places or end + quoted > len(self._spots):
                continue
            stop = self._spots[end - 1] + 1
            if _INSIDE_NAME.match(self.text, stop - 1):
                continue  # only the start of a longer name
            if len(places) > 1:  # they differ only in spacing, which must then be exact
                places = [
                    p for p in places if self.text[:stop].rstrip().endswith(self.names[p].strip())
                ]
            if not places or (quoted and self._squeezed[end] != "`"):
                continue
            if quoted or not self._is_sum(places[0], i, stop):
                return places[0], length + 2 * quoted
        return -1, 0

    def _is_sum(self, place: int, i: int, stop: int) -> bool:
        """Beside columns `x` and `x-z`, 'x - z' is a difference. Only 'x-z' is that column."""
        name = self.names[place]
        heads = (squeeze(name[: sign.start()]) for sign in re.finditer(r"[-+*/^=,]", name))
        is_respelt = self.text[self._spots[i] : stop] != name.strip()
        return is_respelt and any(head in self._places for head in heads)


def _is_too_deep(tree: ast.AST) -> bool:
    level = [tree]
    for _ in range(MAX_DEPTH):
        level = [child for node in level for child in ast.iter_child_nodes(node)]
    return bool(level)


def refuse_too_many(items: int) -> None:
    if items > MAX_ITEMS:
        raise RegressError(
            f"At most {MAX_ITEMS:,} restrictions or expressions can be given at once."
        )
