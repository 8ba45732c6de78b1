"""The `auto` solver, which needs no scaling and no learning rate.

It standardizes a row into terms, and scores them with a few experts: Kalman filters that expect
more or less drift, and simple baselines. Its score is

    the long-run mixture + share · (the recent mixture − the long-run mixture)

The long-run mixture is of the experts that forget nothing. The recent one is of them all, and the
share is 0 unless it has done better by more than chance. Every expert is linear in the terms, so the
score is too.

tests/reference_auto.py is the same algorithm in plain numpy, and the easier one to read first.
"""

cimport cython

from streamlearn._compiler cimport likely, unlikely
from streamlearn._kernel.kalman cimport (
    INTERLEAVED, LANES, MAX_WIDTH, Estimate, Filter, Gain, SparseVector, add_to_batch, change_prior,
    count_terms, diagonal_variance, estimate_of, interleaved_scores, learn_batch, reset, scale,
    score_variance, shift, update, variance_of, widen
)
from streamlearn._kernel.losses cimport Derivatives, KalmanStep, Loss, n_scores_for
from streamlearn._kernel.solver cimport (
    CACHE_LINE, Entry, Row, Solver, aligned, checked_realloc, clip, is_count, maximum, minimum, softmax
)

# Each class below extends the one before: Standardized, CompactFeatures, Expanded, FilterBank,
# Experts, Auto.
include "auto/outliers.pxi"
include "auto/shortcuts.pxi"
include "auto/standardization.pxi"
include "auto/compact.pxi"
include "auto/compact_filters.pxi"
include "auto/basis.pxi"
include "auto/naive_bayes.pxi"
include "auto/filters.pxi"
include "auto/mixture.pxi"
include "auto/one_vs_rest.pxi"
include "auto/dispersion.pxi"
include "auto/targets.pxi"
include "auto/experts.pxi"
include "auto/perceptron.pxi"
include "auto/standard_errors.pxi"
include "auto/initial_weights.pxi"

cdef double LR_THRESHOLD = 2  # The likelihood-ratio statistic that chance explains.
cdef double MAX_DECLINE = 0.02  # In its share, for each event. One bad event must not switch it off.
cdef double MIN_CURVATURE = 0.1  # Times the squared residual. A confident mistake has next to none.


cdef struct Mixtures:
    Mixture long_run, recent
    double share  # Of the recent correction, how much is used.
    double weights[N_EXPERTS]  # Those of the two combined.


