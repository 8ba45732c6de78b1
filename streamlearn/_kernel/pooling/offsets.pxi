# A key's offset is a random intercept: a Kalman filter of one weight, whose prior all keys share.
#
# The key keeps only its evidence, so that a better estimate of the prior serves every key at once:
#
#     offset = (total + prior precision · prior mean) / (precision + prior precision)

cdef double FIRST_PRECISION = 3  # Of the prior, in events.
cdef double MIN_PRECISION = 1e-6, MAX_PRECISION = 1e9
cdef double PRIOR_MEMORY = 200  # In events for the gradient's size, and in keys for the mean.
cdef double MIN_PRIOR_RATE = 0.02
# Evidence fades as its age to this power, since it was measured against an older shared solver.
cdef double OFFSET_FADING = 0.5


cdef struct Offset:
    double precision, total


cdef struct OffsetPrior:
    double mean, mean_weight
    double precision, n_steps, mean_square_gradient


cdef inline double offset_variance(const Offset* offset, const OffsetPrior* prior) noexcept nogil:
    return 1 / (offset.precision + prior.precision)


cdef inline double offset_mean(const Offset* offset, const OffsetPrior* prior) noexcept nogil:
    return (offset.total + prior.precision * prior.mean) * offset_variance(offset, prior)


cdef inline void update_offset(
    Offset* offset, const OffsetPrior* prior, Loss loss, double y, double z, double weight, double events
) noexcept nogil:
    """Learn an event whose score, with the offset, was z. The key has had `events` before."""
    cdef double v = offset_variance(offset, prior), fading = 1 - OFFSET_FADING / (events + 2)
    cdef double move = clip(loss.kalman_step(y, z, v, weight).step * v, -HUGE, HUGE)
    cdef double mean = offset_mean(offset, prior) + move
    cdef double precision = offset.precision + minimum(weight * loss.derivatives(y, z + move).information, HUGE)
    offset.total = fading * (mean * (precision + prior.precision) - prior.precision * prior.mean)
    offset.precision = fading * precision


cdef inline double prior_gradient(const Offset* offset, const OffsetPrior* prior, double residual) noexcept nogil:
    """Return how fast an event's loss falls as the log of the prior's variance rises."""
    cdef double pull = prior.precision * offset_variance(offset, prior)
    return clip(residual * (offset_mean(offset, prior) - prior.mean) * pull, -HUGE, HUGE)


cdef inline void update_prior_precision(OffsetPrior* prior, double gradient) noexcept nogil:
    """Take a step of RMSprop, so that offsets are shrunk as far as makes them predict best."""
    if not gradient * gradient:
        return
    prior.n_steps += 1
    prior.mean_square_gradient += (gradient * gradient - prior.mean_square_gradient) / minimum(prior.n_steps, PRIOR_MEMORY)
    if prior.mean_square_gradient > 0:
        gradient = clip(gradient / sqrt(prior.mean_square_gradient), -3, 3)
        gradient *= maximum(2 / sqrt(prior.n_steps + 16), MIN_PRIOR_RATE)
        prior.precision = clip(prior.precision * exp(-gradient), MIN_PRECISION, MAX_PRECISION)


cdef inline void update_prior_mean(OffsetPrior* prior, const Offset* offset, double weight) noexcept nogil:
    prior.mean_weight = minimum(prior.mean_weight + weight, PRIOR_MEMORY)
    prior.mean += (offset_mean(offset, prior) - prior.mean) * weight / (prior.mean_weight + 1)
