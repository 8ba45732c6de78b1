"""The nonlinear terms, or *bends*: hinges in each measurement, and products of pairs.

They follow the linear terms of a row, so a member can leave them out. A measurement's *curve* says
where its bends are. Unlike a frame, it cannot move without their being learned again.
"""

from libc.math cimport INFINITY

from streamlearn._kernel.solver cimport clip
from streamlearn._kernel.heads.frames cimport has_strayed
from streamlearn._kernel.heads.kalman cimport change_prior, forget
from streamlearn._kernel.heads.scaler cimport Gauge, fenced
from streamlearn._kernel.solver cimport is_count


cdef enum:
    KNOTS = 3
    MAX_CURVES = 64  # The measurements that get hinges.
    MAX_PAIRED = 20  # Those that get products too.

cdef double[KNOTS] KNOT_AT = [-1, 0, 1]  # In deviations from the mean.
cdef double[KNOTS] HINGE_SPREADS = [0.26, 0.58, 0.26]  # Their deviations, for a normal measurement.
cdef double REACH = 3  # A factor of a product counts as at most this many deviations.
cdef double SETTLED = 16  # The values that it takes to see where the knots belong.
cdef double SLACK = 0.7  # How far a gauge may stray from its curve, in deviations.


cdef inline double facing(Py_ssize_t knot) noexcept nogil:
    """Hinges rise away from the mean, so that most are 0."""
    return -1 if KNOT_AT[knot] < 0 else 1


