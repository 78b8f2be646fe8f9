"""One table type and its renderers, so that any result can print."""

from regress.tables.cells import Cell, Number
from regress.tables.table import Table, Tabular

__all__ = ["Cell", "Number", "Table", "Tabular"]
