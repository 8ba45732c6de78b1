# Clock: infers a series' step from its first times, and gives each time its index t, in steps.
#
# A month is a step of its mean length. No date is half a month off that, so rounding is exact.

from libc.math cimport round

from functools import lru_cache

from streamlearn._spans import HOUR, MINUTE, MONTH, WEEK


cdef enum:
    N_FIRST_TIMES = 32  # How many distinct times the step is inferred from.
    MAX_JUMP = 128  # In steps. A time that is further from the latest is an outlier.
    DAY = 86400


cdef struct Observation:
    Timestamp timestamp
    double total, count  # Of the targets at that time.


cdef struct ClockState:
    double step  # In seconds, or 0 while it is unknown.
    double origin  # The time at t = 0.
    Timestamp latest
    double previous  # The last event's time.
    Observation outlier
    double has_outlier  # Whether the last event was that outlier.
    double n_first_times
    double events, missing, repeated, backward, uneven, undated  # Counts for the report.


# The steps that people choose. A gap within 5% of one of these is taken to be it.
ROUND_STEPS = [
    *(unit * n for unit in (0.001, 1, MINUTE) for n in (1, 2, 3, 4, 5, 6, 10, 15, 20, 30)),
    *(0.05, 0.1, 0.2, 0.25, 0.5),
    *(HOUR * n for n in (1, 2, 3, 4, 6, 8, 12, 24, 48, 72)),
    *(WEEK, 2 * WEEK, MONTH / 2),
    *(MONTH * n for n in (1, 2, 3, 4, 6, 12, 24, 60, 120)),
]


cdef struct ClockNotes:
    double n_strays, stray_time  # The outliers that nothing followed, and the last one's local time.
    double has_other_targets  # Whether a target has been 0 or not a whole number.


def _finer_step(gaps, step):
    """If many gaps are no multiple of the step, return a round step that divides them all."""
    gaps = np.array(gaps)
    if np.mean(np.abs(gaps / step - np.round(gaps / step)) > 0.2) <= 0.2:
        return step
    finer = [each for each in ROUND_STEPS if step / 30 <= each < step and not (gaps % each).any()]
    return max(finer, default=step)


def _step_of_dates(gaps):
    """Return the step of dates that may be far apart, or None if the times are not dates.

    It is a day, unless the gaps are multiples of a week or more, and too many to be so by chance.
    """
    days = np.array(gaps) / DAY
    if (np.abs(days - np.round(days)) > 0.05).any() or days[0] < 0.5:  # That allows for daylight saving.
        return None
    for step in reversed([each for each in ROUND_STEPS if each >= WEEK]):
        length, slack = step / DAY, 0.05 if step % DAY == 0 else 2.5  # Months differ in length.
        fits = (np.abs(days - length * np.maximum(np.round(days / length), 1)) < slack).all()
        if fits and (max(2 * slack, 1) / length) ** len(gaps) < 0.01:
            return step
    return DAY


