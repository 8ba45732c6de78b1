# ForecastSolver: a clock, a history, and a model for the horizon and for a few shorter ones.
#
# One of many series starts compact. It then holds only what its next event needs, which is the main
# model and the latest of the history, and a log of its events. The rest is recomputed from the log
# when it is asked for, so the results are the same. The series takes its full form for good when the
# log is full, or when a row comes too late for its history.

from cpython.object cimport PyObject
from libc.math cimport ceil

from streamlearn._kernel.model cimport TimedSolver

from contextlib import suppress

from streamlearn._errors import CheckpointError, StreamlearnError


cdef extern from "Python.h" nogil:
    PyObject* list_item "PyList_GET_ITEM"(PyObject* sequence, Py_ssize_t index)


OUT_OF_ORDER = (
    "the times are too far out of order to forecast; sort the rows, oldest first, or give them "
    "to `run` as a file without --follow, or to `fit`"
)

cdef double MIN_BACKWARD = 8, MAX_BACKWARD_SHARE = 1.0 / 3  # With more, the times are in no order.
cdef double MAX_GAP_RATIO = 16  # To the mean gap. Chance gives a longer one once in millions.
cdef double MAX_EXAMPLES_PER_STEP = 8  # Further events at the same time only join the history.


@cython.final
cdef class ForecastSolver(TimedSolver):
    """Forecasts one series. Without times, a step is a row.

    Its outputs are the interval's ends. Its baselines are the mean, the last and the seasonal target.
    """

    tag = "forecast/2"

    cdef object new_solver
    cdef ForecastSettings settings
    cdef OtherColumns columns
    cdef Row gap_row  # The features of a step that has no row.
    cdef readonly object plan  # This, the history and the models exist once the step is known.
    cdef readonly bint has_times
    cdef readonly Clock clock
    cdef SeriesHistory history
    cdef list models  # In order of horizon.
    cdef Py_ssize_t n_models
    cdef HorizonModel main  # The last of them, for the horizon that the user asked for.
    cdef EventLog log  # Or None, unless it is compact.
    cdef SeriesHistory full_history  # Or None. A compact series keeps it while it is asked about its past.

    cdef bint has_advanced  # Whether `t` belongs to the next row to be scored.
    cdef TimeIndex t  # Or −1, if that event has no place in the history.
    cdef double interval_ends[2]

    def __init__(self, new_solver, ForecastSettings settings not None, has_times, is_compact=False):
        cdef Solver sample = new_solver()
        self.new_solver, self.settings, self.has_times, self.models = new_solver, settings, has_times, []
        self.clock = Clock(settings.step if has_times else 1, settings.is_basic)
        self.columns, self.gap_row = OtherColumns(), Row()
        self.log = EventLog() if is_compact else None
        self.min_target = sample.min_target
        # A lag term is a difference of a few values, and must not overflow.
        self.max_value = min(sample.max_value, 1e300)
        self.max_features = sample.max_features - N_LAG_TERMS - (0 if settings.is_basic else N_PAST_WITH_CHANGES * N_CHANGES)
        self.outputs, self.n_outputs = self.interval_ends, 2
        super().__init__()

    def name_features(self, names):
        self.columns.truncate(self.n_features)
        self.columns.add([self.settings.kind_of(name) for name in names])

    cdef int resize(self, Py_ssize_t n_features) except -1:
        cdef HorizonModel model
        self.columns.truncate(n_features)
        self.gap_row.reserve(n_features)
        self.full_history = None
        if self.models:
            self.history.resize(self.columns.n_known)
        for model in self.models:
            model.resize(self.columns.n_terms)
            model.resize_effects(self.history.n_smoothed())
        return Solver.resize(self, n_features)

    cdef OpenSteps new_open_steps(self):
        """Closed steps are looked for if a week is a whole number of steps, and not too many."""
        cdef double step = self.clock.now.step, period = WEEK / step
        has_week = self.has_times and not self.settings.is_basic and 7 <= period and is_count(period, WEEK / MINUTE)
        return OpenSteps(step, int(period) if has_week else 1)

    cdef int build_models(self, OpenSteps open_steps, tuple closed) except -1:
        cdef ForecastSettings settings = self.settings
        cdef double step = self.clock.now.step
        plan = settings.planner(step if self.has_times else None, closed)
        models = self.new_models(plan)
        self.history = SeriesHistory(
            step, plan.horizon, plan.cycles, plan.yearly, self.columns, open_steps, settings.is_basic
        )
        if self.log is not None:
            self.history.make_compact(plan.horizon, settings.has_known)
        self.set_models(plan, models)
        self.clock.open_steps = open_steps
        self.columns.start(plan.horizon)
        return self.resize(self.n_features)

    cdef list new_models(self, plan):
        cdef ForecastSettings settings = self.settings
        return [
            HorizonModel(steps, self.new_solver(), settings.coverage, settings.loss, settings.is_basic)
            for steps in (plan.horizons if self.log is None else [plan.horizon])
        ]

    cdef int reset_models(self) except -1:
        self.set_models(self.plan, self.new_models(self.plan))
        return self.resize(self.n_features)

    cdef int set_models(self, plan, list models) except -1:
        self.plan, self.models, self.n_models = plan, models, len(models)
        self.main = models[len(models) - 1] if models else None
        return 0

    cdef int expand(self) except -1:
        """Take the full form, as of the last event in the log."""
        cdef ForecastSolver full = full_form(self)
        self.clock, self.columns, self.history = full.clock, full.columns, full.history
        self.log = self.settings.last_replay = None
        self.set_models(full.plan, full.models)
        return self.apply_coverage()

    cdef SeriesHistory whole_history(self):
        cdef SeriesHistory history = self.history if self.history.is_whole() else full_form(self).history
        if history is None:
            raise CheckpointError("the saved model is damaged: a series has lost its events")
        return history

    cdef int apply_coverage(self) except -1:
        for model in self.models:
            (<HorizonModel>model).estimator.miss_rate = 1 - self.settings.coverage
        return 0

    cdef int renumber(self) except -1:
        """Close the steps that never have a row, open the others, and count in open steps anew."""
        cdef OpenSteps open_steps = self.clock.open_steps
        cdef SeriesHistory old = self.whole_history()
        cdef Timestamp latest = self.clock.now.latest
        cdef HorizonModel model, before
        cdef TimeIndex t, old_t
        cdef double last = open_steps.grid_of(latest)
        grids = {}
        for old_t in range(max(0, old.latest - old.length + 1), old.latest + 1):
            shift = 0 if open_steps.has_closed or old.step >= DAY else old.at(old_t).offset - latest.offset
            grids[old_t] = open_steps.move(last, old_t - old.latest) + round(shift / old.step)
        closed, old_plan, old_models = open_steps.absent_phases(self.settings.gaps_are_zero), self.plan, self.models
        was_closed, filled = open_steps.has_closed, set()
        self.build_models(open_steps, closed)
        open_steps.close(closed)
        self.align(latest, <TimeIndex>(open_steps.index_of(last) - open_steps.index_of(min(grids.values()))))
        for old_t, grid in grids.items():
            if old.at(old_t).count and not open_steps.is_closed(grid):
                t = <TimeIndex>open_steps.index_of(grid)
                filled.add(t)
                self.history.extend_to(t, old.at(old_t).offset)
                if old.n_features and old.has_feature(0, old_t):
                    self.history.set_features(t, old.features_at(old_t))
                self.history.add_targets(t, old.at(old_t).total, old.at(old_t).count, None)
                find_first_outlier(self.history, self.main.steps, t + 1)
        self.history.extend_to(<TimeIndex>open_steps.index_of(last), latest.offset)
        if not was_closed:  # The closed steps were not missing after all.
            self.clock.now.missing = len(set(range(self.history.latest)) - filled)
        for model in self.models:
            distances = [abs(before.steps - model.steps) for before in old_models]
            before = old_models[len(old_models) - 1 if model is self.main else distances.index(min(distances))]
            model.estimator.restore(before.estimator.state())
            # Weights that were learned across closed steps are for other terms.
            if was_closed and old_plan.cycle_names == self.plan.cycle_names:
                model.restore(before.state() | {"queue": model.queue.pack()})
        return 0

    cdef int restart(self) except -1:
        """Start again with a new step, from the first times and their targets."""
        cdef ClockState* now = self.clock.now
        cdef Observation observation
        cdef Py_ssize_t i, count = <Py_ssize_t>now.n_first_times
        self.build_models(self.new_open_steps(), ())
        now.has_outlier = now.uneven = now.missing = self.clock.notes.n_strays = 0
        order = sorted([(self.clock.first_times[i].timestamp.time, i) for i in range(count)])
        if count > 2 and order[1][0] - order[0][0] > self.max_gap() * now.step:
            self.clock.note_stray(self.clock.first_times[order.pop(0)[1]].timestamp)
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
        if not self.settings.is_basic:
            self.check_series(self.current_time())
        if self.log is not None:
            if self.advance_if_compact(row):
                return 0
            with gil:
                self.expand()
        return self.take_time(row)

    cdef bint advance_if_compact(self, Row row) except -1 nogil:
        """Return False if the event needs the full form. All but the log may have changed by then."""
        if self.full_history is not None:
            with gil:
                self.full_history = None
        if self.log.is_full():
            return False
        self.log.reserve(row.count)
        self.take_time(row)
        if self.n_models and self.t >= 0 and not self.history.can_serve(self.t):
            return False
        self.log.append(self.timestamp, row, self.n_features, self.settings)
        return True

    cdef int take_time(self, Row row) except -1 nogil:
        """Find the event's index, and learn what a forecast for it may know."""
        cdef Timestamp timestamp = self.current_time()
        if self.n_models and self.clock.open_steps.now.is_due and self.clock.open_steps.review(self.settings.gaps_are_zero):
            with gil:
                self.renumber()
        cdef ClockState before = self.clock.now[0]
        if self.clock.observe_time(timestamp, self.settings.gaps_are_zero):
            with gil:
                self.restart_or_undo(before)
        if not self.n_models:
            return 0
        if find_first_outlier(self.history, self.main.steps, self.history.latest + 1):
            with gil:
                self.reset_models()
        if self.settings.gaps_are_zero:
            self.learn_zeros(timestamp)
        self.t = -1 if isnan(timestamp.time) or self.diverged else self.locate(timestamp)
        if self.t >= 0:
            self.reserve(self.t, row)
            if not self.diverged and (self.columns.n_past or self.settings.gaps_are_zero and row.count):
                self.columns.remember(self.t, row)
        self.not_learned = self.t >= 0 and self.main.solver.not_learned
        self.has_advanced = not self.diverged
        return 0

    cdef int check_series(self, Timestamp timestamp) except -1 nogil:
        """Refuse an event, and change nothing, if the times so far would give a wrong forecast."""
        cdef const ClockState* now = self.clock.now
        if timestamp.time < now.previous and now.backward >= maximum(MIN_BACKWARD, MAX_BACKWARD_SHARE * now.events):
            with gil:
                raise DataError(OUT_OF_ORDER)
        if self.settings.gaps_are_stated or self.clock.notes.has_other_targets or not self.n_models:
            return 0
        if self.clock.open_steps.has_many_gaps() and now.uneven <= now.events / 4:
            with gil:
                raise DataError(
                    "many steps have no row, and no target is 0; give --gaps zero if such a step "
                    "means 0, as a day without sales does, or --gaps missing if it is unknown"
                )
        return 0

    cdef int learn_due(self, TimeIndex t) except -1 nogil:
        """Let each model learn what a forecast for t may know."""
        cdef PyObject* model
        cdef Py_ssize_t i
        for i in range(self.n_models):
            model = list_item(<PyObject*>self.models, i)
            (<HorizonModel>model).solver.not_learned = False
            (<HorizonModel>model).learn_due(self.history, t)
            self.diverged |= (<HorizonModel>model).solver.diverged
            (<HorizonModel>model).solver.diverged = False
        return 0

    cdef int reserve(self, TimeIndex t, Row row) except -1 nogil:
        """Make room to queue each model's forecast for t."""
        cdef PyObject* model
        cdef Py_ssize_t i
        for i in range(self.n_models):
            model = list_item(<PyObject*>self.models, i)
            (<HorizonModel>model).reserve(self.columns.max_terms(t - (<HorizonModel>model).steps, row))
        return 0

    cdef int learn_zeros(self, Timestamp timestamp) except -1 nogil:
        """Learn a 0 for each step before this time that has no row, with the last row's features."""
        cdef double end = self.clock.index_of(timestamp)
        cdef TimeIndex t
        if not 1 < end - self.history.latest <= self.max_gap() or self.is_closed(timestamp):
            return 0
        self.gap_row.count = 0
        if self.columns.rows.newest:
            self.columns.rows.copy_row(self.columns.rows.newest, self.gap_row)
        for t in range(self.history.latest + 1, <TimeIndex>end):
            self.learn_due(t)
            if self.diverged:
                break
            self.reserve(t, self.gap_row)
            self.history.extend_to(t, timestamp.offset)
            self.main.forecast(self.history, t, self.gap_row, timestamp.offset)
            self.add_example(t, self.gap_row, 0, 1)
            self.clock.now.missing += 1
        return 0

    cdef double max_gap(self) noexcept nogil:
        """A later time is an outlier. Where gaps are zeros, long ones are usual if rows are rare."""
        if not self.settings.gaps_are_zero:
            return MAX_JUMP
        cdef double spacing = (self.history.latest + MAX_JUMP) / maximum(self.clock.open_steps.now.n_steps, 1)
        return MAX_GAP_RATIO * clip(spacing, MAX_JUMP / MAX_GAP_RATIO, MAX_JUMP)

    cdef inline bint is_closed(self, Timestamp timestamp) noexcept nogil:
        return self.clock.open_steps.is_closed(self.clock.open_steps.grid_of(timestamp))

    cdef int restart_or_undo(self, ClockState before) except -1:
        try:
            return self.restart()
        except BaseException:
            self.clock.now[0] = before
            raise

    cdef TimeIndex locate(self, Timestamp timestamp) except -2 nogil:
        """Extend the history to a time and return its index, or −1 if it is closed or an outlier.

        One time far from the rest is taken for a mistake. Two in a row move the clock.
        """
        cdef ClockState* now = self.clock.now
        cdef double t = self.clock.index_of(timestamp)
        cdef bint follows_outlier = now.has_outlier != 0
        cdef TimeIndex outlier_t
        if self.is_closed(timestamp):
            self.clock.open_steps.observe_closed(self.clock.open_steps.grid_of(timestamp))
            now.uneven += 1
            return -1
        now.has_outlier = not -MAX_JUMP <= t - self.history.latest <= self.max_gap()
        if follows_outlier and (not now.has_outlier or timestamp.time < now.outlier.timestamp.time):
            self.clock.note_stray(now.outlier.timestamp)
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
        """The models learn first, as after a gap the history may lose the steps that they wait for."""
        self.learn_due(t)
        if t > self.history.latest:
            self.clock.now.missing += t - self.history.latest - 1
            self.clock.open_steps.observe(self.clock.open_steps.grid_of(timestamp))
            if self.settings.gaps_are_zero:
                self.history.add_zeros(t - 1, timestamp.offset)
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
        """Return how many steps a time is after the latest, 0 if it is closed, or else None."""
        if isnan(time) or not (self.has_times and self.models):
            return None
        if self.is_closed(Timestamp(time, offset, 0)):
            return 0
        return int(self.clock.index_of(Timestamp(time, offset, 0))) - self.history.latest

    def with_closed(self, steps):
        """Return how far a coming step is from the latest, if closed steps are counted too."""
        cdef double latest = self.clock.open_steps.grid_of(self.clock.now.latest)
        return int(self.clock.open_steps.move(latest, steps) - latest)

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
        cdef double z
        if self.history.can_serve(t):
            z = self.main.forecast(self.history, t, row, self.timestamp.offset)
        else:
            with gil:
                z = self.forecast_past(t, row)
        self.interval_ends[0] = self.main.example.interval.lower
        self.interval_ends[1] = self.main.example.interval.upper
        self.baseline_predictions = self.main.origin.baselines
        if not self.main.origin.has_history:  # No target was known a horizon ago.
            self.baseline_predictions = NULL
        self.clipped = self.main.solver.clipped and self.columns.has_known(row)  # Or it was in the past.
        return z

    cdef double forecast_past(self, TimeIndex t, Row row) noexcept:
        """Scoring cannot raise an error, so without the memory for a replay there is no forecast."""
        with suppress(MemoryError, StreamlearnError):
            self.full_history = self.full_history or self.whole_history()
        if self.full_history is None:
            self.main.example.interval.lower = self.main.example.interval.upper = NAN
            return NAN
        return self.main.forecast(self.full_history, t, row, self.timestamp.offset)

    cdef double learn(self, Row row, double y, double sample_weight) noexcept nogil:
        """Queue the target for each horizon, and add it to the history. `advance` comes first."""
        if self.log is not None:
            self.log.set_target(y, sample_weight)
        cdef double z = self.score(row)
        self.counts.events += 1
        self.clock.observe_target(self.timestamp.time if self.has_times else self.clock.now.previous, y)
        if not self.n_models or self.t < 0:
            return z
        self.counts.updates = max(self.counts.updates, self.main.solver.counts.updates)
        self.add_example(self.t, row, y, sample_weight)
        return z

    cdef void add_example(self, TimeIndex t, Row row, double y, double sample_weight) noexcept nogil:
        """The main model must just have forecast t."""
        cdef PyObject* model
        cdef Py_ssize_t i
        for i in range(self.n_models if self.history.at(t).count < MAX_EXAMPLES_PER_STEP else 0):
            model = list_item(<PyObject*>self.models, i)
            if i + 1 < self.n_models:
                (<HorizonModel>model).forecast(self.history, t, row, self.timestamp.offset)
            (<HorizonModel>model).enqueue(t, y, sample_weight)
        self.history.add_targets(t, y, 1, row)

    cdef double weight(self, Py_ssize_t slot, Py_ssize_t class_index) noexcept nogil:
        """A feature that is not known has no weight of its own. `lag_terms` has those of its past."""
        cdef FeatureUse use = self.columns.uses[slot]
        return self.main.weight(N_LAG_TERMS + use.term) if self.n_models and use.is_known else 0

    cdef double bias(self, Py_ssize_t class_index) noexcept nogil:
        return self.main.solver.bias(class_index) if self.n_models else 0

    def feature_stds(self):
        stds = self.main.term_stds() if self.models else None
        if stds is None:
            return None
        return [stds[N_LAG_TERMS + self.columns.uses[slot].term] for slot in range(self.n_features)]

    def lag_terms(self, feature_names):
        if not self.models:
            return []
        known = [name for slot, name in enumerate(feature_names) if self.columns.uses[slot].is_known]
        names = lag_names(self.plan.cycle_names, known)
        for slot, name in enumerate(feature_names):
            past = [f"{name} at origin", f"{name} step at origin", f"{name} change"]
            names += [None] if self.columns.uses[slot].is_known else past[: self.columns.uses[slot].n_terms]
        weights = [self.main.weight(term) for term in range(len(names))]
        terms = zip(names, weights, self.main.term_stds() or [0.0] * len(names))
        return [(name, weight, std) for name, weight, std in terms if name and weight]

    def end_epoch(self):
        for model in self.models:
            (<HorizonModel>model).solver.end_epoch()

    # State

    def memory_usage(self, n_features):
        if not self.models:
            return 1 << (18 if self.log is None else 16)  # A typical size, as the step is not yet known.
        each = self.main.solver.memory_usage(N_LAG_TERMS + n_features)
        return self.n_models * each + self.history.memory_usage(n_features)

    def state(self):
        return super().state() | {
            "has_times": self.has_times,
            "log": None if self.log is None else self.log.pack(),
            "clock": self.clock.state(),
            "history": self.history.state() if self.models else None,
            "open_steps": self.clock.open_steps.state() if self.models else None,
            "rows": self.columns.rows.pack() if self.models else None,
            "horizons": [model.state() for model in self.models],
        }

    def restore(self, state):
        super().restore(state)
        self.log = None if state["log"] is None else EventLog()
        if self.log is not None:
            self.log.unpack(state["log"], self.n_features)
        if self.has_times and not state["has_times"]:  # It was given a time column after learning.
            self.has_times, self.clock = False, Clock(1, self.settings.is_basic)
        self.clock.restore(state["clock"])
        if self.clock.now.step:
            open_steps = self.new_open_steps()
            open_steps.restore(state["open_steps"])
            self.build_models(open_steps, open_steps.closed_phases())
            self.columns.restore_rows(state["rows"])
            self.history.restore(state["history"])
            self.history.first_day = floor(self.clock.now.origin / DAY)
            for model, model_state in zip(self.models, state["horizons"], strict=True):
                model.restore(model_state)
