# OpenSteps: learns which steps of the week never have a row, and numbers the others.
#
# The grid numbers every step by local time, closed or not. A step's phase is its place in the week.

cdef struct OpenStepsState:
    double anchor  # The local time at which the grid is 0.
    double base  # How many open steps on the grid come before t = 0.
    double latest, latest_closed  # Of the rows, on the grid.
    double n_weeks  # That have had rows, not counting the current one.
    double n_steps, n_gaps  # The steps with rows, and the runs of usually open steps without.
    double is_due  # Whether the closed steps should be reviewed.


cdef double MAX_FALSE_CLOSURES = 0.002  # The phases expected to have had no row by chance alone.
cdef double MIN_WEEKS = 3
cdef double WEEKS_TO_EXCUSE_A_ROW = 8  # After this many, one special opening does not count.
cdef double WEEKS_TO_CLOSE_AGAIN = 8  # A step that used to have rows closes after this many without.
cdef double MIN_GAPS = 8, MIN_GAPS_PER_STEP = 0.2  # Fewer gaps matter little, whatever they mean.


@cython.final
cdef class OpenSteps(Stateful):
    """With a `period` of 1 step, which stands for no week, every step is open."""

    tag = "open-steps/1"

    cdef OpenStepsState* now
    cdef double* counts  # By phase: how many weeks had a row there.
    cdef double* last_weeks  # By phase: the number of the latest of those.
    cdef double* closed  # By phase.
    cdef double step
    cdef Py_ssize_t period, n_open
    cdef bint has_closed
    cdef Py_ssize_t[::1] open_before  # By phase: how many earlier phases are open.
    cdef Py_ssize_t[::1] open_phases

    def __init__(self, step, period):
        self.step, self.period, self.n_open = step, period, period
        super().__init__()

    cdef dict array_sizes(self, Py_ssize_t n_features):
        by_phase = dict.fromkeys(("counts", "last_weeks", "closed"), self.period)
        return {"now": sizeof(OpenStepsState) // sizeof(double)} | by_phase

    cdef int bind_arrays(self) except -1:
        self.now = <OpenStepsState*>self.array("now")
        self.counts, self.last_weeks, self.closed = self.array("counts"), self.array("last_weeks"), self.array("closed")
        return 0

    cdef bint is_valid(self) except -1:
        return not self.view("closed").all() and np.isfinite(self.view("now")).all()

    def restore(self, state):
        super().restore(state)
        self.close(self.closed_phases())

    def closed_phases(self):
        return tuple(np.flatnonzero(self.view("closed")).tolist())

    cdef int close(self, tuple phases) except -1:
        closed = self.view("closed")
        for phase in phases:
            if not closed[phase] and self.counts[phase] > 1:  # Its earlier rows must not open it again.
                self.counts[phase] = 0
        closed[:] = 0
        closed[list(phases)] = 1
        self.has_closed, self.n_open = len(phases) > 0, self.period - len(phases)
        if phases:
            self.open_phases = np.flatnonzero(closed == 0)
            self.open_before = (np.cumsum(1 - closed) - (1 - closed)).astype(np.intp)
        return 0

    # Between times, the grid and indices

    cdef inline double grid_of(self, Timestamp timestamp) noexcept nogil:
        return floor((timestamp.time + timestamp.offset - self.now.anchor) / self.step + 0.5)

    cdef inline bint is_closed(self, double grid) noexcept nogil:
        return self.has_closed and self.closed[remainder_of(grid, self.period)] != 0

    cdef double index_of(self, double grid) noexcept nogil:
        """A closed step has the index of the next open one."""
        if self.has_closed:
            grid = floor(grid / self.period) * self.n_open + self.open_before[remainder_of(grid, self.period)]
        return grid - self.now.base

    cdef double grid_at(self, double t) noexcept nogil:
        t += self.now.base
        if not self.has_closed:
            return t
        return floor(t / self.n_open) * self.period + self.open_phases[remainder_of(t, self.n_open)]

    cdef double move(self, double grid, double steps) noexcept nogil:
        """Return the place on the grid that is this many open steps from another."""
        return self.grid_at(self.index_of(grid) + steps)

    # Learning

    cdef void observe(self, double grid) noexcept nogil:
        """Count an open step that has its first row."""
        cdef OpenStepsState* now = self.now
        cdef Py_ssize_t i, phase
        for i in range(1, <Py_ssize_t>clip(grid - now.latest, 0, self.period + 1)):
            phase = remainder_of(now.latest + i, self.period)
            if self.counts[phase] > 1 and not self.closed[phase]:
                now.n_gaps += 1
                break
        if self.period > 1 and floor(grid / self.period) != floor(now.latest / self.period):
            now.n_weeks += 1
            now.is_due = now.n_weeks >= MIN_WEEKS
        now.latest = grid
        now.n_steps += 1
        self.count_row(remainder_of(grid, self.period))

    cdef void observe_closed(self, double grid) noexcept nogil:
        if grid != self.now.latest_closed:
            self.count_row(remainder_of(grid, self.period))
            self.now.latest_closed, self.now.is_due = grid, True

    cdef inline void count_row(self, Py_ssize_t phase) noexcept nogil:
        self.counts[phase] += 1
        self.last_weeks[phase] = self.now.n_weeks

    cdef inline bint has_many_gaps(self) noexcept nogil:
        return self.now.n_gaps >= maximum(MIN_GAPS, MIN_GAPS_PER_STEP * self.now.n_steps)

    cdef bint review(self, bint gaps_are_zero) noexcept nogil:
        """Return whether a closed phase has had rows again, or an open one has none."""
        cdef double seen = 0, possible = 0, weeks = self.now.n_weeks, fewest = INFINITY
        cdef Py_ssize_t phase
        self.now.is_due = False
        for phase in range(self.period):
            if self.closed[phase]:
                if self.counts[phase] > 1:
                    return True
            elif self.is_absent(phase):
                fewest = minimum(fewest, self.counts[phase])
            elif not gaps_are_zero and self.has_ended(phase):
                return True
            else:
                seen, possible = seen + minimum(self.counts[phase], weeks), possible + weeks
        cdef double no_row = (possible - seen + 1) / (possible + 2)  # The chance of that, in one week.
        cdef double chance = pow(no_row, weeks) * (1 + fewest * weeks * (1 - no_row) / no_row)
        return self.period * chance < MAX_FALSE_CLOSURES

    cdef inline bint has_ended(self, Py_ssize_t phase) noexcept nogil:
        """Return whether its rows have stopped for longer than chance explains. Dwindling sales do that too."""
        cdef double weeks = self.now.n_weeks - self.last_weeks[phase] - 1
        cdef double no_row = maximum(1 - self.now.n_steps / (self.n_open * (self.now.n_weeks + 1)), 0)
        return weeks >= WEEKS_TO_CLOSE_AGAIN and self.period * pow(no_row, weeks) < MAX_FALSE_CLOSURES

    cdef inline bint is_absent(self, Py_ssize_t phase) noexcept nogil:
        return self.counts[phase] <= (self.closed[phase] != 0 or self.now.n_weeks >= WEEKS_TO_EXCUSE_A_ROW)

    cdef tuple absent_phases(self, bint gaps_are_zero):
        """The latest step stays open, as the history goes on from it."""
        cdef Py_ssize_t phase, latest = remainder_of(self.now.latest, self.period)
        return tuple([
            phase
            for phase in range(self.period)
            if phase != latest and (self.is_absent(phase) or (not gaps_are_zero and self.has_ended(phase)))
        ])


cdef inline Py_ssize_t remainder_of(double number, Py_ssize_t divisor) noexcept nogil:
    return <Py_ssize_t>clip(number - floor(number / divisor) * divisor, 0, divisor - 1)
