"""Writes options.md from the commands' help: `python docs/make_options.py`."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import click

from streamlearn._cli.main import streamlearn

PAGE = Path(__file__).with_name("options.md")
HEAD = """\
<!-- make_options.py writes this page from the commands' help. Edit those, and run it again. -->
# Commands and options

{commands}

A source is a file, [a Kafka topic](brokers.md#kafka), or `-` for stdin, which is the default.
`--help` lists a command's options. One that takes a single value cannot be given twice.

Reports go to stdout, or to stderr when the predictions take stdout. Warnings and progress go to
stderr. The exit status is 0 when done, 1 for bad data or a bad saved file, and 2 for bad usage.

## Environment variables

Each option can also be given as `STREAMLEARN_NAME`, or for one command as
`STREAMLEARN_COMMAND_NAME`, which comes first. The command line comes before both. A switch takes
`1` or `0`. A pair of switches has only its first name, so `--no-pool` is `STREAMLEARN_POOL=0`, and
`--recent` is `STREAMLEARN_LONG_RUN=0`. The values of a repeatable option are separated by spaces.
Kubernetes sets `STREAMLEARN_PORT` if a Service is named `streamlearn`, so give `--port` there.

```console
$ STREAMLEARN_RUN_SOLVER=sgd streamlearn run streams/linear.csv | head -1
Linear regression, sgd solver, predicting 'y'
```
"""
FIRST = "run", "fit", "compare", "serve", "predict"  # They share most options.


def help_texts() -> Iterator[tuple[str, str, str]]:
    """Yield each command's name, its summary, and its help with one line for each option."""
    root = click.Context(streamlearn, terminal_width=1000, max_content_width=1000)
    for name in dict.fromkeys([*FIRST, *streamlearn.list_commands(root)]):
        command = streamlearn.get_command(root, name)
        assert command
        context = click.Context(command, root, name)
        yield name, command.get_short_help_str(1000), command.get_help(context)


def table(header: list[str], rows: list[list[str]]) -> str:
    lines = [" | ".join(cell.replace("|", r"\|") for cell in row) for row in [header, *rows]]
    first, *others = (f"| {line} |" for line in lines)
    return "\n".join([first, "|---" * len(header) + "|", *others])


def as_markdown(text: str) -> str:
    text = re.sub(r"(?<![\w`])(--[a-z][a-z0-9-]*)", r"`\1`", text)
    return re.sub(r"\s+\[([^]]*)\]", r" (\1)", text)


def page() -> str:
    commands = []
    sections: dict[str, dict[tuple[str, str], list[str]]] = defaultdict(lambda: defaultdict(list))
    for name, summary, text in help_texts():
        arguments = text.splitlines()[0].partition("[OPTIONS]")[2]
        commands.append([f"`{name}{arguments}`", summary])
        for section, body in re.findall(r"^(\w.*):\n((?:  .*\n?)+)", text, re.M):
            for flags, meaning in re.findall(r"^  (-.*?)\s{2,}(.*)", body, re.M):
                if "--help" not in flags:
                    sections[section][flags, as_markdown(meaning)].append(name)
    parts = [HEAD.format(commands=table(["Command", "What it does"], commands))]
    for section in sorted(sections, key="Other".__eq__):
        options = sections[section].items()
        rows = [[f"`{flags}`", meaning, ", ".join(names)] for (flags, meaning), names in options]
        parts.append(f"## {section}\n\n{table(['Option', 'Meaning', 'Commands'], rows)}\n")
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
