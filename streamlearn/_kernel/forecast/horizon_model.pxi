# HorizonModel: a direct forecast for one fixed number of steps ahead.
#
# A regression solver learns the change from the value at the origin. Its forecast is combined with
# naive ones, which do better on a short or an erratic series. A target is learned only after that
# many steps have passed, because a real forecast could not have known it sooner.

from streamlearn._kernel.losses cimport Loss
from streamlearn._kernel.model cimport payload_of, scores_for


cdef enum:
    N_FORECASTS = 1 + N_NAIVE  # The solver's comes first.


cdef struct ForecastExample:  # The payload of a queued event.
    double y, sample_weight
    double origin_value
    double forecasts[N_FORECASTS]
    Interval interval


cdef struct Combination:
    double max_change  # The furthest that a target has been from the last one known.
    double unit  # The first error. Losses are relative to it, so that they cannot overflow.
    double count, loss
    double losses[N_FORECASTS]
    double weights[N_FORECASTS]


cdef Py_ssize_t EXAMPLE_WIDTH = sizeof(ForecastExample) // sizeof(double)
cdef double MIN_LEVEL = 1e-30  # A series of zeros has no ratios.
cdef double LOSS_WINDOW = 800  # In events.
cdef double MAX_LOSS_RATIO = 500  # One event counts as at most this many times the mean loss.
# A forecast's weight is proportional to its loss to minus this power. As a few errors say little,
# the power starts lower, at the cube root of their number.
cdef int WEIGHT_POWER = 7, MIN_WEIGHT_POWER = 3


cdef inline double small_power(double base, int exponent) noexcept nogil:
    """This is many times as fast as C's `pow`."""
    cdef double product = 1
    for _ in range(exponent):
        product *= base
    return product


