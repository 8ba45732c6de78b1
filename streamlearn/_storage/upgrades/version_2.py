"""Format version 2, as version 3."""

from streamlearn._storage import State
from streamlearn._storage.upgrades import (
    version_2_cells,
    version_2_model,
    version_2_monitoring,
    version_2_run,
)


def content(old: State) -> State:
    if "run" in old:
        validation = version_2_model.validation(old["run"]["validation"], old["model"])
        run = version_2_run.run(old["run"] | {"validation": validation})
        old = old | {"run": version_2_monitoring.run(run, old["model"]["settings"]["model"])}
    schema = version_2_cells.upgraded_schema(old["model"]["meaning"])
    return version_2_model.learner(old | {"model": old["model"] | {"meaning": schema}})
