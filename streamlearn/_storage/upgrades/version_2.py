"""Format version 2, as version 3."""

from streamlearn._storage import State
from streamlearn._storage.upgrades import version_2_run


def content(old: State) -> State:
    if "run" in old:
        old = old | {"run": version_2_run.run(old["run"])}
    return old


def late_labels(old: State) -> State:
    return old
