"""The wild bootstrap."""

from regress.results.core import Core


class Bootstrap(Core):
    pass
