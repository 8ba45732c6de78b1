"""Makes click's options from declared settings."""

from collections import defaultdict
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import click
from click.core import ParameterSource

from streamlearn._learner.catalogue import help_words
from streamlearn._settings import Given, Option, Settings, flag

Command = TypeVar("Command", bound=Callable[..., Any])

FILE = click.Path(dir_okay=False, path_type=Path)

sources = click.argument("sources", nargs=-1, metavar="[SOURCE]...")


class SectionOption(click.Option):
    def __init__(self, *arguments: Any, purpose: str, **details: Any) -> None:
        super().__init__(*arguments, **details)
        self.purpose = purpose


class Grouped(click.Command):
    """A command whose help has a heading for each purpose."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections = defaultdict(list)
        for each in self.get_params(ctx):
            if isinstance(each, click.Option) and (record := each.get_help_record(ctx)):
                sections[each.purpose if isinstance(each, SectionOption) else "Other"].append(
                    record
                )
        for purpose in sorted(sections, key="Other".__eq__):
            with formatter.section(purpose):
                formatter.write_dl(sections[purpose])


def options(
    *groups: type[Settings], only: Collection[str] | None = None
) -> Callable[[Command], Command]:
    declared = [(group, each) for group in groups for each in group.declared() if each.how.help]

    def decorate(command: Command) -> Command:
        for group, each in reversed(declared):
            if only is None or each.name in only:
                command = _option(each, each.how.purpose or group.PURPOSE)(command)
        return command

    return decorate


def _option(declared: Option, purpose: str) -> Callable[[Command], Command]:
    how = declared.how
    repeatable = declared.many and how.parse is None
    text = str(how.help).format(**help_words()) + " Repeatable." * repeatable
    if declared.default and not declared.many:
        text += f"  [default: {declared.default}]"
    names = [*filter(None, [how.short]), flag(declared.name)]
    option = partial(click.option, *names, cls=SectionOption, purpose=purpose, help=text)
    if declared.kind is bool:
        return option(is_flag=True)

    def read(text: str) -> Any:
        value = declared.read(text)
        if not declared.many:
            declared.check(value)
        return value

    kind = FILE if declared.kind is Path else read
    return option(type=kind, metavar=how.metavar, multiple=repeatable)


def given(parameters: Given) -> Given:
    """Return only the options that the user typed, as a checkpoint supplies the rest."""
    source = click.get_current_context().get_parameter_source
    return {
        name: value
        for name, value in parameters.items()
        if source(name) is not ParameterSource.DEFAULT and value not in (None, ())
    }
