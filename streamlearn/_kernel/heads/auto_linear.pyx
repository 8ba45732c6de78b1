"""`auto` for regression: Kalman filters that expect more or less drift, and their best blend.

The *long run* is a filter whose weights hardly drift: Bayesian least squares. With bends it is a
blend of two, one of which sees them. Each vote below is linear in the terms, so their blend is too.

The long run's variances are in units of the target's variance over the usual number of terms, so a
prior of 1 expects the terms together to explain about all of it. The other filters' variances are
in units of the noise, so their drifts say outright how fast they forget.
"""

cimport cython
from libc.math cimport exp, fabs, log, sqrt
from libc.string cimport memcpy, memset

from streamlearn._kernel.solver cimport clip, maximum, minimum
from streamlearn._kernel.heads.basis cimport Basis
from streamlearn._kernel.heads.blend cimport Blend, blended, fade, judge, trade, warn
from streamlearn._kernel.heads.frames cimport KINDS, MEASUREMENT, Member
from streamlearn._kernel.heads.kalman cimport (
    MAX_WIDTH, Filter, Gain, Terms, belief_of, correct, spread, variance_of
)
from streamlearn._kernel.heads.priors cimport loosen_measurements, loosen_sparse, trust_past
from streamlearn._kernel.heads.scaler cimport (
    STALE, TELLING, VAST, Gauge, alike, deviation_of, fenced, observe
)
from streamlearn._kernel.solver cimport is_count
from streamlearn._kernel.solver cimport Entry, Row


cdef enum:  # The filters. The first three are votes too.
    SLOW  # On top of the long run, it learns what that has missed for the last few hundred events,
    QUICK  # and this for the last few dozen.
    AGILE  # On its own, with a level that is free to wander: it learns from changes.
    STRAIGHT
    BENT
    FILTERS

cdef enum:  # The other votes.
    LONG_RUN = AGILE + 1
    ECHO  # The long run, plus what it missed of the last label.
    LAST
    MEAN
    VOTES
    MEMO = VOTES + 2  # The votes, then the scores of STRAIGHT and BENT.


cdef struct Design:
    Py_ssize_t widest
    double level_drift, drift  # The variance that each event adds to the intercept, and to a weight.
    double priors[<int>KINDS]

cdef Design[FILTERS] DESIGNS
# A drift of q remembers about 1 / √q events. An intercept's prior of 1000 is as good as none.
DESIGNS[SLOW] = Design(0, 1e-3, 1e-4, [0, 1e-3, 1e-3, 0, 0])
DESIGNS[QUICK] = Design(0, 1e-2, 1e-2, [0, 1e-3, 1e-3, 0, 0])
DESIGNS[AGILE] = Design(64, 3, 1e-2, [1000, 1, 1, 0, 0])
DESIGNS[STRAIGHT] = Design(256, 2.5e-9, 2.5e-9, [1000, 0.5, 1, 0, 0])
DESIGNS[BENT] = Design(MAX_WIDTH, 2.5e-9, 2.5e-9, [1000, 0.5, 1, 0.3, 0.1])

cdef enum:
    AGED = 20_000  # From then on, while the stream is steady, the votes are judged on one event
    SAMPLE = 3  # in this many.
    SELDOM = 37  # The long run drifts only once in this many events. No common cycle is that long.

cdef double YOUTH = 30  # The events that it takes to know the usual error.
cdef double NOISE_MEMORY = 200, CALM_MEMORY = 500, BREADTH_MEMORY = 1000  # In events.
cdef double SETTLING = 20  # For this many events a term, errors may fall faster than `noise` does.
cdef double LEAST_REVISION = 0.7, MOST_REVISION = 3  # Of log r: each is a pass over P for each term.
cdef double LEAST_NOISE = 1e-8  # Of the target's variance. With less, P would lose too many digits.
cdef double LEAST_BLAME = 0.1  # The share of an error that is noise, however unsure the weights.
cdef double TINY = 1e-140  # Added to errors, so that their squares never fade to slow subnormals.

# What a term drifts for each event that it was absent, against one that is always there. Each of
# many categories may go its own way, and is seldom seen; but not for ever, or it would be an id.
cdef double IDLE_PACE = 4, MOST_PACE = 400
cdef double FAR = 6  # In the long run's usual misses. If most of its last RUN misses are this far,
cdef double RUN = 20, HASTE = 0.01  # the stream has changed, and it drifts this fast until it fits.

