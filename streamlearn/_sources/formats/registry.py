"""The formats that can be read. Each one's module is imported when a source needs it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Format:
    """`module` has a function `read`: a `BinaryReader` if there is `magic`, else a `TextReader`."""

    module: str
    extensions: tuple[str, ...] = ()
    first_line: bytes = b""  # A pattern for the start of the first line that is no comment.
    magic: bytes = b""  # The first bytes of a format that is not text.


FORMATS = {
    "csv": Format("delimited"),  # Whatever is no other.
    "tsv": Format("delimited"),
    "jsonl": Format("jsonl", (".jsonl", ".ndjson"), rb'\{ *+(["}]|$)|\[ *+(\{|$)'),
    "parquet": Format("parquet", (".parquet",), magic=b"PAR1\x15"),
    "arff": Format("arff", (".arff",), rb"(?i)@(relation|attribute)\s"),
}
