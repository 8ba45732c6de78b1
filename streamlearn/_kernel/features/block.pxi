# Features: the features of a block of events, in a form that can be read without the GIL.

from libc.math cimport INFINITY, isnan

cimport streamlearn._compiler  # For WIDEST.

LISTED_FEATURE = np.dtype([("id", np.uint64), ("value", float)])


@cython.final
cdef class Features:
    """Numeric columns, and dictionary-coded cells for everything else. It is immutable.

    `numbers` has an array for each of `columns`, with NaN for missing. Row r also holds the cells
    `cells[code]` for each code in `codes[starts[r]:starts[r + 1]]`, each times its entry in
    `scales` if there are any. A cell is a sequence of what `feature_of` takes: none if it is
    missing, one for a category, several for a date.
    """

    def __init__(self, columns, numbers, cells, starts, codes, scales=None, is_complete=False):
        cdef const double[:] array
        cdef Py_ssize_t j
        # With the columns in order of name, rows come out nearly sorted by slot.
        pairs = sorted(zip(columns, numbers), key=lambda pair: registration_order(pair[0]))
        self.arrays, self.width = [each for _, each in pairs], len(pairs)
        self.columns = <NumericColumn*>checked_realloc(NULL, (self.width + 1) * sizeof(NumericColumn))
        for j, array in enumerate(self.arrays):
            self.columns[j] = NumericColumn(<const char*>&array[0], array.strides[0])
        self.is_row_major = all([
            self.columns[j].start == self.columns[0].start + j * sizeof(double)
            and self.columns[j].stride == self.width * <Py_ssize_t>sizeof(double)
            for j in range(self.width)
        ])
        self.cells, self.starts, self.codes = cells, starts, codes
        self.scales, self.scaled, self.is_complete = scales, scales is not None, is_complete

        features, cell_starts = [(name, name, 0.0) for name, _ in pairs], [self.width]
        for cell in cells:
            for pair in cell:
                features.append(feature_of(pair))
            cell_starts.append(len(features))
        self.names = [name for _, name, _ in features]
        self.cell_starts, self.longest_cell = np.array(cell_starts, np.intp), max(map(len, cells), default=0)
        self.features = <Feature*>checked_realloc(NULL, (len(features) + 1) * sizeof(Feature))
        groups = {group: id_of_column(group) for group in {each[0] for each in features}}
        for j, (group, name, value) in enumerate(features):
            self.features[j] = Feature(id_of(name), groups[group], value, group is name)

    @staticmethod
    def listed(names, listing, groups, starts):
        """Return sparse features, where row r is `listing[starts[r]:starts[r + 1]]`.

        This does no work for each feature, and `names` is read only for unseen ones.
        """
        cdef Features self = Features.__new__(Features)
        cdef const unsigned char[::1] memory = listing.view(np.uint8)
        cdef const Id[::1] group_ids = groups
        self.names, self.listing, self.starts = names, listing, starts
        self.listed_groups, self.listed_features, self.group_ids = groups, <ListedFeature*>&memory[0], &group_ids[0]
        return self

    def __dealloc__(self):
        free(self.columns)
        free(self.features)

    cdef const double* dense_rows(
        self, Py_ssize_t r, Py_ssize_t n_rows, double* buffer, double max_value
    ) noexcept nogil:
        """Return some rows as a row-major matrix, or NULL if any has cells, NaN or a huge value."""
        cdef const double* matrix = buffer
        cdef Py_ssize_t i, j, width = self.width
        cdef NumericColumn column
        if self.is_row_major:
            matrix = <const double*>self.columns[0].start + r * width
        for j in range(0 if self.is_row_major else width):
            column = self.columns[j]
            for i in range(n_rows):
                buffer[i * width + j] = number_at(&column, r + i)
        if self.starts[r] != self.starts[r + n_rows] or not all_within(matrix, n_rows * width, max_value):
            return NULL
        return matrix

    cdef int gather(self, Py_ssize_t r, Terms terms) except -1 nogil:
        """Fill `terms` with a row's features. `terms.names` must be this object's `names`."""
        cdef Py_ssize_t i, f, first, last
        cdef Feature listed
        terms.count = 0
        if self.listing is not None:
            terms.reserve(self.starts[r + 1] - self.starts[r])
            for f in range(self.starts[r], self.starts[r + 1]):
                listed = Feature(self.listed_features[f].id, self.group_ids[f], 0, False)
                push_feature(terms, &listed, f, self.listed_features[f].value)
            return 0
        terms.reserve(self.width)
        for f in range(self.width):
            push_feature(terms, self.features + f, f, number_at(self.columns + f, r))
        for i in range(self.starts[r], self.starts[r + 1]):
            first = self.cell_starts[self.codes[i]]
            last = self.cell_starts[self.codes[i] + 1]
            terms.reserve(terms.count + last - first)
            for f in range(first, last):
                push_feature(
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
                if not isnan(self.listed_features[i].value):
                    name = self.names[i]
                    x[name] = x.get(name, 0.0) + self.listed_features[i].value
                continue
            for pair in self.cells[self.codes[i]]:
                if len(pair) == 2 and not self.scaled:
                    x[pair[0]] = pair[1]
                else:
                    _, name, number = feature_of(pair)
                    x[name] = x.get(name, 0.0) + number * (self.scales[i] if self.scaled else 1)
        return x

    def groups(self, asked):
        """Return the columns that have a value. For a sparse format, check only those asked for."""
        if self.listing is not None:
            groups, ids = self.listed_groups, self.listing["id"]
            return [name for name in asked if id_of(name) in groups or id_of(name) in ids]
        filled = [name for name, array in zip(self.names, self.arrays) if not np.isnan(array).all()]
        return [*filled, *dict.fromkeys([pair[0] for cell in self.cells for pair in cell])]

    def count_filled(self, const Py_ssize_t[::1] rows, counts):
        """Add to `counts`, by column, the rows that have a value. It is not for sparse formats."""
        cdef Py_ssize_t[::1] uses = np.zeros(self.width + len(self.cells) + 1, np.intp)
        cdef Py_ssize_t* cell_uses = &uses[self.width]
        cdef Py_ssize_t i, j, n_rows = rows.shape[0]
        with nogil:
            for j in range(self.width):
                uses[j] = n_rows
            for i in range(0 if self.is_complete else n_rows):
                for j in range(self.width):
                    uses[j] -= isnan(number_at(self.columns + j, rows[i])) != 0
            for i in range(n_rows if self.codes.shape[0] else 0):
                for j in range(self.starts[rows[i]], self.starts[rows[i] + 1]):
                    cell_uses[self.codes[j]] += 1
        for j in range(self.width):
            if uses[j]:
                counts[str(self.names[j])] += uses[j]
        for j, cell in enumerate(self.cells):
            if cell_uses[j] and cell:
                name = str(cell[0][0])
                if name.endswith((".hour", ".weekday", ".month")):
                    name = name.rpartition(".")[0]
                counts[name] += cell_uses[j]

    def are_within(self, const Py_ssize_t[::1] rows, double limit):
        """Return True only if no value in these rows is beyond ±limit. False may be cautious."""
        cdef Py_ssize_t i, f
        cdef double largest_scale = np.abs(self.scales).max(initial=0) if self.scaled else 1
        cdef bint beyond = False
        if self.listing is not None:
            return not (np.abs(self.listing["value"]) > limit).any()
        for f in range(self.width, len(self.names)):
            beyond |= fabs(self.features[f].value) * largest_scale > limit
        with nogil:
            for i in range(rows.shape[0]):
                for f in range(self.width):
                    beyond |= fabs(number_at(self.columns + f, rows[i])) > limit
        return not beyond


cdef extern from * nogil:
    """
    #include <stdint.h>
    #include <string.h>

    /* Compare bits as integers, which vectorises. Magnitudes sort as their bits do, with NaN last. */
    WIDEST static int all_within(const double* values, Py_ssize_t count, double max_value) {
        int64_t limit, bits, margins = 0;
        memcpy(&limit, &max_value, sizeof(double));
        for (Py_ssize_t i = 0; i < count; i++) {
            memcpy(&bits, values + i, sizeof(double));
            margins |= limit - (bits & INT64_MAX);
        }
        return margins >= 0;
    }
    """
    bint all_within(const double* values, Py_ssize_t count, double max_value)


def count_missing(const double[:, :] numbers):
    """Return the number of NaNs in each column. numpy is slow at this when the rows are short."""
    cdef double[::1] counts = np.zeros(numbers.shape[1])
    cdef Py_ssize_t r, j
    with nogil:
        for r in range(numbers.shape[0]):
            for j in range(numbers.shape[1]):
                counts[j] += 0.0 if numbers[r, j] == numbers[r, j] else 1.0
    return [<Py_ssize_t>counts[j] for j in range(numbers.shape[1])]


cdef inline void push_feature(Terms terms, const Feature* feature, int index, double value) noexcept nogil:
    if not isnan(value):
        terms.push(Term(feature.id, feature.group, value, NULL, index, 0, feature.is_numeric))
