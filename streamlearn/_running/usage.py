"""Refuses what cannot work, before anything is read or overwritten."""

from pathlib import Path

from streamlearn._errors import SettingsError
from streamlearn._evaluation.protocol import Protocol
from streamlearn._running.settings import Intake
from streamlearn._settings import Given, flag
from streamlearn._sources.cells.meaning import Meaning
from streamlearn._sources.transports.source import STDIN

WRITTEN = ("predictions", "rejects", "checkpoint", "plot")


def check_usage(given: Given, meaning: Meaning, protocol: Protocol) -> None:
    sources = Intake.of(given).sources
    for source in sources:
        if source != STDIN:
            Path(source).stat()
    files = [source != STDIN and Path(source).is_file() for source in sources]
    if "epochs" in given and (not all(files) or given.get("follow")):
        raise SettingsError("--epochs replays files to their end, so not a pipe and not --follow")
    if given.get("epochs", 1) > 1 and protocol.is_late:
        raise SettingsError("--epochs cannot replay late labels")
    if given.get("follow") and not files[-1]:
        raise SettingsError("--follow needs a file; a pipe is read for as long as it is open")
    if protocol.join_labels and not meaning.id:
        raise SettingsError("--join-labels needs --id to name the column to join on")
    if "max_pending" in given and not protocol.is_late:
        raise SettingsError("--max-pending needs --delay or --join-labels")
    if given.get("trace") and protocol.is_late:
        raise SettingsError("--trace shows each event's own update, so not with late labels")
    if given.get("rejects") == "-":
        raise SettingsError("--rejects needs a file")

    taken = {
        _identity("/dev/stdin" if source == STDIN else source): "a source" for source in sources
    }
    if "model_file" in given:
        taken[_identity(given["model_file"])] = "the model"
    for name in WRITTEN:
        if given.get(name, "-") != "-" and (file := _identity(given[name])):
            if file in taken:
                raise SettingsError(f"{flag(name)} would overwrite {taken[file]}: {given[name]}")
            taken[file] = f"the file of {flag(name)}"


def _identity(name: str | Path) -> object:
    path = Path(name)
    if not path.exists():
        return path.resolve()
    return (path.stat().st_dev, path.stat().st_ino) if path.is_file() else None
