"""Plots."""

from regress.results.core import Core


class Plots(Core):
    pass
