"""`auto` for regression: a long-run fit, trackers of what it misses, and a mix of them.

The long-run member is least squares on the first 64 measurements, plus steps that shrink with
experience on every other term. Each tracker is a level and normalised-LMS weights. All are linear,
and so is their mix, which favours whichever erred least of late.
"""

cimport cython
from libc.math cimport INFINITY, copysign, fabs, sqrt
from libc.string cimport memset

from streamlearn._kernel.heads.ridge cimport (
    MAX_COLUMNS, Ridge, RidgeHead, ridge_add, ridge_clear_column, ridge_restart, ridge_solve
)
from streamlearn._kernel.part cimport is_count
from streamlearn._kernel.row cimport Entry, Row
from streamlearn._kernel.heads.scaler cimport (
    STALE, Gauge, Scaled, alike, centred_term, fenced, is_spike, observe
)
from streamlearn._kernel.head cimport clamp, larger, smaller, triangle

import numpy as np


cdef enum:
    TRACKERS = 4
    ALONE = 3  # This tracker ignores the long-run member; the others add to it.
    LONG_RUN = 4
    MEMBERS = 5
    ERA = 5  # With the votes goes the number of restarts, so that stale ones can be told.

cdef double[TRACKERS] LEVEL_RATES = [0.01, 0.1, 0.8, 0.9]
cdef double[TRACKERS] WEIGHT_RATES = [0.02, 0.7, 0.0, 0.1]
cdef double RECENT = 200  # The events over which errors count as recent.
cdef double OUTLIER = 6  # In recent root mean squared errors.
cdef double FAR = 4  # In the long-run member's usual misses.
cdef double VAST = 1e120  # Far beyond any target taken in, and its square still fits in a float.


cdef struct Term:
    double tracked[TRACKERS]
    double weight  # In the long-run member, if the term is outside the least squares.
    double experience


cdef struct Mix:
    double levels[TRACKERS]
    double losses[MEMBERS]
    double shares[MEMBERS]
    double judged
    double noise  # The mix's squared error of late.
    double surprise, surprise_age  # The last outlier's size, and the events since.
    double calm, unrest  # The long-run member's usual miss, and the share of far ones of late.


cdef inline double gain(const Term* term) noexcept nogil:
    """Near 2 / n, which forgets early errors, but never so small that drift is missed."""
    return 2 / (6 + smaller(term.experience, 20_000))


