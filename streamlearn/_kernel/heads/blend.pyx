"""The blend of some predictors that has the least recent squared error.

The shares s are at least 0 and add up to 1. With E the recent mean of e·eᵀ, where e holds the
predictors' errors, the blend's squared error is sᵀ·E·s. `judge` keeps E, and `trade` takes an exact
step down that bowl. A predictor that is poor alone still gets a share if it errs the other way.
"""

from libc.math cimport INFINITY, copysign, sqrt

from streamlearn._kernel.solver cimport clip, maximum, minimum

cdef double MEMORY = 1000  # Events. Fitting the shares costs about one part in this many.
cdef double LATELY = 25  # The events that `recent` remembers.
cdef double FAR = 5  # In deviations.
cdef double NEWS = 0.01  # An event that makes up this much of the loss may move every share.


cdef bint judge(Blend* blend, const double* errors, int count, double sample_weight) noexcept nogil:
    """Take in an event's errors, none of which may be 0. Return whether they are news.

    An outlier must not settle the shares for long. So what all the predictors missed counts only up
    to FAR, and so does what the blend alone missed, unless it has missed nearly as much before.
    """
    cdef double[MOST_VOTES] told
    cdef double least = errors[0], most = errors[0], shared, limit = INFINITY, miss, rate, say = 1
    cdef int k
    if blend.age > LATELY:
        limit = FAR * FAR * blend.loss
    for k in range(count):
        least, most = minimum(least, errors[k]), maximum(most, errors[k])
    shared = clip(0, least, most)
    shared = shared - copysign(sqrt(limit), shared) if shared * shared > limit else 0
    for k in range(MOST_VOTES):
        told[k] = errors[k] - shared if k < count else 0
    miss, limit = blended(blend, told, count) ** 2, maximum(limit, FAR * blend.worst)
    if miss > limit > 0:
        say = limit / miss
    blend.worst = maximum(miss, blend.worst * (1 - 1 / MEMORY))
    blend.age += 1
    blend.recent += (say * miss - blend.recent) / clip(blend.age / 4, 1, LATELY)
    # The first errors say least about later ones, so they fade faster than in a plain mean.
    rate = minimum(sample_weight / minimum((blend.age + 1) / 2, MEMORY), 1)
    blend.loss += rate * (say * miss - blend.loss)
    record(blend, told, count, 1 - rate, rate * say)
    return rate * say * miss > NEWS * blend.loss


cdef void fade(Blend* blend, double most) noexcept nogil:
    """Scale the errors so far down, if that is what it takes for the loss to be at most this."""
    cdef int j, k
    if blend.loss > most > 0:
        for j in range(MOST_VOTES):
            for k in range(MOST_VOTES):
                blend.products[j][k] *= most / blend.loss
        blend.loss = most


cdef void warn(Blend* blend, const double* errors, int count) noexcept nogil:
    """Take in the errors of an event that is expected to come again, however large they are."""
    record(blend, errors, count, 1, 1 / clip(blend.age, 1, MEMORY))


cdef inline void record(
    Blend* blend, const double* errors, int count, double keep, double take
) noexcept nogil:
    cdef double[MOST_VOTES] own  # A copy, which the compiler knows that E cannot overlap.
    cdef int j, k
    for k in range(MOST_VOTES):
        own[k] = errors[k] if k < count else 0
    for j in range(count):
        for k in range(MOST_VOTES):
            blend.products[j][k] = keep * blend.products[j][k] + take * own[j] * own[k]


cdef void trade(Blend* blend, int count, int k) noexcept nogil:
    """Move as much share between predictor k and the leader as lowers the error."""
    cdef const double* its = blend.products[k]
    cdef const double* leaders
    cdef double slope = 0, curvature, amount
    cdef int j, leader = 0
    for j in range(count):
        leader = j if blend.shares[j] > blend.shares[leader] else leader
    leaders = blend.products[leader]
    for j in range(count):
        slope += (leaders[j] - its[j]) * blend.shares[j]
    curvature = its[k] - 2 * its[leader] + leaders[leader]
    if curvature > 1e-12 * its[k]:  # Or it is only rounding that tells the two apart.
        amount = clip(slope / curvature, -blend.shares[k], blend.shares[leader])
        blend.shares[k] += amount
        blend.shares[leader] -= amount
