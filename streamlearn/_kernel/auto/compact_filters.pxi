# The diagonal Kalman filter of kalman.pyx, for the weights in compact records.
#
# Each loop over the INTERLEAVED filters compiles to a few vector instructions. A score's estimates stay
# at zeros until it learns from the feature, so with many classes most take no room in a checkpoint.


cdef struct CompactEstimates:
    float means[INTERLEAVED]  # In the solver's `compact_unit`.
    float variances[INTERLEAVED]  # 0 stands for the prior.


cdef struct CompactStep:  # What one event does to each filter of one score.
    double drifts[INTERLEAVED]
    double v[INTERLEAVED]  # The compact terms' part.
    double a[INTERLEAVED]
    double b[INTERLEAVED]  # It is 0 for a filter that does not learn from the event.


cdef inline CompactEstimates* estimates_of(const CompactFeature* feature, Py_ssize_t score) noexcept nogil:
    return <CompactEstimates*>weights_of(feature) + score


cdef inline void add_compact_scores(CompactVector x, Py_ssize_t score, double unit, double* scores) noexcept nogil:
    cdef double[INTERLEAVED] sums = [0, 0, 0, 0]
    cdef const float* means
    cdef Py_ssize_t i, k
    for i in range(x.count):
        means = estimates_of(x.terms[i].feature, score).means
        for k in range(INTERLEAVED):
            sums[k] += means[k] * x.terms[i].value
    for k in range(INTERLEAVED):
        scores[k] += unit * sums[k]


cdef void start_compact_step(CompactVector x, Py_ssize_t score, const double* priors, CompactStep* step) noexcept nogil:
    """Fill in v, given the drifts, and leave each term's variances for `update_compact`."""
    cdef float[INTERLEAVED] prior, own, sums = [0, 0, 0, 0]
    cdef float square, v_per_drift = 0
    cdef Py_ssize_t i, k
    for k in range(INTERLEAVED):
        prior[k] = priors[k]
    for i in range(x.count):
        own = estimates_of(x.terms[i].feature, score).variances
        for k in range(INTERLEAVED):
            x.terms[i].variances[k] = own[k] if own[k] else prior[k]
    for i in range(x.count):
        square = x.terms[i].value * x.terms[i].value
        v_per_drift += x.terms[i].drift_factor * square
        for k in range(INTERLEAVED):
            sums[k] += x.terms[i].variances[k] * square
    for k in range(INTERLEAVED):
        step.v[k] = sums[k] + step.drifts[k] * v_per_drift


cdef extern from * nogil:
    """
    /* Unrolled, as Cython's loops are, this would be vectorised only in part. */
    static inline void update_four(
        float* restrict means, float* restrict variances, const float* restrict before, const float* restrict drifts,
        const float* restrict a, const float* restrict b, float value, float drift_factor, float least
    ) {
        #pragma GCC unroll 1
        for (int k = 0; k < 4; k++) {
            float variance = before[k] + drifts[k] * drift_factor, g = variance * value, old = variances[k];
            means[k] += a[k] * g;
            variance -= b[k] * g * g;
            variance = variance > least ? variance : least;
            variances[k] = b[k] ? variance : old;
        }
    }
    """
    void update_four(
        float* means, float* variances, const float* before, const float* drifts,
        const float* a, const float* b, float value, float drift_factor, float least
    )


cdef void update_compact(CompactVector x, Py_ssize_t score, const CompactStep* step) noexcept nogil:
    cdef float[INTERLEAVED] drifts, a, b
    cdef float least = 1 / FLOAT_RANGE
    cdef CompactEstimates* own
    cdef const CompactTerm* term
    cdef Py_ssize_t i, k
    for k in range(INTERLEAVED):
        drifts[k], a[k], b[k] = step.drifts[k], step.a[k], step.b[k] and clip(step.b[k], least, FLOAT_RANGE)
    for i in range(x.count):
        term = x.terms + i
        own = estimates_of(term.feature, score)
        update_four(own.means, own.variances, term.variances, drifts, a, b, term.value, term.drift_factor, least)
