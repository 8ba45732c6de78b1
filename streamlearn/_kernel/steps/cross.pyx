"""The products of two or three columns: each term of one, times each term of the others."""

cimport cython
from cpython.object cimport PyObject

from streamlearn._kernel.names cimport Id, id_of, id_of_column, id_with
from streamlearn._kernel.terms cimport MOST_TERMS, Event, Transformer, Term, Terms

from streamlearn._errors import EventError


cdef enum:
    MOST_FACTORS = 3

cdef Id TAG = id_of(("×",))


cdef struct Factor:
    Id column  # In any letter case.
    Id spelled  # A namespace, or a feature of a sparse format, must be spelled as it is.


@cython.final
cdef class Cross(Transformer):
    """A product is named `("×", left, right)`, and with three factors `left` is a product too.

    A column that is repeated must follow itself. Each choice of its terms is then made only once.
    """

    tag = "cross/1"

    cdef tuple columns
    cdef Factor[MOST_FACTORS] factors
    cdef Py_ssize_t count

    def __init__(self, tuple columns):
        self.columns, self.count = columns, min(len(columns), MOST_FACTORS)
        for k in range(self.count):
            self.factors[k] = Factor(id_of_column(columns[k]), id_of(columns[k]))
        super().__init__()

    cdef int expand(self, Terms terms, const Event* event) except -1 nogil:
        cdef Py_ssize_t k, end, first = terms.aside.count  # The latest factor's terms start here.
        cdef Py_ssize_t last = self.gather(terms, 0)
        cdef Py_ssize_t lefts = first, lefts_end = last  # The products so far.
        cdef bint again
        for k in range(1, self.count):
            again = self.factors[k].spelled == self.factors[k - 1].spelled
            if not again:
                first = terms.aside.count
                last = self.gather(terms, k)
            end = terms.aside.count
            self.multiply(terms.aside, lefts, lefts_end, first, last, again)
            lefts, lefts_end = end, terms.aside.count
        terms.reserve(terms.count + lefts_end - lefts)
        for k in range(lefts, lefts_end):
            terms.push(terms.aside.items[k])
        return 0

    cdef Py_ssize_t gather(self, Terms terms, Py_ssize_t k) except -1 nogil:
        """Put a factor's terms aside, and return where they end."""
        cdef Factor factor = self.factors[k]
        cdef Py_ssize_t i, first = terms.aside.count
        cdef const Term* term
        terms.aside.reserve(first + terms.count)
        for i in range(terms.count):
            term = terms.items + i
            if term.group in (factor.column, factor.spelled) or term.id == factor.spelled:
                terms.aside.push(term[0])
        terms.aside.sort(first)
        return terms.aside.count

    cdef int multiply(
        self, Terms aside, int lefts, int lefts_end, int first, int last, bint again
    ) except -1 nogil:
        cdef Py_ssize_t made = 0
        cdef int i, j
        cdef Term left
        cdef Id start, id
        cdef double value
        for i in range(lefts, lefts_end):
            left = aside.items[i]
            if again:
                first = left.right if left.maker == <PyObject*>self else i
            made += last - first
            if made > MOST_TERMS:
                with gil:
                    raise EventError(
                        f"--cross {','.join(self.columns)} is past the limit of {MOST_TERMS:,} "
                        "products for one event"
                    )
            aside.reserve(aside.count + last - first)
            start = id_with(TAG, left.id)
            for j in range(first, last):
                id, value = id_with(start, aside.items[j].id), left.value * aside.items[j].value
                aside.push(Term(id, 0, value, <PyObject*>self, i, j, False))
        return 0

    cdef object name(self, Terms terms, const Term* term):
        cdef const Term* aside = terms.aside.items
        return "×", terms.name(aside + term.left), terms.name(aside + term.right)

    def spoken(self, tuple name, speak):
        return f"{speak(name[1])} × {speak(name[2])}" if len(name) == 3 and name[0] == "×" else None
