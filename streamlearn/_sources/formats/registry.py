"""The formats that can be read. Each one's module is imported when a source needs it."""

from streamlearn._startup import frozen_dataclass


@frozen_dataclass
class Format:
    """`reader` names a function in this package: a `BinaryReader` if `magic` is set, or else a
    `TextReader`.
    """

    reader: str
    extensions: tuple[str, ...] = ()
    first_line: bytes = b""  # A pattern for the start of the first line that is no comment.
    magic: tuple[bytes, ...] = ()  # The possible first bytes of a format that is not text.
    resembles_csv: bool = False  # If so, any option for delimited text overrides the first line.


# A label, then index:value to the end of the line, or of as much of it as is looked at.
_SVMLIGHT = (
    rb"([-+]?[\d.][-+\d.,eE]*+[ \t]++)?(qid:\S++[ \t]++)?(cost:\S++[ \t]++)?"
    rb"\d++:[-+\d.eEna]++([ \t]++\d++:[-+\d.eEna]*+)*+[ \t]*+(\d*+$|#)"
)
# A label before a bar, or name:value after one, but not 1 | 2 | 3.
_VW = (
    rb"(?![^|]*+(\| *+[^\s:|]++ *+){2,}+$)"
    rb"((([-+]?[\d.][-+\d.:,eE]*+|shared|ccb|slates|ca)[ \t]++)++('\S*+ *+|[^\s|]*+)\|"
    rb"(?!\d++ [a-z])[^\s|]*+[ \t]|('\S*+ *+|[^\s|,;]*+)\|[^\s|]*+[ \t][^,;]*\S:[-+.]?\d)"
)

FORMATS = {
    "csv": Format("delimited.read"),  # The default, when nothing else matches.
    "tsv": Format("delimited.read"),
    "jsonl": Format("jsonl.read", (".jsonl", ".ndjson"), rb'\{\s*+(["}]|$)'),
    "json": Format("json_document.read", (".json",), rb'\[\s*+(\{|\[ *+["\d\[-]|\[?$|\]\s*+$)'),
    "parquet": Format("parquet.read", (".parquet",), magic=(b"PAR1\x15",)),
    "xlsx": Format(
        "workbook.read",
        (".xlsx", ".xlsm", ".xlsb", ".ods"),
        magic=(b"PK\x03\x04", b"\xd0\xcf\x11\xe0"),
    ),
    "arff": Format("arff.read", (".arff",), rb"(?i)@(relation|attribute)\s"),
    "svmlight": Format(
        "sparse.read_svmlight", (".svm", ".svmlight", ".libsvm"), _SVMLIGHT, resembles_csv=True
    ),
    "vw": Format("sparse.read_vw", (".vw",), _VW, resembles_csv=True),
}
