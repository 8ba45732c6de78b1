"""`auto` for the perceptron: four margin perceptrons, each with an averaged twin.

All learn from every event, by the sign of their own error. The one with the fewest recent mistakes
predicts. Each slot has a centred term, for a measurement, and a plain one, for a sparse feature
or a measurement's presence.
"""

cimport cython
from libc.math cimport fabs, sqrt
from libc.string cimport memset

from streamlearn._kernel.solver cimport maximum, minimum
from streamlearn._kernel.heads.scaler cimport USUAL, Gauge, Scaled, observe, sparse_scale
from streamlearn._kernel.solver cimport Entry, Row


cdef enum:
    LEARNERS = 4
    SETTLING = 2  # The first two take AdaGrad steps, and the others constant ones.
    MEMBERS = 8  # The learners, then their averaged twins.

cdef double[LEARNERS] RATES = [0.1, 0.5, 1, 0.3]
# On real streams it is often the threshold that drifts, so the intercept moves faster.
cdef double[LEARNERS] INTERCEPT_RATES = [0.4, 0.5, 24, 4]
cdef double RECENT = 500  # The events over which mistakes count as recent.


cdef struct Term:
    double weights[LEARNERS]
    double lags[LEARNERS]  # For the average, as in the averaged perceptron.
    double squares[SETTLING]  # Of the term's past updates.


cdef struct Panel:
    Term intercept
    double ages[LEARNERS]
    double mistakes[MEMBERS]
    double usual  # The long-run mean of the leader's recent mistakes.


cdef inline Py_ssize_t centred_term(Py_ssize_t slot) noexcept nogil:
    return 2 * slot


cdef inline Py_ssize_t plain_term(Py_ssize_t slot) noexcept nogil:
    return 2 * slot + 1


cdef inline double clock(double age) noexcept nogil:
    """The total say of the weights so far, when those after event t have a say of t."""
    return age * (age + 1) / 2


cdef inline void nudge(Term* term, Py_ssize_t k, double push, double rate, double age) noexcept nogil:
    cdef double step = rate * push
    if k < SETTLING:
        term.squares[k] += push * push
        step /= sqrt(1 + term.squares[k])
    term.weights[k] += step
    term.lags[k] += clock(age) * step


cdef inline void wipe(Term* term, Py_ssize_t k) noexcept nogil:
    term.weights[k] = term.lags[k] = 0
    if k < SETTLING:
        term.squares[k] = 0


