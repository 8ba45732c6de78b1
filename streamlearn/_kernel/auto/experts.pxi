# Scores a row with every expert, and teaches them all: the Kalman filters and the baselines.

# A weight is well known when it is this many standard errors from 0. Predictions then follow it
# beyond the values seen so far, up to a number of scales at which a value is surely a glitch.
cdef double MIN_T_TO_EXTRAPOLATE = 20, MAX_EXTRAPOLATION = 1000


cdef class Experts(FilterBank):
    """`expert_scores` has N_EXPERTS for each score, and then 1 if the mixtures may learn from them.

    They may not in the first events, or just after an outlier that was not learned.
    """

    cdef TargetStats* targets
    cdef double* attenuation  # By filter: the factor on its score, from its last variance.
    cdef double* skipped  # By score and filter: the residuals that it has not learned from yet.
    # Working memory, about the last row.
    cdef Row sparse_terms
    cdef double* filter_scores  # INTERLEAVED for each score, before the attenuation.
    cdef double* scores  # One for each score.
    cdef double tolerance
    cdef bint is_ordinary  # Whether the long-run filters may learn it as one of a batch.
    cdef double[2] label_scores  # Those that predict a label of 0, and of 1.
    cdef int all_filters, long_run_filters  # A bit for each.
    cdef Derivatives at_prediction  # Only under a log link.
    cdef Py_ssize_t n_floats  # In the allocation that starts at `expert_scores`.

    def __init__(self, Loss loss not None, nonlinear):
        self.sparse_terms, self.min_target = Row(), loss.min_target
        super().__init__(loss, nonlinear)
        self.view("attenuation")[:] = 1
        self.targets.unit, self.label_scores = 1, [loss.link(0), loss.link(1)]
        self.all_filters = (1 << self.n_filters) - 1
        self.long_run_filters = sum([1 << k for k in range(self.n_filters) if not self.drifts(k)])

    def __dealloc__(self):
        free(self.expert_scores)

    @cython.final
    cdef inline bint has_units(self) noexcept nogil:
        """Return whether the score is in the target's units, so that all is relative to the noise."""
        return not (self.loss.is_classification or self.loss.has_log_link)

    # Scoring

    @cython.final
    cdef void score_experts(self) noexcept nogil:
        """Fill `filter_scores` and `expert_scores` from the terms."""
        cdef SparseVector x = SparseVector(self.terms.entries, self.terms.count)
        cdef double* filter_scores
        cdef Py_ssize_t i, score
        cdef Evidence[CLASSES_AT_ONCE] evidence
        memset(evidence, 0, sizeof(evidence))
        self.sparse_terms.count = 0
        cdef bint has_sparse = self.dimensions.n_terms > 1 + self.dimensions.n_numeric
        for i in range(self.n_linear_terms if self.loss.is_classification and has_sparse else 0):
            if self.kinds[x.entries[i].slot] == SPARSE:
                self.sparse_terms.push(x.entries[i].slot, x.entries[i].value)
        cdef SparseVector sparse = SparseVector(self.sparse_terms.entries, self.sparse_terms.count)
        interleaved_scores(self.filters, self.n_scores, x, self.filter_scores)
        for score in range(self.n_scores):
            filter_scores = self.filter_scores + score * INTERLEAVED
            if self.compact.count:
                add_compact_scores(self.compact, score, self.compact_unit[0], filter_scores)
                if self.loss.is_classification and score % CLASSES_AT_ONCE == 0:
                    find_compact_evidence(self.compact, self.first_count + score, evidence)
            self.fill_experts(score, filter_scores, 1, sparse, evidence, self.expert_scores + score * N_EXPERTS)
        cdef bint trains_mixtures = self.counts.events >= WINDOW and not self.targets.last_was_skipped
        self.expert_scores[self.n_scores * N_EXPERTS] = trains_mixtures

    @cython.final
    cdef void weigh_term(self, Py_ssize_t term, Py_ssize_t score, double* weights) noexcept nogil:
        """Fill in each expert's weight for a term: its score if that were 1, and all others 0."""
        cdef double[INTERLEAVED] filter_scores
        cdef Entry alone = Entry(term, 1)
        cdef Evidence[CLASSES_AT_ONCE] evidence
        memset(evidence, 0, sizeof(evidence))
        interleaved_scores(self.filter(score, 0), 1, SparseVector(&alone, 1), filter_scores)
        cdef SparseVector sparse = SparseVector(&alone, self.kinds[term] == SPARSE)
        self.fill_experts(score, filter_scores, term == 0, sparse, evidence, weights)

    @cython.final
    cdef void weigh_compact(self, CompactFeature* feature, Py_ssize_t score, double* weights) noexcept nogil:
        cdef double[INTERLEAVED] filter_scores = [0, 0, 0, 0]
        cdef Evidence[CLASSES_AT_ONCE] evidence
        cdef CompactTerm term
        cdef CompactVector alone = CompactVector(&term, 1)
        term.feature, term.value = feature, 1
        if self.loss.is_classification:
            find_compact_evidence(alone, self.first_count + score - score % CLASSES_AT_ONCE, evidence)
        add_compact_scores(alone, score, self.compact_unit[0], filter_scores)
        self.fill_experts(score, filter_scores, 0, SparseVector(NULL, 0), evidence, weights)

    @cython.final
    cdef inline void fill_experts(
        self, Py_ssize_t score, const double* filter_scores, double intercept, SparseVector sparse,
        const Evidence* compact, double* experts
    ) noexcept nogil:
        """Fill in every expert's score, for terms in which the intercept has the value `intercept`."""
        cdef const TargetStats* targets = self.targets
        cdef Py_ssize_t k
        for k in range(INTERLEAVED):
            experts[k] = self.attenuation[k] * filter_scores[k]
        if not self.loss.is_classification:
            experts[MEAN] = intercept * self.loss.link(targets.mean)
            experts[LAST] = intercept * targets.last
            experts[LAST_RESIDUAL] = experts[0] + intercept * targets.last_residual
            experts[NAIVE_BAYES] = 0
            return
        cdef Py_ssize_t own = score if self.n_scores > 1 else 1
        cdef double log_prior = self.class_counts[own].log_prior
        cdef double evidence = self.evidence_for(own, sparse, compact)
        cdef double last = self.label_scores[targets.last == own] / 2
        if self.n_scores == 1:  # The one score is class 1's minus class 0's.
            log_prior -= self.class_counts[0].log_prior
            evidence -= self.evidence_for(0, sparse, compact)
            last *= 2
        experts[MEAN], experts[LAST] = intercept * log_prior, intercept * last
        experts[LAST_RESIDUAL], experts[NAIVE_BAYES] = 0, experts[MEAN] + evidence

    @cython.final
    cdef inline double evidence_for(self, Py_ssize_t y, SparseVector sparse, const Evidence* compact) noexcept nogil:
        cdef Evidence own = compact[y % CLASSES_AT_ONCE]
        if not (sparse.count or own.length or own.logs):
            return 0
        return log_likelihood(self.class_counts[y], sparse, own, self.n_weights())

    @cython.final
    cdef double t_statistic(self, Py_ssize_t term) noexcept nogil:
        """Return how many standard errors the first filter's weight is from 0, in any score."""
        cdef const Filter* filter
        cdef double largest = 0
        cdef Py_ssize_t score
        for score in range(self.n_scores):
            filter = self.filter(score, 0)
            largest = maximum(fabs(estimate_of(filter, term).mean) / sqrt(variance_of(filter, term)[0]), largest)
        return largest if self.loss.is_classification else largest / self.targets.long_run_noise

    cdef bint is_significant(self, Py_ssize_t term) noexcept nogil:
        return self.t_statistic(term) > SURPRISING

    cdef bint can_extrapolate(self, Py_ssize_t term, double value) noexcept nogil:
        """Only a linear regression does. A far value would make a classifier certain, on no
        evidence, and with hinges a weight alone is not the slope.
        """
        cdef bint is_linear = self.has_units() and not self.nonlinear and is_warmed_up(self.targets)
        return is_linear and fabs(value) < MAX_EXTRAPOLATION and self.t_statistic(term) > MIN_T_TO_EXTRAPOLATE

    # Learning

    @cython.final
    cdef void update_experts(self, double y, double sample_weight, bint is_steady, double tolerance) noexcept nogil:
        """`is_steady` says that the recent correction is unused, and that the residuals are as usual."""
        cdef double events = self.counts.events
        cdef Py_ssize_t score, k, batch_size = batch_size_after(events, min(self.dimensions.n_terms, MAX_WIDTH))
        if not (self.loss.is_classification or self.targets.first.count):
            if self.loss.has_log_link:
                self.start_log_link(y, sample_weight)
                return
            self.start_regression(y)
        self.is_ordinary = batch_size > 1 and is_steady and self.least_count >= WELL_KNOWN and not self.is_stale
        if self.is_stale:
            self.transform(False)
            self.score_experts()
        self.targets.total_weight += sample_weight
        self.tolerance = tolerance
        cdef int learners = self.long_run_filters if is_steady and is_between_samples(events) else self.all_filters
        cdef double small = small_residual(events, self.n_weights(), self.n_classes)
        if self.n_scores == 1:
            self.update_one_score(y, sample_weight, learners, small)
        else:
            self.update_one_vs_rest(<Py_ssize_t>y, sample_weight, learners, small)
        for score in range(self.n_scores if batch_size > 1 and <Py_ssize_t>events & batch_size - 1 == 0 else 0):
            for k in range(self.n_filters):
                if not self.drifts(k):
                    learn_batch(self.filter(score, k), 1 if self.loss.is_classification else self.targets.noise)
        if self.loss.is_classification:
            self.update_class_counts(<Py_ssize_t>y, sample_weight)
        else:
            self.update_targets(y, sample_weight)

    @cython.final
    cdef inline void update_one_score(self, double y, double sample_weight, int learners, double small) noexcept nogil:
        """`learners` has a bit for each filter that is to learn. A residual below `small` may be skipped."""
        cdef double[INTERLEAVED] weights = [0, 0, 0, 0]
        cdef double residual
        cdef Py_ssize_t k
        for k in range(self.n_filters):
            weights[k] = sample_weight if learners >> k & 1 else 0
            if self.loss.is_classification and not self.drifts(k):
                residual = self.loss.derivatives(y, self.filter_scores[k]).residual
                weights[k] *= importance(self.skipped + k, fabs(residual), small)
        if weights[0] + weights[1] + weights[2] + weights[3] > 0:
            self.update_filters(0, y, self.filter_scores, weights)

    @cython.final
    cdef inline void update_filters(self, Py_ssize_t score, double y, const double* z, const double* weights) noexcept nogil:
        """One step of a score's Kalman filters: the drift, and then the update that the loss asks for.

        `z` and `weights` have each filter's score and sample weight. With a weight of 0 it is left out.
        """
        cdef CompactStep compact
        cdef bint drifts = False
        cdef Py_ssize_t k
        memset(&compact, 0, sizeof(CompactStep))
        for k in range(self.n_filters):
            if weights[k] > 0 and self.drifts(k):
                compact.drifts[k], drifts = self.drift_intercept(score, k, y, z[k], weights[k]), True
        if drifts:
            self.drift_weights(score, compact.drifts)
        if self.compact.count:
            self.start_step(score, &compact)
        for k in range(self.n_filters):
            if weights[k] > 0:
                self.update_filter(score, k, y, z[k], weights[k], &compact)
        if self.compact.count:
            self.finish_step(score, &compact)

    @cython.final
    cdef inline void start_step(self, Py_ssize_t score, CompactStep* step) noexcept nogil:
        """The compact terms of a score's filters learn together, between this and `finish_step`."""
        cdef double[INTERLEAVED] priors
        cdef Py_ssize_t k
        for k in range(INTERLEAVED):
            priors[k] = self.prior_of_kind(k, SPARSE)
        start_compact_step(self.compact, score, priors, step)

    @cython.final
    cdef inline void finish_step(self, Py_ssize_t score, CompactStep* step) noexcept nogil:
        cdef double largest = 0
        cdef Py_ssize_t k
        for k in range(INTERLEAVED):
            largest = maximum(largest, fabs(step.a[k]))
        self.fit_compact_unit(largest)
        for k in range(INTERLEAVED):
            step.a[k] /= self.compact_unit[0] or 1
        update_compact(self.compact, score, step)

    @cython.final
    cdef void update_filter(
        self, Py_ssize_t score, Py_ssize_t k, double y, double z, double sample_weight, CompactStep* compact
    ) noexcept nogil:
        cdef Filter* filter = self.filter(score, k)
        cdef SparseVector x = self.terms_for(k)
        cdef Gain gain
        cdef bint may_batch = self.is_ordinary and not self.drifts(k)
        cdef bint joins_batch = may_batch and is_between_samples(self.counts.events)
        cdef double v = diagonal_variance(filter, x) if joins_batch else score_variance(filter, x, &gain)
        if not v >= 0:  # Rounding has spoiled P.
            self.reset_covariance(filter, k)
            v, joins_batch = score_variance(filter, x, &gain), False
        v += compact.v[k]
        cdef double unit = self.targets.unit, offset = 0, information
        if self.loss.has_log_link and self.drifts(k):
            unit /= self.targets.noise * self.targets.noise
        elif self.loss.has_log_link:
            offset = self.log_normal_offset(z, v, sample_weight * unit) if v else 0
        cdef KalmanStep step = self.loss.kalman_step(y, z + offset, v, sample_weight * unit)
        if joins_batch:
            add_to_batch(filter, x, step.step, step.downdate)
        else:
            update(filter, x, &gain, step.step, step.downdate, self.tolerance, PERIOD if may_batch else 1)
        compact.a[k], compact.b[k] = step.step, step.downdate
        if self.drifts(k) and (self.n_scores == 1 or y):
            self.attenuation[k] = self.loss.attenuation(v)
        if k == 0 and not self.loss.is_classification:
            if self.has_units():
                add_innovation(self.targets, step, sample_weight)
            else:  # The weights' own uncertainty is no part of the dispersion.
                information = sample_weight * self.at_prediction.information
                self.add_to_dispersion(
                    sample_weight * self.at_prediction.residual / sqrt(1 + unit * information * v), information
                )
            update_last(self.targets, self.loss, y, z + step.step * v)

    @cython.final
    cdef inline double drift_intercept(
        self, Py_ssize_t score, Py_ssize_t k, double y, double z, double sample_weight
    ) noexcept nogil:
        """A regression's filter drifts faster when its residual is large against the noise.

        For the weights that is bounded, so a great jump is put down to the intercept. Return the
        drift of a weight that is always present.
        """
        cdef double speed = 1
        if self.targets.noise and self.has_units():
            speed = pearson_residual(self.loss.derivatives(y, z), sample_weight) / self.targets.noise
            speed = maximum(speed * speed, 1)
        variance_of(self.filter(score, k), 0)[0] += minimum(self.experts[k].intercept_drift * speed, MAX_VARIANCE)
        return self.experts[k].drift * minimum(speed, MAX_SPEEDUP)

    @cython.final
    cdef void drift_weights(self, Py_ssize_t score, const double* drifts) noexcept nogil:
        cdef Filter[INTERLEAVED] filters  # A copy can stay in registers.
        cdef const Feature* feature
        cdef double span, factor, next_event = self.counts.events + 1
        cdef Py_ssize_t i, k, term
        memcpy(filters, self.filter(score, 0), sizeof(filters))
        for i in range(self.row.count):
            feature = self.features + self.row.entries[i].slot
            term, span = <Py_ssize_t>feature.term, next_event - feature.first_event
            factor = 1 if span <= feature.count else drift_factor(span / feature.count)
            for k in range(1, INTERLEAVED):
                if drifts[k] > 0:
                    variance_of(filters + k, term)[0] += drifts[k] * factor

    # Classification

    @cython.final
    cdef void update_one_vs_rest(self, Py_ssize_t y, double sample_weight, int learners, double small) noexcept nogil:
        """Each class's filter learns whether it was the true class."""
        cdef double* p = self.filter_scores
        cdef double[INTERLEAVED] z, weights, smalls
        cdef bint learns
        cdef Py_ssize_t at, score, k
        for k in range(INTERLEAVED):
            smalls[k] = minimum(small, SMALL_RESIDUAL) if self.drifts(k) else small
        interleaved_softmax(p, self.n_scores)
        for score in range(self.n_scores):
            learns = False
            for k in range(INTERLEAVED):
                at, weights[k] = score * INTERLEAVED + k, 0
                if learners >> k & 1:
                    weights[k] = sample_weight * importance(self.skipped + at, fabs((score == y) - p[at]), smalls[k])
                    if weights[k] > 0:
                        z[k], learns = log_odds(p + k, INTERLEAVED, self.n_scores, score), True
            if learns:
                self.update_filters(score, score == y, z, weights)

    @cython.final
    cdef inline void update_class_counts(self, Py_ssize_t y, double sample_weight) noexcept nogil:
        cdef SparseVector sparse = SparseVector(self.sparse_terms.entries, self.sparse_terms.count)
        count_event(self.class_counts[y], sparse, self.compact, self.first_count + y, sample_weight)
        self.targets.last = y
        # `outputs` still has the probabilities that were predicted. Only `has_usual_residuals` uses these.
        cdef double residual = 1 - self.outputs[y], events = self.counts.events
        cdef TargetStats* targets = self.targets
        targets.noise = updated_rms(targets.noise, residual, 1 / minimum(events, SHORT_MEMORY))
        targets.long_run_noise = updated_rms(targets.long_run_noise, residual, 1 / minimum(events, LONG_MEMORY))

    # Regression

    @cython.final
    cdef void start_regression(self, double y) noexcept nogil:
        """The intercepts start at a target, so that the targets' offset does not matter."""
        cdef Py_ssize_t k
        for k in range(self.n_filters):
            self.filter(0, k).weights.mean = self.loss.link(y)
        self.targets.mean, self.targets.last, self.is_stale = y, self.loss.link(y), True

    @cython.final
    cdef void start_log_link(self, double y, double sample_weight) noexcept nogil:
        """Zeros give no scale, so they are only counted until a positive target comes.

        The intercepts then start at the mean so far, and φ as if that target had been 100% off.
        """
        cdef TargetStats* targets = self.targets
        cdef double information = sample_weight * self.loss.derivatives(y, self.loss.link(y)).information
        targets.total_weight += sample_weight
        self.start_regression(y * (sample_weight / targets.total_weight))
        if y:
            targets.unit = 1 / information
            self.add_to_dispersion(information, information)
            add_to_extremes(&targets.first, y)

    @cython.final
    cdef inline void add_to_dispersion(self, double residual, double information) noexcept nogil:
        cdef TargetStats* targets = self.targets
        targets.noise = targets.long_run_noise = update_dispersion(
            &targets.dispersion, targets.unit * residual, targets.unit * information, self.counts.events
        )

    @cython.final
    cdef double log_normal_offset(self, double z, double v, double sample_weight) noexcept nogil:
        """Return what to add to a score, so that its residual is the mean over its uncertainty.

        exp is convex, so without this the first events would leave the predicted total too high.
        """
        v /= 1 + sample_weight * self.loss.derivatives(0, z).information * v
        return (1.5 - self.loss.variance_power) * minimum(v * self.targets.noise * self.targets.noise, 1)

    @cython.final
    cdef bint is_new_outlier(self, double size) noexcept nogil:
        """Apply the rule for outliers to the size of a target's residual."""
        cdef Gain gain
        cdef double bound = OUTLIER * self.targets.noise
        if size <= SURPRISING * self.targets.noise or not is_warmed_up(self.targets):
            return False
        # Lesser residuals set the record too, so a heavy tail is not mistaken for glitches.
        cdef bint is_new = not is_repeat(&self.targets.largest_outlier, size, self.counts.events, LONG_MEMORY)
        if size <= bound:
            return False
        # It may show a prior to be far too narrow. Checking that takes a pass over the terms.
        cdef double soon = self.counts.events + self.n_weights() // WINDOW
        self.targets.next_estimate = minimum(self.targets.next_estimate, soon)
        # Terms that are still uncertain, such as a new category, may explain a larger residual.
        cdef CompactStep compact
        memset(&compact, 0, sizeof(CompactStep))
        self.start_step(0, &compact)
        cdef double v = score_variance(self.filters, self.terms_for(0), &gain) + compact.v[0]
        return is_new and size > bound * sqrt(1 + maximum(v, 0))

    @cython.final
    cdef inline void update_targets(self, double y, double sample_weight) noexcept nogil:
        cdef TargetStats* targets = self.targets
        targets.mean += (y - targets.mean) * (sample_weight / targets.total_weight)
        if not is_warmed_up(targets):
            add_to_extremes(&targets.first, y)
            if is_warmed_up(targets) and has_outlier(&targets.first):
                self.start_again()
        if is_warmed_up(targets) and self.counts.events >= targets.next_estimate:
            targets.next_estimate = self.counts.events * ESTIMATE_SPACING
            if estimate_priors(self, targets):  # It is a fixed-point iteration.
                estimate_priors(self, targets)

    cdef void replace_prior(self, Py_ssize_t score, Py_ssize_t k, Py_ssize_t term, double old, double new) noexcept nogil:
        """The prior is part of the objective that `long_run_noise` stands for."""
        cdef TargetStats* targets = self.targets
        cdef double weight = estimate_of(self.filter(score, k), term).mean / targets.long_run_noise
        cdef double b = change_prior(self.filter(score, k), term, old, new), growth
        if k == 0 and targets.long_run_noise and self.has_units():
            growth = 1 + weight * weight * b / targets.total_weight
            targets.long_run_noise *= sqrt(clip(growth, 1 / MAX_VARIANCE, MAX_VARIANCE))

    @cython.final
    cdef void start_again(self) noexcept nogil:
        """Forget the first events, as one of their targets has turned out to be an outlier."""
        cdef Extremes first = self.targets.first
        if self.loss.has_log_link and not first.highest > OUTLIER * first.second_highest > 0:
            return  # Among zeros, any target would stand out.
        memset(self.targets, 0, sizeof(TargetStats))
        self.targets.first, self.targets.unit = first, 1
        self.reset_filters()
        if self.loss.has_log_link:
            self.start_log_link((first.second_lowest + first.second_highest) / 2, 1)
            return
        self.targets.noise = self.targets.scale = first.second_highest - first.second_lowest
        self.targets.largest_outlier = LargestOutlier(first.highest - first.lowest, self.counts.events)
        self.start_regression((first.second_lowest + first.second_highest) / 2)

    @cython.final
    cdef void restart_long_run(self, Py_ssize_t k) noexcept nogil:
        """A bounded loss takes steps in proportion to the scale. Once that has collapsed, they are too
        small to undo what was learned before. So the long-run filter starts again, from filter k.
        """
        cdef TargetStats* targets = self.targets
        cdef Py_ssize_t kind, term
        for kind in range(1, N_KINDS):
            self.learned_priors[kind] = maximum(self.learned_priors[kind], INITIAL_PRIOR * PRIOR_BY_KIND[kind])
        for term in range(<Py_ssize_t>self.dimensions.n_terms):
            reset(self.filters, term, minimum(self.prior(0, term), 1))
            estimate_of(self.filters, term).mean = estimate_of(self.filter(0, k), term).mean
        targets.peak_scale = targets.noise = targets.long_run_noise = targets.scale
        targets.total_weight = WINDOW

    # State

    cdef dict array_sizes(self, Py_ssize_t n_features):
        return FilterBank.array_sizes(self, n_features) | {
            "targets": sizeof(TargetStats) // sizeof(double),
            "attenuation": INTERLEAVED,
            "skipped": n_scores_for(with_room(self.n_classes, 1)) * INTERLEAVED,
        }

    cdef int bind_arrays(self) except -1:
        cdef Py_ssize_t room = with_room(self.n_classes, 1), floats = room * (N_EXPERTS + INTERLEAVED + 2) + 1
        self.targets, self.attenuation = <TargetStats*>self.array("targets"), self.array("attenuation")
        self.skipped = self.array("skipped")
        if floats > self.n_floats:  # Otherwise they must stay in place, as `learn` may be using them.
            self.expert_scores = <double*>checked_realloc(self.expert_scores, floats * sizeof(double))
            self.n_floats = floats
        self.filter_scores = self.expert_scores + room * N_EXPERTS + 1
        self.scores = self.filter_scores + room * INTERLEAVED
        self.outputs = self.scores + room
        FilterBank.bind_arrays(self)
        return self.sparse_terms.reserve(self.term_room(self.capacity) if self.loss.is_classification else 0)

    cdef int bind_classes(self, Py_ssize_t first) except -1:
        self.n_expert_scores = n_scores_for(self.n_classes) * N_EXPERTS + 1
        return FilterBank.bind_classes(self, first)
