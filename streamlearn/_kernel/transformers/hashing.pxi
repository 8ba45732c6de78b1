# Hashing: the hashing trick, for every term except a column's own number.

cdef Id BUCKET_PREFIX = id_of(("#",))


@cython.final
cdef class Hashing(Transformer):
    """A bucket is named `("#", number)`. Its value is the sum of the terms that fall in it."""

    cdef Id mask

    def __init__(self, bits):
        self.mask = (1 << bits) - 1

    cdef int transform(self, Terms terms) except -1 nogil:
        cdef Py_ssize_t i, kept = 0, first = terms.scratch.count
        cdef Term term
        terms.scratch.reserve(first + terms.count)
        for i in range(terms.count):
            term = terms.items[i]
            if term.is_numeric:
                terms.items[kept] = term
                kept += 1
            else:
                term.id &= self.mask
                terms.scratch.push(term)
        terms.count = kept
        terms.scratch.sort(first, terms.scratch.count)  # Then a sum rounds the same way in any column order.
        for i in range(first, terms.scratch.count):
            term = terms.scratch.items[i]
            if i > first and term.id == terms.scratch.items[i - 1].id:
                terms.items[terms.count - 1].value += term.value
            else:
                term.id = id_append(BUCKET_PREFIX, id_of_integer(term.id))
                terms.push(Term(term.id, 0, term.value, <PyObject*>self, i, i, False))
            terms.items[terms.count - 1].right = i + 1
        return 0

    cdef object name(self, Terms terms, const Term* term):
        return "#", terms.scratch.items[term.left].id

    cdef list sources(self, Terms terms, const Term* term):
        return [terms.name(terms.scratch.items + i) for i in range(term.left, term.right)]

    def display_name(self, tuple name, display_inner):
        return f"#{name[1]}" if len(name) == 2 and name[0] == "#" else None