cdef class Basis(Framed):
    def __init__(self, nonlinear=False):
        self.nonlinear = nonlinear
        super().__init__()

    cdef dict array_sizes(self, Py_ssize_t features):
        own = {
            "curves": min(features, MAX_CURVES) * sizeof(Curve) // sizeof(double),
            "curve count": 1,
            "places": features,
        }
        return Framed.array_sizes(self, features) | (own if self.nonlinear else {})

    cdef int bind_arrays(self) except -1:
        if self.nonlinear:
            self.curves, self.curve_count = <Curve*>self.array("curves"), self.array("curve count")
            self.places = self.array("places")
        return Framed.bind_arrays(self)

    cdef bint is_valid(self) except -1:
        cdef Py_ssize_t j, slot, most = min(self.n_features, MAX_CURVES)
        if self.nonlinear and not (
            is_count(self.curve_count[0], most)
            and all([is_count(self.curves[j].slot, self.n_features - 1) for j in range(most)])
            and all([is_count(self.places[slot], self.curve_count[0]) for slot in range(self.n_features)])
        ):
            return False
        return Framed.is_valid(self)

    cdef list terms_in_use(self):
        cdef const Curve* curve
        cdef Py_ssize_t j
        terms = Framed.terms_in_use(self)
        for j in range(<Py_ssize_t>self.curve_count[0] if self.nonlinear else 0):
            curve = self.curves + j
            terms += [curve.hinges + k for k in range(KNOTS if curve.hinges else 0)]
            terms += [curve.products + k for k in range(j if curve.products else 0)]
        return terms

    def basis_terms(self):
        cdef const Curve* curve
        cdef Py_ssize_t j, k
        cdef double unit
        basis_terms = []
        for j in range(<Py_ssize_t>self.curve_count[0] if self.nonlinear else 0):
            curve = self.curves + j
            for k in range(KNOTS if curve.hinges else 0):
                hinge = self.factor(curve, KNOT_AT[k], facing(k), 0, INFINITY)
                weight = self.term_weight(<Py_ssize_t>curve.hinges + k)
                basis_terms.append((weight * curve.unit, HINGE_SPREADS[k] / curve.unit, [hinge]))
            for k in range(j if curve.products else 0):
                left = self.factor(self.curves + k, 0, 1, -REACH, REACH)
                right = self.factor(curve, 0, 1, -REACH, REACH)
                weight = self.term_weight(<Py_ssize_t>curve.products + k)
                unit = curve.unit * self.curves[k].unit
                basis_terms.append((weight * unit, 1 / unit, [left, right]))
        return basis_terms

    cdef tuple factor(self, const Curve* curve, double at, double sign, double low, double high):
        cdef double deviation = 1 / curve.unit
        at = curve.origin + at * deviation
        return <Py_ssize_t>curve.slot, at, sign, low * deviation, high * deviation, deviation

    cdef void expand(self, Row row) noexcept nogil:
        Framed.expand(self, row)
        self.linear_count = self.terms.count
        if self.nonlinear:
            self.add_bends(row)

    cdef void add_bends(self, Row row) noexcept nogil:
        cdef double[MAX_CURVES] values  # A missing measurement stands at 0, where no bend is felt.
        cdef const Curve* curve
        cdef double value, past
        cdef Py_ssize_t i, j, k, slot, count = <Py_ssize_t>self.curve_count[0]
        for j in range(count):
            values[j] = 0
        for i in range(row.count):
            slot = row.entries[i].slot
            j = <Py_ssize_t>self.places[slot] - 1
            if j >= 0:
                value = fenced(self.gauges + slot, row.entries[i].value)
                values[j] = (value - self.curves[j].origin) * self.curves[j].unit
        for j in range(count):
            curve = self.curves + j
            for k in range(KNOTS if curve.hinges else 0):
                past = facing(k) * (values[j] - KNOT_AT[k])
                if past > 0:
                    self.terms.push(<Py_ssize_t>curve.hinges + k, past)
            values[j] = clip(values[j], -REACH, REACH)
            for k in range(j if curve.products else 0):
                self.terms.push(<Py_ssize_t>curve.products + k, values[j] * values[k])

    cdef bint refit(self, Py_ssize_t slot, double value, bint stale) noexcept nogil:
        cdef bint changed = Framed.refit(self, slot, value, stale)
        return (self.nonlinear and self.refit_curve(slot, value)) or changed

    cdef bint refit_curve(self, Py_ssize_t slot, double value) noexcept nogil:
        """Give a measurement its bends, or move them. Return whether any is new."""
        cdef Gauge gauge = self.gauges[slot]  # A copy, as new terms may move the arrays.
        cdef Py_ssize_t first, before = self.term_count, j = <Py_ssize_t>self.places[slot] - 1
        if not (gauge.centred and gauge.unit):
            return False
        if j < 0:
            j = <Py_ssize_t>self.curve_count[0]
            if j == MAX_CURVES or gauge.count < SETTLED:
                return False
            first = self.add_terms(PRODUCT, j, 0) if 0 < j < MAX_PAIRED else 0
            self.curves[j] = Curve(slot, gauge.mean, gauge.unit, 0, first)
            self.places[slot] = self.curve_count[0] = j + 1
        if not self.curves[j].hinges and gauge.low < value < gauge.high:  # Two values make no curve.
            first = self.add_terms(HINGE, KNOTS, 0)
            self.curves[j].hinges = first
        if has_strayed(&gauge, self.curves[j].origin, self.curves[j].unit, SLACK):
            self.move_curve(j)
            return True
        return self.term_count > before

    cdef void move_curve(self, Py_ssize_t j) noexcept nogil:
        cdef Curve* curve = self.curves + j
        cdef const Gauge* gauge = self.gauges + <Py_ssize_t>curve.slot
        cdef Py_ssize_t k
        curve.origin, curve.unit = gauge.mean, gauge.unit
        for k in range(KNOTS):
            self.drop_bend(curve.hinges, k)
        for k in range(j):
            self.drop_bend(curve.products, k)
        for k in range(j + 1, <Py_ssize_t>self.curve_count[0]):
            self.drop_bend(self.curves[k].products, j)

    cdef void drop_bend(self, double first, Py_ssize_t k) noexcept nogil:
        """Let the other terms take over what they can of a bend, and begin it again."""
        cdef Py_ssize_t i, term = <Py_ssize_t>first + k
        for i in range(self.member_count if first else 0):
            change_prior(&self.members[i].filter, term, INFINITY, 0)
            forget(&self.members[i].filter, term, self.prior(self.members + i, term))
