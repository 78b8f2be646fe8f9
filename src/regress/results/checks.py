"""Diagnosis and simulation."""

from regress.results.core import Core


class Checks(Core):
    pass
