# The basis expansion of `nonlinear`: hinges in each numeric feature, and products of pairs.
#
# These terms follow a row's linear terms, so an expert can leave them out. They have a centre and a
# scale of their own, which seldom move, because after a move they have to be learned again.

cdef enum:
    KNOTS = 3  # At −1, 0 and 1 standard deviations from the mean.
    MAX_HINGED = 64  # The numeric features that get hinges.
    MAX_PAIRED = 20  # Those that get products too.

cdef double[KNOTS] HINGE_STDS = [0.26, 0.58, 0.26]  # For a normal feature. Only reports use them.
cdef double MAX_FACTOR = 3  # A factor of a product is clipped at this many standard deviations.
cdef double BASIS_TOLERANCE = 0.7  # As TOLERANCE, for the basis's own centre and scale.


cdef struct Basis:  # Of one numeric feature.
    double centre, inverse_scale  # The second is 0 until the feature has been expanded.
    double hinges  # The first of its KNOTS terms, or 0.
    double products  # The first of its terms with each earlier numeric feature, or 0.


cdef inline double hinge_sign(Py_ssize_t knot) noexcept nogil:
    """Hinges rise away from the mean, so that most of them are 0."""
    return -1 if knot == 0 else 1


cdef class Expanded(CompactFeatures):
    cdef readonly bint nonlinear
    cdef Basis* bases  # In the order of the running statistics.
    cdef Py_ssize_t n_linear_terms  # Of the last row.

    cdef void on_drop(self, Py_ssize_t term) noexcept nogil:
        """A term is about to change its meaning. The others should take over what they can of it."""

    @cython.final
    cdef inline Py_ssize_t n_bases(self) noexcept nogil:
        return min(<Py_ssize_t>self.dimensions.n_numeric, MAX_HINGED) if self.nonlinear else 0

    cdef void transform(self, bint may_extrapolate) noexcept nogil:
        cdef double[MAX_HINGED] values  # A missing value is 0, and so are all its terms.
        cdef const Basis* basis
        cdef double value
        cdef Py_ssize_t i, j, k
        Standardized.transform(self, may_extrapolate)
        self.n_linear_terms = self.terms.count
        if not self.nonlinear:
            return
        for j in range(self.n_bases()):
            values[j] = 0
        for i in range(self.row.count):
            j = <Py_ssize_t>self.features[self.row.entries[i].slot].numeric - 1
            if 0 <= j < MAX_HINGED:
                value = clip(self.row.entries[i].value, self.stats[j].clip_low, self.stats[j].clip_high)
                values[j] = (value - self.bases[j].centre) * self.bases[j].inverse_scale
        for j in range(self.n_bases()):
            basis = self.bases + j
            for k in range(KNOTS if basis.hinges else 0):
                value = hinge_sign(k) * (values[j] - (k - 1))
                if value > 0:
                    self.terms.push(<Py_ssize_t>basis.hinges + k, value)
            values[j] = clip(values[j], -MAX_FACTOR, MAX_FACTOR)
            for k in range(j if basis.products else 0):
                self.terms.push(<Py_ssize_t>basis.products + k, values[j] * values[k])

    @cython.final
    cdef void update_bases(self) noexcept nogil:
        """Give the row's numeric features their terms, and move those that have fallen behind."""
        cdef Py_ssize_t i, j, slot
        for i in range(self.row.count if self.nonlinear else 0):
            slot = self.row.entries[i].slot
            j = <Py_ssize_t>self.features[slot].numeric - 1
            if 0 <= j < MAX_HINGED and self.features[slot].count >= 2 * WINDOW:
                self.update_basis(j, self.features[slot].inverse_scale, self.row.entries[i].value)

    @cython.final
    cdef void update_basis(self, Py_ssize_t j, double inverse_scale, double value) noexcept nogil:
        cdef Py_ssize_t k
        if 0 < j < MAX_PAIRED and not self.bases[j].products and self.reserve(j, 0):
            self.bases[j].products = self.add_terms(PRODUCT, j)
        # A feature with only two values needs no hinge.
        if not self.bases[j].hinges and self.stats[j].low < value < self.stats[j].high:
            if self.reserve(KNOTS, 0):
                self.bases[j].hinges = self.add_terms(HINGE, KNOTS)
        cdef Basis* basis = self.bases + j
        cdef double shift = (self.stats[j].centre - basis.centre) * basis.inverse_scale
        if not has_moved(shift, basis.inverse_scale / inverse_scale, BASIS_TOLERANCE):
            return
        if basis.inverse_scale:
            for k in range(KNOTS if basis.hinges else 0):
                self.on_drop(<Py_ssize_t>basis.hinges + k)
            for k in range(j if basis.products else 0):
                self.on_drop(<Py_ssize_t>basis.products + k)
            for k in range(j + 1, self.n_bases()):
                if self.bases[k].products:
                    self.on_drop(<Py_ssize_t>self.bases[k].products + j)
        basis.centre, basis.inverse_scale, self.is_stale = self.stats[j].centre, inverse_scale, True

    def basis_terms(self, Py_ssize_t class_index=0):
        cdef const Basis* basis
        cdef Py_ssize_t j, k
        slots = {
            self.feature_at(j).numeric - 1: j
            for j in range(self.n_features if self.nonlinear else 0)
            if self.feature_at(j)
        }
        terms = []
        for j in range(self.n_bases()):
            basis = self.bases + j
            for k in range(KNOTS if basis.hinges else 0):
                hinge = self.factor(j, slots[j], k - 1, hinge_sign(k), 0, INFINITY)
                weight = self.term_weight(<Py_ssize_t>basis.hinges + k, class_index)
                terms.append((weight * basis.inverse_scale, HINGE_STDS[k] / basis.inverse_scale, [hinge]))
            for k in range(j if basis.products else 0):
                if unit := basis.inverse_scale * self.bases[k].inverse_scale:
                    factors = [self.factor(i, slots[i], 0, 1, -MAX_FACTOR, MAX_FACTOR) for i in (k, j)]
                    weight = self.term_weight(<Py_ssize_t>basis.products + k, class_index)
                    terms.append((weight * unit, 1 / unit, factors))
        return terms

    @cython.final
    cdef tuple factor(self, Py_ssize_t j, slot, double knot, double sign, double low, double high):
        """Describe `clip(sign · (feature − knot), low, high)` in the feature's own units."""
        cdef double scale = 1 / self.bases[j].inverse_scale
        return slot, self.bases[j].centre + knot * scale, sign, low * scale, high * scale, scale

    cdef dict array_sizes(self, Py_ssize_t n_features):
        n_bases = min(self.stats_room(), MAX_HINGED) if self.nonlinear else 0
        sizes = {"bases": n_bases * sizeof(Basis) // sizeof(double)}
        return CompactFeatures.array_sizes(self, n_features) | sizes

    cdef int bind_arrays(self) except -1:
        self.bases = <Basis*>self.array("bases")
        return CompactFeatures.bind_arrays(self)

    cdef list extra_terms(self):
        cdef Py_ssize_t j
        terms = CompactFeatures.extra_terms(self)
        for j in range(self.n_bases()):
            terms += [self.bases[j].hinges + k for k in range(KNOTS if self.bases[j].hinges else 0)]
            terms += [self.bases[j].products + k for k in range(j if self.bases[j].products else 0)]
        return terms

    cdef bint is_valid(self) except -1:
        unused = self.view("bases")[self.n_bases() * sizeof(Basis) // sizeof(double) :]
        return CompactFeatures.is_valid(self) and not unused.any()
