"""The compiled parsers. They are one extension module, with a file for each in `parsers/`."""

cimport cython
from cpython.bytes cimport PyBytes_FromStringAndSize
from libc.math cimport NAN, isfinite
from libc.stdint cimport uint64_t
from libc.stdio cimport sprintf
from libc.stdlib cimport free
from libc.string cimport memchr, memcmp, memcpy, memset

from streamlearn._compiler cimport lowest_bit, places_of
from streamlearn._decimals cimport Text, read_decimal, read_digits, read_short
from streamlearn._kernel.features cimport FNV_OFFSET, Id, ListedFeature, fnv_add_byte, id_of, id_of_text, mix_bits
from streamlearn._kernel.solver cimport checked_realloc

import numpy as np

from streamlearn._kernel.features import LISTED_FEATURE as _LISTED_FEATURE


cdef enum:
    RETURN = 13
    SPACE = 32
    QUOTE = 34
    BACKSLASH = 92


include "parsers/records.pxi"
include "parsers/text_codes.pxi"
include "parsers/delimited.pxi"
include "parsers/jsonl.pxi"
include "parsers/sparse.pxi"
