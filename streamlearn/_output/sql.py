"""Writes an exported model as one SELECT, in SQL that both SQLite and DuckDB run.

Every expression is written out where it is used, because a subquery may lose the order of the rows.
A cell is judged by its text, so a column may have any type.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

from streamlearn._errors import SettingsError
from streamlearn._learner.export import LARGEST, Json, parse_name
from streamlearn._sources.cells.numbers import NUMBER
from streamlearn._sources.cells.times import WEEKDAYS

BOOLEANS = dict.fromkeys(["yes", "t"], "'true'") | dict.fromkeys(["no", "f"], "'false'")
DIGITS = "0123456789"
MAX_SUMMANDS = 50  # Longer sums are nested, because databases limit an expression's depth.
MAX_LABELS = 500  # SQLite's limit on the parts of a UNION.


def to_sql(export: Json) -> str:
    has_rule = export["link"] == "softmax" and export["threshold"] is not None
    unsupported = {
        "--text": "text" in export["columns"].values(),
        "--hash": export["hash"],
        "--time-format": export["time_format"],
        "--threshold with more than two labels": has_rule and export["positive"],
        f"more than {MAX_LABELS} labels": len(export["labels"] or ()) > MAX_LABELS,
    }
    if names := [name for name, is_used in unsupported.items() if is_used]:
        raise SettingsError(f"SQL cannot express {' or '.join(names)}; use --format json")
    query = Query(export)
    default, keys, by_key = export["model"], export["keys"], {}
    if default:
        outputs = query.outputs(default, query.pooled_scores())
    else:
        by_key = {key: query.outputs(own, query.scores(own)) for key, own in keys.items()}
        names = ["prediction", "probability"][: 1 + (export["link"] == "logit")]
        outputs = dict.fromkeys(names, "NULL")
    guards = dict.fromkeys(query.unreadable(), "NULL")
    fields = ["*"]
    for name, value in outputs.items():
        cases = {quoted(key): own[name] for key, own in by_key.items()}
        fields.append(f"{case('', guards, case(query.key(), cases, value))} AS {name}")
    return "SELECT " + ",\n".join(fields) + "\nFROM events\n"


# Pieces of SQL


def quoted(text: str | None, mark: str = "'") -> str:
    if text is None:
        return "NULL"
    if "\0" in text:
        raise SettingsError(f"SQL cannot express the NUL in {text!r:.60}; use --format json")
    return mark + text.replace(mark, 2 * mark) + mark


def double(number: float) -> str:
    """Without an exponent, DuckDB would read a decimal of fixed precision."""
    text = repr(float(number))
    return text if "e" in text else f"{text}e0"


def case(subject: str, results: dict[str, str], otherwise: str = "NULL") -> str:
    gap = "\n  " if len(results) > 3 else " "
    branches = [f"WHEN {condition} THEN {result}" for condition, result in results.items()]
    parts = [f"CASE {subject}".strip(), *branches, f"ELSE {otherwise} END"]
    return gap.join(parts) if results else otherwise


def total(summands: Sequence[str]) -> str:
    if len(summands) <= MAX_SUMMANDS:
        return "(" + "\n+ ".join(summands) + ")"
    starts = range(0, len(summands), MAX_SUMMANDS)
    return total([total(summands[start : start + MAX_SUMMANDS]) for start in starts])


def clipped(value: str, low: float, high: float, unclipped: Sequence[float] = ()) -> str:
    results = {}
    if unclipped:
        results[f"{value} > {double(unclipped[0])} AND {value} < {double(unclipped[1])}"] = value
    results[f"{value} < {double(low)}"] = double(low)
    if high < LARGEST:
        results[f"{value} > {double(high)}"] = double(high)
    return case("", results, value)


def cell(column: str) -> str:
    """SQLite would take an unknown name for a string, unless it has its table's name."""
    return "events." + quoted(column, '"')


def text(column: str) -> str:
    return f"TRIM(CAST({cell(column)} AS TEXT))"


def listed(texts: Iterable[str]) -> str:
    return "(" + ", ".join(map(quoted, sorted(texts))) + ")"


def time_part(column: str, part: str) -> str:
    """The parts are those of an ISO 8601 text's own clock, whatever its zone."""
    value = text(column)
    has_date = f"{value} LIKE '____-__-__%'"
    if part == "hour":
        hours = {f"{value} LIKE '____-__-_____:%'": 12, f"{value} LIKE '__:__%'": 1}
        return case("", {test: f"SUBSTR({value}, {at}, 2)" for test, at in hours.items()})
    if part == "month":
        return case("", {f"{has_date} OR {value} LIKE '____-__'": f"SUBSTR({value}, 6, 2)"})
    names = {f"'{(day + 1) % 7}'": quoted(name) for day, name in enumerate(WEEKDAYS)}
    return case("", {has_date: case(f"STRFTIME('%w', DATE(SUBSTR({value}, 1, 10)))", names)})


