"""Warns, once for each, of columns that are probably not being read as the user intends."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from streamlearn._arrays import Floats
from streamlearn._kernel.transformers import is_unspaced
from streamlearn._sources.cells.columns import Role
from streamlearn._sources.cells.missing import PLACEHOLDER
from streamlearn._sources.cells.rule import Pairs, looks_like_data
from streamlearn._sources.table import RawCells
from streamlearn._startup import lazy_pattern

ID_SAMPLE = 100  # This many values, nearly all different, make a column an id.
TEXT_SAMPLE = 5  # This many different sentences make a column free text.
N_EXAMPLES = 20  # A column's first so many texts show whether it holds numbers with units.
MAX_WARNINGS = 20
MAX_SPELLINGS = 10_000  # The categories to remember, in order to find near duplicates.
SERIALS = 29_221, 54_789  # The years 1980 to 2050, in a spreadsheet's count of days.

_DATE_NAME = lazy_pattern(
    r"(?<![a-z])(date|datetime|day|time|timestamp|when)(?![a-z])|[a-z](?-i:Date)", re.I
)
_ID_NAME = lazy_pattern(r"(.*[\W_])?(?i:id|uid|uuid|index|row)|.*[a-z]I[Dd]")
_GAP = lazy_pattern(r"[-*_]+|#[A-Z/0]+[!?]?|nil|missing", re.I)
_TOTAL = lazy_pattern(r"(grand |sub-?)?totals?:?", re.I)
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE_LIKE = lazy_pattern(
    rf"\d{{1,4}}([-/.])\d\d?\1\d{{1,4}}\b(?![.]\d)|\d\d?:\d\d\b|.{{0,12}}\b{_MONTH}\b.{{1,8}}\d\d",
    re.I,
)
_NUMBER_LIKE = lazy_pattern(r"[-−+(]?[$€£¥]?\s?-?\d[\d.,' ]*\s?(%|[$€£¥]|\)|-|°?[^\W\d]{1,3})?")


def looks_missing(value: object) -> bool:
    """Whether a text looks like some program's mark for a missing cell."""
    return (
        isinstance(value, str)
        and len(value) < 20
        and bool(_GAP.fullmatch(value) or PLACEHOLDER.fullmatch(value.casefold()))
    )


def why_no_number(text: str, at_start: bool) -> str:
    """Explain a target that is no number. Only `at_start` of a stream may the model be wrong."""
    text = text[:80]
    if looks_missing(text):
        return "is not a number; if it marks a gap, give it to --missing"
    if not at_start:
        return "is not a number"
    if _DATE_LIKE.match(text) or looks_like_data(text):
        return "is a time and not a number; name another --target"
    if _NUMBER_LIKE.fullmatch(text):
        return "is not a number; remove its units or, if it is a label, give another --model"
    return (
        "is not a number; for labels use --model logistic, or for two --model perceptron, "
        "or name another --target"
    )


def _is_free_text(sample: set[object]) -> bool:
    """Whether most are three words or more, or a run of six letters of an unspaced script."""
    texts = (text[:200] for text in sample if isinstance(text, str))
    return 2 * sum(map(_is_sentence, texts)) > len(sample)


def _is_sentence(text: str) -> bool:
    words = [word for word in text.split() if word[0].isalpha()]
    is_spaced = len(words) >= 3 and not _DATE_LIKE.match(text)
    return is_spaced or (not text.isascii() and sum(map(is_unspaced, text)) >= 6)