@cython.final
cdef class AutoPerceptron(Scaled):
    tag = "auto-perceptron/2"

    cdef double votes[MEMBERS]
    cdef Panel* panel
    cdef Term* table

    def __init__(self):
        self.expert_scores, self.n_expert_scores = self.votes, MEMBERS
        super().__init__()

    cdef dict array_sizes(self, Py_ssize_t features):
        return Scaled.array_sizes(self, features) | {
            "panel": sizeof(Panel) // sizeof(double),
            "terms": 2 * features * sizeof(Term) // sizeof(double),
        }

    cdef int bind_arrays(self) except -1:
        self.panel, self.table = <Panel*>self.array("panel"), <Term*>self.array("terms")
        self.terms.reserve(2 * self.capacity)
        return Scaled.bind_arrays(self)

    cdef Py_ssize_t leader(self) noexcept nogil:
        cdef Py_ssize_t k, best = LEARNERS if self.long_run else 0
        for k in range(best + 1, MEMBERS):
            if self.panel.mistakes[k] < self.panel.mistakes[best]:
                best = k
        return best

    cdef inline double read(self, const Term* term, Py_ssize_t member) noexcept nogil:
        cdef Py_ssize_t k = member % LEARNERS
        if member < LEARNERS:
            return term.weights[k]
        return term.weights[k] - term.lags[k] / maximum(1, clock(self.panel.ages[k]))

    cdef void expand(self, Row row) noexcept nogil:
        cdef const Gauge* gauge
        cdef double value
        cdef Py_ssize_t i, slot
        self.terms.count, self.suspect = 0, False
        for i in range(row.count):
            slot, value = row.entries[i].slot, row.entries[i].value
            gauge = self.gauges + slot
            if gauge.count and not gauge.floor <= value <= gauge.ceiling:
                value = self.clip(gauge, value)
            if gauge.centred:
                self.terms.push(centred_term(slot), (value - gauge.mean) * gauge.unit)
            if gauge.seen == self.counts.events:  # Always there, so the intercept speaks for it.
                continue
            if gauge.centred:
                value = 1
            elif gauge.count:
                value *= gauge.unit
            elif value:
                value /= sparse_scale(fabs(value), 1)
            self.terms.push(plain_term(slot), value)

    cdef double score(self, Row row) noexcept nogil:
        cdef Term total = self.panel.intercept
        cdef Entry entry
        cdef Py_ssize_t i, k
        self.expand(row)
        for i in range(self.terms.count):
            entry = self.terms.entries[i]
            for k in range(LEARNERS):
                total.weights[k] += self.table[entry.slot].weights[k] * entry.value
                total.lags[k] += self.table[entry.slot].lags[k] * entry.value
        for k in range(MEMBERS):
            self.votes[k] = self.read(&total, k)
        return self.votes[self.leader()]

    cdef double term_weight(self, Py_ssize_t term) noexcept nogil:
        return self.read(self.table + term, self.leader())

    cdef double weight(self, Py_ssize_t slot, Py_ssize_t class_index) noexcept nogil:
        cdef Gauge* gauge = self.gauges + slot
        return gauge.unit * self.term_weight(
            centred_term(slot) if gauge.centred else plain_term(slot)
        )

    cdef double bias(self, Py_ssize_t class_index) noexcept nogil:
        cdef double offset = 0
        cdef Py_ssize_t slot
        for slot in range(self.n_features):
            if self.gauges[slot].centred:
                offset += self.term_weight(plain_term(slot))
                offset -= self.weight(slot, class_index) * self.gauges[slot].mean
        return self.read(&self.panel.intercept, self.leader()) + offset

    def missing_effects(self):
        centred = [slot for slot in range(self.n_features) if self.gauges[<Py_ssize_t>slot].centred]
        return {slot: -self.term_weight(plain_term(slot)) for slot in centred}

    cdef double learn(self, Row row, double y, double sample_weight) noexcept nogil:
        cdef Panel* panel = self.panel
        cdef double z = self.score(row), side = 2 * y - 1, age
        cdef Py_ssize_t i, k, leading = self.leader() % LEARNERS
        cdef Entry entry
        if self.holds_off(row):
            return z
        self.observe_row(row)
        sample_weight = self.relative(sample_weight)
        for k in range(LEARNERS):
            age = panel.ages[k]
            panel.ages[k] += 1
            if side * self.votes[k] <= 1:
                nudge(&panel.intercept, k, sample_weight * side, INTERCEPT_RATES[k], age)
                for i in range(self.terms.count):
                    entry = self.terms.entries[i]
                    nudge(self.table + entry.slot, k, sample_weight * side * entry.value, RATES[k], age)
                self.counts.updates += k == leading
        self.judge(y, sample_weight)
        return z

    cdef void judge(self, double y, double sample_weight) noexcept nogil:
        cdef Panel* panel = self.panel
        cdef double* votes = self.memo_on_arrival if self.memo_on_arrival else self.votes
        cdef double fewest
        cdef Py_ssize_t k
        for k in range(MEMBERS):
            # The tiny term keeps a flawless member's count from fading into subnormal floats.
            panel.mistakes[k] += sample_weight * ((votes[k] >= 0) != y) + 1e-200 - panel.mistakes[k] / RECENT
        fewest = panel.mistakes[self.leader()]
        panel.usual += (fewest - panel.usual) / minimum(1 + self.counts.events / 8, 4 * RECENT)
        if fewest > 2 * panel.usual + 20:
            # The stream has changed, and large weights would be slow to turn. Half the learners
            # begin again, and the others stay, in case the old weights are still worth more.
            self.restart(1, fewest)
            self.restart(2, fewest)
            panel.usual = fewest

    cdef void restart(self, Py_ssize_t k, double mistakes) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(2 * self.n_features):
            wipe(self.table + i, k)
        wipe(&self.panel.intercept, k)
        self.panel.ages[k] = 0
        self.panel.mistakes[k] = self.panel.mistakes[LEARNERS + k] = mistakes

    cdef void observe_row(self, Row row) noexcept nogil:
        cdef Gauge* gauge
        cdef Entry entry
        cdef Py_ssize_t i
        for i in range(row.count):
            entry = row.entries[i]
            gauge = self.gauges + entry.slot
            if not self.takes_in(gauge, entry.value):
                if observe(gauge, entry.value, self.counts.events) != USUAL:
                    memset(self.table + centred_term(entry.slot), 0, sizeof(Term))
        self.counts.events += 1
