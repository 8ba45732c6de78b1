"""The options that commands share, and how they become settings."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any, TypeVar

import click

from streamlearn._errors import SettingsError
from streamlearn._evaluation.pending import MAX_PENDING
from streamlearn._evaluation.validation import Protocol
from streamlearn._models.saved import MODELS, AnyModel
from streamlearn._sources.cells.interpret import label_of
from streamlearn._sources.cells.rule import BadCell, CellRule
from streamlearn._sources.options import ReadOptions
from streamlearn._sources.spelling import FORMATS

Command = TypeVar("Command", bound=Callable[..., Any])
Given = Mapping[str, Any]


def between(least: int, most: int | None = None) -> Callable[[str], int]:
    """Like `click.IntRange`, without its range cluttering the help."""
    return lambda text: click.IntRange(least, most).convert(click.INT(text), None, None)


COUNT = between(1)
FILE = click.Path(dir_okay=False, path_type=Path)
MODEL_SETTINGS = ("solver", "learning_rate", "batch_size", "l2", "margin", "positive")


def together(*decorators: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def _delimiter(_context: click.Context, _option: click.Parameter, text: str | None) -> str | None:
    return "\t" if text in ("tab", "\\t") else text


def _names(_context: click.Context, _option: click.Parameter, text: str | None) -> tuple[str, ...]:
    return tuple(name.strip() for name in text.split(",")) if text else ()


def _label(_context: click.Context, _option: click.Parameter, text: str | None) -> Hashable:
    try:
        return label_of(CellRule(ReadOptions(), thousands="").value(text))
    except BadCell as problem:
        raise click.BadParameter(f"{text!r} {problem}") from None


option = click.option
sources = click.argument("sources", nargs=-1, metavar="[SOURCE]...")
as_json = option("--json", "as_json", is_flag=True, help="Report as JSON Lines.")
positive = option("--positive", metavar="LABEL", callback=_label, help="The label of class 1.")

reading = together(
    option("-t", "--target", metavar="COL", help="What to predict.  [default: the last column]"),
    option("--drop", metavar="COL", multiple=True, help="Leave a column out. Repeatable."),
    option(
        "--categorical", metavar="COL", multiple=True, help="Read codes as categories. Repeatable."
    ),
    option(
        "--missing", metavar="TEXT", multiple=True, help="A mark for a missing cell. Repeatable."
    ),
    option("--time", metavar="COL", help="A column of dates or times."),
    option("--time-format", metavar="FORMAT", help="Its spelling, such as %d/%m/%Y."),
    option("--weight", metavar="COL", help="How much each event counts."),
    option("--id", metavar="COL", help="Each event's id, copied to the predictions."),
    option("--by", metavar="COL", help="Keep a model for each value of this column."),
    option("--format", metavar="NAME", help=f"{', '.join(FORMATS)}.  [default: detected]"),
    option("--delimiter", metavar="CHAR", callback=_delimiter, help="Or tab.  [default: detected]"),
    option("--decimal", metavar="MARK", help="The decimal mark, '.' or ','.  [default: detected]"),
    option("--encoding", metavar="NAME", help="The text's encoding.  [default: utf-8]"),
    option("--no-header", is_flag=True, help="There is no header; the columns are 1, 2, ..."),
    option(
        "--columns", metavar="A,B,...", callback=_names, help="Names for input without a header."
    ),
    option("--follow", is_flag=True, help="Wait for more rows at the end of the last file."),
    option("--strict", is_flag=True, help="Stop at the first bad row or cell."),
    option("--rejects", metavar="PATH", help="Keep the skipped rows in this file."),
)

validating = together(
    option("--epochs", type=COUNT, metavar="N", help="Replay the files up to N times."),
    option(
        "--window",
        type=between(1, 1_000_000),
        metavar="N",
        help=f"The labels in the recent metric.  [default: {Protocol.window}]",
    ),
    option("--delay", type=between(0), metavar="N", help="Reveal each label N events late."),
    option(
        "--join-labels", is_flag=True, help="A later row with an event's --id brings its label."
    ),
    option(
        "--max-pending",
        type=COUNT,
        metavar="N",
        help=f"The most events to keep waiting.  [default: {MAX_PENDING}]",
    ),
    option("--drift", is_flag=True, help="Report when the error rises."),
    option("--plot", type=FILE, metavar="PATH", help="Draw the learning curves, as PNG or SVG."),
    as_json,
)


def given(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """Return only the options that the user typed. No option has a default of click's."""
    return {
        name: value
        for name, value in parameters.items()
        if value is not None and value != () and (value is not False or name == "positive")
    }


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def fields_of(kind: Any, options: Given) -> dict[str, Any]:
    """Return the options that are fields of a dataclass."""
    return {field.name: options[field.name] for field in fields(kind) if field.name in options}


def build_model(options: Given) -> AnyModel:
    kind = options.get("model", "linear")
    settings = {name: options[name] for name in MODEL_SETTINGS if name in options}
    for name in settings.keys() - MODELS[kind]()._settings().keys():
        raise SettingsError(f"the {kind} model would ignore {flag(name)}; see --model")
    if "learning_rate" not in settings:
        settings.setdefault("solver", "auto")  # Raw files come with no scaler in front.
    return MODELS[kind](**settings)
