"""The caller's labels, each with a code. Of the first two, class 1 has code 1."""

from collections.abc import Collection, Hashable
from numbers import Real
from typing import Any, Self

import numpy as np

from streamlearn._errors import DataError, EventError
from streamlearn._settings import as_hashable
from streamlearn._sources.cells.dicts import is_null
from streamlearn._storage import as_text


class Labels:
    """Class 1 is `positive`, or else 1, true or yes. Any other label that comes first is class 0.

    `names[code]` is the label to predict, and `texts[code]` the way to write it. Until both
    classes have been seen, the other one's are a guess.
    """

    def __init__(self, positive: Hashable = None, max_labels: int = 2) -> None:
        self.positive, self.max_labels = positive, max_labels
        self.codes: dict[Hashable, int] = {}
        self.restore([])

    def code_for(self, label: Hashable) -> int:
        """Return the code that a label has or would get, without adding it."""
        if not isinstance(label, Hashable):
            raise EventError(f"a {type(label).__name__} cannot be a label")
        if label in self.codes:
            return self.codes[label]
        if is_null(label) or label != label:
            raise EventError("the label is missing, so there is nothing to learn")
        code = self._class_of(label, self.codes)
        if code >= self.max_labels:
            raise self._too_many_labels(label)
        return code

    def _class_of(self, label: Hashable, before: Collection[Hashable]) -> int:
        if self.positive is not None:
            others = len(before) - (self.positive in before)
            return 1 if label == self.positive else others + bool(others)
        if len(before) == 1:
            return 1 - _is_affirmative(*before)
        return len(before) or int(_is_affirmative(label))

    def _too_many_labels(self, label: Hashable) -> DataError:
        if self.max_labels > 2:
            return DataError(
                f"{label!r:.60} is past the limit of {self.max_labels:,} labels; if the target "
                "is a quantity use linear regression, and if it is an id name another --target"
            )
        labels = f"{', '.join(map(repr, self.codes))} and {label!r:.60}"
        if len(self.codes) < 2:
            return DataError(
                f"the positive label is {self.positive!r}, but the labels are {labels}"
            )
        return EventError(
            f"a perceptron tells two labels apart, but got {labels}; "
            "for more, use --model logistic, compare's -c logistic, or LogisticRegression"
        )

    def add(self, label: Hashable, text: str | None = None) -> int:
        """Add a label with its text from the input, and return its code."""
        code = self.code_for(label)
        if label not in self.codes:
            self._name(code, label, str(label) if text is None else text)
            self.codes[label] = code
        return code

    def match(self, label: Hashable) -> Hashable:
        """Return the known label that differs from this one in letter case alone, or this one."""
        if isinstance(label, str) and label not in self.codes:
            for known in (*self.codes, self.positive):
                if isinstance(known, str) and known.casefold() == label.casefold():
                    return known
        return label

    def subset(self, codes: list[int]) -> Self:
        """Return the labels as they would be if only these had been seen, in this order."""
        labels = type(self)(self.positive, self.max_labels)
        for code in codes:
            labels.add(self.names[code], self.texts[code])
        return labels

    def class_after(self, earlier_codes: list[int], code: int) -> int:
        """Return the class that a label gets in a model which has seen only the earlier ones."""
        if self.codes.get(self.names[code]) != code:
            raise ValueError(f"no label has the code {code}")
        return self._class_of(self.names[code], [self.names[each] for each in earlier_codes])

    def likely_other(self, label: Hashable) -> tuple[Any, str] | None:
        """Return the other of two labels and its text, if this one implies it, as 0 implies 1."""
        if self.positive is not None:
            return None if label == self.positive else (self.positive, str(self.positive))
        opposite = _opposite(label) if label in (0, 1) else None
        return None if opposite is None else (opposite, str(opposite).lower())

    def state(self) -> list[Any]:
        return [[label, self.texts[code]] for label, code in self.codes.items()]

    def restore(self, state: list[Any]) -> None:
        self.codes.clear()
        self.names: list[Any] = [False, True]
        self.texts = ["0", "1"]
        if self.positive is not None:
            self._name(1, self.positive, str(self.positive))
        for label, text in state:
            self.add(as_hashable(label), as_text(text))

    def _name(self, code: int, label: Hashable, text: str) -> None:
        self.names[code : code + 1], self.texts[code : code + 1] = [label], [text]
        if not self.codes and (code == 1 or self.positive is None):
            opposite = self.names[1 - code] = _opposite(label)
            self.texts[1 - code] = "" if opposite is None else str(opposite).lower()


def _is_affirmative(label: Hashable) -> bool:
    return (
        label.strip().casefold() in ("1", "true", "yes") if isinstance(label, str) else label == 1
    )


def _opposite(label: Any) -> Any:
    """Return the opposite of a number or a boolean, and otherwise None."""
    kind = type(label)
    return kind(label != 1) if isinstance(label, Real | np.bool_) else None
