# A weighted mean of the experts' scores, with the weights that have had the least recent loss.
#
# Let e hold the experts' errors on one event, in units of the noise, and let E be the sum of e·eᵀ
# with older events discounted. The weights m add up to 1, so the mixture's squared error is mᵀ·E·m,
# and coordinate descent minimises that. Other losses use the same with working responses for
# targets, as in iteratively reweighted least squares.

cdef enum:  # The experts. The Kalman filters come first.
    MEAN = INTERLEAVED  # The mean target, or the share of each class.
    LAST  # The last target.
    LAST_RESIDUAL  # The first filter plus its last residual. Only regression has this.
    NAIVE_BAYES  # Only classification has this.
    N_EXPERTS

cdef double MIXTURE_MEMORY = 1000  # In events.
cdef double MAX_SPEEDUP = 200  # A large residual makes old events fade at most this much faster.
cdef double MIXTURE_PRIOR = 5  # A ridge penalty on the weight of each expert but the first.


cdef struct Mixture:
    double weights[N_EXPERTS]
    double errors[N_EXPERTS][N_EXPERTS]  # E.
    double loss  # The root mean square of its own recent deviance residuals.


cdef void start_mixture(Mixture* mixture) noexcept nogil:
    cdef int k
    memset(mixture, 0, sizeof(Mixture))
    mixture.weights[0] = 1
    for k in range(1, N_EXPERTS):
        mixture.errors[k][k] = MIXTURE_PRIOR


cdef inline double mix(const double* weights, const double* scores) noexcept nogil:
    cdef double even = 0, odd = 0
    cdef int k
    for k in range(0, N_EXPERTS, 2):
        even += weights[k] * scores[k]
        odd += weights[k + 1] * scores[k + 1]
    return even + odd


cdef inline void add_errors(Mixture* mixture, const double* errors, double surprise, double events) noexcept nogil:
    """Older events are discounted by `surprise`, the mixture's own residual over a usual one.

    So it forgets quickly after a change, and slowly while a rare class gives it little to go on.
    """
    cdef double memory = minimum(events, MIXTURE_MEMORY)
    cdef double discount = memory / (memory + minimum(surprise * surprise, MAX_SPEEDUP))
    cdef double[N_EXPERTS] e
    cdef int j, k
    for k in range(N_EXPERTS):  # The products must neither overflow nor fade to slow subnormals.
        e[k] = clip(errors[k], -1e100, 1e100) + 1e-100
    for j in range(N_EXPERTS):
        for k in range(N_EXPERTS):
            mixture.errors[j][k] = discount * mixture.errors[j][k] + e[j] * e[k]


cdef void descend(Mixture* mixture, int members, bint may_sharpen) noexcept nogil:
    """Move weight between each expert and the leader, as far as that lowers the error.

    `members` has a bit for each expert that takes part. No weight goes below 0, except that with
    `may_sharpen` the mean's may go down to −1, which calibrates probabilities that are too timid.
    """
    cdef double* weights = mixture.weights
    cdef const double* own
    cdef const double* leaders
    cdef double slope, curvature, amount, floor
    cdef int j, k, leader = 0
    for k in range(N_EXPERTS):
        leader = k if weights[k] > weights[leader] else leader
    leaders = mixture.errors[leader]
    for k in range(N_EXPERTS):
        own = mixture.errors[k]
        curvature = own[k] - 2 * own[leader] + leaders[leader]
        if members >> k & 1 and curvature > 1e-12 * own[k]:  # Or else they differ only by rounding.
            slope = 0
            for j in range(N_EXPERTS):
                slope += (leaders[j] - own[j]) * weights[j]
            floor = -1 if may_sharpen and k == MEAN else 0
            amount = clip(slope / curvature, floor - weights[k], weights[leader])
            weights[k] += amount
            weights[leader] -= amount
