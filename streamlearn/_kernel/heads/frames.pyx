"""The terms on which Kalman filters learn, and the upkeep of the filters as those terms change.

Term 0 is the intercept, and the others are numbered as they are first needed. A feature gives the
term (x − origin) · unit. Its *frame*, that origin and unit, follows its gauge in rare jumps, and
each jump is made up for in every filter, so that nothing learned is disturbed. A measurement with
gaps also gives a term 1 when it is present.
"""

from libc.math cimport fabs
from libc.string cimport memset

from streamlearn._kernel.solver cimport maximum, minimum
from streamlearn._kernel.heads.kalman cimport (
    LANES, TEAM, Belief, change_prior, forget, scale, shift, variance_of, widen
)
from streamlearn._kernel.heads.scaler cimport STALE, is_within, observe
from streamlearn._kernel.solver cimport is_count
from streamlearn._kernel.solver cimport Entry

from streamlearn._errors import StreamlearnError

cdef double SLACK = 0.25  # How far a gauge may stray from its frame, in deviations.
cdef double NEW_SCALE = 100  # A weight says nothing about a scale this many times as large or small.

cdef enum:  # To save time, gauges with so many values since a spike take in one usual row in SAMPLE.
    WELL_KNOWN = 2000
    SAMPLE = 5


cdef bint has_strayed(const Gauge* gauge, double origin, double unit, double slack) noexcept nogil:
    return (
        gauge.unit > unit * (1 + slack)
        or unit > gauge.unit * (1 + slack)
        or fabs(gauge.centred * gauge.mean - origin) * unit > slack
    )


