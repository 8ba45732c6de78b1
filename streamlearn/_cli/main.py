"""The entry point, and the one place that turns errors into messages and exit statuses."""

import gc
import io
import os
import sys
from contextlib import suppress

import click

from streamlearn._cli.commands import compare, inspect, predict, run
from streamlearn._cli.generate import generate
from streamlearn._errors import SettingsError, StreamlearnError
from streamlearn._output.screen import plain

BAD_DATA, BAD_USAGE, INTERRUPTED = 1, 2, 130


@click.group(
    commands=[run, compare, predict, inspect, generate],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="streamlearn")
def streamlearn() -> None:
    """Online linear regression and the perceptron, for streams of events.

    \b
    Example:
      streamlearn generate sensors | streamlearn run
    """


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    gc.freeze()  # The imports hold no garbage, and going through them again is slow.
    status = _invoke()
    try:
        sys.stdout.flush()
    except OSError:  # Reported already; this keeps the interpreter from trying again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    sys.exit(status)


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
        print(f"error: {plain(message)}", file=sys.stderr)
    return status
