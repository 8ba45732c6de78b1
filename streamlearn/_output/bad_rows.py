"""Warnings about the first few bad rows and cells, and the file of rejected rows."""

from streamlearn._output.console import Console, printable
from streamlearn._output.resumable_file import ResumableFile
from streamlearn._sources.block import Block
from streamlearn._sources.table import SHOWN_FAULTS
from streamlearn._storage import State


class BadRowLog:
    def __init__(
        self, console: Console, rejects: ResumableFile | None, mark: State | None = None
    ) -> None:
        self._console, self.rejects = console, rejects
        self._count = 0
        # The last header that was written among the rejects.
        self._header = mark["header"] if mark and rejects and rejects.continued else ""

    def record(self, block: Block) -> None:
        for part in block.parts:
            self._record_part(part)

    def _record_part(self, block: Block) -> None:
        for fault in block.faults[: max(0, SHOWN_FAULTS - self._count)]:
            result = "the cell counts as missing" if fault.row is None else "the row is skipped"
            self._console.warn(f"{fault.describe(block.source)} ({result})")
        if self._count <= SHOWN_FAULTS < self._count + len(block.faults):
            self._console.warn(
                "there are more; the report counts them, and --rejects keeps the rows"
            )
        self._count += len(block.faults)

        rows = [fault.row for fault in block.faults if fault.row is not None]
        if self.rejects and rows:
            # With the header above them, corrected rows can be replayed.
            header = block.position.dialect.header if block.position.dialect else ""
            if header and header != self._header:
                rows.insert(0, header)
            self._header = header
            lines = [row.rstrip("\r\n") for row in rows]
            shown = map(printable, lines) if self.rejects.is_terminal else lines
            text = "".join(f"{line}\n" for line in shown)
            self.rejects.write(text.encode(errors="surrogateescape"))  # Bad bytes stay as they are.

    def mark(self) -> State | None:
        mark = self.rejects and self.rejects.mark()
        return mark | {"header": self._header} if mark else None