@cython.final
cdef class AutoLinear(Scaled):
    tag = "auto-linear/1"

    cdef double votes[MEMBERS + 1]
    cdef Mix* mix
    cdef Gauge* target
    cdef double* restarts
    cdef Term* table
    cdef double* columns  # Each slot's column in the least squares, or 0.
    cdef double* fitted  # Each column's slot.
    cdef Ridge ridge
    cdef double deviations[MAX_COLUMNS]
    cdef double rest  # The long-run member's score from outside the least squares.

    def __init__(self):
        self.memo, self.memo_size = self.votes, MEMBERS + 1
        super().__init__()

    cdef dict sizes(self, Py_ssize_t features):
        columns = min(features + 1, MAX_COLUMNS)
        return Scaled.sizes(self, features) | {
            "mix": sizeof(Mix) // sizeof(double),
            "target": sizeof(Gauge) // sizeof(double),
            "restarts": 1,
            "terms": 2 * features * sizeof(Term) // sizeof(double),
            "columns": features,
            "fitted": columns,
            "ridge": sizeof(RidgeHead) // sizeof(double),
            "means": columns,
            "weights": columns,
            "moments": triangle(columns),
        }

    cdef int bind(self) except -1:
        self.mix, self.target = <Mix*>self.array("mix"), <Gauge*>self.array("target")
        self.restarts, self.columns = self.array("restarts"), self.array("columns")
        self.table, self.fitted = <Term*>self.array("terms"), self.array("fitted")
        self.ridge = Ridge(
            <RidgeHead*>self.array("ridge"),
            self.array("means"),
            self.array("weights"),
            self.array("moments"),
        )
        return Scaled.bind(self)

    cdef bint is_sound(self) except -1:
        cdef double fitted = self.ridge.head.features
        return (
            is_count(fitted, min(self.size, MAX_COLUMNS - 1))
            and all([is_count(self.columns[slot], fitted) for slot in range(self.size)])
            and all([is_count(self.fitted[k + 1], self.size - 1) for k in range(<int>fitted)])
            and np.count_nonzero(self.view("columns")) == fitted
            and Scaled.is_sound(self)
        )

    # Predicting

    cdef double score(self, Row row) noexcept nogil:
        cdef double[TRACKERS] tracked = self.mix.levels
        cdef double fit, rest = 0, z
        cdef const Entry* terms = self.terms.entries
        cdef const Term* term
        cdef Py_ssize_t i, k
        self.expand(row)
        fit = self.deviate(row)
        for i in range(self.terms.count):
            term = self.table + terms[i].slot
            rest += term.weight * terms[i].value
            for k in range(TRACKERS):
                tracked[k] += term.tracked[k] * terms[i].value
        self.rest = rest
        z = fit = self.votes[LONG_RUN] = self.ridge.means[0] + fit + rest
        for k in range(TRACKERS):
            self.votes[k] = tracked[k] if k == ALONE else fit + tracked[k]
            z += self.share(k) * (self.votes[k] - fit)
        self.votes[ERA] = self.restarts[0] if self.ridge.head.age > 1 else -1
        return z

    cdef inline double deviate(self, Row row) noexcept nogil:
        """Fill `deviations` for the least squares, and return what they add to its score."""
        cdef const Entry* entries = row.entries
        cdef Ridge ridge = self.ridge
        cdef double value, total = 0
        cdef Py_ssize_t i, column
        memset(self.deviations, 0, (<Py_ssize_t>ridge.head.features + 1) * sizeof(double))
        for i in range(row.count):
            column = <Py_ssize_t>self.columns[entries[i].slot]
            if column:
                value = entries[i].value
                if self.clipped:
                    value = fenced(self.gauges + entries[i].slot, value)
                self.deviations[column] = value - ridge.means[column]
                total += ridge.weights[column] * self.deviations[column]
        return clamp(total, -VAST, VAST)

    cdef inline double share(self, Py_ssize_t tracker) noexcept nogil:
        return 0 if self.long_run else self.mix.shares[tracker]

    cdef double term_weight(self, Py_ssize_t term) noexcept nogil:
        cdef double weight = (1 - self.share(ALONE)) * self.table[term].weight
        cdef Py_ssize_t k
        for k in range(TRACKERS):
            weight += self.share(k) * self.table[term].tracked[k]
        return weight

    cdef double weight(self, Py_ssize_t slot) noexcept nogil:
        cdef double fitted = self.ridge.weights[<Py_ssize_t>self.columns[slot]]
        return Scaled.weight(self, slot) + (1 - self.share(ALONE)) * fitted

    cdef double bias(self) noexcept nogil:
        cdef double bias = self.ridge.means[0]
        cdef Py_ssize_t k
        for k in range(1, <Py_ssize_t>self.ridge.head.features + 1):
            bias -= self.ridge.weights[k] * self.ridge.means[k]
        bias *= 1 - self.share(ALONE)
        for k in range(TRACKERS):
            bias += self.share(k) * self.mix.levels[k]
        return bias + self.offset()

    # Learning

    cdef double learn(self, Row row, double y, double w) noexcept nogil:
        cdef double z = self.score(row)
        if self.holds_off(row, is_spike(self.target, y)):
            return z
        verdict = observe(self.target, y, self.counts.events)
        self.observe_row(row)
        y, w = fenced(self.target, y), self.relative(w)
        if verdict == STALE:
            memset(self.table, 0, 2 * self.size * sizeof(Term))
            self.rest = 0
            self.restart()
        elif self.has_changed(fabs(y - self.votes[LONG_RUN])):
            self.restart()
        if self.ridge.head.age == 0:
            self.mix.levels[ALONE] = y
        else:
            untamed, y = y, self.tamed(y, z)
            # This level forgets within a few events, so it can afford to believe an outlier.
            self.mix.levels[ALONE] += smaller(1, w * LEVEL_RATES[ALONE]) * (untamed - y)
            self.judge(y, z, w)
            self.track(y, w)
            self.step_rest(y, w)
        self.fit(row, y - self.rest, w)
        self.counts.updates += y != z
        return z

    cdef bint has_changed(self, double miss) noexcept nogil:
        """Whether most of the long-run member's last 20 or so misses were far beyond the usual."""
        cdef Mix* mix = self.mix
        cdef double age = self.ridge.head.age
        if age < 2:
            return False
        cdef bint far = age > 30 and miss > FAR * mix.calm
        if far and mix.calm:
            miss = FAR * mix.calm
        mix.calm += (miss - mix.calm) / clamp(age / 4, 1, 500)
        mix.unrest += (far - mix.unrest) / 20 if far or mix.unrest > 1e-9 else 0
        return mix.unrest > 0.5

    cdef void restart(self) noexcept nogil:
        """Begin again, but keep the weights outside the least squares, which are slow to learn."""
        cdef Py_ssize_t i
        ridge_restart(&self.ridge)
        for i in range(2 * self.size):
            memset(self.table[i].tracked, 0, sizeof(self.table[i].tracked))
            self.table[i].experience = smaller(self.table[i].experience, 1)
        memset(self.mix, 0, sizeof(Mix))
        self.mix.shares[ALONE] = 1
        self.restarts[0] += 1

    cdef double tamed(self, double y, double z) noexcept nogil:
        """Pull a lone outlier in towards the prediction. A second one like it is believed."""
        cdef Mix* mix = self.mix
        cdef double error = y - z, limit = OUTLIER * sqrt(mix.noise)
        mix.surprise_age += 1
        if fabs(error) <= limit or self.ridge.head.age < 10:
            return y
        cdef bint believed = mix.surprise_age < 1000 and alike(fabs(error), mix.surprise)
        mix.surprise, mix.surprise_age = fabs(error), 0
        return y if believed else z + copysign(limit, error)

    cdef void judge(self, double y, double z, double w) noexcept nogil:
        """Share the say among the members, by their recent squared error to the power −8."""
        cdef Mix* mix = self.mix
        cdef double* votes = self.memo_on_arrival if self.memo_on_arrival else self.votes
        cdef double rate, loss, least = INFINITY, total = 0, share
        cdef Py_ssize_t k
        cdef double most = 100 * mix.noise if self.ridge.head.age > 10 and mix.noise else INFINITY
        mix.noise += ((y - z) * (y - z) - mix.noise) / clamp(self.ridge.head.age / 4, 1, RECENT)
        if votes[ERA] != self.restarts[0]:
            return
        mix.judged += 1
        rate = smaller(1, w / clamp(mix.judged / 4, 1, RECENT))
        for k in range(MEMBERS):
            loss = smaller((y - votes[k]) * (y - votes[k]), most)  # One miss is not held for long.
            mix.losses[k] += rate * (loss + 1e-280 - mix.losses[k])
            least = smaller(least, mix.losses[k])
        for k in range(MEMBERS):
            share = (least + 1e-280) / (mix.losses[k] + 1e-280)
            share *= share
            share *= share
            mix.shares[k] = share * share
            total += mix.shares[k]
        for k in range(MEMBERS):
            mix.shares[k] /= total

    cdef void track(self, double y, double w) noexcept nogil:
        cdef double[TRACKERS] steps
        cdef double norm = 1 + self.terms.count / 2.0 + self.terms_norm
        cdef const Entry* terms = self.terms.entries
        cdef double* tracked
        cdef double value, error
        # A young least squares takes up most of its own error, and that must not count twice.
        cdef double left = larger(0, 1 - self.ridge.head.features / self.ridge.head.age)
        cdef Py_ssize_t i, k
        for i in range(self.terms.count if self.has_plain_terms else 0):
            norm += (self.rarity(terms[i].slot) - 1) * terms[i].value * terms[i].value
        for k in range(TRACKERS):
            error = (y - self.votes[k]) * (1 if k == ALONE else left)
            self.mix.levels[k] += smaller(1, w * LEVEL_RATES[k]) * error
            steps[k] = smaller(0.9, w * WEIGHT_RATES[k]) * error / norm
        for i in range(self.terms.count):
            tracked, value = self.table[terms[i].slot].tracked, terms[i].value
            if self.has_plain_terms:
                value *= self.rarity(terms[i].slot)
            for k in range(TRACKERS):
                tracked[k] += steps[k] * value

    cdef inline double rarity(self, Py_ssize_t term) noexcept nogil:
        """A rare term's weight has had longer to drift. One seen only once may be a mere id."""
        cdef double seen = self.gauges[term >> 1].seen
        if term == centred_term(term >> 1) or seen < 2:
            return 1
        return smaller(self.counts.events / seen, 100)

    cdef void step_rest(self, double y, double w) noexcept nogil:
        """Divide the long-run member's error among its other terms, the least known taking most."""
        cdef double doubt = 1 / w, error, limit
        cdef Entry entry
        cdef Term* term
        cdef Py_ssize_t i, others = 0
        for i in range(self.terms.count):
            entry = self.terms.entries[i]
            if entry.slot != centred_term(entry.slot >> 1) or not self.columns[entry.slot >> 1]:
                doubt += gain(self.table + entry.slot) * entry.value * entry.value
                self.terms.entries[others] = entry  # This is the last use of `terms`.
                others += 1
        # Amid a change the error is not these terms' doing, and a restart will keep them.
        limit = FAR * self.mix.calm if self.mix.unrest > 0.07 else self.target.high - self.target.low
        error = clamp(y - self.votes[LONG_RUN], -limit, limit) / doubt
        for i in range(others):
            entry = self.terms.entries[i]
            term = self.table + entry.slot
            term.weight += gain(term) * entry.value * error
            term.experience += entry.value * entry.value

    cdef void fit(self, Row row, double y, double w) noexcept nogil:
        cdef double[MAX_COLUMNS] units
        cdef Py_ssize_t column
        if self.clipped:  # A fence has moved, or a column was cleared, since `score`.
            self.deviate(row)
        self.deviations[0] = y - self.ridge.means[0]
        # An event out of the ordinary may change the solution much, so then it is not put off.
        if ridge_add(&self.ridge, self.deviations, w) or self.clipped or not self.mix.surprise_age:
            for column in range(1, <Py_ssize_t>self.ridge.head.features + 1):
                units[column] = self.gauges[<Py_ssize_t>self.fitted[column]].unit
            ridge_solve(&self.ridge, units, self.mix.noise)

    cdef void forget_feature(self, Py_ssize_t slot) noexcept nogil:
        cdef Gauge* gauge = self.gauges + slot
        memset(self.table + centred_term(slot), 0, sizeof(Term))
        if gauge.centred and not self.columns[slot] and self.ridge.head.features < MAX_COLUMNS - 1:
            self.ridge.head.features += 1
            self.columns[slot] = self.ridge.head.features
            self.fitted[<Py_ssize_t>self.ridge.head.features] = slot
        if self.columns[slot]:
            ridge_clear_column(&self.ridge, <Py_ssize_t>self.columns[slot], gauge.mean)
            self.clipped = True
