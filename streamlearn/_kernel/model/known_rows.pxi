# KnownRows: builds a block's rows without `Terms`, when a model has a slot for every feature.

from libc.math cimport fabs

from streamlearn._compiler cimport prefetch
from streamlearn._kernel.features cimport ListedFeature, number_at

cdef enum:
    BYTES_AHEAD = 1024  # In the arrays of a block, which another core has written.


cdef struct FoundSlot:
    int n_models  # When it was found.
    int slot


@cython.final
cdef class KnownRows:
    cdef Features features
    cdef PyObject* model  # The last row's. The owner sets it to NULL if slots may have been taken away.
    cdef int n_models
    cdef FoundSlot* found  # For each of a table's features, which its rows share.
    cdef Row next_row
    cdef Py_ssize_t next_index  # Or −1, if `next_row` is of no use.

    def __init__(self, Features features not None):
        cdef size_t size = sizeof(FoundSlot) * (1 + (len(features.names) if features.listing is None else 0))
        self.features, self.next_row = features, Row()
        self.found = <FoundSlot*>memset(checked_realloc(NULL, size), 0, size)

    def __dealloc__(self):
        free(self.found)

    cdef inline bint fill(self, Py_ssize_t r, Model model, Row row) except -1 nogil:
        """Return False if the row has a new feature, or a value that is too large."""
        if self.model != <PyObject*>model:
            self.model, self.next_index = <PyObject*>model, -1
            self.n_models += 1
        if not (self.fill_table(r, model, row) if self.features.listing is None else self.fill_listed(r, model, row)):
            return False
        model.was_sorted = row.sort()
        return True

    cdef bint fill_table(self, Py_ssize_t r, Model model, Row row) except -1 nogil:
        cdef const Feature* features = self.features.features
        cdef const Py_ssize_t* cell_starts = &self.features.cell_starts[0]
        cdef const int* codes = &self.features.codes[0]
        cdef Py_ssize_t i, f, first = self.features.starts[r], last = self.features.starts[r + 1]
        cdef double scale, max_value = model.solver.max_value
        row.reserve(self.features.width + (last - first) * self.features.longest_cell + 1)
        cdef Entry* entry = row.entries
        prefetch(<char*>(codes + first) + BYTES_AHEAD)
        for f in range(self.features.width):
            entry = add_entry(entry, self.slot_of(f, model), number_at(self.features.columns + f, r), max_value)
            if not entry:
                return False
        for i in range(first, last):
            scale = self.features.scales[i] if self.features.scaled else 1
            for f in range(cell_starts[codes[i]], cell_starts[codes[i] + 1]):
                entry = add_entry(entry, self.slot_of(f, model), features[f].value * scale, max_value)
                if not entry:
                    return False
        row.count = entry - row.entries
        return True

    cdef inline Py_ssize_t slot_of(self, Py_ssize_t f, Model model) noexcept nogil:
        cdef FoundSlot* found = self.found + f
        if found.n_models != self.n_models or found.slot < 0:
            found[0] = FoundSlot(self.n_models, model.vocabulary.find(self.features.features[f].id))
        return found.slot

    cdef bint fill_listed(self, Py_ssize_t r, Model model, Row row) except -1 nogil:
        """A sparse format's features are scattered over large tables. So the next row is built early, to
        have its weights fetched meanwhile, and the buckets are fetched for the one after.
        """
        cdef Py_ssize_t n_rows = self.features.starts.shape[0] - 1
        cdef bint is_whole = self.next_index == r
        if is_whole:
            row.entries, self.next_row.entries = self.next_row.entries, row.entries
            row.capacity, self.next_row.capacity = self.next_row.capacity, row.capacity
            row.count = self.next_row.count
        else:
            is_whole = self.look_up(r, model, row)
        self.next_index = r + 1 if r + 1 < n_rows and self.look_up(r + 1, model, self.next_row) else -1
        return is_whole

    cdef bint look_up(self, Py_ssize_t r, Model model, Row row) except -1 nogil:
        cdef const ListedFeature* features = self.features.listed_features
        cdef const char* weights = model.solver.slot_memory
        cdef Py_ssize_t f, slot, first = self.features.starts[r], last = self.features.starts[r + 1]
        cdef Py_ssize_t ahead, n_features = self.features.starts[self.features.starts.shape[0] - 1]
        cdef double max_value = model.solver.max_value
        row.reserve(last - first + 1)
        cdef Entry* entry = row.entries
        for f in range(first, last):
            ahead = min(f + last - first, n_features - 1)
            prefetch(<char*>(features + ahead) + BYTES_AHEAD)
            prefetch(model.vocabulary.buckets + (features[ahead].id & model.vocabulary.mask))
            slot = model.vocabulary.find(features[f].id)
            if weights:
                prefetch(weights + slot * model.solver.slot_bytes)
            if entry:
                entry = add_entry(entry, slot, features[f].value, max_value)
        row.count = entry - row.entries if entry else 0
        return entry != NULL


cdef inline Entry* add_entry(Entry* entry, Py_ssize_t slot, double value, double max_value) noexcept nogil:
    """Return where the next entry goes, or NULL if the row cannot be used. A missing value is left out."""
    entry[0] = Entry(slot, value)
    if slot >= 0 and fabs(value) <= max_value:
        return entry + 1
    return entry if isnan(value) else NULL
