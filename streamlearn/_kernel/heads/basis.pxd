from streamlearn._kernel.heads.frames cimport HINGE, PRODUCT, Framed, Member
from streamlearn._kernel.heads.kalman cimport TEAM, Terms, expect, expect_team
from streamlearn._kernel.solver cimport Row


cdef struct Curve:
    double slot
    double origin, unit
    double hinges, products  # The first term of each, or 0.


cdef class Basis(Framed):
    cdef readonly bint nonlinear
    cdef Curve* curves
    cdef double* curve_count
    cdef double* places  # Each slot's place among the curves, from 1.
    cdef Py_ssize_t linear_count

    cdef tuple factor(self, const Curve* curve, double at, double sign, double low, double high)
    cdef void add_bends(self, Row row) noexcept nogil
    cdef bint refit_curve(self, Py_ssize_t slot, double value) noexcept nogil
    cdef void move_curve(self, Py_ssize_t j) noexcept nogil
    cdef void drop_bend(self, double first, Py_ssize_t k) noexcept nogil

    cdef inline Terms seen_by(self, const Member* member) noexcept nogil:
        """The terms of the last row, without the bends if the member has no use for them."""
        cdef bint bent = member.priors[<int>HINGE] or member.priors[<int>PRODUCT]
        return Terms(self.terms.entries, self.terms.count if bent else self.linear_count)

    cdef inline void expect_all(self, const Member* members, double* scores) noexcept nogil:
        """Score the last row by a team, and by the member after it, which alone sees the bends."""
        expect_team(&members.filter, Terms(self.terms.entries, self.linear_count), scores)
        if self.nonlinear:
            scores[TEAM] = expect(&members[TEAM].filter, Terms(self.terms.entries, self.terms.count))
