"""Format version 2, as version 3."""

from streamlearn._storage import State


def content(old: State) -> State:
    return old


def late_labels(old: State) -> State:
    return old
