"""Instruments and absorbed effects."""

from regress.results.core import Core


class Instruments(Core):
    pass
