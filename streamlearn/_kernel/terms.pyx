"""One event's features before they have slots, and the steps that make more of them."""

cimport cython
from libc.stdlib cimport free


@cython.final
cdef class Terms:
    def __dealloc__(self):
        free(self.items)

    cdef object name(self, const Term* term):
        """Names are made only for terms that a model has not met, as they are slow to make."""
        return (<Step>term.maker).name(self, term) if term.maker else self.names[term.left]


cdef class Step(Part):
    cdef int expand(self, Terms terms, const Event* event) except -1 nogil:
        """Append terms, or rewrite some in place. Predicting does this too, so learn nothing."""
        return 0

    cdef int observe(self, const Event* event) except -1 nogil:
        """Be told an event's label, once the head has learned it."""
        return 0

    cdef object name(self, Terms terms, const Term* term):
        """Return the name of a term that this step made."""
        raise NotImplementedError

    def spoken(self, name):
        """Return a feature's name as people should read it."""
        return name
