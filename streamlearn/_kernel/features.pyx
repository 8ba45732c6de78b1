"""The features of many events, in the form that the loop over a block reads without the GIL."""

cimport cython
from libc.stdint cimport INT64_MAX, int64_t
from libc.stdlib cimport free
from libc.string cimport memcpy

from streamlearn._kernel.names cimport feature_of, id_of, id_of_column
from streamlearn._kernel.solver cimport checked_realloc

import numpy as np

from streamlearn._kernel.names import registration_order

FEATURE = np.dtype(
    [("id", np.uint64), ("group", np.uint64), ("value", float), ("plain", np.intc)], align=True
)


@cython.final
@cython.no_gc_clear  # Freeing it goes by `listing`.
cdef class Features:
    """Columns of numbers, and coded cells for everything else. They never change.

    `numbers` has an array for each of `columns`, with NaN for missing. Row r also holds the cells
    `cells[code]` for each code in `codes[starts[r]:starts[r + 1]]`, each times its entry in
    `scales` if there are any. A cell is a sequence of what `feature_of` takes: none if it is
    missing, one for a category, several for a date.
    """

    def __init__(self, columns, numbers, cells, starts, codes, scales=None):
        cdef const double[:] array
        cdef Py_ssize_t j
        # In order of name, rows come out nearly sorted.
        pairs = sorted(zip(columns, numbers), key=lambda pair: registration_order(pair[0]))
        self.arrays, self.width = [each for _, each in pairs], len(pairs)
        self.columns = <Column*>checked_realloc(NULL, (self.width + 1) * sizeof(Column))
        for j, array in enumerate(self.arrays):
            self.columns[j] = Column(<const char*>&array[0], array.strides[0])
        self.is_matrix = all([
            self.columns[j].start == self.columns[0].start + j * sizeof(double)
            and self.columns[j].stride == self.width * <Py_ssize_t>sizeof(double)
            for j in range(self.width)
        ])
        self.cells, self.starts, self.codes = cells, starts, codes
        self.scales, self.scaled = scales, scales is not None

        features, spans = [(name, name, 0.0) for name, _ in pairs], [self.width]
        for cell in cells:
            for pair in cell:
                features.append(feature_of(pair))
            spans.append(len(features))
        self.names, self.spans = [name for _, name, _ in features], np.array(spans, np.intp)
        self.features = <Feature*>checked_realloc(NULL, (len(features) + 1) * sizeof(Feature))
        groups = {group: id_of_column(group) for group in {each[0] for each in features}}
        for j, (group, name, value) in enumerate(features):
            self.features[j] = Feature(id_of(name), groups[group], value, group is name)

    @staticmethod
    def listed(names, listing, starts):
        """Row r holds `listing[starts[r]:starts[r + 1]]`, of `FEATURE`s, and nothing else.

        This does no work for each feature, and looks at `names` only for those that are new.
        """
        cdef Features self = Features.__new__(Features)
        cdef const unsigned char[::1] memory = listing.view(np.uint8)
        self.names, self.listing, self.starts = names, listing, starts
        self.features = <Feature*>&memory[0]
        return self

    def __dealloc__(self):
        free(self.columns)
        if self.listing is None:
            free(self.features)

    cdef const double* tile(self, Py_ssize_t r, Py_ssize_t rows, double* room, double most) noexcept nogil:
        """Return some rows' numbers, row after row, or NULL if they have cells, gaps or vast values."""
        cdef const double* tile = room
        cdef Py_ssize_t i, j, width = self.width
        cdef Column column
        if self.is_matrix:
            tile = <const double*>self.columns[0].start + r * width
        for j in range(0 if self.is_matrix else width):
            column = self.columns[j]
            for i in range(rows):
                room[i * width + j] = number_at(&column, r + i)
        if self.starts[r] != self.starts[r + rows] or not all_within(tile, rows * width, most):
            return NULL
        return tile

    cdef int gather(self, Py_ssize_t r, Terms terms) except -1 nogil:
        """Make terms of what a row holds. Their `names` must be ours."""
        cdef Py_ssize_t i, f, first, last
        terms.count = 0
        if self.listing is not None:
            terms.reserve(self.starts[r + 1] - self.starts[r])
            for f in range(self.starts[r], self.starts[r + 1]):
                add(terms, self.features + f, f, self.features[f].value)
            return 0
        terms.reserve(self.width)
        for f in range(self.width):
            add(terms, self.features + f, f, number_at(self.columns + f, r))
        for i in range(self.starts[r], self.starts[r + 1]):
            first, last = self.spans[self.codes[i]], self.spans[self.codes[i] + 1]
            terms.reserve(terms.count + last - first)
            for f in range(first, last):
                add(
                    terms,
                    self.features + f,
                    f,
                    self.features[f].value * (self.scales[i] if self.scaled else 1),
                )
        return 0

    def event(self, Py_ssize_t r):
        """Return a row as the dict that `learn_one` takes."""
        cdef Py_ssize_t i
        x = {}
        for i in range(self.width):
            value = number_at(self.columns + i, r)
            if not isnan(value):
                x[self.names[i]] = value
        for i in range(self.starts[r], self.starts[r + 1]):
            if self.listing is not None:
                if not isnan(self.features[i].value):
                    name = self.names[i]
                    x[name] = x.get(name, 0.0) + self.features[i].value
                continue
            for pair in self.cells[self.codes[i]]:
                if len(pair) == 2 and not self.scaled:
                    x[pair[0]] = pair[1]
                else:
                    _, name, number = feature_of(pair)
                    x[name] = x.get(name, 0.0) + number * (self.scales[i] if self.scaled else 1)
        return x

    def groups(self, asked):
        """Return the columns that have a value. Of a listing, only those that are asked for."""
        if self.listing is not None:
            groups, ids = self.listing["group"], self.listing["id"]
            return [name for name in asked if id_of(name) in groups or id_of(name) in ids]
        filled = [name for name, array in zip(self.names, self.arrays) if not np.isnan(array).all()]
        return [*filled, *dict.fromkeys([pair[0] for cell in self.cells for pair in cell])]

    def are_within(self, const Py_ssize_t[::1] rows, double limit):
        """Whether no value of these rows is beyond ±limit. It may say no when in doubt."""
        cdef Py_ssize_t i, f
        cdef double largest_scale = np.abs(self.scales).max(initial=0) if self.scaled else 1
        cdef bint beyond = False
        for f in range(self.width, len(self.names)):
            beyond |= fabs(self.features[f].value) * largest_scale > limit
        with nogil:
            for i in range(rows.shape[0]):
                for f in range(self.width):
                    beyond |= fabs(number_at(self.columns + f, rows[i])) > limit
        return not beyond


cdef inline bint all_within(const double* values, Py_ssize_t count, double most) noexcept nogil:
    """Sizes of floats are in the order of their bits, with NaN last. Whole numbers vectorise."""
    cdef int64_t limit, bits, margins = 0
    cdef Py_ssize_t i
    memcpy(&limit, &most, sizeof(double))
    for i in range(count):
        memcpy(&bits, values + i, sizeof(double))
        margins |= limit - (bits & INT64_MAX)
    return margins >= 0


cdef inline void add(Terms terms, const Feature* feature, int index, double value) noexcept nogil:
    if not isnan(value):
        terms.push(Term(feature.id, feature.group, value, NULL, index, 0, feature.plain))
