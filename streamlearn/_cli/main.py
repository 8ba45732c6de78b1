"""The entry point, and the one place that turns errors into messages and exit statuses."""

import io
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import TextIO

import click

from streamlearn._errors import SettingsError, StreamlearnError
from streamlearn._output.console import printable
from streamlearn._output.writer import InterruptibleWriter

BAD_DATA, BAD_USAGE, INTERRUPTED = 1, 2, 130
STDOUT_CLOSED = "stdout is closed; to do without it, send it to /dev/null"
COMMANDS = "compare", "export", "fit", "forecast", "generate", "inspect", "predict", "run", "serve"


class LazyCommands(Mapping[str, click.Command]):
    """Imports a command when it is asked for, so that each pays only for its own imports."""

    def __getitem__(self, name: str) -> click.Command:
        if name not in COMMANDS:
            raise KeyError(name)
        command: click.Command = getattr(import_module(f"{__package__}.commands.{name}"), name)
        return command

    def __iter__(self) -> Iterator[str]:
        return iter(COMMANDS)

    def __len__(self) -> int:
        return len(COMMANDS)


@click.group(commands=LazyCommands(), context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="streamlearn")
def streamlearn() -> None:
    """Online linear regression, logistic regression and the perceptron, for streams of events.

    \b
    Example:
      streamlearn generate sensors | streamlearn run
    """


def main() -> None:
    stdout_closed = sys.stdout is None
    # Reopening closed streams in this order keeps their descriptors from going to our own files.
    sys.stdin = sys.stdin or Path(os.devnull).open()  # noqa: SIM115
    sys.stdout = _interruptible(sys.stdout, "stdout")
    sys.stderr = _interruptible(sys.stderr, "stderr")
    status = _fail(STDOUT_CLOSED, BAD_USAGE) if stdout_closed else _invoke()
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:  # Reported already; this keeps the interpreter from trying again.
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    if InterruptibleWriter.abandoned and not status:
        status = _fail(
            f"nothing was reading {InterruptibleWriter.abandoned[0]}, so it is incomplete", BAD_DATA
        )
    sys.exit(status)


def _interruptible(stream: TextIO | None, name: str) -> TextIO:
    descriptor = stream.fileno() if stream else os.open(os.devnull, os.O_WRONLY)
    writer = InterruptibleWriter(descriptor, name)
    return io.TextIOWrapper(
        io.BufferedWriter(writer),
        stream.encoding if stream else "utf-8",
        "backslashreplace",
        line_buffering=name == "stderr" or writer.isatty(),
    )


def _invoke() -> int:
    try:
        with streamlearn.make_context("streamlearn", sys.argv[1:]) as context:
            streamlearn.invoke(context)
    except click.exceptions.Exit as done:
        return done.exit_code
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return BAD_USAGE
    except click.UsageError as error:
        return _fail(" ".join(error.format_message().split()), BAD_USAGE)
    except StreamlearnError as error:
        return _fail(str(error), BAD_USAGE if isinstance(error, SettingsError) else BAD_DATA)
    except BrokenPipeError:  # The reader, such as `head`, has all that it wants.
        return 0
    except OSError as error:
        return _fail(
            f"{error.filename}: {error.strerror}" if error.filename else str(error), BAD_DATA
        )
    except KeyboardInterrupt:
        return INTERRUPTED
    return 0


def _fail(message: str, status: int) -> int:
    with suppress(OSError):
        print(f"error: {printable(message)}", file=sys.stderr)
    return status
