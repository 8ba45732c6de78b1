"""All that the user says about the input."""

from dataclasses import dataclass

from streamlearn._sources.cells.meaning import Meaning
from streamlearn._sources.spelling import Spelling

MEANING = tuple(each.name for each in Meaning.declared())


@dataclass(frozen=True)
class ReadOptions(Spelling, Meaning):
    pass