cdef inline Py_ssize_t width_for(Py_ssize_t terms, Py_ssize_t widest) noexcept nogil:
    return min((terms + LANES - 1) // LANES * LANES, widest)


cdef class Framed(Scaled):
    """A head declares its members' arrays with `member_sizes`, and points `members` at them."""

    def __init__(self):
        self.term_count = 1
        super().__init__()
        self.saved_term_count[0] = 1

    # State

    cdef Py_ssize_t term_room(self, Py_ssize_t features) noexcept nogil:
        """Rounded up by a sixteenth at most, so that the arrays seldom move."""
        cdef Py_ssize_t terms = max(self.term_count, features + 1), step = LANES
        while 32 * step <= terms:
            step *= 2
        return (terms + step - 1) // step * step

    cdef dict array_sizes(self, Py_ssize_t features):
        return Scaled.array_sizes(self, features) | {
            "term count": 1,
            "frames": features * sizeof(Frame) // sizeof(double),
            "kinds": self.term_room(features),
            "leeway": self.term_room(features),
        }

    cdef dict member_sizes(self, str team, Py_ssize_t k, Py_ssize_t widest, Py_ssize_t features):
        """The first TEAM members share an array of beliefs."""
        cdef Py_ssize_t terms = self.term_room(features), width = width_for(terms, widest)
        array_sizes = {team: terms * 2 * TEAM} if k < TEAM else {f"{team}.{k}": terms * 2}
        joint = {f"{team}.{k} covariance": width * width, f"{team}.{k} owed": 1}
        return array_sizes | joint if widest else array_sizes

    cdef int bind_arrays(self) except -1:
        self.saved_term_count, self.kinds = self.array("term count"), self.array("kinds")
        self.frames, self.leeway = <Frame*>self.array("frames"), self.array("leeway")
        self.terms.reserve(self.term_room(self.capacity))
        return Scaled.bind_arrays(self)

    cdef int bind_member(self, Member* member, str team, Py_ssize_t k) except -1:
        """Point a member, whose `widest` is set, at its arrays."""
        name = f"{team}.{k}"
        member.filter.beliefs = <Belief*>self.array(team) + k if k < TEAM else <Belief*>self.array(name)
        member.filter.stride = TEAM if k < TEAM else 1
        member.filter.width = width_for(self.term_count, member.widest)
        member.filter.is_joint = self.term_count <= member.widest
        if member.widest:
            member.filter.covariance = self.array(name + " covariance")
            member.filter.owed = self.array(name + " owed")
        return 0

    def restore(self, state):
        arrays = state["arrays"]
        (count,) = arrays["term count"]
        if not is_count(count - 1, arrays["kinds"].size - 1):
            raise ValueError(f"{self.tag} cannot have {count} terms")
        room = self.term_room(self.capacity)
        self.term_count = int(count)
        if self.term_room(self.capacity) > room:
            self.allocate(self.capacity)
        super().restore(state)

    cdef bint is_valid(self) except -1:
        cdef Py_ssize_t term
        terms = self.terms_in_use()
        return (
            len(set(terms)) == len(terms)
            and all([is_count(each - 1, self.term_count - 2) for each in terms])
            and all([is_count(self.kinds[term], <int>KINDS - 1) for term in range(self.term_count)])
            and Scaled.is_valid(self)
        )

    cdef list terms_in_use(self):
        cdef Py_ssize_t slot
        pairs = [(self.frames[slot].term, self.frames[slot].presence) for slot in range(self.n_features)]
        return [term for pair in pairs for term in pair if term]

    cdef void begin(self, Member* member) noexcept nogil:
        """Set a member to its prior."""
        cdef Py_ssize_t term
        for term in range(self.term_count):
            forget(&member.filter, term, self.prior(member, term))

    cdef void doubt(self, Member* member) noexcept nogil:
        """Set a member's covariance to its prior, and leave its weights."""
        cdef Filter* filter = &member.filter
        cdef Py_ssize_t term
        if filter.width:
            memset(filter.covariance, 0, filter.width * filter.width * sizeof(double))
        for term in range(self.term_count):
            variance_of(filter, term)[0] = self.prior(member, term)

    # From a row to its terms

    cdef void expand(self, Row row) noexcept nogil:
        """Fill `terms`, and set `stretched`, `suspect` and `is_usual`."""
        cdef const Entry* entries = row.entries
        cdef const Gauge* gauge
        cdef const Frame* frame
        cdef Entry* term = self.terms.entries
        cdef double value
        cdef Py_ssize_t i
        cdef Py_ssize_t usual = 0
        term[0], self.stretched, self.suspect = Entry(0, 1), False, False
        for i in range(row.count):
            gauge, frame = self.gauges + entries[i].slot, self.frames + entries[i].slot
            if not frame.term:
                continue
            term += 1
            value = entries[i].value
            term[0] = Entry(<Py_ssize_t>frame.term, (value - frame.origin) * frame.unit)
            if is_within(gauge, value):
                usual += minimum(gauge.count, gauge.seen - gauge.spike_seen) * gauge.centred > WELL_KNOWN
            elif not gauge.floor <= value <= gauge.ceiling:
                self.stretched = True
                if not self.extrapolates(term.slot, term.value):
                    term.value = (self.clip(gauge, value) - frame.origin) * frame.unit
            if frame.presence:
                term += 1
                term[0] = Entry(<Py_ssize_t>frame.presence, 1)
        self.terms.count = term + 1 - self.terms.entries
        self.is_usual = usual == row.count

    cdef bint extrapolates(self, Py_ssize_t term, double value) noexcept nogil:
        """Whether to believe a term's value from beyond its feature's fence."""
        return False

    # From the terms' weights to the features'

    cdef double term_weight(self, Py_ssize_t term) noexcept nogil:
        """The weight that the head gives a term, from those of its members."""
        return 0

    cdef double weight(self, Py_ssize_t slot, Py_ssize_t class_index) noexcept nogil:
        cdef const Frame* frame = self.frames + slot
        self.label = class_index
        return self.term_weight(<Py_ssize_t>frame.term) * frame.unit if frame.term else 0

    cdef double bias(self, Py_ssize_t class_index) noexcept nogil:
        self.label = class_index
        cdef double total = self.term_weight(0)
        cdef Py_ssize_t slot
        for slot in range(self.n_features):
            if self.frames[slot].presence:
                total += self.term_weight(<Py_ssize_t>self.frames[slot].presence)
            if self.frames[slot].origin:
                total -= self.weight(slot, class_index) * self.frames[slot].origin
        return total

    def missing_effects(self):
        cdef const Frame* frame
        cdef Py_ssize_t slot
        missing_effects = {}
        for slot in range(self.n_features):
            frame = self.frames + slot
            if self.gauges[slot].centred:
                missing_effects[slot] = self.weight(slot, self.label) * (frame.origin - self.gauges[slot].mean)
                missing_effects[slot] -= self.term_weight(<Py_ssize_t>frame.presence) if frame.presence else 0
        return missing_effects

    # Following the gauges

    cdef bint take_in(self, Row row) noexcept nogil:
        """Count an event in the gauges. If that changes its terms, expand it again and say so."""
        cdef Gauge* gauge
        cdef double value, events = self.counts.events
        cdef bint changed = self.stretched
        cdef Py_ssize_t i, slot
        if self.is_usual and <long long>events % SAMPLE:
            for i in range(row.count):
                self.gauges[row.entries[i].slot].seen += 1
            self.counts.events += 1
            return False
        for i in range(row.count):
            slot, value = row.entries[i].slot, row.entries[i].value
            gauge = self.gauges + slot
            if not self.takes_in(gauge, value):
                changed |= self.refit(slot, value, observe(gauge, value, events) == STALE)
        self.counts.events += 1
        if changed:
            self.expand(row)
        return changed

    cdef bint refit(self, Py_ssize_t slot, double value, bint stale) noexcept nogil:
        """Give a feature the terms and the frame that its gauge calls for. Return if any is new."""
        cdef Gauge gauge = self.gauges[slot]  # Copies, as new terms may move the arrays.
        cdef Frame frame = self.frames[slot]
        cdef double share = (gauge.seen - 1) / maximum(self.counts.events, 1)  # Of earlier events.
        cdef bint has_gaps = gauge.seen <= self.counts.events, moved = False
        cdef Py_ssize_t before = self.term_count
        if not gauge.unit or not (gauge.centred or has_gaps):
            return False  # The intercept speaks for a constant.
        if not frame.term and gauge.centred:  # Its origin starts at the constant that it has been.
            frame.origin, frame.unit = gauge.low if value > gauge.low else gauge.high, gauge.unit
            frame.term = self.add_terms(MEASUREMENT, 1, 0)
        elif not frame.term:
            frame.unit = gauge.unit
            frame.term = self.add_terms(SPARSE, 1, share * gauge.mean * gauge.unit)
        if not frame.term:
            return False
        if gauge.centred:
            # While it passed for sparse, a gap stood for 0, which says nothing of values far from 0.
            stale |= self.kinds[<Py_ssize_t>frame.term] == <int>SPARSE and gauge.unit > 2 * frame.unit
            self.kinds[<Py_ssize_t>frame.term] = <int>MEASUREMENT
            if has_gaps and not frame.presence:
                frame.presence = self.add_terms(SPARSE, 1, share)
            elif frame.presence and not has_gaps:  # As in a file from version 1.
                self.merge_into_intercept(<Py_ssize_t>frame.presence)
                frame.presence, moved = 0, True
        self.frames[slot] = frame
        if stale or has_strayed(&gauge, frame.origin, frame.unit, SLACK):
            self.move_frame(slot, stale)
            return True
        return moved or self.term_count > before

    cdef void merge_into_intercept(self, Py_ssize_t term) noexcept nogil:
        cdef Py_ssize_t k
        for k in range(self.member_count):
            shift(&self.members[k].filter, term, 0, 1)
            forget(&self.members[k].filter, term, 0)

    cdef void move_frame(self, Py_ssize_t slot, bint stale) noexcept nogil:
        cdef const Gauge* gauge = self.gauges + slot
        cdef Frame* frame = self.frames + slot
        cdef Filter* filter
        cdef Py_ssize_t k, term = <Py_ssize_t>frame.term
        cdef double prior, origin = gauge.centred * gauge.mean, growth = frame.unit / gauge.unit
        cdef double move = (origin - frame.origin) * frame.unit
        cdef bint unknown = stale or not 1 / NEW_SCALE < growth < NEW_SCALE
        if unknown:
            self.leeway[term] = 0
        for k in range(self.member_count):
            filter, prior = &self.members[k].filter, self.prior(self.members + k, term)
            if growth < NEW_SCALE:
                shift(filter, term, <Py_ssize_t>frame.presence, move)
            if unknown:
                forget(filter, term, prior)
                continue
            scale(filter, term, growth)
            if growth > 1 or term < filter.width:  # That scaled the prior too.
                change_prior(filter, term, prior * growth * growth, prior)
        frame.origin, frame.unit = origin, gauge.unit

    cdef Py_ssize_t add_terms(self, Kind kind, Py_ssize_t count, double past) noexcept nogil:
        """Return the first of some new terms, whose value in earlier events averaged `past`."""
        cdef Py_ssize_t k, term, first = self.term_count
        cdef Member* member
        if not self.make_room(first + count):
            return 0
        for k in range(self.member_count):
            member = self.members + k
            member.filter.width = width_for(first, member.widest)
            widen(&member.filter, width_for(first + count, member.widest))
            member.filter.is_joint = first + count <= member.widest
            for term in range(first, first + count):
                self.kinds[term] = <int>kind
                forget(&member.filter, term, self.prior(member, term))
                shift(&member.filter, term, 0, -past)
        return first

    cdef bint make_room(self, Py_ssize_t terms) noexcept nogil:
        """Without the memory, do without the terms. The next new feature will report it."""
        cdef Py_ssize_t before = self.term_count, room = self.term_room(self.capacity)
        self.term_count = terms
        if terms > room:
            with gil:
                try:
                    self.allocate(self.capacity)
                except (MemoryError, StreamlearnError):
                    self.term_count = before
        self.saved_term_count[0] = self.term_count
        return self.term_count == terms