class ColumnWarner:
    def __init__(self, note: Callable[[str], None]) -> None:
        self._note = note
        self._warned: set[str] = set()
        self._numeric: set[str] = set()
        self._examples: dict[str, list[str]] = {}
        self._samples: dict[str, set[object]] = defaultdict(set)
        self._spellings: dict[tuple[str, str], str] = {}
        self._categories: set[tuple[str, str]] = set()
        self._rows = 0

    def observe(
        self,
        cells: RawCells,
        numbers: Iterable[tuple[str, Floats]],
        parsed: Sequence[Pairs],
        suspects: list[tuple[str, str]] | None,
    ) -> None:
        """`numbers` has the columns that hold any.

        If a total may yet be skipped, each cell such as `Total` goes to `suspects`, unreported.
        """
        sampling = self._rows < 2 * ID_SAMPLE
        self._rows += len(cells.starts) - 1
        if sampling:  # This comes first, as free text would also trigger the other warnings.
            self._check_free_text(cells, parsed)
        fresh = []
        for name, column in numbers:
            if name not in self._numeric:
                self._numeric.add(name)
                self._check_numbers(name, column)
            if sampling and _ID_NAME.fullmatch(name):
                self._samples[name].update(n for n in column.tolist() if n.is_integer())
        for code, ((name, role, _), pairs) in enumerate(zip(cells.cells, parsed, strict=True)):
            if role is not Role.FEATURE or len(pairs) != 1 or name in self._warned:
                continue
            part, value = pairs[0]
            if part != name:  # This is a part of a time.
                continue
            if not isinstance(value, str):
                self._numeric.add(name)
            elif (name, value) in self._categories:
                pass  # It has been checked, and is no total.
            elif _TOTAL.fullmatch(value):
                if suspects is None:
                    self.warn_of_total(name, value)
                else:
                    suspects += [(name, value)] * int(np.count_nonzero(cells.codes == code))
            else:
                self._check_category(name, value)
                examples = self._examples.setdefault(name, [])
                if len(examples) < N_EXAMPLES and value[:80] not in examples:
                    examples.append(value[:80])
                    fresh.append(name)
            if sampling and _ID_NAME.fullmatch(name):
                self._samples[name].add(value)

        for name in sorted((self._examples.keys() & self._numeric) - self._warned):
            self._warn(
                name,
                f"mixes numbers with text such as {self._examples[name][0]!r:.40}, which becomes "
                "a category; give --missing if it marks a gap, or --categorical if all are codes",
            )
        for name in dict.fromkeys(fresh):
            self._check_texts(name, self._examples[name])
        for name, sample in self._samples.items():
            if len(sample) >= max(ID_SAMPLE, 0.95 * self._rows):
                self._warn(name, "looks like an id; leave it out with --id or --drop")
        if self._rows >= 2 * ID_SAMPLE:
            self._samples.clear()

    def _check_free_text(self, cells: RawCells, parsed: Sequence[Pairs]) -> None:
        for (name, role, _), pairs in zip(cells.cells, parsed, strict=True):
            for part, value in pairs if role is Role.FEATURE else ():
                if part == name and isinstance(value, str):
                    self._samples[name].add(value)
        for name, sample in self._samples.items():
            if len(sample) >= max(TEXT_SAMPLE, self._rows / 4) and _is_free_text(sample):
                self._warn(name, "looks like free text; give it to --text to learn from its words")

    def warn_of_total(self, name: str, text: str) -> None:
        self._warn(name, f"holds {text!r}; if that row adds up the others, remove it")

    def _check_category(self, name: str, text: str) -> None:
        if len(self._categories) < MAX_SPELLINGS and len(text) <= 80:
            self._categories.add((name, text))
            loose = unicodedata.normalize("NFKC", text).casefold().rstrip(".")
            if (similar := self._spellings.setdefault((name, loose), text)) != text:
                self._warn(name, f"has {similar!r} and {text!r}, which count as two categories")

    def _check_numbers(self, name: str, numbers: Floats) -> None:
        serials = SERIALS[0] <= np.nanmin(numbers) and np.nanmax(numbers) <= SERIALS[1]
        if serials and _DATE_NAME.search(name):
            self._warn(name, "looks like a spreadsheet's day numbers; if so, save it as dates")

    def _check_texts(self, name: str, texts: list[str]) -> None:
        amounts = [text for text in texts if _NUMBER_LIKE.fullmatch(text)]
        if _DATE_LIKE.match(texts[0]):
            kind, text, remedy = "dates", texts[0], "give --time and --time-format, or --drop"
        elif len(amounts) > max(1, len(texts) / 2):  # One alone may be a code, such as `1Fam`.
            kind, text, remedy = "numbers", amounts[0], "remove the units, or give --categorical"
        else:
            return
        self._warn(name, f"looks like {kind}, but {text!r:.40} is read as a category; {remedy}")

    def _warn(self, name: str, message: str) -> None:
        if name not in self._warned and len(self._warned) < MAX_WARNINGS:
            self._note(f"column {name!r} {message}")
        self._warned.add(name)
