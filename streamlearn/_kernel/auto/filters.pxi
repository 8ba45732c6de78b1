# Keeps a Kalman filter for each expert and each score, in step with the terms and the classes.

from libc.string cimport memset

from streamlearn._errors import PastLimit

MAX_WEIGHTS = 10_000_000  # Classes times features. It keeps a model to about 1 GB.

# An expert's prior is multiplied by these, by the kind of term. Most products matter little.
cdef double[N_KINDS] PRIOR_BY_KIND = [1, 1, 1, 0.3, 0.1]
cdef double MAX_VARIANCE = 1e8  # With more, P would lose too many digits to rounding.
# An event costs its terms times the full block's width. So a block stops at this width if rows
# have more than half as many features. With `nonlinear`, the basis's expert has at least this.
cdef Py_ssize_t USUAL_WIDTH = 256
cdef Py_ssize_t LARGE_WIDTH = 64


cdef struct ExpertSettings:  # As in experts.py.
    double prior, intercept_prior, drift, intercept_drift
    Py_ssize_t width
    bint uses_basis


cdef class FilterBank(Expanded):
    cdef readonly Loss loss
    cdef ExpertSettings[INTERLEAVED] experts
    cdef Py_ssize_t n_filters  # For each score.
    cdef Py_ssize_t n_scores
    cdef Filter* filters  # INTERLEAVED for each score in turn.
    cdef ClassCounts** class_counts
    cdef double* learned_priors  # The first expert's, by kind, in place of PRIOR_BY_KIND.
    cdef double* compact_unit  # Of the weights in compact records, whose range is narrow. It starts at 0.
    cdef Py_ssize_t first_count  # Where the classes' counts begin among a record's weights.

    def __init__(self, Loss loss not None, nonlinear):
        cdef Py_ssize_t k
        self.loss, self.nonlinear, self.n_filters = loss, nonlinear, len(loss.experts)
        if not 0 < self.n_filters <= INTERLEAVED:
            raise ValueError(f"a loss needs 1 to {INTERLEAVED} experts")
        for k, (prior, intercept_prior, drift, intercept_drift, width, basis) in enumerate(loss.experts):
            width = max(width, USUAL_WIDTH) if basis and nonlinear else width
            self.experts[k] = ExpertSettings(prior, intercept_prior, drift, intercept_drift, width, basis)
        super().__init__()
        self.reset_filters()

    def __dealloc__(self):
        free(self.filters)
        free(self.class_counts)

    @cython.final
    cdef inline Filter* filter(self, Py_ssize_t score, Py_ssize_t k) noexcept nogil:
        return self.filters + score * INTERLEAVED + k

    @cython.final
    cdef inline bint drifts(self, Py_ssize_t k) noexcept nogil:
        return self.experts[k].intercept_drift > 0

    @cython.final
    cdef inline SparseVector terms_for(self, Py_ssize_t k) noexcept nogil:
        cdef Py_ssize_t count = self.terms.count if self.experts[k].uses_basis else self.n_linear_terms
        return SparseVector(self.terms.entries, count)

    @cython.final
    cdef double prior(self, Py_ssize_t k, Py_ssize_t term) noexcept nogil:
        return self.prior_of_kind(k, <int>self.kinds[term])

    @cython.final
    cdef inline double prior_of_kind(self, Py_ssize_t k, int kind) noexcept nogil:
        if kind == INTERCEPT:
            return self.experts[k].intercept_prior
        if kind >= HINGE and not self.experts[k].uses_basis:
            return 0  # So its weight stays 0.
        return self.experts[k].prior * (self.learned_priors[kind] if k == 0 else PRIOR_BY_KIND[kind])

    @cython.final
    cdef void reset_filters(self) noexcept nogil:
        cdef Py_ssize_t term, slot
        memcpy(self.learned_priors, PRIOR_BY_KIND, sizeof(PRIOR_BY_KIND))
        for term in range(<Py_ssize_t>self.dimensions.n_terms):
            self.on_reset(term)
        for slot in range(self.n_direct, self.n_features):
            memset(weights_of(self.record(slot)), 0, self.first_count * sizeof(float))
            self.compact_unit[0] = 0

    @cython.final
    cdef void reset_covariance(self, Filter* filter, Py_ssize_t k) noexcept nogil:
        cdef Py_ssize_t term
        memset(filter.covariance, 0, filter.width * filter.width * sizeof(double))
        for term in range(<Py_ssize_t>self.dimensions.n_terms):
            variance_of(filter, term)[0] = self.prior(k, term)

    # Following the terms

    cdef void on_new_terms(self, Py_ssize_t first, Py_ssize_t count) noexcept nogil:
        cdef Py_ssize_t score, k, term
        for score in range(self.n_scores):
            for k in range(self.n_filters):
                widen(self.filter(score, k), self.width_for(k, first + count))
                count_terms(self.filter(score, k), first + count)
        for term in range(first, first + count):
            self.on_reset(term)

    cdef void on_reset(self, Py_ssize_t term) noexcept nogil:
        cdef Py_ssize_t score, k
        for k in range(self.n_filters):
            for score in range(self.n_scores):
                reset(self.filter(score, k), term, self.prior(k, term))

    cdef void on_shift(self, Py_ssize_t term, Py_ssize_t onto, double amount) noexcept nogil:
        cdef Py_ssize_t score, k
        for score in range(self.n_scores):
            for k in range(self.n_filters):
                shift(self.filter(score, k), term, onto, amount)

    cdef void on_scale(self, Py_ssize_t term, double factor) noexcept nogil:
        """Scaling a weight scales its prior too, so that is put back.

        A diagonal filter that drifts would unlearn more than its prior, and so it keeps its own.
        """
        cdef Py_ssize_t score, k
        for score in range(self.n_scores):
            for k in range(self.n_filters):
                scale(self.filter(score, k), term, factor)
                if not self.drifts(k) and (factor > 1 or term < self.filter(score, k).width):
                    self.replace_prior(score, k, term, self.prior(k, term) * factor * factor, self.prior(k, term))

    cdef void replace_prior(self, Py_ssize_t score, Py_ssize_t k, Py_ssize_t term, double old, double new) noexcept nogil:
        change_prior(self.filter(score, k), term, old, new)

    cdef void on_new_level(self, Py_ssize_t term) noexcept nogil:
        cdef Py_ssize_t score, k
        for score in range(self.n_scores):
            for k in range(self.n_filters):
                variance_of(self.filter(score, k), term)[0] += self.experts[k].intercept_prior

    cdef void on_new_units(self, Py_ssize_t term, Py_ssize_t onto, double amount, double factor) noexcept nogil:
        cdef Estimate* estimate
        cdef Py_ssize_t score, k
        for score in range(self.n_scores):
            for k in range(self.n_filters):
                estimate = estimate_of(self.filter(score, k), term)
                estimate_of(self.filter(score, k), onto).mean += amount * estimate.mean
                estimate.mean *= factor

    cdef void set_term(self, Py_ssize_t term, Py_ssize_t score, double weight, double events) noexcept:
        cdef Py_ssize_t k
        for k in range(self.n_filters):
            reset(self.filter(score, k), term, 1 / (1 / self.prior(k, term) + events))
            estimate_of(self.filter(score, k), term).mean = weight

    cdef void on_drop(self, Py_ssize_t term) noexcept nogil:
        cdef Py_ssize_t score, k
        for score in range(self.n_scores):
            for k in range(self.n_filters):
                self.replace_prior(score, k, term, INFINITY, 0)
        self.on_reset(term)

    @cython.final
    cdef inline void limit_width(self, Row row) noexcept nogil:
        if 2 * row.count > USUAL_WIDTH and not self.dimensions.max_width:
            self.dimensions.max_width = max(USUAL_WIDTH, self.filters.width)

    @cython.final
    cdef Py_ssize_t width_for(self, Py_ssize_t k, Py_ssize_t n_terms) noexcept nogil:
        cdef Py_ssize_t limit = min(self.experts[k].width, <Py_ssize_t>self.dimensions.max_width or MAX_WIDTH)
        return min((n_terms + LANES - 1) // LANES * LANES, limit)

    # Compact features

    cdef Py_ssize_t n_weight_floats(self) noexcept:
        cdef Py_ssize_t room = with_room(self.n_classes, 1)
        return n_scores_for(room) * 2 * INTERLEAVED + room * self.loss.is_classification

    cdef void unpack(self, const CompactFeature* feature, Py_ssize_t term) noexcept nogil:
        cdef const CompactEstimates* estimates
        cdef Py_ssize_t score, k
        for score in range(self.n_scores):
            estimates = estimates_of(feature, score)
            for k in range(self.n_filters):
                estimate_of(self.filter(score, k), term).mean = estimates.means[k] * self.compact_unit[0]
                variance_of(self.filter(score, k), term)[0] = estimates.variances[k] or self.prior(k, term)
        for k in range(self.n_classes if self.loss.is_classification else 0):
            log_counts(self.class_counts[k])[term] = log(1 + weights_of(feature)[self.first_count + k] / SMOOTHING)

    cdef void pack(self, CompactFeature* feature, Py_ssize_t term) noexcept nogil:
        cdef CompactEstimates* estimates
        cdef Filter* filter
        cdef Py_ssize_t score, k
        for score in range(self.n_scores):
            estimates = estimates_of(feature, score)
            for k in range(self.n_filters):
                filter = self.filter(score, k)
                self.fit_compact_unit(fabs(estimate_of(filter, term).mean))
                estimates.means[k] = estimate_of(filter, term).mean / (self.compact_unit[0] or 1)
                if estimates.variances[k] or estimates.means[k]:
                    estimates.variances[k] = clip(variance_of(filter, term)[0], 1 / FLOAT_RANGE, FLOAT_RANGE)
                reset(filter, term, 0)
        for k in range(self.n_classes if self.loss.is_classification else 0):  # The counts have not changed.
            log_counts(self.class_counts[k])[term] = 0

    @cython.final
    cdef inline void fit_compact_unit(self, double size) noexcept nogil:
        """The unit is the size of the first step, or of a later one that might overflow with it."""
        cdef Py_ssize_t slot, score, k
        if not size > sqrt(FLOAT_RANGE) * self.compact_unit[0]:
            return
        for slot in range(self.n_direct, self.n_features):
            for score in range(self.n_scores):
                for k in range(INTERLEAVED):
                    estimates_of(self.record(slot), score).means[k] *= self.compact_unit[0] / size
        self.compact_unit[0] = size

    @cython.final
    cdef bytearray widened_records(self):
        """Return the records with room for the present number of classes."""
        old, width = self.record_table(), self.record_bytes() // sizeof(float)
        _memory.claim(len(old) * width * sizeof(float))
        records = bytearray(len(old) * width * sizeof(float) + CACHE_LINE)
        new = table_in(records, len(old), width)
        first, n_scores = sizeof(CompactFeature) // sizeof(float), n_scores_for(with_room(self.n_classes, 1))
        counts = old[:, first + self.first_count :][:, : self.n_classes]
        new[:, : first + self.first_count] = old[:, : first + self.first_count]
        new[:, first + n_scores * 2 * INTERLEAVED :][:, : counts.shape[1]] = counts
        return records

    # Following the classes

    cdef int grow_classes(self, Py_ssize_t n_classes) except -1:
        cdef Py_ssize_t score, k, before = self.n_classes
        if n_classes <= before:
            return 0
        if n_classes * self.n_features > MAX_WEIGHTS:
            raise PastLimit(
                f"{n_classes:,} labels times {self.n_features:,} features is past the auto solver's "
                f"limit of {MAX_WEIGHTS:,} weights; drop columns of ids, or give --hash"
            )
        loss = self.loss.for_many_classes()
        self.n_classes = n_classes
        try:
            if n_classes > with_room(before, 1):
                self.make_room_for_classes()
        except BaseException:
            self.n_classes = before
            raise
        self.loss = loss
        self.bind_classes(before)
        for k in range(self.n_filters):
            if before == 2:
                self.split_score(k)
            for score in range(before, n_classes):
                self.start_score(score, k)
        return 0

    @cython.final
    cdef int make_room_for_classes(self) except -1:
        records = self.widened_records() if self.n_features > self.n_direct else None
        self.allocate(self.capacity if records else min(self.capacity, self.n_direct, MAX_WEIGHTS // self.n_classes))
        self.records = records
        return self.bind_records() if records else 0

    @cython.final
    cdef void split_score(self, Py_ssize_t k) noexcept:
        """Give each of the first two classes a filter: σ(z) is the softmax of −z/2 and z/2."""
        cdef Filter* first = self.filter(0, k)
        cdef Filter* second = self.filter(1, k)
        cdef CompactEstimates* estimates
        cdef Py_ssize_t term, slot
        learn_batch(first, 1)
        memcpy(second.covariance, first.covariance, first.width * first.width * sizeof(double))
        for term in range(<Py_ssize_t>self.dimensions.n_terms):
            estimate_of(first, term).mean /= 2
            estimate_of(second, term)[0] = estimate_of(first, term)[0]
            estimate_of(first, term).mean *= -1
        for slot in range(self.n_direct, self.n_features):
            estimates = estimates_of(self.record(slot), 0)
            estimates[1].means[k], estimates[1].variances[k] = estimates.means[k] / 2, estimates.variances[k]
            estimates.means[k] = 0 - estimates.means[k] / 2  # Unlike negation, this leaves a zero without a sign.

    @cython.final
    cdef void start_score(self, Py_ssize_t score, Py_ssize_t k) noexcept:
        """A new class starts below the others' mean score by the log of how much rarer it has been."""
        cdef Py_ssize_t other
        self.reset_covariance(self.filter(score, k), k)
        self.filter(score, k).weights.mean = -log(1 + self.counts.events / score)
        for other in range(score):
            self.filter(score, k).weights.mean += self.filter(other, k).weights.mean / score

    # State

    cdef dict array_sizes(self, Py_ssize_t n_features):
        cdef Py_ssize_t score, k, n_terms = self.term_room(n_features), room = with_room(self.n_classes, 1)
        sizes = Expanded.array_sizes(self, n_features)
        sizes["priors"], sizes["deferred"] = N_KINDS, n_scores_for(room) * INTERLEAVED
        if n_features > self.n_direct:
            sizes["compact unit"] = 1
        for score in range(n_scores_for(room)):
            sizes[f"weights {score}"] = n_terms * 2 * INTERLEAVED
            for k in range(self.n_filters):
                if self.experts[k].width:
                    sizes[f"covariance {score} {k}"] = self.width_for(k, n_terms) * self.width_for(k, n_terms)
        for k in range(room if self.loss.is_classification else 0):
            sizes[f"class {k}"] = sizeof(ClassCounts) // sizeof(double) + n_terms
        return sizes

    def state(self):
        """A covariance is symmetric, so a large one is stored with zeros above its diagonal."""
        state = super().state()
        for name, width in self.large_covariances():
            state["arrays"][name] = array = state["arrays"][name].copy()
            array[: width * width] = np.tril(array[: width * width].reshape(width, width)).ravel()
        return state

    def restore(self, state):
        super().restore(state)
        for name, width in self.large_covariances():
            matrix = self.view(name)[: width * width].reshape(width, width)
            matrix[:] = np.where(np.tri(width, dtype=bool), matrix, matrix.T)

    @cython.final
    cdef list large_covariances(self):
        return [
            (f"covariance {score} {k}", self.filter(score, k).width)
            for score in range(self.n_scores)
            for k in range(self.n_filters)
            if self.filter(score, k).width > LARGE_WIDTH
        ]

    cdef int bind_arrays(self) except -1:
        cdef Py_ssize_t room = with_room(self.n_classes, 1)
        Expanded.bind_arrays(self)
        self.learned_priors = self.array("priors")
        self.compact_unit = self.array("compact unit") if self.capacity > self.n_direct else NULL
        self.first_count = n_scores_for(room) * 2 * INTERLEAVED
        self.filters = <Filter*>checked_realloc(self.filters, n_scores_for(room) * INTERLEAVED * sizeof(Filter))
        self.class_counts = <ClassCounts**>checked_realloc(self.class_counts, room * sizeof(void*))
        return self.bind_classes(0)

    cdef int bind_classes(self, Py_ssize_t first) except -1:
        cdef Py_ssize_t score, k, n_terms = <Py_ssize_t>self.dimensions.n_terms
        cdef Estimate* weights
        cdef Filter* filter
        self.n_scores, self.n_outputs = n_scores_for(self.n_classes), self.loss.n_outputs(self.n_classes)
        if self.loss.is_classification:
            self.max_features = min(MAX_FEATURES, MAX_WEIGHTS // self.n_classes)
            for k in range(first, self.n_classes):
                self.class_counts[k] = <ClassCounts*>self.array(f"class {k}")
        for score in range(first, self.n_scores):
            weights = <Estimate*>self.array(f"weights {score}")
            for k in range(self.n_filters):
                filter = self.filter(score, k)
                filter.weights, filter.stride = weights + k, INTERLEAVED
                filter.width = self.width_for(k, n_terms)
                count_terms(filter, n_terms)
                filter.covariance = self.array(f"covariance {score} {k}") if filter.width else NULL
                filter.deferred = self.array("deferred") + score * INTERLEAVED + k
        return 0