cdef double ODD = 5  # In deviations: an error that chance does not explain,
cdef double SPIKE = 30  # and one that heavy tails hardly do.
cdef double VOUCH = 1000  # A spike vouches for a like one for this many events,
cdef double VOUCH_BEYOND = 200  # or, if it is beyond the fence, for this many.
cdef double VOID = 1e5  # A target that has become this many times as quiet has a new scale.
cdef double UNKNOWN = 1e6  # Times the score's variance: so much doubt that one event settles it.
cdef double RARE = 0.1  # A term is rare while this much of its prior is left, against the noise.
# A value beyond its fence is believed if its weight is known to 5%, and it is no more deviations
# out than this many times the target's deviation over the long run's usual miss, up to 1,000.
cdef double KNOWN = 20, REACH = 10, MOST_REACH = 1000

# Most of the time goes to the three drifting filters, so after a trial those sleep that do no good:
# all if the blend gains less than GAIN on the long run, and AGILE if its share is less than SAY.
cdef double FIRST_NAP = 100, TRIAL = 256, NAP = 1792, GAIN = 0.003, SAY = 0.05
cdef double MOST_SLEEPY = 20_000  # With more terms waking costs too much, so AGILE never does.


cdef struct Trace:
    double seen_at, pace
    double spike  # The error of the last spike that the term was a rare part of.


cdef struct Era:  # All that starts again when the target's gauge does.
    double age
    double log_r  # That with which the first events count.
    double last, echo
    double noise  # The variance of what no weights could explain, as the target's gauge zooms it.
    double calm, unrest  # The long run's usual miss, and the share of far ones of late.
    double spike, spike_at
    double awake, until  # How many drifting filters are, and the age at which to think again.
    Blend votes, basis_terms


