# What is kept about the targets: the noise level, the baselines, and what it takes to estimate the
# prior from the data. A classifier's likelihood has no scale, so it uses only `last` and the noise.
#
# Noise levels are kept as standard deviations, so that no square of a target can overflow.

cdef double ESTIMATE_SPACING = 1.5  # The priors are estimated again when the events grow by this.
cdef double WINSORIZED = 2  # In scales. A fifth of the targets may then be outliers on one side.
cdef double SCALE_COLLAPSE = 4  # A young long-run filter may start again if the scale falls by this factor.
cdef double PRIOR_STRENGTH = 2  # In that estimate, the initial prior counts as this many weights.


cdef struct TargetStats:
    double last  # As a score or, for a classifier, as a class.
    double last_residual
    double last_was_skipped  # 1 if the last target was an outlier that only those two have followed.
    double mean
    double noise  # The root mean square of the recent residuals.
    double long_run_noise  # That of all the first filter's innovations.
    double total_weight
    double scale  # The mean absolute error, winsorized. Only a bounded loss uses it.
    double unit  # What the likelihood is multiplied by: 1, or under a log link 1 over the first information.
    Dispersion dispersion
    double next_estimate  # The number of events at which to estimate the priors again.
    Extremes first  # Of the first WINDOW targets.
    LargestOutlier largest_outlier
    double peak_scale  # Since the filters last started.


cdef inline bint is_warmed_up(const TargetStats* targets) noexcept nogil:
    return targets.first.count >= WINDOW


cdef inline bint has_usual_residuals(const TargetStats* targets, double residual) noexcept nogil:
    """Return whether this residual and the recent ones are as small as usual."""
    return residual <= SURPRISING * targets.noise and targets.noise <= (1 + TOLERANCE / 2) * targets.long_run_noise


cdef inline double pearson_residual(Derivatives at, double sample_weight) noexcept nogil:
    """Return the residual scaled to have the same variance in every event."""
    if sample_weight == at.information:
        return at.residual
    return at.residual * sqrt(sample_weight / at.information)


cdef inline double updated_rms(double rms, double value, double rate) noexcept nogil:
    """Return √((1 − rate)·rms² + rate·value²)."""
    cdef double larger = maximum(rms, fabs(value))
    if 1e-100 < larger < 1e100:
        return sqrt((1 - rate) * rms * rms + rate * value * value)
    if not larger:
        return 0
    rms, value = rms / larger, value / larger
    return larger * sqrt((1 - rate) * rms * rms + rate * value * value)


cdef inline double noise_rate(double events) noexcept nogil:
    """The first residuals say little about later ones, so a young model forgets them quickly."""
    return 1 / clip((events - 1) / 4, 1, SHORT_MEMORY)


cdef inline void update_scale(TargetStats* targets, double error, double events) noexcept nogil:
    if is_warmed_up(targets) and targets.scale:
        error = minimum(error, WINSORIZED * targets.scale)
    targets.scale += (error - targets.scale) * noise_rate(events)
    targets.scale = maximum(targets.scale, targets.long_run_noise / MAX_SPEEDUP)


cdef inline void update_noise(TargetStats* targets, double size, double events) noexcept nogil:
    """The noise rises only gradually, so that the residuals after a change go on looking large."""
    if is_warmed_up(targets) and targets.noise:
        size = minimum(size, SURPRISING * targets.noise)
    targets.noise = updated_rms(targets.noise, size, noise_rate(events))
    targets.noise = maximum(targets.noise, targets.long_run_noise / MAX_VARIANCE)


cdef inline void add_innovation(TargetStats* targets, KalmanStep step, double sample_weight) noexcept nogil:
    """An innovation is a residual over its own standard deviation. For squared loss, the sum of
    their squares is ridge regression's objective, so it does not depend on the order of the events.
    """
    if step.downdate > 0:
        targets.long_run_noise = updated_rms(
            targets.long_run_noise,
            step.step / sqrt(step.downdate * sample_weight),
            sample_weight / targets.total_weight,
        )


cdef inline void update_last(TargetStats* targets, Loss loss, double y, double fitted) noexcept nogil:
    """The last target follows a jump even if it was an outlier, up to the long-run filter's bound."""
    cdef double bound = OUTLIER * targets.long_run_noise, as_score = y
    if loss.has_log_link:  # A target of 0 has no finite score.
        as_score = loss.link(y + targets.mean / OUTLIER)
    targets.last_residual = clip(as_score - fitted, -bound, bound)
    targets.last = fitted + targets.last_residual


cdef bint estimate_priors(FilterBank bank, TargetStats* targets) noexcept nogil:
    """Set the first filter's prior for each kind of term by maximising the evidence.

    This is MacKay's update, as in scikit-learn's BayesianRidge: the sum of the squared weights over
    their effective number. So data with little noise is hardly shrunk, and useless terms are.
    Return whether any prior has changed.
    """
    cdef Filter* filter = bank.filters
    cdef double[N_KINDS] squares, effective
    cdef double noise = targets.long_run_noise, old, new
    cdef const CompactEstimates* compact
    cdef Py_ssize_t kind, slot, term, n_terms = <Py_ssize_t>bank.dimensions.n_terms
    cdef bint has_changed = False
    if not noise:
        return False
    for kind in range(N_KINDS):
        squares[kind], effective[kind] = PRIOR_STRENGTH * PRIOR_BY_KIND[kind], PRIOR_STRENGTH
    for term in range(1, n_terms):
        kind = <Py_ssize_t>bank.kinds[term]
        old = bank.prior(0, term)
        if old:
            squares[kind] += (estimate_of(filter, term).mean / noise) ** 2 / bank.experts[0].prior
            effective[kind] += maximum(1 - variance_of(filter, term)[0] / old, 0)
    for slot in range(bank.n_direct, bank.n_features):
        compact = estimates_of(bank.record(slot), 0)
        if compact.variances[0]:
            squares[<int>SPARSE] += (compact.means[0] * bank.compact_unit[0] / noise) ** 2 / bank.experts[0].prior
            effective[<int>SPARSE] += maximum(1 - compact.variances[0] / bank.prior_of_kind(0, SPARSE), 0)
    for kind in range(1, N_KINDS):
        old, new = bank.learned_priors[kind], minimum(squares[kind] / effective[kind], MAX_VARIANCE)
        if not has_moved(0, new / old, TOLERANCE):  # A change costs a pass over P for each term.
            continue
        for term in range(1, n_terms):
            if bank.kinds[term] == kind:
                bank.replace_prior(0, 0, term, bank.prior(0, term), bank.experts[0].prior * new)
        for slot in range(bank.n_direct, bank.n_features if kind == SPARSE else 0):
            if estimates_of(bank.record(slot), 0).variances[0]:
                term = bank.borrow_term(bank.record(slot))
                bank.replace_prior(0, 0, term, bank.prior(0, term), bank.experts[0].prior * new)
                bank.return_term(bank.record(slot), term)
        bank.learned_priors[kind], has_changed = new, True
    return has_changed
