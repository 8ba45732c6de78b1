"""`auto` for logistic regression: a few Kalman filters and naive Bayes, stacked.

Each *member* is a softmax regression with a filter for each label, or one filter for two labels.
Members differ in how large they expect the weights to be, and how fast they expect them to drift.
Their scores, Bayes's, and 1 for the last label are the *votes*, and the stack adds those up. Each
vote is linear in the terms, so the sum is too.
"""

cimport cython
from libc.math cimport INFINITY, fabs
from libc.stdlib cimport free

from streamlearn._compiler cimport prefetch
from streamlearn._kernel.solver cimport clip, maximum, sigmoid, minimum, softmax
from streamlearn._kernel.heads.basis cimport Basis
from streamlearn._kernel.heads.bayes cimport Census, count_in, evidence_of, likelihood
from streamlearn._kernel.heads.benches cimport Benches, Temper
from streamlearn._kernel.heads.frames cimport SPARSE, Frame
from streamlearn._kernel.heads.kalman cimport (
    Filter, Gain, Terms, belief_of, correct, spread, variance_of
)
from streamlearn._kernel.heads.odds cimport Lesson, lesson_of, log_odds, sureness, weighed
from streamlearn._kernel.heads.scaler cimport Gauge
from streamlearn._kernel.heads.stack cimport Stack, Votes, admit, judge, tally
from streamlearn._kernel.solver cimport Entry, Row, checked_realloc


cdef enum:
    MEMBERS = 5  # The last takes part only with nonlinear terms.

cdef enum:  # The voters. The members follow these.
    BAYES
    LAST
    OTHERS

cdef Temper[MEMBERS] TEMPERS = [
    Temper([0.5, 0.07, 0.07, 0, 0], 0, 0, 112),  # Cautious, for weak signals and short streams.
    Temper([25, 5, 5, 0, 0], 0, 0, 112),  # Bold, for labels that are nearly separable.
    Temper([2.5, 0.5, 0.5, 0, 0], 1e-3, 0.01, 0),  # For weights that wander.
    Temper([15, 3, 3, 0, 0], 0.02, 5, 32),  # For abrupt changes, and labels that come in runs.
    Temper([8, 1.5, 1.5, 1, 0.15], 0, 0, 256),  # Most bends matter little, and products least.
]

cdef double REACH = 4  # In deviations. Further out, a value counts as at most the record so far.
cdef double RECENT = 3  # The lessons over which a member's sureness is averaged, as drift is quick.

# These save time, at a cost of under 1% in log loss.
cdef double SLIGHT = 0.15  # Smaller errors are saved up, until they come to this and earn a lesson.
cdef double PLENTY = 2000  # That rises to 1 as the events come to this many for each term.
cdef double SAY = 0.1  # A smaller share counts as none.
cdef double SETTLED = 5000  # The events after which what does not drift can pass over some.
cdef enum:
    SAMPLE = 7  # The long-run stack then judges one event in this many.
    CACHED = 2000  # About as many features as stay in the processor's cache.


cdef struct Panel:
    Stack present, long_run  # The second leaves out the last label and the members that drift.
    double sureness[MEMBERS]
    double last  # The last label.


