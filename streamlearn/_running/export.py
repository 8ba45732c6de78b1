"""Writing all that is needed to score elsewhere."""

import json
import sys
from dataclasses import dataclass
from pathlib import Path

from streamlearn._errors import SettingsError
from streamlearn._evaluation.checkpoint import check_can_predict
from streamlearn._learner.export import describe
from streamlearn._learner.learner import Learner
from streamlearn._output.sql import to_sql
from streamlearn._running.options import FrozenOptions
from streamlearn._settings import Overrides, Settings, setting
from streamlearn._storage import files


@dataclass(frozen=True)
class ExportOptions(Settings):
    SECTION = "Output"

    format: str = setting("json", "json, or sql for one SELECT from the table `events`.", "NAME")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.format not in ("json", "sql"):
            raise SettingsError(f"--format is json or sql, not {self.format!r}")


def export(path: Path, own: ExportOptions, frozen: FrozenOptions) -> None:
    with files.opened(path) as content:
        check_can_predict(content, path)
        learner = Learner.restored(content)
    learner.switch_to_files(Overrides())
    frozen.apply(learner)
    described = describe(learner)
    text = to_sql(described) if own.format == "sql" else json.dumps(described) + "\n"
    sys.stdout.buffer.write(text.encode(errors="replace"))  # Whatever the locale, it is UTF-8.
