# ForecastSolver: a clock, a history, and a model for the horizon and for a few shorter ones.

from cpython.object cimport PyObject
from libc.math cimport ceil

from streamlearn._kernel.model cimport TimedSolver


cdef extern from "Python.h" nogil:
    PyObject* list_item "PyList_GET_ITEM"(PyObject* sequence, Py_ssize_t index)


cdef double MAX_EXAMPLES_PER_STEP = 8  # Further events at the same time only join the history.


@cython.final
cdef class ForecastSolver(TimedSolver):
    """`planner(step)` gives the horizons and the cycles, in steps. Without times, a step is a row.

    Its outputs are the interval's ends. Its baselines are the mean, the last and the seasonal target.
    """

    tag = "forecast/2"

    cdef object new_solver, coverage, planner
    cdef Loss loss
    cdef readonly object plan  # This, the history and the models exist once the step is known.
    cdef readonly bint has_times
    cdef readonly Clock clock
    cdef SeriesHistory history
    cdef list models  # In order of horizon.
    cdef Py_ssize_t n_models
    cdef HorizonModel main  # The last of them, for the horizon that the user asked for.

    cdef bint has_advanced  # Whether `t` belongs to the next row to be scored.
    cdef TimeIndex t  # Or −1, if that event has no place in the history.
    cdef double interval_ends[2]

    def __init__(self, new_solver, coverage, planner, has_times, step, Loss loss not None):
        cdef Solver sample = new_solver()
        self.new_solver, self.coverage, self.planner = new_solver, coverage, planner
        self.has_times, self.clock, self.models = has_times, Clock(step if has_times else 1), []
        self.loss, self.min_target = loss, sample.min_target
        # A lag term is a difference of a few values, and must not overflow.
        self.max_value = min(sample.max_value, 1e300)
        self.max_features = sample.max_features - N_LAG_TERMS
        self.outputs, self.n_outputs = self.interval_ends, 2
        super().__init__()

    cdef int resize(self, Py_ssize_t n_features) except -1:
        for part in [*self.models, self.history] if self.models else []:
            (<Stateful>part).resize(n_features)
        return Solver.resize(self, n_features)

    cdef int build_models(self) except -1:
        plan = self.planner(self.clock.now.step if self.has_times else None)
        models = [HorizonModel(steps, self.new_solver(), self.coverage, self.loss) for steps in plan.horizons]
        self.history = SeriesHistory(self.clock.now.step, plan.horizon, plan.cycles, plan.yearly)
        self.plan, self.models, self.n_models = plan, models, len(models)
        self.main = models[len(models) - 1]
        return self.resize(self.n_features)

    cdef int restart(self) except -1:
        """Start again with a new step, from the first times and their targets."""
        cdef ClockState* now = self.clock.now
        cdef Observation observation
        cdef Py_ssize_t i, count = <Py_ssize_t>now.n_first_times
        self.build_models()
        now.has_outlier = now.uneven = now.missing = 0
        order = sorted([(self.clock.first_times[i].timestamp.time, i) for i in range(count)])
        if count > 2 and order[1][0] - order[0][0] > MAX_JUMP * now.step:
            del order[0]  # The earliest time is an outlier.
        for _, i in order:
            observation = self.clock.first_times[i]
            if self.history.latest < 0:
                self.align(observation.timestamp, 0)
            if (t := self.locate(observation.timestamp)) >= 0:
                self.history.add_targets(t, observation.total, observation.count, None)
            elif now.has_outlier:
                now.outlier = observation
        return 0

    # From times to indices

    cdef inline Timestamp current_time(self) noexcept nogil:
        return self.timestamp if self.has_times else Timestamp(self.clock.now.events, 0, 0)

    cdef int advance(self, Row row) except -1 nogil:
        cdef Timestamp timestamp = self.current_time()
        cdef ClockState before = self.clock.now[0]
        cdef PyObject* model
        cdef Py_ssize_t i
        if self.clock.observe_time(timestamp):
            with gil:
                self.restart_or_undo(before)
        if not self.n_models:
            return 0
        self.t = -1 if isnan(timestamp.time) else self.locate(timestamp)
        for i in range(self.n_models if self.t >= 0 else 0):
            model = list_item(<PyObject*>self.models, i)
            (<HorizonModel>model).solver.not_learned = False
            (<HorizonModel>model).learn_due(self.t)
            self.diverged |= (<HorizonModel>model).solver.diverged
            (<HorizonModel>model).solver.diverged = False
            (<HorizonModel>model).reserve(row.count)
        self.not_learned = self.t >= 0 and self.main.solver.not_learned
        self.has_advanced = not self.diverged
        return 0

    cdef int restart_or_undo(self, ClockState before) except -1:
        try:
            return self.restart()
        except BaseException:
            self.clock.now[0] = before
            raise

    cdef TimeIndex locate(self, Timestamp timestamp) except -2 nogil:
        """Extend the history to a time and return its index, or return −1 for an outlier.

        One time far from the rest is taken for a mistake. Two in a row move the clock.
        """
        cdef ClockState* now = self.clock.now
        cdef double t = self.clock.index_of(timestamp)
        cdef bint follows_outlier = now.has_outlier != 0
        cdef TimeIndex outlier_t
        now.has_outlier = fabs(t - self.history.latest) > MAX_JUMP
        if not now.has_outlier:
            return self.move_to(<TimeIndex>t, timestamp) if t >= 0 else -1
        if follows_outlier and timestamp.time > now.outlier.timestamp.time:
            outlier_t = self.jump_to(now.outlier.timestamp)
            self.history.add_targets(outlier_t, now.outlier.total, now.outlier.count, None)
            now.has_outlier = False
            return self.jump_to(timestamp)
        if not (follows_outlier and timestamp.time == now.outlier.timestamp.time):
            now.outlier = Observation(timestamp, 0, 0)
        return -1

    cdef TimeIndex jump_to(self, Timestamp timestamp) except -2 nogil:
        """Go on from any time. Beyond the history's length, whole cycles are skipped."""
        cdef TimeIndex latest = self.history.latest, length = self.history.length
        cdef double gap = self.clock.index_of(timestamp) - latest, cycle = self.history.longest_cycle()
        cdef double skipped = 0 if 0 <= gap <= length else cycle * floor((gap - length) / cycle)
        if skipped:
            self.clock.now.missing += skipped if gap > 0 else skipped - gap + 1
            self.history.forget_holidays()
        if gap > MAX_JUMP or skipped:
            self.align(timestamp, latest + <TimeIndex>(gap - skipped))
        return self.move_to(latest + <TimeIndex>(gap - skipped), timestamp)

    cdef TimeIndex move_to(self, TimeIndex t, Timestamp timestamp) except -2 nogil:
        if t > self.history.latest:
            self.clock.now.missing += t - self.history.latest - 1
            self.history.extend_to(t, timestamp.offset)
            self.clock.now.latest = timestamp
        return t

    cdef void align(self, Timestamp timestamp, TimeIndex t) noexcept nogil:
        self.clock.align(timestamp, t)
        self.history.first_day = floor(self.clock.now.origin / DAY)

    cdef TimeIndex nearest_usable(self, Timestamp timestamp) noexcept nogil:
        """Return a time's index or, if that is too far from the history, one with the same phase."""
        cdef double latest = self.history.latest, cycle = self.history.longest_cycle()
        cdef double t = latest + 1 if isnan(timestamp.time) else self.clock.index_of(timestamp)
        cdef double last = latest + self.main.steps if t > latest else latest
        if latest - MAX_JUMP <= t <= last:
            return <TimeIndex>t
        return <TimeIndex>(t - cycle * ceil((t - last) / cycle))

    def steps_until(self, double time, double offset):
        """Return how many steps a time is after the latest, or None if that is not known."""
        if isnan(time) or not (self.has_times and self.models):
            return None
        return int(self.clock.index_of(Timestamp(time, offset, 0))) - self.history.latest

    # The solver's interface

    cdef double score(self, Row row) noexcept nogil:
        cdef bint is_located = self.has_advanced and self.t >= 0
        self.has_advanced = False
        if not self.n_models:
            self.interval_ends[0] = self.interval_ends[1] = 0
            self.baseline_predictions = NULL
            return 0
        cdef TimeIndex t = self.t if is_located else self.nearest_usable(self.current_time())
        self.main.solver.long_run, self.main.solver.clipped = self.long_run, False
        cdef double z = self.main.forecast(self.history, t, row, self.timestamp.offset)
        self.interval_ends[0] = self.main.example.interval.lower
        self.interval_ends[1] = self.main.example.interval.upper
        self.baseline_predictions = self.main.origin.baselines
        if not self.main.origin.has_history:  # No target was known a horizon ago.
            self.baseline_predictions = NULL
        self.clipped = self.main.solver.clipped and row.count > 0  # Otherwise it was only a lag.
        return z

    cdef double learn(self, Row row, double y, double sample_weight) noexcept nogil:
        """Queue the target for each horizon, and add it to the history. `advance` comes first."""
        cdef double z = self.score(row)
        cdef PyObject* model
        cdef Py_ssize_t i
        self.counts.events += 1
        self.clock.observe_target(self.timestamp.time if self.has_times else self.clock.now.previous, y)
        if not self.n_models or self.t < 0:
            return z
        self.counts.updates = max(self.counts.updates, self.main.solver.counts.updates)
        for i in range(self.n_models if self.history.at(self.t).count < MAX_EXAMPLES_PER_STEP else 0):
            model = list_item(<PyObject*>self.models, i)
            if i + 1 < self.n_models:
                (<HorizonModel>model).forecast(self.history, self.t, row, self.timestamp.offset)
            (<HorizonModel>model).enqueue(self.t, y, sample_weight)
        self.history.add_targets(self.t, y, 1, row)
        return z

    cdef double weight(self, Py_ssize_t slot, Py_ssize_t class_index) noexcept nogil:
        return self.main.solver.weight(N_LAG_TERMS + slot, class_index) if self.n_models else 0

    cdef double bias(self, Py_ssize_t class_index) noexcept nogil:
        return self.main.solver.bias(class_index) if self.n_models else 0

    def feature_stds(self):
        stds = self.main.solver.feature_stds() if self.models else None
        return stds and stds[N_LAG_TERMS:]

    def lag_terms(self, feature_names):
        if not self.models:
            return []
        solver = self.main.solver
        stds = solver.feature_stds() or [0.0] * N_LAG_TERMS
        terms = zip(lag_names(self.plan.cycle_names, feature_names), solver.coefficients()[0], stds)
        return [(name, weight, std) for name, weight, std in terms if weight]

    def end_epoch(self):
        for model in self.models:
            (<HorizonModel>model).solver.end_epoch()

    # State

    def memory_usage(self, n_features):
        if not self.models:
            return 1 << 18  # A typical size, as the step is not yet known.
        each = self.main.solver.memory_usage(N_LAG_TERMS + n_features)
        return self.n_models * each + self.history.memory_usage(n_features)

    def state(self):
        return super().state() | {
            "has_times": self.has_times,
            "clock": self.clock.state(),
            "history": self.history.state() if self.models else None,
            "horizons": [model.state() for model in self.models],
        }

    def restore(self, state):
        super().restore(state)
        if self.has_times and not state["has_times"]:  # It was given a time column after learning.
            self.has_times, self.clock = False, Clock(1)
        self.clock.restore(state["clock"])
        if self.clock.now.step:
            self.build_models()
            self.history.restore(state["history"])
            self.history.first_day = floor(self.clock.now.origin / DAY)
            for model, model_state in zip(self.models, state["horizons"], strict=True):
                model.restore(model_state)
