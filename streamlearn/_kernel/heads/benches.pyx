"""What a classifier keeps for each label, and its upkeep as labels come.

A label's *bench* has a filter of each temper, and its counts for naive Bayes. While there are only
two labels, the first has no filters: its score is 0.
"""

from libc.stdlib cimport free
from libc.string cimport memcpy

from streamlearn._kernel.heads.kalman cimport Filter, belief_of
from streamlearn._kernel.solver cimport checked_realloc

from streamlearn._errors import PastLimit
from streamlearn._kernel.solver import MAX_FEATURES

# These keep a model under 1 GB.
MAX_WEIGHTS = 10_000_000  # Labels times features.
cdef Py_ssize_t WIDE_LABELS = 100, NARROW = 32  # Later labels get joint blocks of at most this.


cdef class Benches(Basis):
    """A head sets `tempers` and `temper_count` first."""

    def __init__(self, nonlinear):
        cdef Py_ssize_t m
        super().__init__(nonlinear)
        for m in range(self.temper_count):
            self.begin(self.members + m)

    def __dealloc__(self):
        free(self.benches)
        free(self.seats)

    cdef Py_ssize_t label_room(self) noexcept:
        """Rounded up by an eighth at most, so that the arrays do not move for each new label."""
        cdef Py_ssize_t step = 1
        while 16 * step <= self.n_classes:
            step *= 2
        return (self.n_classes + step - 1) // step * step

    cdef Py_ssize_t widest(self, Py_ssize_t label, Py_ssize_t m) noexcept:
        cdef Py_ssize_t widest = self.tempers[m].widest
        return widest if label < WIDE_LABELS else min(widest, NARROW)

    cdef dict array_sizes(self, Py_ssize_t features):
        cdef Py_ssize_t k, m, room = self.label_room()
        array_sizes = Basis.array_sizes(self, features) | {"owed": room * self.temper_count}
        for k in range(room):
            array_sizes[f"bayes {k}"] = sizeof(Census) // sizeof(double) + self.term_room(features)
            for m in range(self.temper_count if k or room > 2 else 0):
                array_sizes |= self.member_sizes(f"label {k}", m, self.widest(k, m), features)
        return array_sizes

    cdef int bind_arrays(self) except -1:
        cdef Py_ssize_t room = self.label_room()
        self.benches = <Bench*>checked_realloc(self.benches, room * sizeof(Bench))
        self.seats = <Member*>checked_realloc(self.seats, room * self.temper_count * sizeof(Member))
        self.bind_labels(0)
        return Basis.bind_arrays(self)

    cdef int bind_labels(self, Py_ssize_t start) except -1:
        cdef Member* member
        cdef Py_ssize_t k, m
        self.first = self.n_classes == 2
        self.members = self.member(self.first, 0)
        self.member_count = (self.n_classes - self.first) * self.temper_count
        self.max_features = min(MAX_FEATURES, MAX_WEIGHTS // self.n_classes)
        for k in range(start, self.n_classes):
            self.benches[k].census = <Census*>self.array(f"bayes {k}")
            self.benches[k].owed = self.array("owed") + k * self.temper_count
            for m in range(self.temper_count if k >= self.first else 0):
                member = self.member(k, m)
                member.widest, member.priors = self.widest(k, m), <double*>self.tempers[m].priors
                self.bind_member(member, f"label {k}", m)
        return 0

    cdef int grow_classes(self, Py_ssize_t count) except -1:
        cdef Py_ssize_t k, m, before = self.n_classes, room = self.label_room()
        if count <= before:
            return 0
        if count * self.n_features > MAX_WEIGHTS:
            raise PastLimit(
                f"{count:,} labels times {self.n_features:,} features is past the auto solver's limit "
                f"of {MAX_WEIGHTS:,} weights; drop columns of ids, or give --hash"
            )
        self.n_classes = count
        try:
            if count > room:
                self.allocate(min(self.capacity, MAX_WEIGHTS // count))
        except BaseException:
            self.n_classes = before
            raise
        self.bind_labels(before)
        for m in range(self.temper_count):
            if before == 2:
                self.split(m)
            for k in range(before, count):
                self.welcome(k, m)
        return 0

    cdef void split(self, Py_ssize_t m) noexcept:
        """Give the first label a filter: σ(z) is the softmax of −z/2 and z/2."""
        cdef Filter* first = &self.member(0, m).filter
        cdef Filter* second = &self.member(1, m).filter
        cdef Py_ssize_t term
        memcpy(first.covariance, second.covariance, first.width * first.width * sizeof(double))
        for term in range(self.term_count):
            belief_of(second, term).weight /= 2
            belief_of(first, term)[0] = belief_of(second, term)[0]
            belief_of(first, term).weight *= -1

    cdef void welcome(self, Py_ssize_t label, Py_ssize_t m) noexcept:
        """Only the differences between scores count, so a new label starts at the others' level."""
        cdef Member* member = self.member(label, m)
        cdef Py_ssize_t k
        self.begin(member)
        for k in range(label):
            belief_of(&member.filter, 0).weight += belief_of(&self.member(k, m).filter, 0).weight / label