@lru_cache(256)  # Most of many series have the same gaps.
def _infer_step(tuple gaps, is_basic, gaps_are_zero):
    """Take the median of the short gaps, so that neither missing steps nor a few extras mislead."""
    if gaps_are_zero and (step := _step_of_dates(gaps)):
        return step
    short = gaps[len(gaps) // 5]
    similar = [gap for gap in gaps if short / 1.4 <= gap <= short * 1.4]
    gap = similar[len(similar) // 2]
    nearest = min(ROUND_STEPS, key=lambda step: abs(gap / step - 1))
    usual = nearest if abs(gap / nearest - 1) <= 0.05 else gap
    return usual if is_basic else _finer_step(gaps, usual)


@cython.final
cdef class Clock(Stateful):
    tag = "clock/2"

    cdef ClockState* now
    cdef ClockNotes* notes
    cdef OpenSteps open_steps  # It exists once the step is known.
    cdef bint is_basic
    cdef Observation* first_times
    cdef Py_ssize_t max_first_times
    cdef double given_step  # Or 0, to infer it.

    def __init__(self, step, is_basic):
        self.is_basic = is_basic
        self.given_step, self.max_first_times = step, 1 if step else N_FIRST_TIMES
        super().__init__()

    cdef dict array_sizes(self, Py_ssize_t n_features):
        return {
            "now": sizeof(ClockState) // sizeof(double),
            "notes": sizeof(ClockNotes) // sizeof(double),
            "first_times": self.max_first_times * sizeof(Observation) // sizeof(double),
        }

    cdef int bind_arrays(self) except -1:
        self.now = <ClockState*>self.array("now")
        self.notes = <ClockNotes*>self.array("notes")
        self.first_times = <Observation*>self.array("first_times")
        return 0

    cdef bint is_valid(self) except -1:
        return is_count(self.now.n_first_times, self.max_first_times) and 0 <= self.now.step < 1e13

    cdef bint observe_time(self, Timestamp timestamp, bint gaps_are_zero) noexcept nogil:
        """Count any irregularity in an event's time. Return whether the step has changed."""
        cdef ClockState* now = self.now
        cdef double gap = timestamp.time - now.previous, steps
        now.events += 1
        if isnan(timestamp.time):
            now.undated += 1
            return False
        now.previous = timestamp.time
        if now.n_first_times:
            now.repeated += gap == 0
            now.backward += gap < 0
        if now.step and gap > 0 and not self.given_step:
            steps = gap / now.step
            now.uneven += steps < 0.8 or fabs(steps - round(steps)) > 0.2
        return now.n_first_times < self.max_first_times and self.add_first_time(timestamp, gaps_are_zero)

    cdef bint add_first_time(self, Timestamp timestamp, bint gaps_are_zero) noexcept nogil:
        cdef Py_ssize_t i, count = <Py_ssize_t>self.now.n_first_times
        cdef double step = self.given_step, before = self.now.step
        for i in range(count):
            if fabs(self.first_times[i].timestamp.time - timestamp.time) < 1e-6:
                return False
        self.first_times[count] = Observation(timestamp, 0, 0)
        self.now.n_first_times += 1
        if count:
            with gil:
                step = self.infer_step(gaps_are_zero)
        self.now.step = step
        return step != before

    cdef double infer_step(self, bint gaps_are_zero) noexcept:
        times = sorted([self.first_times[i].timestamp.time for i in range(<Py_ssize_t>self.now.n_first_times)])
        gaps = tuple(sorted([later - earlier for earlier, later in zip(times, times[1:])]))
        return _infer_step(gaps, self.is_basic, gaps_are_zero)

    cdef void note_stray(self, Timestamp timestamp) noexcept nogil:
        self.notes.n_strays += 1
        self.notes.stray_time = timestamp.time + timestamp.offset

    cdef void observe_target(self, double time, double y) noexcept nogil:
        """Keep the target of one of the first times or of an outlier, as its index may change."""
        cdef Observation* observation = &self.now.outlier
        if y == 0 or y != floor(y):
            self.notes.has_other_targets = True
        if not self.now.has_outlier:
            observation = self.first_times + max(<Py_ssize_t>self.now.n_first_times - 1, 0)
        if observation.timestamp.time == time:
            observation.total += y
            observation.count += 1

    cdef double index_of(self, Timestamp timestamp) noexcept nogil:
        """Steps of a day or more go by local time, as daylight saving changes a day's length."""
        if self.open_steps.has_closed:
            return self.open_steps.index_of(self.open_steps.grid_of(timestamp))
        cdef double time = timestamp.time + (timestamp.offset if self.now.step >= DAY else 0)
        return floor((time - self.now.origin) / self.now.step + 0.5)

    cdef void align(self, Timestamp timestamp, double t) noexcept nogil:
        """Give this time the index t. A step that the user gave starts at a round local time."""
        cdef double step = self.now.step, local = timestamp.time + timestamp.offset
        if self.given_step and step <= DAY:
            local = (floor(local / step + 1e-3) + 0.499) * step
        self.now.origin = local - (0 if step >= DAY else timestamp.offset) - t * step
        self.now.latest = timestamp
        if not self.open_steps.now.n_steps:
            self.open_steps.now.anchor = local
        self.open_steps.now.base += self.open_steps.index_of(self.open_steps.grid_of(timestamp)) - t

    def summary(self):
        summary = <dict>self.now[0] | <dict>self.notes[0]
        if self.now.has_outlier:  # So far nothing has followed it.
            stray = self.now.outlier.timestamp
            summary |= {"n_strays": self.notes.n_strays + 1, "stray_time": stray.time + stray.offset}
        return summary

    def first_local_times(self):
        return [
            self.first_times[i].timestamp.time + self.first_times[i].timestamp.offset
            for i in range(<Py_ssize_t>self.now.n_first_times)
        ]
