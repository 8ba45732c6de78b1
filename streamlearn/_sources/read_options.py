"""The options that say how the input is written."""

import codecs
import re

from streamlearn._errors import SettingsError
from streamlearn._settings import Settings, setting
from streamlearn._sources.formats.registry import FORMATS
from streamlearn._startup import frozen_dataclass


def _delimiter(text: str) -> str:
    return {"tab": "\t", "\\t": "\t", "space": " "}.get(text, text)


def _names(text: str) -> tuple[str, ...]:
    return tuple(name.strip() for name in text.split(",")) if text else ()


@frozen_dataclass
class ReadOptions(Settings):
    SECTION = "Input"

    format: str | None = setting(None, f"{', '.join(FORMATS)}.  [default: detected]", "NAME")
    sheet: str | None = setting(None, "A workbook's sheet.  [default: the one with data]", "NAME")
    delimiter: str | None = setting(
        None, "A character, tab or space.  [default: detected]", "CHAR", parse=_delimiter
    )
    decimal: str | None = setting(
        None, "The decimal mark, '.' or ','.  [default: detected]", "MARK"
    )
    encoding: str = setting("utf-8", "The text's encoding.", "NAME")
    header_line: int | None = setting(
        None, "The header's line number.  [default: detected]", "N", least=1
    )
    no_header: bool = setting(False, "There is no header; the columns are 1, 2, ...")
    columns: tuple[str, ...] = setting(
        (),
        "Names for input without a header, or in place of --header-line's.",
        "A,B,...",
        parse=_names,
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.format not in (None, *FORMATS):
            raise SettingsError(f"--format is one of {', '.join(FORMATS)}, not {self.format!r}")
        if self.decimal not in (None, ".", ","):
            raise SettingsError(f"--decimal is '.' or ',', not {self.decimal!r}")
        if self.no_header and self.header_line:
            raise SettingsError("--no-header contradicts --header-line")
        mark = self.delimiter
        if mark is not None and not re.fullmatch(r'[^\0\r\n".+\-0-9A-Za-z\x80-\U0010ffff]', mark):
            raise SettingsError(f"--delimiter is a sign such as ';' or '|', or tab, not {mark!r}")
        try:
            codecs.lookup(self.encoding)
            "".encode(self.encoding)
        except LookupError:
            raise SettingsError(f"--encoding {self.encoding!r} is not a text encoding") from None

    @property
    def describes_columns(self) -> bool:
        return bool(self.delimiter or self.header_line or self.no_header or self.columns)
