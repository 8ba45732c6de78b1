"""A fixed number of buckets, shared by every term but a column's plain number."""

cimport cython
from cpython.object cimport PyObject

from streamlearn._kernel.names cimport Id, id_of, id_of_integer, id_with
from streamlearn._kernel.terms cimport Event, Transformer, Term, Terms

cdef Id TAG = id_of(("#",))


@cython.final
cdef class Hashing(Transformer):
    """A bucket is named `("#", number)`. Its value is the sum of the terms that fall in it."""

    tag = "hashing/1"

    cdef Id mask

    def __init__(self, bits):
        self.mask = (1 << bits) - 1
        super().__init__()

    cdef int expand(self, Terms terms, const Event* event) except -1 nogil:
        cdef Py_ssize_t i, kept = 0, first = terms.aside.count
        cdef Term term
        terms.aside.reserve(first + terms.count)
        for i in range(terms.count):
            term = terms.items[i]
            if term.plain:
                terms.items[kept] = term
                kept += 1
            else:
                term.id &= self.mask
                terms.aside.push(term)
        terms.count = kept
        terms.aside.sort(first)  # So that a sum rounds alike whatever the order of the columns.
        for i in range(first, terms.aside.count):
            term = terms.aside.items[i]
            if i > first and term.id == terms.aside.items[i - 1].id:
                terms.items[terms.count - 1].value += term.value
            else:
                term.id = id_with(TAG, id_of_integer(term.id))
                terms.push(Term(term.id, 0, term.value, <PyObject*>self, i, i, False))
            terms.items[terms.count - 1].right = i + 1
        return 0

    cdef object name(self, Terms terms, const Term* term):
        return "#", terms.aside.items[term.left].id

    cdef list origins(self, Terms terms, const Term* term):
        return [terms.name(terms.aside.items + i) for i in range(term.left, term.right)]

    def spoken(self, tuple name, speak):
        return f"#{name[1]}" if len(name) == 2 and name[0] == "#" else None
