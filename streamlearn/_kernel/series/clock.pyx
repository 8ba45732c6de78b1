"""Finds the step of a series from its first times, and numbers every time in steps: its *slot*.

A month is a step of its mean length. No date strays half a month from that, so rounding is exact.
"""

cimport cython
from libc.math cimport fabs, floor, isnan, round

from streamlearn._kernel.solver cimport is_count

from streamlearn._spans import HOUR, MINUTE, MONTH, WEEK

# The steps that people choose. Gaps within a twentieth of one are taken for it.
ROUND_STEPS = [
    *(unit * n for unit in (0.001, 1, MINUTE) for n in (1, 2, 3, 4, 5, 6, 10, 15, 20, 30)),
    *(0.05, 0.1, 0.2, 0.25, 0.5),
    *(HOUR * n for n in (1, 2, 3, 4, 6, 8, 12, 24, 48, 72)),
    *(WEEK, 2 * WEEK, MONTH / 2),
    *(MONTH * n for n in (1, 2, 3, 4, 6, 12, 24, 60, 120)),
]


def step_of(times):
    """The usual gap among the shortest, so that neither missing steps nor a few extras mislead."""
    times = sorted(times)
    gaps = sorted(later - earlier for earlier, later in zip(times, times[1:]))
    short = gaps[len(gaps) // 5]
    alike = [gap for gap in gaps if short / 1.4 <= gap <= short * 1.4]
    gap = alike[len(alike) // 2]
    nearest = min(ROUND_STEPS, key=lambda step: abs(gap / step - 1))
    return nearest if abs(gap / nearest - 1) <= 0.05 else gap


@cython.final
cdef class Clock(Stateful):
    tag = "clock/1"

    def __init__(self, step):
        self.given_step = step
        super().__init__()

    cdef dict array_sizes(self, Py_ssize_t features):
        opening = 1 if self.given_step else OPENING
        return {
            "dial": sizeof(Dial) // sizeof(double),
            "opening": opening * sizeof(Reading) // sizeof(double),
        }

    cdef int bind_arrays(self) except -1:
        self.dial, self.opening = <Dial*>self.array("dial"), <Reading*>self.array("opening")
        return 0

    cdef bint is_valid(self) except -1:
        cdef Dial* dial = self.dial
        return is_count(dial.opened, 1 if self.given_step else OPENING) and 0 <= dial.step < 1e13

    cdef bint hear(self, Moment moment) noexcept nogil:
        """Count what is odd about an event's time. Return whether it has changed the step."""
        cdef Dial* dial = self.dial
        cdef double gap = moment.time - dial.previous, steps
        dial.events += 1
        if isnan(moment.time):
            dial.undated += 1
            return False
        dial.previous = moment.time
        if dial.opened:
            dial.repeated += gap == 0
            dial.backward += gap < 0
        if dial.step and gap > 0 and not self.given_step:
            steps = gap / dial.step
            dial.uneven += steps < 0.8 or fabs(steps - round(steps)) > 0.2
        return dial.opened < (1 if self.given_step else OPENING) and self.open_with(moment)

    cdef bint open_with(self, Moment moment) noexcept nogil:
        cdef Py_ssize_t i, count = <Py_ssize_t>self.dial.opened
        cdef double step = self.given_step, before = self.dial.step
        for i in range(count):
            if fabs(self.opening[i].moment.time - moment.time) < 1e-6:
                return False
        self.opening[count] = Reading(moment, 0, 0)
        self.dial.opened += 1
        if count:
            with gil:
                step = step_of([self.opening[i].moment.time for i in range(count + 1)])
        self.dial.step = step
        return step != before

    cdef void note(self, Moment moment, double y) noexcept nogil:
        """Keep the target of an event that may yet have to be given another slot."""
        cdef Reading* reading = &self.dial.stray
        if not self.dial.strayed:
            reading = self.opening + max(<Py_ssize_t>self.dial.opened - 1, 0)
        if reading.moment.time == moment.time:
            reading.total += y
            reading.count += 1

    cdef double position(self, Moment moment) noexcept nogil:
        """Return a time's slot. Days are those on the wall, which daylight saving stretches."""
        cdef double time = moment.time + (moment.offset if self.dial.step >= DAY else 0)
        return floor((time - self.dial.origin) / self.dial.step + 0.5)

    cdef void set(self, Moment moment, double slot) noexcept nogil:
        """Make this the moment's slot. A step that was given holds all from its round start on."""
        cdef double step = self.dial.step, wall = moment.time + moment.offset
        if self.given_step and step <= DAY:
            wall = (floor(wall / step + 1e-3) + 0.499) * step
        self.dial.origin = wall - (0 if step >= DAY else moment.offset) - slot * step
        self.dial.latest = moment

    def facts(self):
        return <dict>self.dial[0]

    def first_times(self):
        """Return those of the opening, by the wall clock."""
        return [
            self.opening[i].moment.time + self.opening[i].moment.offset
            for i in range(<Py_ssize_t>self.dial.opened)
        ]