@cython.final
cdef class HorizonModel(Stateful):
    """Its features are the terms after the lag terms.

    A term gets a slot in the solver when it is first learned, as most series use few of them.
    """

    tag = "horizon-model/1"

    cdef TimeIndex steps
    cdef Solver solver
    cdef Loss loss
    cdef bint is_quantile, is_basic
    cdef IntervalEstimator estimator
    cdef Combination* combination
    cdef double* slots  # By term: one more than its slot, or 0.
    cdef EventQueue queue
    cdef KnownEffects effects  # Or None, while no feature is known.

    # These describe the last forecast.
    cdef Row row  # By term.
    cdef Row solver_row  # By slot.
    cdef OriginSummary origin
    cdef ForecastExample example

    def __init__(self, steps, Solver solver not None, coverage, Loss loss not None, is_basic):
        self.steps, self.solver, self.estimator = steps, solver, IntervalEstimator(coverage)
        self.is_basic, self.estimator.adapts_early = is_basic, not is_basic
        self.queue, self.row, self.solver_row, self.loss = EventQueue(), Row(), Row(), loss
        self.is_quantile = loss.metric == "pinball"
        super().__init__()
        self.combination.weights[1] = 1  # Start with the last target.

    cdef dict array_sizes(self, Py_ssize_t n_features):
        return {"combination": sizeof(Combination) // sizeof(double), "slots": N_LAG_TERMS + n_features}

    cdef int bind_arrays(self) except -1:
        self.combination, self.slots = <Combination*>self.array("combination"), self.array("slots")
        return self.row.reserve(N_LAG_TERMS + self.capacity)

    cdef bint is_valid(self) except -1:
        slots = self.view("slots")
        return np.array_equal(np.sort(slots[slots != 0]), np.arange(self.solver.n_features) + 1)

    cdef int resize_effects(self, Py_ssize_t n_features) except -1:
        if n_features and self.effects is None:
            self.effects = KnownEffects()
        return 0 if self.effects is None else self.effects.resize(n_features)

    cdef double forecast(self, SeriesHistory history, TimeIndex t, Row event, double offset) noexcept nogil:
        cdef ForecastExample* example = &self.example
        cdef double* forecasts = example.forecasts
        build_lag_row(history, t, self.steps, event, offset, self.row, &self.origin)
        cdef double last = self.origin.naive[0] - self.origin.excess[0], max_change = self.combination.max_change
        example.origin_value = self.origin.value
        if self.loss.has_log_link:
            forecasts[0] = self.forecast_by_ratio()
        else:
            self.fill_solver_row()
            forecasts[0] = example.origin_value + self.solver.score(self.solver_row)
        # Extreme lags give an extreme forecast. Only a feature may justify a record change.
        if self.origin.is_outlier or not self.has_features():
            forecasts[0] = clip(forecasts[0], last - max_change, last + max_change)
        cdef double z = example.origin_value
        cdef int i
        for i in range(N_NAIVE):
            forecasts[1 + i] = self.naive_forecast(i)
        for i in range(N_FORECASTS):  # Summing changes is exact when all the forecasts agree.
            z += self.combination.weights[i] * (forecasts[i] - example.origin_value)
        z = maximum(z, self.origin.lower_bound)
        if stays_closed(history, t - self.steps, self.steps):
            z = 0
        self.estimator.predict(z, &example.interval)
        example.interval.lower = maximum(example.interval.lower, self.origin.lower_bound)
        return z

    cdef inline double naive_forecast(self, int i) noexcept nogil:
        """An outlier counts only as far as the known features may have caused it."""
        cdef double correction = 0 if self.effects is None else self.effects.correction(i, self.origin.changes[i])
        cdef double forecast = self.origin.naive[i] + correction, clipped = self.origin.naive[i] - self.origin.excess[i]
        return clip(forecast, clipped - fabs(correction), clipped + fabs(correction))

    cdef inline double forecast_by_ratio(self) noexcept nogil:
        """Under a log link the solver learns the ratio to the slow level, and not a change."""
        cdef double level = self.origin.naive[1]
        cdef Py_ssize_t i
        self.example.origin_value = level
        if not level > MIN_LEVEL:
            return 0
        for i in range(self.row.count):
            if self.row.entries[i].slot < YEAR_TERMS:
                self.row.entries[i].value = asinh(self.row.entries[i].value / level)
        self.fill_solver_row()
        return level * self.solver.score(self.solver_row)

    cdef inline Py_ssize_t slot_of(self, Py_ssize_t term) noexcept nogil:
        """Return −1 for a term that the solver has not met."""
        return <Py_ssize_t>self.slots[term] - 1

    cdef void fill_solver_row(self) noexcept nogil:
        cdef Entry* entries = self.solver_row.entries
        cdef Py_ssize_t i, slot, count = 0
        cdef bint is_sorted = True
        for i in range(self.row.count):
            if (slot := self.slot_of(self.row.entries[i].slot)) >= 0:
                is_sorted &= not count or entries[count - 1].slot < slot
                entries[count] = Entry(slot, self.row.entries[i].value)
                count += 1
        self.solver_row.count = count
        if not is_sorted:
            self.solver_row.sort()

    cdef inline bint has_features(self) noexcept nogil:
        """Return whether the last row has more than lag terms."""
        return self.row.count > 0 and self.row.entries[self.row.count - 1].slot >= N_LAG_TERMS

    # Delayed learning

    cdef int reserve(self, Py_ssize_t n_entries) except -1 nogil:
        """Allocate for queueing an event that has this many features."""
        return self.queue.reserve(EXAMPLE_WIDTH + self.solver.n_expert_scores, N_LAG_TERMS + n_entries)

    cdef void enqueue(self, TimeIndex t, double y, double sample_weight) noexcept nogil:
        """Queue the last forecast with its target, unless it was made with no history."""
        if self.origin.has_history:
            self.example.y, self.example.sample_weight = y, sample_weight
            self.queue.append(
                t,
                <double*>&self.example,
                EXAMPLE_WIDTH,
                self.solver.expert_scores,
                self.solver.n_expert_scores,
                self.row,
            )

    cdef int learn_due(self, SeriesHistory history, TimeIndex t) except -1 nogil:
        """Learn the targets that a forecast for index t may know. Stop if the solver diverges."""
        while self.queue.oldest and self.queue.oldest.time + self.steps <= t:
            if self.is_worth_learning(history, <TimeIndex>self.queue.oldest.time):
                self.add_slots(self.queue.oldest)
                self.learn(history, self.queue.oldest)
            if self.solver.diverged:
                break
            self.queue.remove(self.queue.oldest)
        return 0

    cdef inline int add_slots(self, QueuedEvent* queued) except -1 nogil:
        cdef const int* terms = slots_of(queued)
        cdef Py_ssize_t i, n_slots = self.solver.n_features, n_new = 0
        for i in range(queued.n_entries):
            n_new += not self.slots[terms[i]]
        if n_new:
            with gil:
                self.resize_solver(n_slots + n_new)
            for i in range(queued.n_entries):
                if not self.slots[terms[i]]:
                    n_slots += 1
                    self.slots[terms[i]] = n_slots
        return 0

    cdef int resize_solver(self, Py_ssize_t n_slots) except -1:
        self.solver_row.reserve(n_slots)
        if self.solver.capacity < n_slots <= N_LAG_TERMS:  # `resize` would leave room to spare.
            self.solver.allocate(n_slots)
        return self.solver.resize(n_slots)

    cdef inline bint is_worth_learning(self, SeriesHistory history, TimeIndex t) noexcept nogil:
        """The error of a forecast from before a lasting jump says nothing about later ones.

        The same holds into and out of a new closure. And a young model has no scale of its own yet,
        by which it could doubt an outlier.
        """
        cdef const HistoryEntry* origin = history.at(t - self.steps)
        if new_closure_length(history, t) > 1 or stays_closed(history, t - self.steps, self.steps):
            return False
        if history.at(t).n_outliers and self.combination.count <= N_UNSCALED and not self.is_basic:
            return self.effects is not None and has_known_change(history, t - self.steps, t)
        return not origin.seen > 0 or history.at(t).jumps == origin.jumps

    cdef void learn(self, SeriesHistory history, QueuedEvent* queued) noexcept nogil:
        cdef const ForecastExample* example = <ForecastExample*>payload_of(queued)
        cdef double level = example.origin_value, y = example.y - level, sample_weight = example.sample_weight
        if self.loss.has_log_link:  # The level acts as an exposure.
            if not level > MIN_LEVEL:
                return
            y, sample_weight = example.y / level, sample_weight * pow(level, 2 - self.loss.variance_power)
        self.queue.copy_row(queued, self.row)
        self.fill_solver_row()
        self.solver.clipped = False
        learn_row(self.solver, self.solver_row, y, sample_weight, scores_for(self.solver, queued))
        if self.solver.clipped and not self.has_features():
            self.solver.not_learned = False  # The outlier was in a lag, and not in the user's data.
        if not self.solver.diverged:
            self.estimator.learn(&example.interval, example.y, self.steps > 1)
            self.update_combination(example)
            if self.effects is not None:
                self.update_effects(history, <TimeIndex>queued.time, example)

    cdef void update_effects(self, SeriesHistory history, TimeIndex t, const ForecastExample* example) noexcept nogil:
        """The queue lacks the uncorrected forecasts, so they are read from the history again."""
        cdef double bound = sqrt(MAX_LOSS_RATIO * self.combination.loss) * self.combination.unit, error
        cdef int k
        if not history.at(t).count:
            return
        build_lag_row(history, t, self.steps, None, history.at(t).offset, self.row, &self.origin)
        for k in range(N_NAIVE):
            error = example.y - example.forecasts[1 + k]  # It is clipped if it is an outlier.
            error = example.y - self.origin.naive[k] - (error - clip(error, -bound, bound))
            self.effects.learn(k, self.origin.changes[k], error)

    cdef void update_combination(self, const ForecastExample* example) noexcept nogil:
        """Weight the forecasts by their recent squared errors. The first errors fade quickly."""
        cdef Combination* state = self.combination
        cdef double rate, loss, damping = 1, least = INFINITY, total = 0
        cdef int i
        state.unit = state.unit or fabs(example.y - example.interval.z)
        if not state.unit:
            return
        state.count += 1
        state.max_change = maximum(state.max_change, fabs(example.y - example.forecasts[1]))
        rate = maximum(2 / (state.count + 1), 1 / LOSS_WINDOW)
        loss = self.loss_of(example.y, example.interval.z)
        if state.count > N_UNSCALED and loss > MAX_LOSS_RATIO * state.loss:
            damping = MAX_LOSS_RATIO * state.loss / loss  # One outlier would make all losses equal.
        state.loss += rate * (damping * loss - state.loss)
        for i in range(N_FORECASTS):
            loss = self.loss_of(example.y, example.forecasts[i])
            state.losses[i] += rate * (damping * loss - state.losses[i])
            least = minimum(least, state.losses[i])
        cdef int power = WEIGHT_POWER
        while power > MIN_WEIGHT_POWER and power * power * power > state.count and not self.is_basic:
            power -= 1
        for i in range(N_FORECASTS):
            state.weights[i] = small_power(least / state.losses[i], power)
            if self.is_quantile:  # The naive forecasts are of the mean.
                state.weights[i] = i == 0
            total += state.weights[i]
        for i in range(N_FORECASTS):
            state.weights[i] /= total

    cdef inline double loss_of(self, double y, double forecast) noexcept nogil:
        return clip(fabs(y - forecast) / self.combination.unit, 1e-70, 1e70) ** 2

    # Reports

    cdef double weight(self, Py_ssize_t term) noexcept nogil:
        return self.solver.weight(self.slot_of(term), 0) if self.slots[term] else 0

    cdef list term_stds(self):
        """Return each term's standard deviation, or None if the solver does not keep them."""
        if (stds := self.solver.feature_stds()) is None:
            return None
        return [stds[self.slot_of(term)] if self.slots[term] else 0.0 for term in range(N_LAG_TERMS + self.n_features)]

    # State

    def state(self):
        parts = {"solver": self.solver.state(), "interval": self.estimator.state()}
        return super().state() | parts | {"queue": self.queue.pack(), "effects": self.effects and self.effects.state()}

    def restore(self, state):
        self.resize_solver(np.count_nonzero(state["arrays"]["slots"]))
        super().restore(state)
        self.solver.restore(state["solver"])
        self.estimator.restore(state["interval"])
        if self.effects is not None:
            self.effects.restore(state["effects"])
        self.queue.unpack(state["queue"], EXAMPLE_WIDTH, N_LAG_TERMS + self.n_features)
