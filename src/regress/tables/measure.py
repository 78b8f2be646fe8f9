"""Text as a console measures it, where a CJK character takes two columns and an accent none."""

import unicodedata

PAGE = 80


def width(text: str) -> int:
    return len(text) if text.isascii() else sum(map(_character_width, text))


def _character_width(character: str) -> int:
    if unicodedata.category(character) in ("Mn", "Me", "Cf"):
        return 0
    return 2 if unicodedata.east_asian_width(character) in ("W", "F") else 1


def pad(text: str, size: int, side: str = "left") -> str:
    spare = size - width(text)
    before = {"left": 0, "center": spare // 2, "right": spare}[side]
    return " " * before + text + " " * (spare - before)


def wrap(text: str, size: int) -> list[str]:
    """Break at spaces only, so that no name or number is split."""
    if width(text) <= size:
        return [text]
    first, *words = text.split(" ")
    lines = [first]
    for word in words:
        if width(lines[-1]) + 1 + width(word) <= size:
            lines[-1] += " " + word
        else:
            lines.append(word)
    return lines
