# `auto` for the perceptron. It has no likelihood, so its experts are perceptrons and not filters.
#
# Four perceptrons with a margin of 1 learn every event, on standardized terms. Each also has an
# averaged version. Of those eight, the one with the fewest recent mistakes predicts.

cdef enum:
    N_PERCEPTRONS = 4
    N_ADAGRAD = 2  # The first two take AdaGrad steps, and the others constant ones.
    N_VOTERS = 8  # The perceptrons, and then their averaged versions.

cdef double[N_PERCEPTRONS] RATES = [0.1, 0.5, 1, 0.3]
# On real streams it is often the threshold that drifts, so the intercept moves faster.
cdef double[N_PERCEPTRONS] INTERCEPT_RATES = [0.4, 0.5, 24, 4]
cdef double MISTAKE_MEMORY = 500  # In events.


cdef struct PerceptronWeights:  # Of one term.
    double weights[N_PERCEPTRONS]
    double offsets[N_PERCEPTRONS]  # For the averages, as in the averaged perceptron.
    double squares[N_ADAGRAD]  # The sum of the squared gradients.


cdef struct CompactPerceptronWeights:  # The same, in a compact record.
    float weights[N_PERCEPTRONS]
    float offsets[N_PERCEPTRONS]
    float squares[N_ADAGRAD]


ctypedef fused AnyPerceptronWeights:
    PerceptronWeights
    CompactPerceptronWeights


cdef struct Mistakes:
    double ages[N_PERCEPTRONS]  # The events since each perceptron started.
    double recent[N_VOTERS]
    double usual  # The long-run mean of the leader's recent mistakes.


cdef inline double total_of_ages(double age) noexcept nogil:
    """In an average, the weights after event t count t times. This is the sum of those counts."""
    return age * (age + 1) / 2


cdef inline void forget_weight(AnyPerceptronWeights* term, Py_ssize_t k) noexcept nogil:
    term.weights[k] = term.offsets[k] = 0
    if k < N_ADAGRAD:
        term.squares[k] = 0


cdef inline void add_weights(PerceptronWeights* total, AnyPerceptronWeights* term, double value) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(N_PERCEPTRONS):
        total.weights[k] += term.weights[k] * value
        total.offsets[k] += term.offsets[k] * value


cdef inline void step_weight(
    AnyPerceptronWeights* term, Py_ssize_t k, double rate, double gradient, double earlier
) noexcept nogil:
    cdef double step = rate * gradient
    if k < N_ADAGRAD:
        term.squares[k] += gradient * gradient
        step /= sqrt(1 + term.squares[k])
    term.weights[k] += step
    term.offsets[k] += earlier * step


cdef inline CompactPerceptronWeights* perceptrons_of(const CompactFeature* feature) noexcept nogil:
    return <CompactPerceptronWeights*>weights_of(feature)


