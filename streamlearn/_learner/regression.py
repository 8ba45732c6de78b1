"""The tasks of regressions that say more than a number."""

from streamlearn._kernel.baselines import KnownToHead
from streamlearn._learner.config import ModelConfig
from streamlearn._learner.prediction_batch import PredictionBatch
from streamlearn._learner.tasks import Column, Task


class Regression(Task):
    def __init__(self, config: ModelConfig) -> None:
        self.has_band = config.interval is not None

    @property
    def outputs(self) -> int:
        return 2 if self.has_band else 0

    def columns(self, batch: PredictionBatch) -> dict[str, Column]:
        ends = {"lower": batch.outputs[:, 0], "upper": batch.outputs[:, 1]} if self.has_band else {}
        return super().columns(batch) | ends


class Series(Regression):
    baselines = KnownToHead


def task_for(config: ModelConfig) -> Task:
    return Series(config) if config.horizon else Regression(config)