@cython.final
cdef class AutoLogistic(Benches):
    tag = "auto-logistic/1"

    cdef Panel* panel
    cdef double* scores  # Each member's for each label, of the last row. The memo has the votes.
    cdef double* chances  # Scratch, by label.
    cdef double slight
    cdef Row spare  # After `expand`, the row's sparse terms.

    def __init__(self, nonlinear=False):
        cdef Py_ssize_t m
        self.tempers, self.temper_count, self.spare = TEMPERS, MEMBERS - (not nonlinear), Row()
        super().__init__(nonlinear)
        voters, steady = [BAYES], [BAYES]
        for m in range(self.temper_count):
            self.panel.sureness[m] = 1
            voters.append(OTHERS + m)
            if not TEMPERS[m].drift:
                steady.append(OTHERS + m)
        for m in voters:
            admit(&self.panel.present, m, 1.0 / len(voters))
        for m in steady:
            admit(&self.panel.long_run, m, 1.0 / len(steady))
        admit(&self.panel.present, LAST, 0)

    def __dealloc__(self):
        free(self.outputs)

    cdef dict array_sizes(self, Py_ssize_t features):
        return Benches.array_sizes(self, features) | {"panel": sizeof(Panel) // sizeof(double)}

    cdef int bind_arrays(self) except -1:
        cdef Py_ssize_t room = self.label_room(), votes = room * (OTHERS + self.temper_count)
        self.outputs = <double*>checked_realloc(self.outputs, 2 * (room + votes) * sizeof(double))
        self.chances, self.expert_scores = self.outputs + room, self.outputs + 2 * room
        self.scores, self.panel = self.expert_scores + votes, <Panel*>self.array("panel")
        self.spare.reserve(self.term_room(self.capacity))
        return Benches.bind_arrays(self)

    cdef int bind_labels(self, Py_ssize_t start) except -1:
        self.n_outputs, self.n_expert_scores = self.n_classes, self.n_classes * (OTHERS + self.temper_count)
        return Benches.bind_labels(self, start)

    cdef inline Votes votes(self, double* scores) noexcept nogil:
        return Votes(scores, OTHERS + self.temper_count, self.n_classes)

    cdef inline Stack* stack(self) noexcept nogil:
        return &self.panel.long_run if self.long_run else &self.panel.present

    cdef inline Terms sparse(self) noexcept nogil:
        return Terms(self.spare.entries, self.spare.count)

    def uses_recent_correction(self):
        cdef const Stack* stack = &self.panel.present
        drifting = [OTHERS + m for m in range(self.temper_count) if TEMPERS[m].drift]
        return sum([stack.shares[voter].weight for voter in [LAST, *drifting]]) > 0.75

    # Scoring

    cdef void expand(self, Row row) noexcept nogil:
        cdef Entry term
        cdef double furthest = 0
        cdef Py_ssize_t i
        if self.n_features > CACHED:
            self.fetch_ahead(row)
        Basis.expand(self, row)
        for i in range(self.linear_count):
            furthest = maximum(furthest, fabs(self.terms.entries[i].value))
        if furthest > REACH:
            self.rein_in(row)
        self.spare.count = 0
        for i in range(self.linear_count):
            term = self.terms.entries[i]
            if self.kinds[term.slot] == <int>SPARSE:
                self.spare.push(term.slot, term.value)

    cdef void fetch_ahead(self, Row row) noexcept nogil:
        """Ask memory for all that a row will need at once, and not one wait after another."""
        cdef Py_ssize_t i, term, line
        for i in range(row.count):
            prefetch(self.frames + row.entries[i].slot)
            for line in range(0, <Py_ssize_t>sizeof(Gauge), 48):
                prefetch(<char*>(self.gauges + row.entries[i].slot) + line)
        for i in range(row.count):
            term = <Py_ssize_t>self.frames[row.entries[i].slot].term
            prefetch(self.kinds + term)
            prefetch(evidence_of(self.benches[0].census) + term)
            prefetch(evidence_of(self.benches[1].census) + term)
            prefetch(belief_of(&self.members.filter, term))

    cdef void rein_in(self, Row row) noexcept nogil:
        """Expand a row again with no far value past its record: beyond it, all is guesswork."""
        cdef bint suspect = self.suspect, stretched = self.stretched
        cdef const Gauge* gauge
        cdef const Frame* frame
        cdef double reach, low, high
        cdef Py_ssize_t i, slot
        self.spare.count = 0
        for i in range(row.count):
            slot = row.entries[i].slot
            gauge, frame = self.gauges + slot, self.frames + slot
            if frame.term:
                reach = REACH / frame.unit
                low = minimum(gauge.low, frame.origin - reach)
                high = maximum(gauge.high, frame.origin + reach)
                self.spare.push(slot, clip(row.entries[i].value, low, high))
        Basis.expand(self, self.spare)
        self.suspect, self.stretched = suspect, stretched

    cdef void poll(self) noexcept nogil:
        """Fill `scores` from the terms."""
        cdef double[MEMBERS] own
        cdef Py_ssize_t k, m
        for m in range(self.temper_count):
            self.scores[m * self.n_classes] = 0
        for k in range(self.first, self.n_classes):
            self.expect_all(self.member(k, 0), own)
            for m in range(self.temper_count):
                self.scores[m * self.n_classes + k] = own[m]

    cdef double score(self, Row row) noexcept nogil:
        cdef const Census* census
        cdef Py_ssize_t k, m, labels = self.n_classes
        self.expand(row)
        self.poll()
        for m in range(self.temper_count):
            for k in range(m * labels, (m + 1) * labels):
                self.expert_scores[OTHERS * labels + k] = self.panel.sureness[m] * self.scores[k]
        for k in range(labels):
            census = self.benches[k].census
            self.expert_scores[LAST * labels + k] = k == self.panel.last
            self.expert_scores[BAYES * labels + k] = likelihood(census, self.sparse(), self.term_count)
        return tally(self.stack(), self.votes(self.expert_scores), self.outputs)

    cdef double term_weight(self, Py_ssize_t term) noexcept nogil:
        if self.n_classes == 2:
            return self.label_weight(1, term) - self.label_weight(0, term)
        return self.label_weight(self.label, term)

    cdef double label_weight(self, Py_ssize_t label, Py_ssize_t term) noexcept nogil:
        cdef const Census* census = self.benches[label].census
        cdef Entry alone = Entry(term, 1)
        cdef double weight = 0, level = likelihood(census, Terms(&alone, 0), self.term_count)
        cdef Py_ssize_t m
        if term == 0:
            weight = level
        elif self.kinds[term] == <int>SPARSE:
            weight = likelihood(census, Terms(&alone, 1), self.term_count) - level
        weight *= self.stack().shares[BAYES].weight
        if term == 0 and label == self.panel.last:
            weight += self.stack().shares[LAST].weight
        for m in range(self.temper_count if label >= self.first else 0):
            weight += (
                self.stack().shares[OTHERS + m].weight
                * self.panel.sureness[m]
                * belief_of(&self.member(label, m).filter, term).weight
            )
        return weight

    # Learning

    cdef double learn(self, Row row, double y, double sample_weight) noexcept nogil:
        cdef double z = self.score(row)
        cdef Py_ssize_t m, label = <Py_ssize_t>y
        if self.holds_off(row):
            return z
        if self.take_in(row):
            self.poll()
        sample_weight = self.relative(sample_weight)
        if self.benches[label].census.events:  # Nobody could have known of a new label.
            self.judge_votes(&self.panel.present, label, sample_weight)
            if self.counts.events < SETTLED or <long long>self.counts.events % SAMPLE == 0:
                self.judge_votes(&self.panel.long_run, label, sample_weight)
        count_in(self.benches[label].census, self.sparse(), sample_weight)
        self.slight = clip(self.counts.events / (PLENTY * self.term_count), SLIGHT, 1)
        for m in range(self.temper_count):
            if self.idles(m):
                continue
            if self.n_classes == 2:
                self.teach_two(m, label, sample_weight)
            else:
                self.teach_many(m, label, sample_weight)
        self.panel.last = y
        self.counts.updates += 1
        return z

    cdef inline bint idles(self, Py_ssize_t m) noexcept nogil:
        """A drifting member that has long had no say learns from a sample, until it earns one."""
        if not TEMPERS[m].drift or self.counts.events < SETTLED:
            return False
        cdef double say = fabs(self.panel.present.shares[OTHERS + m].weight)
        return say < SAY and <long long>self.counts.events % SAMPLE

    cdef void judge_votes(self, Stack* stack, Py_ssize_t y, double sample_weight) noexcept nogil:
        """A late label judges the votes that were cast when its event arrived."""
        cdef Votes votes = self.votes(self.memo_on_arrival if self.memo_on_arrival else self.expert_scores)
        if self.memo_on_arrival or stack != self.stack():
            tally(stack, votes, self.chances)
            judge(stack, votes, self.chances, y, sample_weight)
        else:
            judge(stack, votes, self.outputs, y, sample_weight)

    cdef void teach_two(self, Py_ssize_t m, Py_ssize_t y, double sample_weight) noexcept nogil:
        cdef double z = self.scores[2 * m + 1], error = INFINITY
        if self.counts.events >= SETTLED and not TEMPERS[m].drift:
            error = sigmoid(-z if y else z)
        if self.is_due(1, m, sample_weight * error):
            self.note(m, self.teach(1, m, z, y == 1, sample_weight, error))

    cdef void teach_many(self, Py_ssize_t m, Py_ssize_t y, double sample_weight) noexcept nogil:
        """Each filter learns whether it was its label. Errors add up to under 2, so few are due."""
        cdef double* chances = self.scores + m * self.n_classes
        cdef double error, v
        cdef Py_ssize_t k
        softmax(chances, self.n_classes)
        for k in range(self.n_classes):
            error = fabs((k == y) - chances[k])
            if self.is_due(k, m, sample_weight * error):
                v = self.teach(k, m, log_odds(chances, self.n_classes, k), k == y, sample_weight, error)
                if k == y:
                    self.note(m, v)

    cdef inline bint is_due(self, Py_ssize_t label, Py_ssize_t m, double error) noexcept nogil:
        cdef double* owed = self.benches[label].owed + m
        if error >= self.slight:
            return True
        owed[0] += error
        if owed[0] < self.slight:
            return False
        owed[0] -= self.slight
        return True

    cdef double teach(
        self, Py_ssize_t label, Py_ssize_t m, double z, bint happened, double sample_weight, double error
    ) noexcept nogil:
        """Give one filter a lesson, and return the variance that its score had."""
        cdef Filter* filter = &self.member(label, m).filter
        cdef Terms x = self.seen_by(self.member(label, m))
        cdef Gain gain
        cdef double v = maximum(spread(filter, x, &gain), 0), drift = TEMPERS[m].drift
        cdef Lesson lesson = lesson_of(z if happened else -z, v)
        cdef Py_ssize_t i
        if sample_weight * error < self.slight:  # It stands in for those that were passed over.
            sample_weight = maximum(sample_weight, self.slight / maximum(error, lesson.step))
        if lesson.step:
            lesson = weighed(lesson, v, sample_weight)
            correct(filter, x, &gain, lesson.step if happened else -lesson.step, lesson.shrink)
        if drift:
            variance_of(filter, 0)[0] += TEMPERS[m].level_drift
            for i in range(1, x.count):
                variance_of(filter, x.entries[i].slot)[0] += drift
        return v

    cdef inline void note(self, Py_ssize_t m, double v) noexcept nogil:
        """One recent sureness stands for each row's own, so that the model stays linear."""
        self.panel.sureness[m] += (sureness(v) - self.panel.sureness[m]) / RECENT