@cython.final
cdef class AutoPerceptron(CompactFeatures):
    tag = "auto-perceptron/3"

    cdef PerceptronWeights* table  # By term.
    cdef Mistakes* mistakes
    cdef double[N_VOTERS] scores

    def __init__(self):
        self.expert_scores, self.n_expert_scores = self.scores, N_VOTERS
        super().__init__()

    cdef double score(self, Row row) noexcept nogil:
        self.read(row)
        self.transform(False)
        self.score_terms()
        return self.scores[self.leader()]

    cdef void score_terms(self) noexcept nogil:
        cdef PerceptronWeights total = self.table[0]
        cdef Py_ssize_t i, k
        for i in range(1, self.terms.count):
            add_weights(&total, self.table + self.terms.entries[i].slot, self.terms.entries[i].value)
        for i in range(self.compact.count):
            add_weights(&total, perceptrons_of(self.compact.terms[i].feature), self.compact.terms[i].value)
        for k in range(N_VOTERS):
            self.scores[k] = self.weight_of(&total, k)

    cdef inline double weight_of(self, const PerceptronWeights* term, Py_ssize_t voter) noexcept nogil:
        cdef Py_ssize_t k = voter % N_PERCEPTRONS
        if voter < N_PERCEPTRONS:
            return term.weights[k]
        return term.weights[k] - term.offsets[k] / maximum(1, total_of_ages(self.mistakes.ages[k]))

    cdef Py_ssize_t leader(self) noexcept nogil:
        """The long-run weights are the best of the averaged versions."""
        cdef Py_ssize_t k, best = N_PERCEPTRONS if self.long_run else 0
        for k in range(best + 1, N_VOTERS):
            if self.mistakes.recent[k] < self.mistakes.recent[best]:
                best = k
        return best

    cdef double term_weight(self, Py_ssize_t term, Py_ssize_t class_index) noexcept nogil:
        return self.weight_of(self.table + term, self.leader())

    cdef double learn(self, Row row, double y, double sample_weight) noexcept nogil:
        return self.learn_delayed(row, y, sample_weight, self.scores)

    cdef double learn_delayed(
        self, Row row, double y, double sample_weight, const double* expert_scores
    ) noexcept nogil:
        cdef double z = self.score(row), sign = 2 * y - 1
        cdef Py_ssize_t k, leading = self.leader() % N_PERCEPTRONS
        sample_weight = self.observe_row(sample_weight)
        self.not_learned = False  # A step does not grow with the error, so clipping is protection enough.
        self.count_mistakes(y, sample_weight, expert_scores)
        if self.is_stale:
            self.transform(False)
            self.score_terms()
        for k in range(N_PERCEPTRONS):
            if sign * self.scores[k] <= 1:
                self.step(k, sample_weight * sign)
                self.counts.updates += k == leading
            self.mistakes.ages[k] += 1
        self.restart_after_change()
        return z

    cdef void step(self, Py_ssize_t k, double residual) noexcept nogil:
        cdef const Entry* terms = self.terms.entries
        cdef const CompactTerm* compact = self.compact.terms
        cdef double earlier = total_of_ages(self.mistakes.ages[k])
        cdef Py_ssize_t i
        for i in range(self.terms.count):
            step_weight(
                self.table + terms[i].slot, k, RATES[k] if i else INTERCEPT_RATES[k], residual * terms[i].value, earlier
            )
        for i in range(self.compact.count):
            step_weight(perceptrons_of(compact[i].feature), k, RATES[k], residual * compact[i].value, earlier)

    cdef void count_mistakes(self, double y, double sample_weight, const double* scores) noexcept nogil:
        cdef double* recent = self.mistakes.recent
        cdef Py_ssize_t k
        for k in range(N_VOTERS):
            # The tiny term keeps a count from fading into subnormal floats, which are slow.
            recent[k] += sample_weight * ((scores[k] >= 0) != y) + 1e-200 - recent[k] / MISTAKE_MEMORY

    cdef void restart_after_change(self) noexcept nogil:
        """When the leader's mistakes double, the stream has changed, and large weights turn slowly.

        So half of the perceptrons start again. The others stay, in case the change does not last.
        """
        cdef Mistakes* mistakes = self.mistakes
        cdef double fewest = mistakes.recent[self.leader()]
        cdef Py_ssize_t k, term, slot
        mistakes.usual += (fewest - mistakes.usual) / minimum(1 + self.counts.events / 8, 4 * MISTAKE_MEMORY)
        if fewest <= 2 * mistakes.usual + 20:
            return
        for k in range(1, 3):
            for term in range(<Py_ssize_t>self.dimensions.n_terms):
                forget_weight(self.table + term, k)
            for slot in range(self.n_direct, self.n_features):
                forget_weight(perceptrons_of(self.record(slot)), k)
            mistakes.ages[k] = 0
            mistakes.recent[k] = mistakes.recent[N_PERCEPTRONS + k] = fewest
        mistakes.usual = fewest

    # Following the terms. Weights stay as they are when a centre or a scale moves, because a
    # perceptron's steps do not shrink with experience, and it soon makes up the difference.

    cdef bint is_significant(self, Py_ssize_t term) noexcept nogil:
        return fabs(self.term_weight(term, 0)) > 1  # The margin.

    cdef void on_reset(self, Py_ssize_t term) noexcept nogil:
        memset(self.table + term, 0, sizeof(PerceptronWeights))

    cdef void on_new_units(self, Py_ssize_t term, Py_ssize_t onto, double amount, double factor) noexcept nogil:
        cdef Py_ssize_t k
        for k in range(N_PERCEPTRONS):
            self.table[onto].weights[k] += amount * self.table[term].weights[k]
            self.table[onto].offsets[k] += amount * self.table[term].offsets[k]
            self.table[term].weights[k] *= factor
            self.table[term].offsets[k] *= factor

    cdef void set_term(self, Py_ssize_t term, Py_ssize_t score, double weight, double events) noexcept:
        cdef Py_ssize_t k
        for k in range(N_PERCEPTRONS):
            self.table[term].weights[k] = weight
        for k in range(N_ADAGRAD):
            self.table[term].squares[k] = events

    # Compact features

    cdef Py_ssize_t n_weight_floats(self) noexcept:
        return sizeof(CompactPerceptronWeights) // sizeof(float)

    cdef void unpack(self, const CompactFeature* feature, Py_ssize_t term) noexcept nogil:
        cdef size_t i
        for i in range(sizeof(PerceptronWeights) // sizeof(double)):
            (<double*>(self.table + term))[i] = weights_of(feature)[i]

    cdef void pack(self, CompactFeature* feature, Py_ssize_t term) noexcept nogil:
        cdef size_t i
        for i in range(sizeof(PerceptronWeights) // sizeof(double)):
            weights_of(feature)[i] = clip((<double*>(self.table + term))[i], -FLOAT_RANGE, FLOAT_RANGE)
        self.on_reset(term)

    cdef double compact_weight(self, CompactFeature* feature, Py_ssize_t class_index) noexcept nogil:
        cdef PerceptronWeights term
        memset(&term, 0, sizeof(PerceptronWeights))
        add_weights(&term, perceptrons_of(feature), 1)
        return self.weight_of(&term, self.leader())

    # State

    cdef dict array_sizes(self, Py_ssize_t n_features):
        return CompactFeatures.array_sizes(self, n_features) | {
            "mistakes": sizeof(Mistakes) // sizeof(double),
            "weights": self.term_room(n_features) * sizeof(PerceptronWeights) // sizeof(double),
        }

    cdef int bind_arrays(self) except -1:
        self.mistakes = <Mistakes*>self.array("mistakes")
        self.table = <PerceptronWeights*>self.array("weights")
        return CompactFeatures.bind_arrays(self)
