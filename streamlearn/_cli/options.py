"""Turns declared settings into click's options, and the parsed options into typed settings."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

import click
from click.core import ParameterSource

from streamlearn._learner.catalogue import help_words
from streamlearn._settings import Option, Overrides, Settings, flag

T = TypeVar("T")
Function = TypeVar("Function", bound=Callable[..., Any])

FILE = click.Path(dir_okay=False, path_type=Path)

sources = click.argument("sources", nargs=-1, metavar="[SOURCE]...")


class SectionOption(click.Option):
    def __init__(self, *arguments: Any, section: str, **details: Any) -> None:
        super().__init__(*arguments, **details)
        self.section = section


class Command(click.Command):
    """A command that refuses a repeated option, and whose help lists the options in sections.

    Each option is also read from the environment, for this command or for all.
    """

    def __init__(self, *arguments: Any, **details: Any) -> None:
        super().__init__(*arguments, **details)
        for each in self.params:
            if isinstance(each, click.Option):
                names = f"{self.name}_{each.name}", each.name
                each.envvar = [f"STREAMLEARN_{name}".upper() for name in names]

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        *_, occurrences = self.make_parser(ctx).parse_args(list(args))
        for each, count in Counter(occurrences).items():
            is_switch = getattr(each, "is_flag", False) and not each.secondary_opts
            if count > 1 and not (each.multiple or is_switch):
                names = " or ".join([each.opts[-1], *each.secondary_opts])
                raise click.UsageError(f"{names} is given {count} times, but takes one value")
        return super().parse_args(ctx, args)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections = defaultdict(list)
        for each in self.get_params(ctx):
            if isinstance(each, click.Option) and (record := each.get_help_record(ctx)):
                sections[getattr(each, "section", "Other")].append(record)
        for section in sorted(sections, key="Other".__eq__):
            with formatter.section(section):
                formatter.write_dl(sections[section])


def options(
    *groups: type[Settings], only: Collection[str] | None = None, without: Collection[str] = ()
) -> Callable[[Function], Function]:
    """Return a decorator that adds the flags of these groups to a command."""
    declared = [(group, each) for group in groups for each in group.declared() if each.spec.help]

    def decorate(command: Function) -> Function:
        for group, each in reversed(declared):
            if (only is None or each.name in only) and each.name not in without:
                command = _option(each, each.spec.section or group.SECTION)(command)
        return command

    return decorate


def _option(declared: Option, section: str) -> Callable[[Function], Function]:
    spec = declared.spec
    repeatable = declared.many and spec.parse is None
    text = str(spec.help).format(**help_words()) + " Repeatable." * repeatable
    if declared.default and not declared.many:
        text += f"  [default: {declared.default}]"
    names = [
        *filter(None, [spec.short]),
        "/".join(filter(None, [flag(declared.name), spec.opposite])),
    ]
    option = partial(click.option, *names, cls=SectionOption, section=section, help=text)
    if declared.kind is bool:
        return option(is_flag=True)

    def read(text: str) -> Any:
        value = declared.read(text)
        if not declared.many:
            declared.check(value)
        return value

    kind = FILE if declared.kind is Path else read
    return option(type=kind, metavar=spec.metavar, multiple=repeatable)


def parsed(kind: type[T]) -> T:
    """Return the current command's options as `kind`: settings, or a dataclass of such groups."""
    context = click.get_current_context()
    given = {
        name: value
        for name, value in context.params.items()
        if context.get_parameter_source(name) is not ParameterSource.DEFAULT
        and value not in (None, ())
    }
    built: T = _build(kind, given)
    return built


def _build(kind: Any, given: Mapping[str, Any]) -> Any:
    if get_origin(kind) is Overrides:
        return Overrides(get_args(kind)[0].among(given))
    if issubclass(kind, Settings):
        return kind.of(given)
    return kind(**{name: _build(hint, given) for name, hint in get_type_hints(kind).items()})
