"""Pure functions from what older releases stored to the current format.

Nothing else knows the old shapes. `version_N` turns version N into version N + 1, and depends on
nothing that may change, such as today's defaults.
"""

from streamlearn._storage import VERSION, State
from streamlearn._storage.upgrades import version_1, version_2


def upgraded_content(content: State, version: int) -> State:
    """Upgrade a saved model or a checkpoint."""
    if version not in range(1, VERSION + 1):
        raise ValueError(f"there was no version {version}")
    for upgrade in (version_1.content, version_2.content)[version - 1 :]:
        content = upgrade(content)
    return content


def upgraded_model_pickle(state: State, version: int) -> State:
    return upgraded_content({"model": state["model"]}, version)


def upgraded_late_pickle(state: State, version: int) -> State:
    for upgrade in (version_1.late_labels, version_2.late_labels)[version - 1 :]:
        state = upgrade(state)
    return state
