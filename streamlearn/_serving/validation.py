"""Finds events that the model would refuse, before any event of the request is learned."""

from dataclasses import replace

import numpy as np

from streamlearn._serving.events import RequestError
from streamlearn._serving.scorer import Scorer
from streamlearn._sources.block import Block


def check_targets(scorer: Scorer, block: Block) -> None:
    learner, labels = scorer.learner, scorer.learner.task.labels
    known = len(labels.codes) if labels else 0
    targets = learner.task.targets(block)
    if labels and len(labels.codes) > known:
        labels.restore(labels.state()[:known])
    if targets.error:
        raise RequestError(422, f"{block.where(len(targets.y))}: {targets.error}")
    limit = learner.model.solver.max_value
    for i in np.flatnonzero(~(np.abs(targets.y) <= limit)).tolist():
        if np.isnan(targets.y[i]):
            reason = "there is no target to learn; /predict takes events without one"
        elif block.labels:
            reason = targets.reasons[int(block.labels.codes[i])]
        else:
            reason = f"{targets.y[i]:g} is past this solver's limit of {limit:g}"
        raise RequestError(422, f"{block.where(i)}, column {learner.schema.target!r}: {reason}")


def check_features(scorer: Scorer, block: Block) -> None:
    learner = scorer.learner
    if not block.features.are_within(block.rows, learner.model.solver.max_value):
        scorer.score(replace(block, y=np.full(len(block), np.nan), labels=None))
    keys = learner.keys
    if block.keys and not keys.evicts and len(keys.index) + len(block) > keys.limit:
        new = set(map(block.keys.at, np.flatnonzero(keys.locate(block.keys) < 0).tolist()))
        # A joined label has no key, and needs none.
        new -= {""} if scorer.validation.options.join_labels else set()
        if new and len(keys.index) + len(new) > keys.limit:
            raise RequestError(422, keys.past_limit(max(new)))
