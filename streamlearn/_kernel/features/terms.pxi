# Terms: one event's features before they have slots. Transformer: derives more terms from them.

from libc.stdlib cimport qsort


cdef int compare_terms(const void* left, const void* right) noexcept nogil:
    cdef const Term* a = <const Term*>left
    cdef const Term* b = <const Term*>right
    if a.id != b.id:
        return 1 if a.id > b.id else -1
    return (a.value > b.value) - (a.value < b.value)


@cython.final
cdef class Terms:
    def __init__(self, has_scratch=True):
        self.scratch = Terms(False) if has_scratch else None

    def __dealloc__(self):
        free(self.items)

    cdef object name(self, const Term* term):
        """Build a term's name. This is slow, so learning does it only for unseen features."""
        if term.transformer:
            return (<Transformer>term.transformer).name(self, term)
        return self.names[term.left]

    cdef list describe(self, display_name):
        """Return each term's name, its value, and a text that says what it stands for here."""
        cdef const Term* term
        cdef Py_ssize_t i
        described = []
        for i in range(self.count):
            term = self.items + i
            name = self.name(term)
            sources = (<Transformer>term.transformer).sources(self, term) if term.transformer else []
            text = " + ".join([str(display_name(each)) for each in sources or [name]])
            described.append((name, term.value, text))
        return described

    cdef void sort(self, Py_ssize_t first, Py_ssize_t end) noexcept nogil:
        """Sort a range of the terms, so that the order of the input does not matter."""
        if end - first > 1:
            qsort(self.items + first, end - first, sizeof(Term), compare_terms)


cdef class Transformer:
    """A transformer learns nothing, so the models of all keys share one instance."""

    cdef int transform(self, Terms terms) except -1 nogil:
        """Add, change or remove terms."""
        return 0

    cdef object name(self, Terms terms, const Term* term):
        """Return the name of a term that this transformer made."""
        raise NotImplementedError

    cdef list sources(self, Terms terms, const Term* term):
        """Return the names of the terms that this one was made from, if its name does not tell."""
        return []

    def display_name(self, tuple name, display_inner):
        """Return a name as text for people, or None if this transformer did not make it.

        `display_inner` does the same for any name that is nested in this one.
        """
        return None
