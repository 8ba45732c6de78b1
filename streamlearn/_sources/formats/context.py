"""What a format needs to know about the run that reads it."""

from collections.abc import Callable

from streamlearn._sources.cells.columns import ColumnResolver, Role
from streamlearn._sources.cells.rule import CellRule
from streamlearn._sources.formats.dialect import Dialect, thousands_for
from streamlearn._sources.read_options import ReadOptions
from streamlearn._startup import frozen_dataclass


@frozen_dataclass
class FormatContext:
    read_options: ReadOptions
    columns: ColumnResolver
    numeric: set[Role]  # The roles whose plain numbers a parser may convert.
    note: Callable[[str], None]
    keeps_empty_rows: bool = False  # Whether a row of empty cells is an event, and not padding.

    def rule(self, dialect: Dialect | None) -> CellRule:
        """Return the rule for the cells of a table."""
        decimal, guessed = self.read_options.decimal, bool(dialect and dialect.mark == "guessed")
        thousands = dialect.thousands if dialect else thousands_for(decimal) if decimal else None
        return CellRule(self.columns.schema, thousands, guessed, self.columns.declared)
