"""Refuses options that cannot work together, before anything is read or overwritten."""

from pathlib import Path

from streamlearn._errors import SettingsError
from streamlearn._evaluation.validation import Validation
from streamlearn._running.options import RunOptions
from streamlearn._settings import flag
from streamlearn._storage.log import log_beside


def check_usage(
    options: RunOptions, validation: Validation, keeps_ids: bool = False, spools_input: bool = False
) -> None:
    """Check a command that learns.

    A server `keeps_ids`, which `--max-pending` also limits. `fit` `spools_input`, even a pipe's.
    """
    labels, learner = validation.options, validation.learner
    several_passes, trace = options.passes.several, options.reports.trace
    is_live = any(transport.live for transport in options.input.transports())
    if options.passes.epochs and is_live and not spools_input:
        raise SettingsError("--epochs replays files to their end, so not a pipe and not --follow")
    if several_passes and labels.is_late:
        raise SettingsError("--epochs cannot replay late labels")
    if learner.config.horizon and (several_passes or trace):
        raise SettingsError("--horizon learns each target late, so not with --epochs or --trace")
    if learner.config.horizon and labels.is_late:
        raise SettingsError("--horizon holds labels back itself, so not with late labels")
    if isinstance(labels.delay, str) and not learner.schema.time:
        raise SettingsError(f"--delay {labels.delay} needs --time to name the column of times")
    if labels.join_labels and not learner.schema.id:
        raise SettingsError("--join-labels needs --id to name the column to join on")
    if "max_pending" in options.overrides.validation and not (labels.is_late or keeps_ids):
        raise SettingsError("--max-pending needs --delay or --join-labels")
    if trace and labels.is_late:
        raise SettingsError("--trace shows each event's own update, so not with late labels")
    if "label_rows" in options.output_format and not labels.join_labels:
        raise SettingsError("--label-rows needs --join-labels")
    for name in () if options.output.predictions else options.output_format.values:
        raise SettingsError(f"{flag(name)} needs --predictions")
    check_files(options)


def check_files(options: RunOptions, model_file: Path | None = None) -> None:
    """Check that the sources exist, and that no output would overwrite another file in use."""
    transports, checkpoint = options.input.transports(), options.saving.checkpoint
    for transport in transports:
        transport.check()
    if options.input.rejects == "-":
        raise SettingsError("--rejects needs a file")

    read = [
        *((transport.path, "a source") for transport in transports),
        (model_file, "the model"),
        (options.start.init, "the file of --init"),
        (options.input.kafka_config, "the file of --kafka-config"),
        (checkpoint and log_beside(checkpoint), "the checkpoint's log"),
    ]
    written = {
        "--predictions": options.output.predictions,
        "--rejects": options.input.rejects,
        "--checkpoint": checkpoint,
        "--plot": options.reports.plot,
    }
    in_use = {_identity(path): use for path, use in read if path}
    for option, path in written.items():
        if path and path != "-" and (file := _identity(path)):
            if file in in_use:
                raise SettingsError(f"{option} would overwrite {in_use[file]}: {path}")
            in_use[file] = f"the file of {option}"


def _identity(name: str | Path) -> object:
    """Return what is equal for two names of one file, or None for a device or a pipe."""
    path = Path(name)
    if not path.exists():
        return path.resolve()
    return (path.stat().st_dev, path.stat().st_ino) if path.is_file() else None
