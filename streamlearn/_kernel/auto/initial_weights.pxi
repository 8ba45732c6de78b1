# Starts an `auto` solver from given weights, which are in the input's units.

# A regression's prior for them, until it is estimated. A narrower one would be unlearned then, which
# would inflate weights that it had never shrunk.
cdef double INITIAL_PRIOR = 100


cdef int start_terms(CompactFeatures solver, list weights, list intercepts, double intercept_events) except -1:
    cdef Feature* feature
    cdef RunningStats* stats
    cdef Py_ssize_t slot, score, term
    intercepts = list(intercepts)
    for slot, given in enumerate(weights):
        if given is None:
            continue
        if solver.feature_at(slot) == NULL:
            if not given.is_numeric:
                start_compact(solver, solver.record(slot), given)
                continue
            if not solver.promote(solver.record(slot)):
                raise MemoryError
        # What the feature adds at its mean, beyond what it adds when it is missing.
        presence = [w * given.mean - gap for w, gap in zip(given.weights, given.if_missing)]
        has_indicator = given.is_numeric and any([abs(each) > 1e-9 * abs(gap) for each, gap in zip(presence, given.if_missing)])
        if not solver.reserve(has_indicator, given.is_numeric):
            raise MemoryError
        feature = solver.feature_at(slot)
        feature.first_event, feature.inverse_scale = 1, 1
        if not given.is_numeric:
            feature.inverse_scale, feature.mean = inverse(sparse_scale(given)), sparse_scale(given)
        feature.term = term = solver.add_terms(NUMERIC if given.is_numeric else SPARSE, 1)
        if given.is_numeric:
            feature.numeric = solver.dimensions.n_numeric
            stats = solver.stats_of(feature)
            start_statistics(feature, stats, given)
            stats.indicator = solver.add_terms(SPARSE, 1) if has_indicator else 0
        for score, weight in enumerate(given.weights):
            solver.set_term(term, score, weight / feature.inverse_scale, given.events)
            intercepts[score] += given.if_missing[score] if given.is_numeric else 0
            if has_indicator:
                solver.set_term(<Py_ssize_t>solver.stats_of(feature).indicator, score, presence[score], given.events)
    for score, intercept in enumerate(intercepts):
        solver.set_term(0, score, intercept, intercept_events)
    return 0


cdef int start_compact(CompactFeatures solver, CompactFeature* feature, given) except -1:
    cdef Py_ssize_t term = solver.borrow_term(feature)
    cdef float scale = clip(sparse_scale(given), 1 / FLOAT_RANGE, FLOAT_RANGE)
    for score, weight in enumerate(given.weights):
        solver.set_term(term, score, weight * scale, given.events)
    solver.return_term(feature, term)
    feature[0] = CompactFeature(scale=scale, count=0, first_event=1, mean_square=1)
    solver.n_compact += 1
    return 0


cdef double sparse_scale(given) except -1:
    """The clip bounds show it, if `auto` wrote them."""
    return given.clip[1] / EXTRAPOLATION if 0 < given.clip[1] < HUGE else 1


cdef int start_statistics(Feature* feature, RunningStats* stats, given) except -1:
    stats.centre = given.mean
    stats.clip_low, stats.clip_high = maximum(given.clip[0], -HUGE), minimum(given.clip[1], HUGE)
    if not given.std:
        feature.first_event = AWAITS_SCALE
        return 0
    feature.inverse_scale = inverse(given.std)
    stats.count, stats.variance, stats.is_warmed_up = given.events, 1, 1
    stats.low = stats.clip_low if stats.clip_low > -HUGE else given.mean - given.std
    stats.high = stats.clip_high if stats.clip_high < HUGE else given.mean + given.std
    set_clip_bounds(feature, stats)
    return 0


cdef void find_scale(Standardized solver, Feature* feature, RunningStats* stats, double value) noexcept nogil:
    """Follow the first values of a feature whose weight came without a scale, and keep that weight."""
    cdef double centre, scale, deviation = value - stats.centre
    if not stats.count:
        stats.low = stats.high = value
    stats.count += 1
    stats.low, stats.high = minimum(stats.low, value), maximum(stats.high, value)
    centre = stats.centre + deviation / stats.count
    scale = (stats.high - stats.low) / 3 or 1 / feature.inverse_scale
    solver.on_new_units(
        <Py_ssize_t>feature.term,
        <Py_ssize_t>stats.indicator,
        (centre - stats.centre) * feature.inverse_scale,
        scale * feature.inverse_scale,
    )
    stats.centre, stats.variance = centre, stats.low < stats.high
    feature.inverse_scale, solver.is_stale = inverse(scale), True
    if stats.count >= 2 * WINDOW and stats.low < stats.high:
        feature.first_event, stats.is_warmed_up = 1, 1
        set_clip_bounds(feature, stats)


cdef int start_experts(Experts experts, list weights, list intercepts, double intercept_events) except -1:
    """A regression skips its usual start, which would put the intercept at the first target."""
    cdef TargetStats* targets
    if experts.has_units():
        experts.learned_priors[<int>NUMERIC] = experts.learned_priors[<int>SPARSE] = INITIAL_PRIOR
    start_terms(experts, weights, intercepts, intercept_events)
    if not experts.loss.is_classification:
        targets = experts.targets
        targets.last = experts.filters.weights.mean
        targets.mean = experts.loss.predict(targets.last)
        targets.first.count, targets.next_estimate = WINDOW, 2 * WINDOW
        targets.noise = HUGE  # The first residual replaces this, and is no outlier.
        if experts.loss.has_log_link:  # The mean has a weight, so that a first target of 0 leaves a rate.
            targets.total_weight = WINDOW
            information = experts.loss.derivatives(targets.mean, targets.last).information
            targets.unit = 1 / maximum(information, 1)
            experts.add_to_dispersion(maximum(information, sqrt(information)), information)
    return 0
