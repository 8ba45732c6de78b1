"""What heads and steps share: all that they have learned is in named arrays of floats.

A part has a `tag`, and overrides `sizes` and `bind` to declare its state, which starts as zeros.
Growing, saving and restoring follow from those.
"""

from libc.math cimport isnan
from libc.string cimport memcpy

from functools import lru_cache

import numpy as np

from streamlearn import _memory

MAX_FEATURES = 2_000_000
LINE = 8  # The floats in a cache line. An array of whole lines starts on one, which vectors need.


@lru_cache(256)  # The models of many keys then share one dict.
def _spans(tuple sizes):
    spans, start = {}, 0
    for name, size in sizes:
        start += 0 if size % LINE else -start % LINE
        spans[name] = start, size
        start += size
    return spans, start


cdef bint copied(double* place, object array) except -1:
    """Return whether none is NaN."""
    cdef const double[:] floats = array
    cdef bint has_nan = False
    cdef Py_ssize_t i
    for i in range(floats.shape[0]):
        place[i] = floats[i]
        has_nan |= isnan(place[i])
    return not has_nan


cdef class Part:
    def __cinit__(self, *args, **kwargs):
        self.max_features = MAX_FEATURES

    def __init__(self):
        self.lay_out(0)

    cdef dict sizes(self, Py_ssize_t features):
        """Name each state array, with its length in floats for this many features."""
        return {}

    cdef int bind(self) except -1:
        """Point the C fields at the arrays, which move when they grow."""
        return 0

    cdef bint is_sound(self) except -1:
        """Whether each restored number that serves as a count or an index can be one."""
        return True

    cdef double* array(self, str name) except? NULL:
        return self.memory + <Py_ssize_t>self.spans[name][0]

    cdef object view(self, str name):
        start, length = self.spans[name]
        return self.buffer[start : start + length]

    cdef int resize(self, Py_ssize_t features) except -1:
        if features > self.max_features:
            raise ValueError(f"a solver holds at most {self.max_features} features")
        if features > self.capacity:
            self.lay_out(min(max(features, self.capacity * 3 // 2), self.max_features))
        self.size = features
        return 0

    cdef int lay_out(self, Py_ssize_t capacity) except -1:
        """Make room for what `sizes` now asks. Each array keeps its start, and gains zeros."""
        spans, total = _spans(tuple(self.sizes(capacity).items()))
        _memory.claim(total * sizeof(double))
        buffer = np.zeros(total + LINE)
        cdef double[::1] grown = buffer
        skip = -<object>(<size_t>&grown[0] // sizeof(double)) % LINE
        grown = buffer = buffer[skip : skip + total + 1]
        for name, (start, size) in spans.items():
            if self.spans and name in self.spans:
                size = min(size, self.spans[name][1])
                memcpy(&grown[<Py_ssize_t>start], self.array(name), size * sizeof(double))
        self.buffer, self.memory, self.spans, self.capacity = buffer, &grown[0], spans, capacity
        return self.bind()

    def footprint(self, features):
        """Return the bytes that this many features take."""
        return sum(self.sizes(features).values()) * sizeof(double)

    def state(self):
        """The arrays are views, so they change as learning goes on."""
        arrays = {name: self.view(name)[:size] for name, size in self.sizes(self.size).items()}
        return {"tag": self.tag, "arrays": arrays}

    def check_tag(self, state):
        if state["tag"] != self.tag:
            raise ValueError(f"{state['tag']!r} is not {self.tag!r}")

    def restore(self, state):
        """Fill a part that has learned nothing, and has been given its number of features."""
        arrays = state["arrays"]
        self.check_tag(state)
        if {name: array.size for name, array in arrays.items()} != self.sizes(self.size):
            raise ValueError(f"the arrays do not fit {self.tag}")
        numbers = [copied(self.array(name), array) for name, array in arrays.items()]
        self.bind()
        if not (all(numbers) and self.is_sound()):
            raise ValueError(f"the arrays of {self.tag} hold what they cannot")
