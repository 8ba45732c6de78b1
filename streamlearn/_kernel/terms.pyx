"""One event's features before they have slots, and the steps that make more of them."""

cimport cython
from libc.stdlib cimport free, qsort


cdef int by_id(const void* left, const void* right) noexcept nogil:
    cdef const Term* a = <const Term*>left
    cdef const Term* b = <const Term*>right
    if a.id != b.id:
        return 1 if a.id > b.id else -1
    return (a.value > b.value) - (a.value < b.value)


@cython.final
cdef class Terms:
    def __init__(self, has_aside=True):
        self.aside = Terms(False) if has_aside else None

    def __dealloc__(self):
        free(self.items)

    cdef object name(self, const Term* term):
        """Names are made only for terms that a model has not met, as they are slow to make."""
        return (<Transformer>term.maker).name(self, term) if term.maker else self.names[term.left]

    def described(self, speak):
        """Return each term's name, its value, and text that says what it stands for here."""
        cdef const Term* term
        described = []
        for i in range(self.count):
            term = self.items + <Py_ssize_t>i
            name = self.name(term)
            origins = (<Transformer>term.maker).origins(self, term) if term.maker else []
            text = " + ".join([str(speak(each)) for each in origins or [name]])
            described.append((name, term.value, text))
        return described

    cdef void sort(self, Py_ssize_t first) noexcept nogil:
        """Put the terms from this one on in an order that does not depend on the input's."""
        if self.count - first > 1:
            qsort(self.items + first, self.count - first, sizeof(Term), by_id)


cdef class Transformer(Stateful):
    cdef int expand(self, Terms terms, const Event* event) except -1 nogil:
        """Add, change or remove terms. Predicting does this too, so learn nothing."""
        return 0

    cdef int observe(self, const Event* event) except -1 nogil:
        """Be told an event's label, once the head has learned it."""
        return 0

    cdef object name(self, Terms terms, const Term* term):
        """Return the name of a term that this step made."""
        raise NotImplementedError

    cdef list origins(self, Terms terms, const Term* term):
        """Return the names of the terms that one stands for, if its own name does not tell."""
        return []

    def spoken(self, tuple name, speak):
        """Return a name as text for people, or None if it is not this step's.

        `speak` does the same for any name, such as one inside this.
        """
        return None
