# The standard errors of the long-run weights, from a long-run filter's posterior.

from libc.math cimport NAN, hypot


cdef double standard_error(Experts experts, const double* mixture, Py_ssize_t score, Row terms) noexcept:
    """Return the root mean square error of a weighted sum of the mixture's weights.

    The filter that is least sure of the sum has shrunk it least, so its posterior is used. A
    mixture that departs from that filter's mean adds the distance. Beyond a filter's full block,
    nothing is known of how the weights correlate.
    """
    cdef Gain gain
    cdef double[N_EXPERTS] weights
    cdef double variance, largest = 0, bias = 0, noise = experts.targets.long_run_noise
    cdef Py_ssize_t i, k, widest = 0
    for k in range(experts.n_filters):
        if experts.drifts(k):
            continue
        for i in range(terms.count):
            if terms.entries[i].slot >= experts.filter(score, k).width:
                return NAN
        variance = score_variance(experts.filter(score, k), SparseVector(terms.entries, terms.count), &gain)
        if variance > largest:
            largest, widest = variance, k
    for i in range(terms.count):
        experts.weigh_term(terms.entries[i].slot, score, weights)
        bias += terms.entries[i].value * (mix(mixture, weights) - weights[widest])
    return hypot(sqrt(largest) * (1 if experts.loss.is_classification else noise), bias)


cdef object long_run_standard_errors(Experts experts, const double* mixture, Py_ssize_t score):
    """As `Solver.standard_errors`. The intercept is a sum of weights, as in `Standardized.bias`."""
    cdef const Feature* feature
    cdef const RunningStats* stats
    cdef Row alone = Row(), intercept = Row()
    cdef Py_ssize_t slot
    if experts.counts.events < WINDOW:
        return None
    alone.reserve(1)
    intercept.reserve(<Py_ssize_t>experts.dimensions.n_terms)
    intercept.push(0, 1)
    errors = [NAN] * experts.n_features
    for slot in range(experts.n_features):
        feature = experts.feature_at(slot)
        if not (feature != NULL and feature.term and has_scale(feature)):
            continue
        alone.count = 0
        alone.push(<Py_ssize_t>feature.term, 1)
        errors[slot] = standard_error(experts, mixture, score, alone) * feature.inverse_scale
        if feature.numeric:
            stats = experts.stats_of(feature)
            intercept.push(<Py_ssize_t>feature.term, -stats.centre * feature.inverse_scale)
            if stats.indicator:
                intercept.push(<Py_ssize_t>stats.indicator, 1)
    return errors, standard_error(experts, mixture, score, intercept)
