"""An exposure, such as the years that a policy ran. The prediction is that times a rate.

It travels with an event's features, in slot 0, so late labels and checkpoints keep it with the rest.
"""

cimport cython
from cpython.object cimport PyObject
from libc.math cimport pow
from libc.string cimport memcpy

from streamlearn._kernel.features cimport Id, Term, Terms, Transformer, id_of, id_of_column
from streamlearn._kernel.losses cimport Loss
from streamlearn._kernel.model cimport exposure_of, learn_row
from streamlearn._kernel.solver cimport Entry, Row, Solver, Wrapper

from streamlearn._errors import EventError
from streamlearn._kernel.model import EXPOSURE

cdef Id EXPOSURE_ID = id_of(EXPOSURE)
cdef double SMALLEST = 1e-30, LARGEST = 1e30  # Within these, no rate or sample weight overflows.


@cython.final
cdef class Exposure(Transformer):
    """Checks the column's number, and names it `EXPOSURE`."""

    cdef str column
    cdef Id group

    def __init__(self, str column):
        self.column, self.group = column, id_of_column(column)

    cdef int transform(self, Terms terms) except -1 nogil:
        cdef Py_ssize_t i
        cdef double value
        for i in range(terms.count):
            if terms.items[i].group == self.group and terms.items[i].is_numeric:
                value = terms.items[i].value
                if value == 0 or SMALLEST <= value <= LARGEST:
                    terms.items[i] = Term(EXPOSURE_ID, 0, value, <PyObject*>self, 0, 0, True)
                    return 0
                with gil:
                    problem = "negative" if value < 0 else f"not between {SMALLEST:g} and {LARGEST:g}"
                    raise EventError(f"the exposure {self.column!r} is {value:g}, which is {problem}")
        with gil:
            raise EventError(f"the exposure {self.column!r} is missing, or is not a number")

    cdef object name(self, Terms terms, const Term* term):
        return EXPOSURE

    def display_name(self, tuple name, display_inner):
        return self.column if name == EXPOSURE else None


@cython.final
cdef class WithExposure(Wrapper):
    """The inner solver learns the rate, with the sample weight that leaves the loss as it was.

    Under a log link, that is the same as an offset of log(exposure).
    """

    tag = "with-exposure/1"

    cdef double power
    cdef Row features

    def __init__(self, Solver inner not None, Loss loss not None):
        self.power, self.features = 2 - loss.variance_power, Row()
        super().__init__(inner)
        self.n_expert_scores = inner.n_expert_scores

    cdef int resize(self, Py_ssize_t n_features) except -1:
        self.features.reserve(n_features)
        return Wrapper.resize(self, n_features)

    cdef double score(self, Row row) noexcept nogil:
        self.take_features(row)
        return self.scaled(self.inner.score(self.features), exposure_of(row.entries))

    cdef double learn(self, Row row, double y, double sample_weight) noexcept nogil:
        return self.learn_delayed(row, y, sample_weight, NULL)

    cdef double learn_delayed(
        self, Row row, double y, double sample_weight, const double* expert_scores
    ) noexcept nogil:
        cdef double exposure = exposure_of(row.entries)
        if not exposure:
            return 0
        self.take_features(row)
        sample_weight *= pow(exposure, self.power)
        return self.scaled(learn_row(self.inner, self.features, y / exposure, sample_weight, expert_scores), exposure)

    cdef inline void take_features(self, Row row) noexcept nogil:
        self.inner.long_run, self.features.count = self.long_run, row.count - 1
        memcpy(self.features.entries, row.entries + 1, self.features.count * sizeof(Entry))

    cdef inline double scaled(self, double rate, double exposure) noexcept nogil:
        self.follow_inner()
        self.expert_scores = self.inner.expert_scores
        return rate * exposure if exposure else 0
