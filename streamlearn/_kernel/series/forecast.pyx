"""The head that forecasts: a clock, a history, and a lead for the horizon and a few nearer ones."""

cimport cython
from cpython.object cimport PyObject
from libc.math cimport ceil, fabs, floor, isnan

from streamlearn._kernel.solver cimport Solver, Stateful
from streamlearn._kernel.series.clock cimport DAY, PATIENCE, Dial, Reading
from streamlearn._kernel.series.lags cimport LAGS

from streamlearn._kernel.series.lags import names as lag_names


cdef extern from "Python.h" nogil:
    PyObject* item_of "PyList_GET_ITEM"(PyObject* sequence, Py_ssize_t index)


cdef double MOST_REPEATS = 8  # Of a slot's events, those that become lessons.


@cython.final
cdef class Forecast(TimedSolver):
    """`planner(step)` gives the leads and the cycles, in steps. Unless it is `timed`, a step is a row.

    Its outputs are the band's ends, and its guesses the mean, the last and the seasonal target.
    """

    tag = "forecast/1"

    def __init__(self, new_solver, share, planner, timed, step):
        cdef Solver sample = new_solver()
        self.new_solver, self.share, self.planner, self.timed = new_solver, share, planner, timed
        self.clock, self.leads = Clock(step if timed else 1), []
        # A term is a difference of a few values, and must not overflow.
        self.max_value, self.max_features = min(sample.max_value, 1e300), sample.max_features - LAGS
        self.outputs, self.n_outputs = self.ends, 2
        super().__init__()

    cdef int resize(self, Py_ssize_t features) except -1:
        for part in [*self.leads, self.history] if self.leads else []:
            (<Stateful>part).resize(features)
        return Solver.resize(self, features)

    cdef int follow_plan(self) except -1:
        plan = self.planner(self.clock.dial.step if self.timed else None)
        leads = [Lead(steps, self.new_solver(), self.share) for steps in plan.leads]
        self.history = History(self.clock.dial.step, plan.horizon, plan.cycles, plan.yearly)
        self.plan, self.leads, self.lead_count, self.furthest = plan, leads, len(leads), leads[len(leads) - 1]
        return self.resize(self.n_features)

    cdef int begin(self) except -1:
        """Start again with a new step, from the times and the targets of the opening."""
        cdef Reading reading
        cdef Py_ssize_t i, count = <Py_ssize_t>self.clock.dial.opened
        self.follow_plan()
        self.clock.dial.strayed = self.clock.dial.uneven = self.clock.dial.missing = 0
        order = sorted([(self.clock.opening[i].moment.time, i) for i in range(count)])
        if count > 2 and order[1][0] - order[0][0] > PATIENCE * self.clock.dial.step:
            del order[0]  # It is a slip, as it would be in any other place.
        for _, i in order:
            reading = self.clock.opening[i]
            if self.history.now < 0:
                self.set_clock(reading.moment, 0)
            if (slot := self.place(reading.moment)) >= 0:
                self.history.write(slot, reading.total, reading.count, None)
            elif self.clock.dial.strayed:
                self.clock.dial.stray = reading
        return 0

    # Giving events their slots

    cdef inline Moment moment_of(self, Row row) noexcept nogil:
        return self.moment if self.timed else Moment(self.clock.dial.events, 0, 0)

    cdef int arrive(self, Row row) except -1 nogil:
        cdef Moment moment = self.moment_of(row)
        cdef Dial before = self.clock.dial[0]
        cdef PyObject* lead
        cdef Py_ssize_t i
        if self.clock.hear(moment):
            with gil:
                try:
                    self.begin()
                except BaseException:
                    self.clock.dial[0] = before
                    raise
        if not self.lead_count:
            return 0
        self.slot = -1 if isnan(moment.time) else self.place(moment)
        for i in range(self.lead_count if self.slot >= 0 else 0):
            lead = item_of(<PyObject*>self.leads, i)
            (<Lead>lead).make_room(row.count)
            (<Lead>lead).solver.not_learned = False
            (<Lead>lead).catch_up(self.slot)
            self.diverged |= (<Lead>lead).solver.diverged
            (<Lead>lead).solver.diverged = False
        self.not_learned = self.slot >= 0 and self.furthest.solver.not_learned
        self.arrived = not self.diverged
        return 0

    cdef Slot place(self, Moment moment) except -2 nogil:
        """Return the slot, or −1. One time far from the rest is a slip; two running are believed."""
        cdef Dial* dial = self.clock.dial
        cdef double slot = self.clock.position(moment)
        cdef bint strayed = dial.strayed != 0
        cdef Slot landing
        dial.strayed = fabs(slot - self.history.now) > PATIENCE
        if not dial.strayed:
            return self.move_to(<Slot>slot, moment) if slot >= 0 else -1
        if strayed and moment.time > dial.stray.moment.time:
            landing = self.leap(dial.stray.moment)
            self.history.write(landing, dial.stray.total, dial.stray.count, None)
            dial.strayed = False
            return self.leap(moment)
        if not (strayed and moment.time == dial.stray.moment.time):
            dial.stray = Reading(moment, 0, 0)
        return -1

    cdef Slot leap(self, Moment moment) except -2 nogil:
        """Go on from any time. Beyond the history's length, only the place in the cycle matters."""
        cdef Slot now = self.history.now, length = self.history.length
        cdef double gap = self.clock.position(moment) - now, cycle = self.history.longest()
        cdef double skipped = 0 if 0 <= gap <= length else cycle * floor((gap - length) / cycle)
        if skipped:
            self.clock.dial.missing += skipped if gap > 0 else skipped - gap + 1
            self.history.forget_holidays()
        if gap > PATIENCE or skipped:
            self.set_clock(moment, now + <Slot>(gap - skipped))
        return self.move_to(now + <Slot>(gap - skipped), moment)

    cdef Slot move_to(self, Slot slot, Moment moment) except -2 nogil:
        if slot > self.history.now:
            self.clock.dial.missing += slot - self.history.now - 1
            self.history.advance(slot, moment.offset)
            self.clock.dial.latest = moment
        return slot

    cdef void set_clock(self, Moment moment, Slot slot) noexcept nogil:
        self.clock.set(moment, slot)
        self.history.day_zero = floor(self.clock.dial.origin / DAY)

    cdef Slot within_reach(self, Moment moment) noexcept nogil:
        """Return a time's slot or, if the history cannot speak for it, one like it in the cycle."""
        cdef double now = self.history.now, cycle = self.history.longest()
        cdef double slot = now + 1 if isnan(moment.time) else self.clock.position(moment)
        cdef double last = now + self.furthest.steps if slot > now else now
        if now - PATIENCE <= slot <= last:
            return <Slot>slot
        return <Slot>(slot - cycle * ceil((slot - last) / cycle))

    def steps_until(self, double time, double offset):
        """Return how many steps a time is after the latest, or None if there is no telling."""
        if isnan(time) or not (self.timed and self.leads):
            return None
        return int(self.clock.position(Moment(time, offset, 0))) - self.history.now

    # The head

    cdef double score(self, Row row) noexcept nogil:
        cdef bint placed = self.arrived and self.slot >= 0
        cdef double z
        self.arrived = False
        if not self.lead_count:
            self.ends[0] = self.ends[1] = 0
            self.guesses = NULL
            return 0
        self.furthest.solver.long_run, self.furthest.solver.clipped = self.long_run, False
        z = self.furthest.forecast(
            self.history, self.slot if placed else self.within_reach(self.moment_of(row)), row, self.moment.offset
        )
        self.ends[0], self.ends[1] = self.furthest.lesson.guess.lower, self.furthest.lesson.guess.upper
        self.guesses, self.clipped = self.furthest.outlook.baselines, self.furthest.solver.clipped
        self.clipped &= row.count > 0  # Or else it was only a term of our own.
        return z

    cdef double learn(self, Row row, double y, double sample_weight) noexcept nogil:
        """The event has arrived."""
        cdef double z = self.score(row)
        cdef PyObject* lead
        cdef Py_ssize_t i
        self.counts.events += 1
        self.clock.note(self.moment if self.timed else Moment(self.clock.dial.previous, 0, 0), y)
        if not self.lead_count or self.slot < 0:
            return z
        self.counts.updates = max(self.counts.updates, self.furthest.solver.counts.updates)
        for i in range(self.lead_count if self.history.at(self.slot).count < MOST_REPEATS else 0):
            lead = item_of(<PyObject*>self.leads, i)
            if i + 1 < self.lead_count:
                (<Lead>lead).forecast(self.history, self.slot, row, self.moment.offset)
            (<Lead>lead).keep(self.slot, y, sample_weight)
        self.history.write(self.slot, y, 1, row)
        return z

    cdef double weight(self, Py_ssize_t slot, Py_ssize_t class_index) noexcept nogil:
        return self.furthest.solver.weight(LAGS + slot, 0) if self.lead_count else 0

    cdef double bias(self, Py_ssize_t class_index) noexcept nogil:
        return self.furthest.solver.bias(0) if self.lead_count else 0

    def feature_stds(self):
        feature_stds = self.furthest.solver.feature_stds() if self.leads else None
        return feature_stds and feature_stds[LAGS:]

    def own_terms(self, features):
        if not self.leads:
            return []
        solver = self.furthest.solver
        feature_stds = solver.feature_stds() or [0.0] * LAGS
        names = lag_names(self.plan.cycle_names, features)
        terms = zip(names, solver.coefficients()[0], feature_stds)
        return [(name, weight, spread) for name, weight, spread in terms if weight]

    def end_epoch(self):
        for lead in self.leads:
            lead.solver.end_epoch()

    # State

    def memory_usage(self, features):
        heads = [lead.solver.memory_usage(LAGS + features) for lead in self.leads]
        return sum(heads) + self.history.memory_usage(features) if heads else 1 << 18

    def state(self):
        parts = [self.history, *self.leads] if self.leads else []
        own = {"timed": self.timed, "clock": self.clock.state()}
        return super().state() | own | {"parts": [part.state() for part in parts]}

    def restore(self, state):
        super().restore(state)
        if self.timed and not state["timed"]:  # It learned from rows, and has since been told of times.
            self.timed, self.clock = False, Clock(1)
        self.clock.restore(state["clock"])
        if self.clock.dial.step:
            self.follow_plan()
            for part, own in zip([self.history, *self.leads], state["parts"], strict=True):
                part.restore(own)
            self.history.day_zero = floor(self.clock.dial.origin / DAY)
