from streamlearn._kernel.heads.kalman cimport Filter
from streamlearn._kernel.solver cimport Row
from streamlearn._kernel.heads.scaler cimport Gauge, Scaled


cdef enum Kind:
    INTERCEPT
    MEASUREMENT
    SPARSE  # Also a measurement's presence.
    HINGE
    PRODUCT
    KINDS


cdef struct Member:
    Filter filter
    Py_ssize_t widest  # The most terms in its joint block: a multiple of LANES, or 0.
    const double* priors  # The variance of a new weight, by Kind. At 0 it never sees such terms.


cdef struct Frame:
    double term, presence  # Or 0, for none.
    double origin, unit


cdef bint has_strayed(const Gauge* gauge, double origin, double unit, double slack) noexcept nogil


cdef class Framed(Scaled):
    cdef Member* members
    cdef Py_ssize_t member_count

    cdef Frame* frames
    cdef double* kinds  # By term.
    cdef double* leeway  # By term: how much wider than its kind's its prior is, as a share.
    cdef double* saved_term_count
    cdef Py_ssize_t term_count
    cdef bint stretched  # Whether the last row had a value beyond its fence, clipped or not.
    cdef bint is_usual  # Whether it had only well-known measurements, within their ranges.

    cdef Py_ssize_t term_room(self, Py_ssize_t features) noexcept nogil
    cdef dict member_sizes(self, str team, Py_ssize_t k, Py_ssize_t widest, Py_ssize_t features)
    cdef int bind_member(self, Member* member, str team, Py_ssize_t k) except -1
    cdef list terms_in_use(self)
    cdef void begin(self, Member* member) noexcept nogil
    cdef void doubt(self, Member* member) noexcept nogil
    cdef void expand(self, Row row) noexcept nogil
    cdef double term_weight(self, Py_ssize_t term) noexcept nogil
    cdef bint extrapolates(self, Py_ssize_t term, double value) noexcept nogil
    cdef bint take_in(self, Row row) noexcept nogil
    cdef bint refit(self, Py_ssize_t slot, double value, bint stale) noexcept nogil
    cdef void merge_into_intercept(self, Py_ssize_t term) noexcept nogil
    cdef void move_frame(self, Py_ssize_t slot, bint stale) noexcept nogil
    cdef Py_ssize_t add_terms(self, Kind kind, Py_ssize_t count, double past) noexcept nogil
    cdef bint make_room(self, Py_ssize_t terms) noexcept nogil

    cdef inline double prior(self, const Member* member, Py_ssize_t term) noexcept nogil:
        return member.priors[<int>self.kinds[term]] * (1 + self.leeway[term])