@cython.final
cdef class AutoLinear(Basis):
    tag = "auto-linear/2"

    cdef Member[FILTERS] own
    cdef Era* era
    cdef Gauge* target
    cdef Trace* traces
    cdef double* breadth  # The usual number of terms.
    cdef double[MEMO] votes
    cdef double[FILTERS] scores

    def __init__(self, nonlinear=False):
        cdef Py_ssize_t k
        self.expert_scores, self.n_expert_scores = self.votes, MEMO
        self.members, self.member_count = self.own, FILTERS if nonlinear else BENT
        for k in range(FILTERS):
            self.own[k].widest, self.own[k].priors = DESIGNS[k].widest, DESIGNS[k].priors
        if nonlinear:  # The bends take places in its joint block, though it does not see them.
            self.own[STRAIGHT].widest = DESIGNS[BENT].widest
        super().__init__(nonlinear)

    cdef dict array_sizes(self, Py_ssize_t features):
        cdef Py_ssize_t k
        array_sizes = Basis.array_sizes(self, features) | {
            "era": sizeof(Era) // sizeof(double),
            "target": sizeof(Gauge) // sizeof(double),
            "traces": self.term_room(features) * sizeof(Trace) // sizeof(double),
            "breadth": 1,
        }
        for k in range(self.member_count):
            array_sizes |= self.member_sizes("filter", k, self.own[k].widest, features)
        return array_sizes

    cdef int bind_arrays(self) except -1:
        cdef Py_ssize_t k
        self.era, self.target = <Era*>self.array("era"), <Gauge*>self.array("target")
        self.traces, self.breadth = <Trace*>self.array("traces"), self.array("breadth")
        for k in range(self.member_count):
            self.bind_member(self.own + k, "filter", k)
        return Basis.bind_arrays(self)

    cdef bint is_valid(self) except -1:
        cdef const Era* era = self.era
        counts = is_count(era.age, self.counts.events) and is_count(era.awake, STRAIGHT)
        return counts and Basis.is_valid(self)

    # Predicting

    cdef double score(self, Row row) noexcept nogil:
        self.expand(row)
        return self.vote()

    cdef double vote(self) noexcept nogil:
        self.expect_all(self.own, self.scores)
        return self.combine(self.scores, 1, self.votes)

    cdef inline bint is_awake(self, Py_ssize_t k) noexcept nogil:
        return k < self.era.awake or k >= STRAIGHT

    cdef double term_weight(self, Py_ssize_t term) noexcept nogil:
        cdef double[FILTERS] weights
        cdef double[MEMO] votes
        cdef Py_ssize_t k
        for k in range(self.member_count):
            weights[k] = belief_of(&self.own[k].filter, term).weight
        return self.combine(weights, term == 0, votes)

    cdef inline double combine(self, const double* scores, double one, double* votes) noexcept nogil:
        """Blend the filters' scores for terms whose intercept is `one`, and fill in the votes."""
        cdef const Era* era = self.era
        votes[VOTES], votes[VOTES + 1] = scores[STRAIGHT], scores[BENT] if self.nonlinear else 0
        cdef double long_run = blended(&era.basis_terms, votes + VOTES, 2), z
        votes[SLOW] = long_run + scores[SLOW] if era.awake else long_run
        votes[QUICK] = long_run + scores[QUICK] if era.awake else long_run
        votes[AGILE] = scores[AGILE] if self.is_awake(AGILE) else 0
        votes[LONG_RUN], votes[ECHO] = long_run, long_run + one * era.echo
        votes[LAST], votes[MEAN] = one * era.last, one * self.target.mean
        z = blended(&era.votes, votes, VOTES)
        if not self.is_awake(AGILE):  # It goes along with the others, which neither earns it a say nor costs.
            votes[AGILE] = z
        return long_run if self.long_run else z

    cdef bint extrapolates(self, Py_ssize_t term, double value) noexcept nogil:
        return (
            self.is_known(term)
            and fabs(value) < MOST_REACH
            and fabs(value) * self.era.calm < REACH * deviation_of(self.target)
        )

    cdef bint is_known(self, Py_ssize_t term) noexcept nogil:
        cdef const Filter* straight = &self.own[STRAIGHT].filter
        cdef double doubt = self.unit() * sqrt(variance_of(straight, term)[0])
        return self.era.age >= TELLING and fabs(belief_of(straight, term).weight) > KNOWN * doubt

    cdef inline double unit(self) noexcept nogil:
        """The size of a weight whose variance in the long run is 1."""
        return deviation_of(self.target) / sqrt(self.breadth[0])

    def uses_recent_correction(self):
        return not self.long_run and self.era.age > YOUTH and self.gain() > 0.1

    cdef double gain(self) noexcept nogil:
        """The share of the error that following the recent events saves."""
        cdef const Blend* blend = &self.era.votes
        return 1 - blend.loss / minimum(blend.products[LONG_RUN][LONG_RUN], blend.products[MEAN][MEAN])

    # Learning

    cdef double learn(self, Row row, double y, double sample_weight) noexcept nogil:
        cdef double said = self.score(row), z = said, r, v
        cdef Gain[1] gain
        cdef double[MEMO] cast
        memcpy(cast, self.memo_on_arrival if self.memo_on_arrival else self.votes, sizeof(cast))
        y = clip(y, -VAST, VAST)
        if self.stretched and self.deviations(y - z, 0) > ODD:  # So it was no honest extreme.
            self.suspect = True
        if self.holds_off(row):
            return said
        if self.take_in(row):
            z = self.vote()
        sample_weight, r = self.relative(sample_weight), self.reweigh(self.pace(row.count + 1))
        v = self.look(STRAIGHT, r, gain)
        cdef bint odd = self.deviations(y - z, v / r) > ODD
        if odd and not self.has_cause(y - z, r, gain) and self.is_spike(y, z, v / r):
            self.not_learned = not self.is_believed(y, z, r + v)
            if self.not_learned:
                return said
            v = self.spread_of(STRAIGHT, gain)
        if self.starts_afresh(y):
            self.vote()
            r = self.breadth[0]
            v = self.spread_of(STRAIGHT, gain)
        else:
            self.measure(y, z, v / r)
            self.reblend(y, cast, sample_weight)
        self.teach(y, sample_weight, r, v, gain, odd)
        self.counts.updates += y != said
        return said

    cdef double pace(self, double breadth) noexcept nogil:
        """Note how long each term has been away. Return the noise in the long run's units."""
        cdef double now = self.counts.events, noise = self.era.noise, unexplained = 1
        cdef Trace* trace
        cdef Py_ssize_t i
        for i in range(self.linear_count if self.era.awake else 0):
            trace = self.traces + self.terms.entries[i].slot
            trace.pace = minimum(1 + IDLE_PACE * (now - trace.seen_at - 1), MOST_PACE)
            trace.pace, trace.seen_at = trace.pace if trace.seen_at else 0, now
        self.breadth[0] += (breadth - self.breadth[0]) / minimum(now, BREADTH_MEMORY)
        if self.era.age < SETTLING * self.term_count:
            noise = minimum(noise, 2 * self.era.votes.recent)
            fade(&self.era.votes, 10 * self.era.votes.recent)
            fade(&self.era.basis_terms, 10 * self.era.basis_terms.recent)
        if 0 < noise < self.target.variance:
            unexplained = maximum(noise / self.target.variance, LEAST_NOISE)
        return self.breadth[0] * unexplained

    cdef double reweigh(self, double r) noexcept nogil:
        """The first errors misjudge the noise, so the first events share one r, which is revised."""
        cdef Era* era = self.era
        if era.age >= SETTLING * min(self.term_count, DESIGNS[STRAIGHT].widest):
            return r
        if era.age < 2 * self.term_count:  # So few events would fit, whatever their noise.
            era.log_r += (log(r) - era.log_r) / (era.age + 1)
            return r
        cdef double revision = clip(era.log_r - log(r), -MOST_REVISION, MOST_REVISION)
        if fabs(revision) > LEAST_REVISION:
            trust_past(self, STRAIGHT, exp(revision))
            era.log_r -= revision
            self.vote()
        return exp(era.log_r)

    cdef double look(self, Py_ssize_t k, double r, Gain* gain) noexcept nogil:
        """Let a filter drift, and return the variance of its score."""
        cdef Filter* filter = &self.own[k].filter
        cdef Terms x = self.seen_by(self.own + k)
        cdef double level = DESIGNS[k].level_drift * r, drift = DESIGNS[k].drift * r
        cdef Py_ssize_t i, term
        if k >= STRAIGHT and self.era.unrest > 0.5:
            level = drift = HASTE * r
        elif k >= STRAIGHT:
            if <long long>self.era.age % SELDOM:
                return self.spread_of(k, gain)
            level, drift = SELDOM * level, SELDOM * drift
        variance_of(filter, 0)[0] += level
        for i in range(1, x.count):
            term = x.entries[i].slot
            variance_of(filter, term)[0] += drift * self.traces[term].pace if k < AGILE else drift
        return self.spread_of(k, gain)

    cdef inline double spread_of(self, Py_ssize_t k, Gain* gain) noexcept nogil:
        cdef Member* member = self.own + k
        cdef double v = spread(&member.filter, self.seen_by(member), gain)
        if v < 0:  # Rounding has spoiled P.
            self.doubt(member)
            v = spread(&member.filter, self.seen_by(member), gain)
        return v

    cdef void teach(
        self, double y, double sample_weight, double r, double v, Gain* gain, bint odd
    ) noexcept nogil:
        """Teach each filter. `v` and `gain` are already STRAIGHT's."""
        cdef Era* era = self.era
        cdef double missed = self.update(STRAIGHT, y, r / sample_weight, v, gain)
        cdef Py_ssize_t k
        if self.nonlinear:
            v = self.look(BENT, r, gain)
            missed += era.basis_terms.shares[1] * (self.update(BENT, y, r / sample_weight, v, gain) - missed)
        era.age += 1
        if self.loosens(odd):
            self.vote()
            missed = y - self.votes[LONG_RUN]
        for k in range(<Py_ssize_t>era.awake):
            self.update(k, y if k == AGILE else missed, 1 / sample_weight, self.look(k, 1, gain), gain)
        era.last, era.echo = y, missed
        if self.is_awake(AGILE):
            if era.age >= era.until:
                self.review()
        elif era.age >= era.until or era.age > FIRST_NAP and self.is_alarmed():
            self.wake()

    cdef inline double update(
        self, Py_ssize_t k, double y, double r, double v, const Gain* gain
    ) noexcept nogil:
        """The Kalman update. Return what the filter still misses of y afterwards."""
        cdef double error = y - self.scores[k], shrink = 1 / (r + v)
        if fabs(error) * self.target.zoom < TINY:
            error = 0
        correct(&self.own[k].filter, self.seen_by(self.own + k), gain, error * shrink, shrink)
        return error * (r * shrink)

    cdef inline bint loosens(self, bint odd) noexcept nogil:
        """Looking for twins takes a pass over P, so it is done ever more seldom."""
        cdef long long age = <long long>self.era.age
        cdef bint due = age % (64 if age < 4096 else 4096) == 0
        if not (self.target.variance and (odd or due)):
            return False
        if odd and loosen_sparse(self, STRAIGHT, self.unit()):
            return True
        return due and loosen_measurements(self, STRAIGHT, self.unit())

    cdef void measure(self, double y, double z, double leverage) noexcept nogil:
        """Keep the noise, and watch for a change that the long run would be slow to follow."""
        cdef Era* era = self.era
        cdef double miss = fabs(y - self.votes[LONG_RUN]), memory = maximum(era.age / 4, 1)
        cdef double noise = ((y - z) * self.target.zoom) ** 2 + TINY * TINY
        noise *= maximum(1 / (1 + leverage), LEAST_BLAME)
        if era.age >= YOUTH:
            noise = minimum(noise, SPIKE * SPIKE * self.least_noise())
        era.noise += (noise - era.noise) / minimum(memory, NOISE_MEMORY)
        cdef bint far = era.age >= YOUTH and miss > FAR * era.calm > 0
        if far:
            era.calm *= 1 + HASTE
        elif era.unrest < 2 / RUN:  # Amid a change, the near misses are only luck.
            era.calm += (miss + TINY / self.target.zoom - era.calm) / minimum(memory, CALM_MEMORY)
        era.unrest += (far + TINY - era.unrest) / RUN

    cdef void reblend(self, double y, const double* votes, double sample_weight) noexcept nogil:
        """Judge the votes as they were cast, and let one of them trade, or after news all."""
        cdef Era* era = self.era
        cdef double[MEMO] errors
        cdef double mended
        cdef int k, turn = <long long>era.age % VOTES
        if not era.awake and era.age > AGED and <long long>era.age % SAMPLE:
            return
        for k in range(MEMO):
            errors[k] = clip((y - votes[k]) * self.target.zoom, -1 / TINY, 1 / TINY) + TINY
        cdef bint news = judge(&era.votes, errors, VOTES, sample_weight)
        for k in range(0 if news else turn, VOTES if news else turn + 1):
            if self.is_awake(k):
                trade(&era.votes, VOTES, k)
        if self.nonlinear:
            # Each is judged in the long run's place, as what the other votes mend does not count.
            mended = blended(&era.votes, errors, VOTES) - errors[LONG_RUN]
            errors[VOTES], errors[VOTES + 1] = errors[VOTES] + mended, errors[VOTES + 1] + mended
            judge(&era.basis_terms, errors + VOTES, 2, sample_weight)
            trade(&era.basis_terms, 2, era.basis_terms.shares[1] <= era.basis_terms.shares[0])

    cdef bint starts_afresh(self, double y) noexcept nogil:
        """Count a label in its gauge. If that shows the old scale to be void, begin again."""
        cdef Gauge before = self.target[0]
        cdef Py_ssize_t k
        if observe(self.target, y, self.counts.events) != STALE:
            if self.era.age and self.target.zoom == before.zoom:
                return False
        elif self.era.age > 2 * YOUTH and deviation_of(&before) * self.target.unit < VOID:
            self.target[0], self.target.window_count = before, 0  # It is only a lull.
            return False
        memset(self.era, 0, sizeof(Era))
        memset(self.leeway, 0, self.term_count * sizeof(double))
        for k in range(self.member_count):
            self.begin(self.own + k)
            belief_of(&self.own[k].filter, 0).weight = y if k >= AGILE else 0
        self.era.votes.shares[LAST] = self.era.basis_terms.shares[0] = 1
        self.era.awake, self.era.until = <int>AGILE, FIRST_NAP
        return True

    # Sleep

    cdef inline bint is_alarmed(self) noexcept nogil:
        """Whether the error has risen by about three times what chance would have it."""
        cdef const Era* era = self.era
        return era.votes.recent > 2 * era.votes.loss or era.noise > 1.25 * era.votes.loss

    cdef void wake(self) noexcept nogil:
        """AGILE takes up from the blend's weights, and the other two from nothing."""
        cdef Era* era = self.era
        cdef Py_ssize_t k, term
        if self.is_awake(AGILE) or era.awake and self.term_count > MOST_SLEEPY:
            return
        for term in range(self.term_count):
            belief_of(&self.own[AGILE].filter, term).weight = self.term_weight(term)
            if not era.awake:
                belief_of(&self.own[SLOW].filter, term).weight = 0
                belief_of(&self.own[QUICK].filter, term).weight = self.traces[term].seen_at = 0
        for k in range(<Py_ssize_t>era.awake, STRAIGHT):
            self.scores[k] = self.votes[AGILE] if k == AGILE else 0
            # Asleep it never strayed from the others, which must not make it look free of risk.
            era.votes.products[k][k] += SAY * era.votes.loss
        era.awake, era.until = <int>STRAIGHT, era.age + TRIAL

    cdef void review(self) noexcept nogil:
        cdef Era* era = self.era
        cdef double* shares = era.votes.shares
        cdef Py_ssize_t k
        if self.gain() < GAIN and self.term_count <= MOST_SLEEPY:
            era.awake = 0
        elif shares[AGILE] < SAY:
            era.awake = <int>AGILE
        era.until = era.age + (TRIAL if self.is_awake(AGILE) else clip(era.age / 8, NAP, 8 * NAP))
        for k in range(<Py_ssize_t>era.awake, STRAIGHT):
            shares[LONG_RUN], shares[k] = shares[LONG_RUN] + shares[k], 0

    # Spikes in the label

    cdef inline double least_noise(self) noexcept nogil:
        return maximum(self.era.noise, LEAST_NOISE * self.target.variance)

    cdef inline double deviations(self, double error, double leverage) noexcept nogil:
        return fabs(error) * self.target.zoom / sqrt(self.least_noise() * (1 + leverage))

    cdef inline bint persists(self) noexcept nogil:
        """Whether what the long run misses tends to last, so that jumps are to be believed."""
        return self.era.votes.products[ECHO][ECHO] <= self.era.votes.products[LONG_RUN][LONG_RUN]

    cdef bint is_spike(self, double y, double z, double leverage) noexcept nogil:
        if y != fenced(self.target, y):
            return self.target.count >= TELLING
        return self.era.age >= YOUTH and not self.persists() and self.deviations(y - z, leverage) > SPIKE

    cdef bint is_believed(self, double y, double z, double variance) noexcept nogil:
        """A spike is believed if it follows another, or is like a recent one."""
        cdef Era* era = self.era
        cdef double error = y - z, since = self.counts.events - era.spike_at, span
        cdef double memory = VOUCH if y == fenced(self.target, y) else VOUCH_BEYOND
        cdef bint vouched = alike(error, era.spike) and since < memory
        era.spike, era.spike_at = error, self.counts.events
        if since == 1:
            self.expect_change(UNKNOWN * variance if vouched else 0)
            return True
        if vouched:
            return True
        if self.persists():  # These forget at once, so they can afford to believe it.
            span = self.target.high - self.target.low
            if not span or fabs(error) < SPIKE * span:
                era.last, era.echo = y, y - self.votes[LONG_RUN]
        return False

    cdef void expect_change(self, double level_variance) noexcept nogil:
        """AGILE doubts all its weights. The long run doubts its level, and so keeps the rest."""
        cdef Py_ssize_t i, k
        for k in range(STRAIGHT, self.member_count):
            variance_of(&self.own[k].filter, 0)[0] += level_variance
        self.wake()
        for i in range(self.linear_count):
            variance_of(&self.own[AGILE].filter, self.terms.entries[i].slot)[0] += sqrt(UNKNOWN)

    cdef bint has_cause(self, double error, double r, const Gain* gain) noexcept nogil:
        """Whether a rare term of the row was there at a like spike, however long ago."""
        cdef const Filter* straight = &self.own[STRAIGHT].filter
        cdef double[VOTES] errors
        cdef double g
        cdef bint found = False
        cdef Entry entry
        cdef Py_ssize_t i
        for i in range(1, self.linear_count if self.era.age >= YOUTH else 0):
            entry = self.terms.entries[i]
            if self.kinds[entry.slot] == <int>MEASUREMENT:
                if fabs(entry.value) < ODD or self.is_known(entry.slot):
                    continue
            g = variance_of(straight, entry.slot)[0] * entry.value
            g = gain.g[entry.slot] if entry.slot < straight.width else g
            if g * entry.value * self.breadth[0] > RARE * r:
                found |= alike(error, self.traces[entry.slot].spike)
                self.traces[entry.slot].spike = error
        if found:  # The votes that do not build on the long run will miss it next time too.
            error = clip(error * self.target.zoom, -1 / TINY, 1 / TINY)
            for i in range(VOTES):
                errors[i] = error if i == AGILE or i >= LAST else 0
            warn(&self.era.votes, errors, VOTES)
        return found
