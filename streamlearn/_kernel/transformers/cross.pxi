# Crosses: the products of two or three columns, each term of one times each term of the others.

import numpy as np

cdef Id CROSS_PREFIX = id_of(("×",))


@cython.final
cdef class Crosses(Transformer):
    """A product is named `("×", left, right)`. With three factors, `left` is a product too.

    Repeats of a column must be adjacent. Each combination of its terms is then made only once.
    """

    cdef list crosses
    cdef Py_ssize_t n_columns  # The distinct ones, of all the crosses.
    cdef const int[:, ::1] factors  # For each cross, the indices of its columns, and −1 if it has two.
    # A column matches a term's group in any letter case. A namespace, or a feature of a sparse format,
    # must match exactly. So each has two ids. These are sorted, and `owners` has the column of each.
    cdef const Id[::1] ids
    cdef const int[::1] owners

    def __init__(self, crosses):
        self.crosses = list(crosses)
        columns = {name: i for i, name in enumerate({name: None for cross in self.crosses for name in cross})}
        self.n_columns = len(columns)
        self.factors = np.array([[*map(columns.get, cross), -1][:3] for cross in self.crosses], np.intc)
        pairs = sorted([(id, i) for name, i in columns.items() for id in (id_of_column(name), id_of(name))])
        self.ids, self.owners = np.array([id for id, _ in pairs], np.uint64), np.array([i for _, i in pairs], np.intc)

    cdef int transform(self, Terms terms) except -1 nogil:
        cdef Py_ssize_t cross, k, end, lefts, lefts_end, ranges = self.group_by_column(terms)
        cdef const int* factors
        cdef Term column
        for cross in range(self.factors.shape[0]):
            factors = &self.factors[cross, 0]
            column = terms.scratch.items[ranges + factors[0]]
            lefts, lefts_end = column.left, column.right  # The products so far.
            for k in range(1, 2 if factors[2] < 0 else 3):
                column, end = terms.scratch.items[ranges + factors[k]], terms.scratch.count
                self.multiply(cross, terms.scratch, lefts, lefts_end, column.left, column.right, factors[k] == factors[k - 1])
                lefts, lefts_end = end, terms.scratch.count
            terms.reserve(terms.count + lefts_end - lefts)
            for k in range(lefts, lefts_end):
                terms.push(terms.scratch.items[k])
        return 0

    cdef Py_ssize_t group_by_column(self, Terms terms) except -1 nogil:
        """Copy each column's terms to the scratch list, with a counting sort.

        Return the index of an item for each column, whose `left` and `right` are the range of its terms.
        """
        cdef Py_ssize_t i, size, first = terms.scratch.count, end = first + self.n_columns
        cdef Term* ranges
        terms.scratch.reserve(end)
        ranges = terms.scratch.items + first
        for i in range(self.n_columns):
            ranges[i].right = 0
        self.distribute(terms, ranges, NULL)
        for i in range(self.n_columns):
            size, ranges[i].left, ranges[i].right = ranges[i].right, end, end
            end += size
        terms.scratch.reserve(end)
        terms.scratch.count, ranges = end, terms.scratch.items + first
        self.distribute(terms, ranges, terms.scratch.items)
        for i in range(self.n_columns):
            terms.scratch.sort(ranges[i].left, ranges[i].right)
        return first

    cdef void distribute(self, Terms terms, Term* ranges, Term* copies) noexcept nogil:
        """Add each term to the ranges of the columns that it matches. Without `copies`, only count."""
        cdef const Term* term
        cdef Py_ssize_t i, j, by_id
        cdef Term* column
        cdef Id id
        for i in range(self.n_columns):
            ranges[i].value = -1  # The last term that it took, since one may match twice.
        for i in range(terms.count):
            term = terms.items + i
            for by_id in range(2):
                id = term.id if by_id else term.group
                j = self.first_at_least(id)
                while j < self.ids.shape[0] and self.ids[j] == id:
                    column, j = ranges + self.owners[j], j + 1
                    if column.value != i:
                        if copies:
                            copies[column.right] = term[0]
                        column.value, column.right = i, column.right + 1

    cdef inline Py_ssize_t first_at_least(self, Id id) noexcept nogil:
        cdef Py_ssize_t middle, low = 0, high = self.ids.shape[0]
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if self.ids[middle] < id else (low, middle)
        return low

    cdef int multiply(
        self, Py_ssize_t cross, Terms scratch, int lefts, int lefts_end, int first, int last, bint repeated
    ) except -1 nogil:
        cdef Py_ssize_t made = 0
        cdef int i, j
        cdef Term left
        cdef Id start, id
        cdef double value
        for i in range(lefts, lefts_end):
            left = scratch.items[i]
            if repeated:
                first = left.right if left.transformer == <PyObject*>self else i
            made += last - first
            if made > MAX_TERMS:
                with gil:
                    raise EventError(
                        f"--cross {','.join(self.crosses[cross])} is past the limit of {MAX_TERMS:,} "
                        "products for one event"
                    )
            scratch.reserve(scratch.count + last - first)
            start = id_append(CROSS_PREFIX, left.id)
            for j in range(first, last):
                id, value = id_append(start, scratch.items[j].id), left.value * scratch.items[j].value
                scratch.push(Term(id, 0, value, <PyObject*>self, i, j, False))
        return 0

    cdef object name(self, Terms terms, const Term* term):
        cdef const Term* scratch = terms.scratch.items
        return "×", terms.name(scratch + term.left), terms.name(scratch + term.right)

    def display_name(self, tuple name, display_inner):
        if len(name) == 3 and name[0] == "×":
            return f"{display_inner(name[1])} × {display_inner(name[2])}"
        return None
