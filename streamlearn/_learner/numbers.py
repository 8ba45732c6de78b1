"""The tasks of regressions that say more than a number."""

from streamlearn._kernel.baselines import KnownToHead
from streamlearn._learner.recipe import Recipe
from streamlearn._learner.said import Said
from streamlearn._learner.tasks import Column, Task


class Numbers(Task):
    def __init__(self, recipe: Recipe) -> None:
        self.has_band = recipe.interval is not None

    @property
    def outputs(self) -> int:
        return 2 if self.has_band else 0

    def columns(self, said: Said) -> dict[str, Column]:
        ends = {"lower": said.outputs[:, 0], "upper": said.outputs[:, 1]} if self.has_band else {}
        return super().columns(said) | ends


class Series(Numbers):
    baselines = KnownToHead


def task_for(recipe: Recipe) -> Task:
    return Series(recipe) if recipe.horizon else Numbers(recipe)
