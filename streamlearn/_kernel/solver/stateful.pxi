# Stateful: the base of everything in the kernel that learns, and so has to be saved.

from libc.math cimport isnan
from libc.string cimport memcpy

from functools import lru_cache

import numpy as np

from streamlearn import _memory

MAX_FEATURES = 2_000_000
cdef Py_ssize_t LINE_FLOATS = CACHE_LINE // sizeof(double)


@lru_cache(256)  # With many keys, models of the same size then share one dict.
def _layout(tuple sizes):
    """Return each array's start and length, and the total length.

    An array whose length is a whole number of cache lines is aligned, for vector instructions.
    """
    layout, start = {}, 0
    for name, size in sizes:
        start += 0 if size % LINE_FLOATS else -start % LINE_FLOATS
        layout[name] = start, size
        start += size
    return layout, start


cdef bint copy_floats(double* destination, object array) except -1:
    """Copy an array, and return whether it was free of NaN."""
    cdef const double[:] floats = array
    cdef bint has_nan = False
    cdef Py_ssize_t i
    for i in range(floats.shape[0]):
        destination[i] = floats[i]
        has_nan |= isnan(destination[i])
    return not has_nan


cdef class Stateful:
    """Keeps all that it learns in named arrays of floats, which start as zeros.

    A subclass has a `tag`, which names its stored layout, and overrides `array_sizes` and
    `bind_arrays`. Growing, saving and restoring follow from those.
    """

    def __cinit__(self, *args, **kwargs):
        self.max_features = MAX_FEATURES

    def __init__(self):
        self.allocate(0)

    cdef dict array_sizes(self, Py_ssize_t n_features):
        """Return each array's name, and its length in floats for this many features."""
        return {}

    cdef int bind_arrays(self) except -1:
        """Point the C fields at the arrays. This is called again whenever the arrays move."""
        return 0

    cdef bint is_valid(self) except -1:
        """Check restored numbers that are used as counts or indices, as a file may be damaged."""
        return True

    cdef double* array(self, str name) except? NULL:
        return self.memory + <Py_ssize_t>self.layout[name][0]

    cdef object view(self, str name):
        start, length = self.layout[name]
        return self.buffer[self.padding + start :][:length]

    cdef int resize(self, Py_ssize_t n_features) except -1:
        if n_features > self.max_features:
            raise ValueError(f"a solver holds at most {self.max_features} features")
        if n_features > self.capacity:
            self.allocate(min(max(n_features, self.capacity * 3 // 2), self.max_features))
        self.n_features = n_features
        return 0

    cdef int allocate(self, Py_ssize_t capacity) except -1:
        """Reallocate the arrays for this many features. Each keeps its values, and gains zeros."""
        layout, total = _layout(tuple(self.array_sizes(capacity).items()))
        _memory.claim(total * sizeof(double))
        buffer = np.zeros(total + LINE_FLOATS)
        cdef double[::1] floats = buffer
        cdef Py_ssize_t padding = -<object>(<size_t>&floats[0] // sizeof(double)) % LINE_FLOATS
        cdef double* memory = &floats[padding]
        for name, (start, size) in layout.items():
            if self.layout and name in self.layout:
                size = min(size, self.layout[name][1])
                memcpy(memory + <Py_ssize_t>start, self.array(name), size * sizeof(double))
        self.buffer, self.padding, self.memory, self.layout, self.capacity = buffer, padding, memory, layout, capacity
        return self.bind_arrays()

    def memory_usage(self, n_features):
        """Return the bytes that this many features would take."""
        return sum(self.array_sizes(n_features).values()) * sizeof(double)

    def snapshot(self, slots):
        """Return a function that restores these slots and the fixed arrays, and zeros new slots.

        Each array must have a fixed length, or one float for each slot.
        """
        sizes, empty, one = [self.array_sizes(n) for n in (self.n_features, 0, 1)]
        indices = {name: slots if empty[name] < one[name] else ... for name in sizes}
        saved = {name: self.view(name)[index].copy() for name, index in indices.items()}

        def roll_back():
            for name, index in indices.items():
                self.view(name)[index] = saved[name]
                self.view(name)[sizes[name] :] = 0

        return roll_back

    def state(self):
        """Return the tag and the arrays. They are views, so they change as learning goes on."""
        sizes = self.array_sizes(self.n_features)
        arrays = {name: self.view(name)[:size] for name, size in sizes.items()}
        return {"tag": self.tag, "arrays": arrays}

    def check_tag(self, state):
        if state["tag"] != self.tag:
            raise ValueError(f"{state['tag']!r} is not {self.tag!r}")

    def restore(self, state):
        """Load a state. The object must be new, and already resized to its number of features."""
        arrays = state["arrays"]
        self.check_tag(state)
        sizes = {name: array.size for name, array in arrays.items()}
        if sizes != self.array_sizes(self.n_features):
            raise ValueError(f"the arrays do not fit {self.tag}")
        free_of_nan = [copy_floats(self.array(name), array) for name, array in arrays.items()]
        self.bind_arrays()
        if not (all(free_of_nan) and self.is_valid()):
            raise ValueError(f"the arrays of {self.tag} hold invalid numbers")
