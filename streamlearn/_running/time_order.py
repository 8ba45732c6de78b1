"""Checks whether a forecast's files are in time order."""

from contextlib import suppress

import numpy as np

from streamlearn._errors import StreamlearnError
from streamlearn._evaluation.checkpoint import Checkpoint
from streamlearn._kernel.features import timestamps_of
from streamlearn._kernel.forecast import TimeOrder
from streamlearn._running.options import InputOptions
from streamlearn._sources.reader import Reader
from streamlearn._sources.transports.positions import Positions


def needs_time_order(state: Checkpoint, options: InputOptions) -> bool:
    """Read ahead through a forecast's files, and return whether their rows must be sorted."""
    learner, transports = state.validation.learner, options.transports()
    are_files = all(each.path and each.replayable and not each.live for each in transports)
    if not (learner.config.horizon and learner.schema.time and are_files):
        return False
    order, positions, index = TimeOrder(), Positions(state.positions.state()), dict[str, int]()
    known = learner.columns if state.validation.events else None
    target = learner.task.target
    reader = Reader(state.read_options, learner.schema, target, lambda _: None, False, known)
    with suppress(StreamlearnError):  # The run itself will come to it, and report it.
        for transport in transports:
            transport.resume(positions)
        for block in reader.blocks(transports, state.validation.events):
            keys = np.zeros(len(block), np.intp)
            if block.keys:
                own = [index.setdefault(key, len(index)) for key in block.keys.values]
                keys = np.array(own, np.intp)[block.keys.codes]
            order.add(keys, timestamps_of(block.features, block.rows)[:, 0])
    return order.needs_sorting
