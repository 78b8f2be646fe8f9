"""Influence."""

from regress.results.core import Core


class Influential(Core):
    pass