# The model


class Source(NamedTuple):
    """What a term is made from. It is present if all of these are, and is the numbers' product."""

    categories: tuple[tuple[str, str], ...]  # An expression, and the text that it must equal.
    numbers: tuple[str, ...]  # Their columns.


class Query:
    def __init__(self, export: Json) -> None:
        self.export, self.types = export, export["columns"]
        self.marks = [mark for mark in export["extra_missing"] if NUMBER.fullmatch(mark)]
        # The columns that the terms have used so far.
        self.numbers: dict[str, None] = {}
        self.times: dict[str, None] = {}
        self.categories: dict[str, set[str]] = defaultdict(set)
        models = filter(None, [export["model"], *export["keys"].values()])
        for score in (score for model in models for score in model["scores"][-1:]):
            for term in score["terms"]:
                self.source(term["name"])

    def key(self) -> str:
        parts = [f"COALESCE({text(column)}, '')" for column in self.export["by"]]
        if len(parts) > 1:
            parts = [rf"REPLACE(REPLACE({part}, '\', '\\'), '/', '\/')" for part in parts]
        return " || '/' || ".join(parts)

    def scores(self, model: Json) -> list[str]:
        return list(map(self.score, model["scores"]))

    def pooled_scores(self) -> list[str]:
        """Return the default model's scores, as the keys change them. Each is written only once."""
        keys = {quoted(key): model for key, model in self.export["keys"].items()}
        shares = {key: double(own["shared"]) for key, own in keys.items() if own["shared"] != 1}
        scores = self.scores(self.export["model"])
        for k, shared in enumerate(scores if keys else ()):
            added = {key: self.score(own["scores"][k]) for key, own in keys.items()}
            share = case(self.key(), shares, "1")
            scores[k] = f"({share} * {shared}\n+ {case(self.key(), added, '0')})"
        return scores

    def outputs(self, model: Json, scores: list[str]) -> dict[str, str]:
        link, labels = self.export["link"], model.get("labels", ())
        z, *others = scores
        if link == "softmax":
            return {"prediction": self._likeliest(labels, [z, *others])}
        if link in ("identity", "log"):
            rate = f"EXP({z})" if link == "log" else z
            return {"prediction": self._times_exposure(rate) if self.export["exposure"] else rate}
        negative, positive = map(quoted, labels)
        if link == "step":
            return {"prediction": case("", {f"{z} >= 0": positive}, negative)}
        probability, threshold = f"1 / (1 + EXP(-{z}))", self.export["threshold"]
        test = f"{z} >= 0" if threshold is None else f"{probability} >= {double(threshold)}"
        label = quoted(labels[0] or labels[1])
        prediction = label if None in labels else case("", {test: positive}, negative)
        return {"prediction": prediction, "probability": probability}

    def _times_exposure(self, rate: str) -> str:
        column = self.export["exposure"]
        exposure = case("", {self.presence(Source((), (column,))): self.number(column)})
        return case("", {f"{exposure} >= 0": f"{exposure} * {rate}"})

    def _likeliest(self, labels: list[str | None], scores: list[str]) -> str:
        rows = [
            f"SELECT {quoted(label)} AS label, {z} AS z, {-1 if rank == 1 else rank} AS tie"
            for rank, (label, z) in enumerate(zip(labels, scores, strict=True))
            if label is not None
        ]
        union = "\nUNION ALL ".join(rows)
        return f"(SELECT label FROM ({union}) ORDER BY z DESC, tie LIMIT 1)" if rows else "NULL"

    def score(self, score: Json) -> str:
        """The terms that differ only in their last category share one CASE."""
        summands, terms = [double(score["intercept"])], score["terms"]
        groups: dict[tuple[Any, ...], dict[str, str]] = defaultdict(dict)
        for term in terms:
            source, weight = self.source(term["name"]), double(term["weight"])
            effect = f"{weight} * {self.value(term)}" if source.numbers else weight
            if term.get("if_missing") or (term["weight"] and not source.categories):
                gap = double(term.get("if_missing", 0))
                summands.append(case("", {self.presence(source): effect}, gap))
            elif term["weight"]:
                *earlier, (subject, category) = source.categories
                groups[Source(tuple(earlier), source.numbers), subject][quoted(category)] = effect
        for (rest, subject), effects in groups.items():
            choice = case(subject, effects, "0")
            summands.append(case("", {self.presence(rest): choice}, "0") if any(rest) else choice)
        for each in score["basis"]:
            factors = [(factor, terms[factor["term"]]) for factor in each["factors"]]
            present = " AND ".join(self.presence(self.source(term["name"])) for _, term in factors)
            product = " * ".join([double(each["weight"]), *(self._factor(*f) for f in factors)])
            summands.append(case("", {present: product}, "0"))
        return total(summands)

    def _factor(self, factor: Json, term: Json) -> str:
        """Clipping the term and then the factor is the same as clipping the factor once."""
        (low, high), sign, at = factor["clip"], factor["sign"], factor["at"]
        ends = sorted(min(max(sign * (end - at), low), high) for end in term["clip"])
        value = self.value({"name": term["name"]})
        return clipped(
            f"({value} - {double(at)})" if sign > 0 else f"({double(at)} - {value})", *ends
        )

    def value(self, term: Json) -> str:
        may_be_flag = not abs(term.get("mean", 0)) > 1 or not isinstance(term["name"], str)
        product = " * ".join(
            self.number(each, may_be_flag) for each in self.source(term["name"])[1]
        )
        low, high = term.get("clip", (None, None))
        return product if low is None else clipped(product, low, high, term.get("unclipped", ()))

    def number(self, column: str, may_be_flag: bool = True) -> str:
        flags = {"'true'": "1", "'false'": "0"} if may_be_flag else {}
        return case(f"LOWER({text(column)})", flags, f"CAST({cell(column)} AS DOUBLE)")

    def presence(self, source: Source) -> str:
        tests = [f"{subject} = {quoted(category)}" for subject, category in source.categories]
        for column in dict.fromkeys(source.numbers):
            test = self.is_number(column)
            if self.marks:  # Unlike AND, CASE promises not to cast what is no number.
                marks = ", ".join(double(float(mark.replace(",", "."))) for mark in self.marks)
                test = case("", {test: f"{self.number(column)} NOT IN ({marks})"})
            tests.append(test)
        return " AND ".join(tests)

    def is_number(self, column: str) -> str:
        """Without its digits and its sign, a number is nothing, a point, or has an exponent."""
        value = f"LOWER({text(column)})"
        rest = f"TRIM(LTRIM({value}, '+-'), '{DIGITS}')"
        exponent = f"LTRIM({rest}, '.{DIGITS}') IN ('', 'e', 'e+', 'e-', 'true', 'false')"
        return f"({exponent} AND TRIM({value}, '+-.e') <> '')"

    def unreadable(self) -> list[str]:
        """Test for cells such as $1,200 or 1 Jan 2025, which only `predict` can read."""
        tests = []
        for column in self.numbers | self.times:
            value = text(column)
            known: Collection[str] = {*self.categories[column], *self.marks}
            parts = [f"TRIM({value}, '{DIGITS}()') <> {value}"]
            parts += [f"{value} NOT IN {listed(known)}"] if known else []
            parts += [f"NOT {self.is_number(column)}"] if column in self.numbers else []
            if column in self.times:
                shapes = "____-__-__", "____-__-_____:__%", "____-__", "__:__", "__:__:__"
                parts += [f"{value} NOT LIKE '{shape}'" for shape in shapes]
            tests.append(" AND ".join(parts))
        return tests

    def source(self, name: object) -> Source:
        if isinstance(name, list) and len(name) == 3 and name[0] == "×":
            left, right = self.source(name[1]), self.source(name[2])
            return Source(left.categories + right.categories, left.numbers + right.numbers)
        if not isinstance(name, str):
            raise SettingsError(f"SQL cannot express the feature {name!r:.60}; use --format json")
        column, part, category = parse_name(name, self.types)
        if category is None:
            self.numbers[column] = None
            return Source((), (column,))
        if part:
            self.times[column] = None
            return Source(((time_part(column, part), category),), ())
        self.categories[column].add(category)
        return Source(((self.category(column), category),), ())

    def category(self, column: str) -> str:
        """A database may have loaded yes and no as booleans, or the code 9 as 9.0."""
        value, known = text(column), self.categories[column]
        if len(known) <= 2 and all(each.lower() in BOOLEANS for each in known):
            return case(
                value, {BOOLEANS[each.lower()]: quoted(each) for each in sorted(known)}, value
            )
        if self.types.get(column) != "categorical":
            return value
        is_whole = f"LTRIM({value}, '-{DIGITS}') = '.0'"
        return case("", {is_whole: f"REPLACE({value}, '.0', '')"}, value)
