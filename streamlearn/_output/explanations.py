"""The columns of `predict --explain`."""

from collections.abc import Hashable
from functools import lru_cache

import numpy as np

from streamlearn._arrays import Coded
from streamlearn._learner.explain import Explanation, FeatureGroups
from streamlearn._learner.learner import Learner
from streamlearn._learner.prediction_batch import PredictionBatch
from streamlearn._learner.tasks import Column
from streamlearn._sources.block import Block

REASONS = 3
KEYS_KEPT = 10_000


class ExplanationColumns:
    def __init__(self, learner: Learner) -> None:
        self._learner = learner
        self._of_key = lru_cache(KEYS_KEPT)(self._explanations)

    def _explanations(self, key: str) -> dict[Hashable, Explanation]:
        """Return one for each label that has a score of its own, or else one under None."""
        groups, fits = FeatureGroups(self._learner.model_of(key)), self._learner.coefficients(key)
        return {fit.label and fit.label[0]: Explanation(groups, fit) for fit in fits}

    def columns(self, block: Block, batch: PredictionBatch) -> dict[str, Column]:
        typical, effects = np.empty(len(batch)), np.full((REASONS, len(batch)), np.nan)
        reasons = [[""] * len(batch) for _ in range(REASONS)]
        predictions = self._learner.task.predictions(batch)
        for i, row in enumerate(batch.rows.tolist()):
            key = block.keys.at(row) if block.keys else ""
            own = self._of_key(key)
            explanation = own.get(None) or own[predictions[i]]
            terms = self._learner.model_of(key).describe_row(block.features, block.rows[row])
            typical[i] = explanation.typical
            for k, reason in enumerate(explanation.effects(terms, REASONS).items()):
                reasons[k][i], effects[k, i] = reason
        columns: dict[str, Column] = {"typical": typical}
        for k in range(REASONS):
            columns[f"reason_{k + 1}"] = Coded(np.arange(len(batch), dtype=np.intc), reasons[k])
            columns[f"effect_{k + 1}"] = effects[k]
        return columns
