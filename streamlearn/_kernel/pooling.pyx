"""Partial pooling: the keys of `--by` learn from each other. A key's score is

    (1 − share) · (the shared solver's score + the key's offset) + share · (its own solver's score)

The shared solver learns every event. The offset is a random intercept, and takes two floats. A key
gets its own solver, which learns that key's events alone, only once it is likely to need one. The
share is then fitted to the errors of the two scores. Neither solver knows of the other.
"""

cimport cython
from libc.math cimport exp, log, sqrt
from libc.stdlib cimport free
from libc.string cimport memcpy, memset

from streamlearn._compiler cimport prefetch
from streamlearn._kernel.features cimport id_of_integer
from streamlearn._kernel.losses cimport Derivatives, Loss, n_scores_for
from streamlearn._kernel.model cimport KeyedSolver, Model, learn_row
from streamlearn._kernel.solver cimport (
    Row, Solver, Wrapper, checked_realloc, clip, is_count, maximum, minimum, softmax
)

import numpy as np

from streamlearn import _memory


cdef extern from "Python.h" nogil:  # This borrows a reference, so it needs no GIL.
    void* list_item "PyList_GET_ITEM"(void* sequence, Py_ssize_t index)


cdef double HUGE = 1e100  # Residuals are clipped to this, so that their squares do not overflow.

include "pooling/offsets.pxi"
include "pooling/shares.pxi"
include "pooling/bands.pxi"
include "pooling/own_model.pxi"
include "pooling/key_table.pxi"
include "pooling/pooled.pxi"
include "pooling/interval.pxi"
