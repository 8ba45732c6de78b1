"""Writing all that is needed to score elsewhere."""

import json
import sys
from pathlib import Path

from streamlearn._evaluation.checkpoint import check_can_predict
from streamlearn._learner.export import describe
from streamlearn._learner.learner import Learner
from streamlearn._output.sql import to_sql
from streamlearn._running.options import ExportOptions, FrozenOptions
from streamlearn._settings import Overrides
from streamlearn._storage import files


def export(path: Path, own: ExportOptions, frozen: FrozenOptions) -> None:
    with files.opened(path) as content:
        check_can_predict(content, path)
        learner = Learner.restored(content)
    learner.switch_to_files(Overrides())
    frozen.apply(learner)
    described = describe(learner)
    text = to_sql(described) if own.format == "sql" else json.dumps(described) + "\n"
    sys.stdout.buffer.write(text.encode(errors="replace"))  # Whatever the locale, it is UTF-8.
