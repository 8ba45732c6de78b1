# Cross: the products of two or three columns, each term of one times each term of the others.

cdef enum:
    MAX_FACTORS = 3

cdef Id CROSS_PREFIX = id_of(("×",))


cdef struct CrossFactor:
    Id column  # A column matches in any letter case.
    Id exact  # A namespace, or a feature of a sparse format, must match exactly.


@cython.final
cdef class Cross(Transformer):
    """A product is named `("×", left, right)`. With three factors, `left` is a product too.

    Repeats of a column must be adjacent. Each combination of its terms is then made only once.
    """

    cdef tuple columns
    cdef CrossFactor[MAX_FACTORS] factors
    cdef Py_ssize_t count

    def __init__(self, tuple columns):
        self.columns, self.count = columns, min(len(columns), MAX_FACTORS)
        for k in range(self.count):
            self.factors[k] = CrossFactor(id_of_column(columns[k]), id_of(columns[k]))

    cdef int transform(self, Terms terms) except -1 nogil:
        cdef Py_ssize_t k, end, first = terms.scratch.count  # The latest factor's terms start here.
        cdef Py_ssize_t last = self.gather(terms, 0)
        cdef Py_ssize_t lefts = first, lefts_end = last  # The products so far.
        cdef bint repeated
        for k in range(1, self.count):
            repeated = self.factors[k].exact == self.factors[k - 1].exact
            if not repeated:
                first = terms.scratch.count
                last = self.gather(terms, k)
            end = terms.scratch.count
            self.multiply(terms.scratch, lefts, lefts_end, first, last, repeated)
            lefts, lefts_end = end, terms.scratch.count
        terms.reserve(terms.count + lefts_end - lefts)
        for k in range(lefts, lefts_end):
            terms.push(terms.scratch.items[k])
        return 0

    cdef Py_ssize_t gather(self, Terms terms, Py_ssize_t k) except -1 nogil:
        """Copy a factor's terms to the scratch list, and return where they end."""
        cdef CrossFactor factor = self.factors[k]
        cdef Py_ssize_t i, first = terms.scratch.count
        cdef const Term* term
        terms.scratch.reserve(first + terms.count)
        for i in range(terms.count):
            term = terms.items + i
            if term.group in (factor.column, factor.exact) or term.id == factor.exact:
                terms.scratch.push(term[0])
        terms.scratch.sort(first)
        return terms.scratch.count

    cdef int multiply(
        self, Terms scratch, int lefts, int lefts_end, int first, int last, bint repeated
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
                        f"--cross {','.join(self.columns)} is past the limit of {MAX_TERMS:,} "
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
