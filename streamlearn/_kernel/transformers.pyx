"""The transformers, which derive further terms from an event's terms before the solver sees them."""

cimport cython
from cpython.object cimport PyObject

from streamlearn._kernel.features cimport (
    FNV_OFFSET,
    MAX_TERMS,
    Id,
    Term,
    Terms,
    Transformer,
    fnv_add_char,
    id_append,
    id_of,
    id_of_column,
    id_of_integer,
    mix_bits,
)

from streamlearn._errors import EventError

include "transformers/words.pxi"
include "transformers/cross.pxi"
include "transformers/hashing.pxi"
