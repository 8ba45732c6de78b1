"""A model, and the two ways to feed it: a dict at a time, or a block of events without the GIL."""

cimport cython
from cpython.object cimport PyObject
from libc.math cimport INFINITY, NAN, isnan
from libc.stdlib cimport free
from libc.string cimport memcpy

from streamlearn._kernel.features cimport Feature, Features, Term, id_of
from streamlearn._kernel.solver cimport aligned, checked_realloc, is_count

import numpy as np

from streamlearn._errors import EventError
from streamlearn._kernel.features import registration_order
from streamlearn._settings import as_hashable


cdef extern from "Python.h" nogil:  # These borrow a reference, so they need no GIL.
    PyObject* list_item "PyList_GET_ITEM"(PyObject* sequence, Py_ssize_t index)
    Py_ssize_t list_size "PyList_GET_SIZE"(PyObject* sequence)
    PyObject* tuple_item "PyTuple_GET_ITEM"(PyObject* sequence, Py_ssize_t index)


include "model/vocabulary.pxi"
include "model/model.pxi"
include "model/record.pxi"
include "model/decisions.pxi"
include "model/baselines.pxi"
include "model/event_queue.pxi"
include "model/pending_labels.pxi"
include "model/key_activity.pxi"
include "model/dict_adapter.pxi"
include "model/known_rows.pxi"
include "model/batch_loop.pxi"
include "model/late_loops.pxi"
include "model/join_loop.pxi"
