"""Format version 2, as version 3."""

from streamlearn._storage import State
from streamlearn._storage.upgrades import version_2_cells, version_2_run


def content(old: State) -> State:
    if "run" in old:
        old = old | {"run": version_2_run.run(old["run"])}
    schema = version_2_cells.upgraded_schema(old["model"]["meaning"])
    return old | {"model": old["model"] | {"meaning": schema}}


def late_labels(old: State) -> State:
    return old
