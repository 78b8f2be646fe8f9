"""Marginal effects, the delta method and ridge."""

from regress.results.core import Core


class Effects(Core):
    pass
