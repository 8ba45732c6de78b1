"""Refuses what cannot work, before anything is read or overwritten."""

from pathlib import Path

from streamlearn._errors import SettingsError
from streamlearn._evaluation.options import ValidationOptions
from streamlearn._output.predictions import PredictionFormat
from streamlearn._running.options import InputOptions
from streamlearn._settings import Given, flag
from streamlearn._sources.cells.schema import Schema
from streamlearn._storage.log import log_beside

WRITTEN = ("predictions", "rejects", "checkpoint", "plot")


def check_usage(given: Given, schema: Schema, protocol: ValidationOptions) -> None:
    transports = InputOptions.of(given).transports()
    for transport in transports:
        transport.check()
    if "epochs" in given and any(transport.live for transport in transports):
        raise SettingsError("--epochs replays files to their end, so not a pipe and not --follow")
    if given.get("epochs", 1) > 1 and protocol.is_late:
        raise SettingsError("--epochs cannot replay late labels")
    if "horizon" in given and (given.get("epochs", 1) > 1 or given.get("trace")):
        raise SettingsError("--horizon learns each target late, so not with --epochs or --trace")
    if protocol.join_labels and not schema.id:
        raise SettingsError("--join-labels needs --id to name the column to join on")
    if "max_pending" in given and not protocol.is_late:
        raise SettingsError("--max-pending needs --delay or --join-labels")
    if given.get("trace") and protocol.is_late:
        raise SettingsError("--trace shows each event's own update, so not with late labels")
    if given.get("label_rows") and not protocol.join_labels:
        raise SettingsError("--label-rows needs --join-labels")
    if not given.keys() & {"predictions", "model_file"}:
        for name in PredictionFormat.among(given):
            raise SettingsError(f"{flag(name)} needs --predictions")
    if given.get("rejects") == "-":
        raise SettingsError("--rejects needs a file")

    taken = {_identity(transport.path): "a source" for transport in transports if transport.path}
    if "model_file" in given:
        taken[_identity(given["model_file"])] = "the model"
    if "kafka_config" in given:
        taken[_identity(given["kafka_config"])] = "the file of --kafka-config"
    if "checkpoint" in given:
        taken[_identity(log_beside(given["checkpoint"]))] = "the checkpoint's log"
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
