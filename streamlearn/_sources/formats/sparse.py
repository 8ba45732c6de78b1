"""Reads svmlight and Vowpal Wabbit text, in which a line is a label and named numbers."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from streamlearn._arrays import Coded, Codes, Floats
from streamlearn._errors import SettingsError
from streamlearn._kernel.features import Features
from streamlearn._sources.cells.columns import ColumnResolver, Role
from streamlearn._sources.cells.schema import Notation
from streamlearn._sources.formats._parsers import (
    LineStatus,
    RecordKind,
    SparseLines,
    code_texts,
    ids_of,
)
from streamlearn._sources.formats.context import FormatContext
from streamlearn._sources.formats.dialect import Dialect
from streamlearn._sources.formats.records import Cursor, Records
from streamlearn._sources.table import Fault, RawCells, RawColumn, RawTable

MAX_ROWS = 1 << 16
LABEL, WEIGHT = "label", "weight"
TAGS = {"svmlight": "qid", "vw": "tag"}  # What `--id` and `--by` can name.
OTHER_LABELS = {
    r"ccb (shared|action|slot)\b": "conditional contextual bandits",
    r"slates (shared|action|slot)\b": "slates",
    r"ca \S+:": "continuous actions",
    r"shared\b": "examples of several lines",
    r"[^\s:]++:[^\s:]++:[^\s:]++(\s|$)": "contextual bandits",
    r"(\d++ )*+\d++:[-+.\de]++(\s|$)|\d++( \d++){3}": "cost-sensitive classes",
    r"\d++(,\d++)++(\s|$)": "several labels at once",
}


def _read(
    format: str, cursor: Cursor, dialect: Dialect | None, context: FormatContext
) -> Iterator[RawTable]:
    dialect = dialect or Dialect([], "", cursor.newline(), ",", "", format)
    is_vw, tag = dialect.format == "vw", TAGS[dialect.format]
    tag_role = _tag_role(cursor.name, tag, context.columns)
    context.columns.sparse = True
    dropped = ids_of(name.strip() for name in context.columns.schema.drop)
    missing = list(context.rule(dialect).missing.numbers)
    unused = set(dropped.tolist())
    any_nan = Notation.PLACEHOLDERS in context.columns.schema.notations
    noted: set[str] = set()
    for records in cursor.batches("", dialect.newline, [], MAX_ROWS):
        filled = records.kinds != int(RecordKind.BLANK)  # numpy is slow to convert an enum.
        sparse = SparseLines(records.data, records.bounds, filled, is_vw, any_nan)
        statuses, features = sparse.lines["status"].copy(), sparse.features
        kept = np.flatnonzero(statuses == int(LineStatus.EVENT))
        bad = np.flatnonzero(statuses > int(LineStatus.NOTHING)).tolist()
        faults = [_fault(records, i, sparse, is_vw) for i in bad]
        for ids in (features["id"], sparse.groups) if len(dropped) else ():
            left_out = np.isin(ids, dropped)
            features["value"][left_out] = np.nan
            unused -= set(np.unique(ids[left_out]).tolist())
        if missing:
            features["value"][np.isin(features["value"], missing)] = np.nan

        lines = sparse.lines if len(kept) == len(statuses) else sparse.lines[kept]
        labels, weights = sparse.numbers.T
        target = context.columns.target or LABEL
        parsed = labels if Role.TARGET in context.numeric else None
        roles = {Role.TARGET: _column(target, records.data, lines["label"], parsed)}
        if not sparse.has_only_labels and lines["weight"][:, 1].any():
            roles[Role.WEIGHT] = _column(WEIGHT, records.data, lines["weight"], weights)
        if tag_role in (Role.ID, Role.KEY):
            roles[tag_role] = _column(tag, records.data, lines["tag"], None)
        may_surprise = is_vw and not sparse.has_only_labels
        for row, warning in _warnings(records.data, lines) if may_surprise else ():
            if warning not in noted:
                noted.add(warning)
                context.note(f"{cursor.name}, line {records.locations.lines[kept[row]]}: {warning}")
        cells = RawCells.from_columns(roles.items(), len(kept))
        cells = replace(
            cells, features=Features.listed(sparse, features, sparse.groups, sparse.starts)
        )
        yield records.table(cells, kept, faults, dialect)
    for name, id in zip(context.columns.schema.drop, dropped.tolist(), strict=True):
        if id in unused and (name.strip(), Role.DROP) in context.columns.unmet():
            context.note(f"{cursor.name} has no feature or namespace {name!r} for --drop")


read_svmlight, read_vw = partial(_read, "svmlight"), partial(_read, "vw")


def _tag_role(source: str, tag: str, columns: ColumnResolver) -> Role:
    """Return what the tags are for, and refuse the options that need a table's columns."""
    columns.default_target(source, [LABEL])
    roles = {name: columns.of_field(name, ())[1] for name in (LABEL, WEIGHT, tag)}
    for name, role in columns.unmet():
        if role not in (Role.DROP, Role.CROSS):
            raise SettingsError(
                f"{source} has no column {name!r} for --{role.value}; its lines have a {LABEL!r}, "
                f"a {WEIGHT!r}, a {tag!r} for --id or --by, and features that are numbers"
            )
    return roles[tag]


def _column(name: str, data: bytes, spans: Codes, numbers: Floats | None) -> RawColumn:
    """Return the texts in some byte ranges, except those already parsed as `numbers`."""
    starts, ends = spans.T
    if numbers is not None:
        ends = np.where(np.isnan(numbers), ends, starts)
    codes, texts = code_texts(data, starts, ends)
    return RawColumn(name, Coded(codes, [None, *texts]), numbers)


def _warnings(data: bytes, lines: NDArray[np.void]) -> Iterator[tuple[int, str]]:
    """Yield a warning for the first row of each kind that may be read in a surprising way."""
    for row in np.flatnonzero(lines["ignored"][:, 1])[:1].tolist():
        yield (
            row,
            "what comes before a tab is ignored, as by Vowpal Wabbit; end a label with a space",
        )
    for row in np.flatnonzero(lines["base"][:, 1]).tolist():
        if float(data[slice(*lines["base"][row])]):
            yield row, "the third number, an initial prediction, is not used"
            break
    for row in np.flatnonzero((lines["label"][:, 1] == 0) & (lines["tag"][:, 1] > 0))[:1].tolist():
        start, end = lines["tag"][row]
        if data[start:end] in (b"0", b"1", b"-1", b"+1") and data[start - 1 : start] != b"'":
            yield row, "what touches the first | is a tag; if it is the label, put a space after it"


def _fault(records: Records, i: int, sparse: SparseLines, is_vw: bool) -> Fault:
    status, (start, end) = sparse.lines["status"][i], sparse.lines["label"][i]
    text = records.data[start:end].decode().strip()
    if status == LineStatus.NO_BAR:
        return records.skip(i, "there is no | before the features")
    if status == LineStatus.BAD_FEATURE:
        wanted = "a name with a finite number" if is_vw else "an index with a finite number"
        return records.skip(i, f"{text!r:.60} is not {wanted}")
    for pattern, kind in OTHER_LABELS.items():
        if re.match(pattern, text):
            reason = (
                f"{text!r:.60} is a label for {kind}; only a number or one class can be learned"
            )
            return records.skip(i, reason, fatal=True)
    return records.skip(i, f"{text!r:.60} is not a label" + ", a weight and a tag" * is_vw)
