"""Makes click's options from declared settings."""

from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, TypeVar

import click
from click.core import ParameterSource

from streamlearn._learner.catalogue import help_words
from streamlearn._settings import Declared, Given, Settings, flag

Command = TypeVar("Command", bound=Callable[..., Any])

FILE = click.Path(dir_okay=False, path_type=Path)

sources = click.argument("sources", nargs=-1, metavar="[SOURCE]...")


def options(
    *groups: type[Settings], only: Collection[str] | None = None
) -> Callable[[Command], Command]:
    declared = [each for group in groups for each in group.declared() if each.how.help]

    def decorate(command: Command) -> Command:
        for each in reversed(declared):
            if only is None or each.name in only:
                command = _option(each)(command)
        return command

    return decorate


def _option(declared: Declared) -> Callable[[Command], Command]:
    how = declared.how
    repeatable = declared.many and how.parse is None
    text = str(how.help).format(**help_words()) + " Repeatable." * repeatable
    if declared.default and not declared.many:
        text += f"  [default: {declared.default}]"
    names = [*filter(None, [how.short]), flag(declared.name)]
    if declared.kind is bool:
        return click.option(*names, is_flag=True, help=text)

    def read(text: str) -> Any:
        value = declared.read(text)
        if not declared.many:
            declared.check(value)
        return value

    kind = FILE if declared.kind is Path else read
    return click.option(*names, type=kind, metavar=how.metavar, multiple=repeatable, help=text)


def given(parameters: Given) -> Given:
    """Return only the options that the user typed, as a checkpoint supplies the rest."""
    source = click.get_current_context().get_parameter_source
    return {
        name: value
        for name, value in parameters.items()
        if source(name) is not ParameterSource.DEFAULT and value not in (None, ())
    }
