"""What a solver is told of a feature whose weight it starts from."""

from typing import NamedTuple


class InitialWeight(NamedTuple):
    """The lists have an item for each score. Only `auto` uses more than `weights`."""

    weights: list[float]
    if_missing: list[float]
    events: float  # The weights are trusted as if they were learned from this many.
    is_numeric: bool  # Otherwise it is sparse, as a category or a word is.
    mean: float  # Of its values. Only a numeric feature uses it.
    std: float  # Or 0, if it and the mean are not known.
    clip: tuple[float, float]
