"""What a format needs to know of the run that reads it."""

from collections.abc import Callable
from dataclasses import dataclass

from streamlearn._sources.cells.columns import Columns, Role
from streamlearn._sources.cells.rule import CellRule
from streamlearn._sources.formats.dialect import Dialect, thousands_for
from streamlearn._sources.spelling import Spelling


@dataclass(frozen=True)
class Request:
    spelling: Spelling
    columns: Columns
    numeric: set[Role]  # The roles whose plain numbers a parser may convert.
    note: Callable[[str], None]

    def rule(self, dialect: Dialect | None) -> CellRule:
        """Return the rule for the cells of a table."""
        if dialect:
            return CellRule(self.columns.meaning, dialect.thousands, dialect.mark == "guessed")
        decimal = self.spelling.decimal
        return CellRule(self.columns.meaning, thousands_for(decimal) if decimal else None)