@cython.final
cdef class Auto(Experts):
    tag = "auto/1"

    cdef Mixtures* mixtures
    cdef int long_run_members, recent_members  # A bit for each expert in the mixture.

    def __init__(self, Loss loss not None, nonlinear=False):
        super().__init__(loss, nonlinear)
        self.long_run_members = 1 << MEAN | 1 << NAIVE_BAYES if loss.is_classification else 0
        self.recent_members = 1 << MEAN | 1 << LAST | loss.is_classification << NAIVE_BAYES
        self.recent_members |= self.has_units() << LAST_RESIDUAL
        self.long_run_members |= self.long_run_filters
        self.recent_members |= self.all_filters
        start_mixture(&self.mixtures.long_run)
        start_mixture(&self.mixtures.recent)
        self.combine_mixtures()

    # Predicting

    cdef double score(self, Row row) noexcept nogil:
        self.read(row)
        self.transform(True)
        self.score_experts()
        self.mix_scores(self.weights_in_use(), self.expert_scores)
        return self.loss.output(self.scores, self.n_scores, self.outputs)

    cdef double term_weight(self, Py_ssize_t term, Py_ssize_t class_index) noexcept nogil:
        cdef double[N_EXPERTS] weights
        self.weigh_term(term, class_index % self.n_scores, weights)
        return mix(self.weights_in_use(), weights)

    cdef double compact_weight(self, CompactFeature* feature, Py_ssize_t class_index) noexcept nogil:
        cdef double[N_EXPERTS] weights
        self.weigh_compact(feature, class_index % self.n_scores, weights)
        return mix(self.weights_in_use(), weights)

    cdef inline const double* weights_in_use(self) noexcept nogil:
        return &self.mixtures.long_run.weights[0] if self.long_run else &self.mixtures.weights[0]

    cdef inline void mix_scores(self, const double* weights, const double* expert_scores) noexcept nogil:
        cdef Py_ssize_t score
        for score in range(self.n_scores):
            self.scores[score] = mix(weights, expert_scores + score * N_EXPERTS)

    # Learning

    cdef double learn(self, Row row, double y, double sample_weight) noexcept nogil:
        return self.learn_delayed(row, y, sample_weight, self.expert_scores)

    cdef double learn_delayed(
        self, Row row, double y, double sample_weight, const double* expert_scores
    ) noexcept nogil:
        """The mixtures learn from `expert_scores`, which are those from when the event came."""
        cdef double prediction = self.score(row), size = 0
        cdef bint trains_mixtures = expert_scores[self.n_scores * N_EXPERTS] != 0
        y = clip(y, -HUGE, HUGE)

        self.limit_width(row)
        sample_weight = self.observe_row(sample_weight)
        self.update_bases()
        if self.not_learned:
            return prediction
        if self.targets.first.count:  # A regression, from its second event on.
            size = self.check_target(y, sample_weight, expert_scores if trains_mixtures else self.expert_scores)
            if self.not_learned:
                return prediction

        cdef double events = self.counts.events, share = self.mixtures.share
        cdef bint is_steady = not share and has_usual_residuals(self.targets, size)
        # No expert could have predicted a class that it had never seen.
        cdef bint is_new_class = self.loss.is_classification and self.class_counts[<Py_ssize_t>y].events == 0
        if trains_mixtures and not (is_new_class or (is_steady and is_between_samples(events))):
            self.update_mixtures(y, sample_weight, expert_scores)
        self.update_experts(y, sample_weight, is_steady, covariance_tolerance(events, share))
        if self.targets.scale and events < EXACT_EVENTS:
            self.check_scale()
        self.counts.updates += self.loss.is_classification or y != prediction
        return prediction

    cdef void check_scale(self) noexcept nogil:
        """Restart a long-run filter that lags behind since the scale of a bounded loss has collapsed."""
        cdef TargetStats* targets = self.targets
        cdef const double* weights = self.mixtures.weights
        cdef Py_ssize_t k, best = 0
        targets.peak_scale = maximum(targets.peak_scale, targets.scale)
        for k in range(self.n_filters):
            best = k if weights[k] > weights[best] else best
        if best and SCALE_COLLAPSE * targets.scale < targets.peak_scale and targets.total_weight > 4 * WINDOW:
            self.restart_long_run(best)

    cdef inline double check_target(self, double y, double sample_weight, const double* expert_scores) noexcept nogil:
        """Return the size of the residual, and update the noise. Set `not_learned` for a new outlier."""
        cdef double z = mix(self.mixtures.weights, expert_scores)
        if self.loss.has_log_link:
            return self.check_log_link_target(y, z, sample_weight)
        if self.loss.is_bounded:
            update_scale(self.targets, fabs(y - z), self.counts.events)
            self.loss.scale = self.targets.scale
        cdef double size = fabs(pearson_residual(self.loss.derivatives(y, z), sample_weight))
        self.not_learned = self.is_new_outlier(size)
        self.targets.last_was_skipped = self.not_learned
        update_noise(self.targets, size, self.counts.events)
        if self.not_learned:
            update_last(self.targets, self.loss, y, self.filter_scores[0])
        return size

    cdef double check_log_link_target(self, double y, double z, double sample_weight) noexcept nogil:
        cdef Derivatives at = self.loss.derivatives(y, z)
        cdef double size = sqrt(sample_weight * self.targets.unit) * self.loss.deviance_residual(y, z)
        self.not_learned = self.is_new_outlier(size)
        at.residual /= maximum(size / (OUTLIER * self.targets.noise), 1)
        self.at_prediction = at
        return size

    cdef inline void update_mixtures(self, double y, double sample_weight, const double* expert_scores) noexcept nogil:
        cdef Mixtures* mixtures = self.mixtures
        self.update_mixture(&mixtures.long_run, self.long_run_members, y, sample_weight, expert_scores)
        self.update_mixture(&mixtures.recent, self.recent_members, y, sample_weight, expert_scores)
        # As in a CUSUM test, past losses are forgiven, so a change is noticed promptly.
        mixtures.recent.loss = minimum(mixtures.recent.loss, mixtures.long_run.loss)
        self.combine_mixtures()

    cdef void update_mixture(
        self, Mixture* mixture, int members, double y, double sample_weight, const double* expert_scores
    ) noexcept nogil:
        """Add the experts' errors, from the loss's quadratic approximation, and refit the weights."""
        cdef double[N_EXPERTS] margins, errors
        cdef Derivatives at
        cdef double z, size, noise = 1, surprise, events = self.counts.events
        cdef int k
        if self.n_scores == 1:
            z = mix(mixture.weights, expert_scores)
            at = self.loss.derivatives(y, z)
        else:
            self.mix_scores(mixture.weights, expert_scores)
            softmax(self.scores, self.n_scores)
            at = true_class_margins(<Py_ssize_t>y, self.scores, self.n_scores, expert_scores, margins)
            expert_scores, z = &margins[0], mix(mixture.weights, margins)
        if self.loss.is_classification:
            size = sqrt(-2 * sample_weight * log(maximum(1 - fabs(at.residual), 1e-12)))
            surprise = 2 * at.residual  # A coin toss gives 1.
            at.information = maximum(at.information, MIN_CURVATURE * at.residual * at.residual)
        else:
            sample_weight *= self.targets.unit
            if self.loss.has_log_link:
                surprise = at.residual / self.targets.noise
                at.information = maximum(at.information, MIN_CURVATURE * sample_weight * surprise * surprise)
            size = sqrt(sample_weight) * self.loss.deviance_residual(y, z)
            surprise = fabs(pearson_residual(at, sample_weight))
            noise = maximum(self.targets.noise, surprise / OUTLIER)  # No event counts for more than that.
            surprise /= noise
        mixture.loss = updated_rms(mixture.loss, size, 1 / minimum(events, MIXTURE_MEMORY))
        cdef bint has_one_member = members == 1 << 0
        if has_one_member or not (noise > 0 and at.information > 0):
            return
        cdef double working_residual = at.residual / at.information, factor = sqrt(sample_weight * at.information)
        for k in range(N_EXPERTS):
            errors[k] = (working_residual + (z - expert_scores[k])) * factor / noise
        add_errors(mixture, errors, surprise, events)
        descend(mixture, members, self.loss.is_classification)

    cdef void combine_mixtures(self) noexcept nogil:
        """Use the recent correction as far as it has lowered the loss by more than chance would.

        The statistic is that of a likelihood-ratio test, on predictions made before learning.
        """
        cdef Mixtures* mixtures = self.mixtures
        cdef double without = mixtures.long_run.loss, with_it = mixtures.recent.loss, statistic = 0, share
        cdef double scale = 1 if self.loss.is_classification else with_it
        cdef int k
        if without > with_it:
            statistic = minimum(self.counts.events, MIXTURE_MEMORY) * ((without - with_it) / scale)
            statistic *= (without + with_it) / scale
        mixtures.share = share = clip(maximum(statistic / LR_THRESHOLD - 1, mixtures.share - MAX_DECLINE), 0, 1)
        for k in range(N_EXPERTS):
            mixtures.weights[k] = (1 - share) * mixtures.long_run.weights[k] + share * mixtures.recent.weights[k]

    def standard_errors(self, Py_ssize_t class_index=0):
        return long_run_standard_errors(self, self.mixtures.long_run.weights, class_index % self.n_scores)

    def start_from(self, weights, intercepts, intercept_events):
        start_experts(self, weights, intercepts, intercept_events)

    # State

    cdef dict array_sizes(self, Py_ssize_t n_features):
        return Experts.array_sizes(self, n_features) | {"mixtures": sizeof(Mixtures) // sizeof(double)}

    cdef int bind_arrays(self) except -1:
        self.mixtures = <Mixtures*>self.array("mixtures")
        return Experts.bind_arrays(self)
