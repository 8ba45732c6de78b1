"""The coming steps of each series, as CSV."""

from collections.abc import Sequence
from datetime import datetime, time

from streamlearn._learner.future import ForecastRow
from streamlearn._output.console import printable
from streamlearn._output.predictions import csv_cell
from streamlearn._output.resumable_file import ResumableFile


class ForecastWriter:
    def __init__(self, keyed: bool) -> None:
        self._journal, self._keyed = ResumableFile("-", None), keyed
        self.rows = 0

    def write(self, key: str, steps: Sequence[ForecastRow], in_days: bool) -> None:
        name = csv_cell(printable(key) if self._journal.is_terminal else key)
        lines = [[*ForecastRow._fields, "key"]] if steps and not self.rows else []
        lines += [[format_time(when, in_days), *map(repr, values), name] for when, *values in steps]
        text = "".join(",".join(line[: None if self._keyed else -1]) + "\n" for line in lines)
        self._journal.write(text.encode())
        self.rows += len(steps)

    def close(self) -> None:
        self._journal.close()


def format_time(when: datetime | float, in_days: bool) -> str:
    if not isinstance(when, datetime):
        return str(when)
    if when.tzinfo:
        return when.isoformat().replace("+00:00", "Z")
    return when.date().isoformat() if in_days and when.time() == time() else when.isoformat(" ")
