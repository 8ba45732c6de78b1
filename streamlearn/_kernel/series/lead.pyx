"""Forecasts a fixed number of steps ahead.

A regression head learns the change from the latest value. Its forecast is blended with naive ones,
which carry a short or a hard series. A target is learned only when that many steps have passed,
as it would not have been known sooner.
"""

cimport cython
from libc.math cimport INFINITY, fabs
from libc.string cimport memcpy, memmove

from streamlearn._kernel.solver cimport clip, maximum, minimum
from streamlearn._kernel.solver cimport is_count
from streamlearn._kernel.series.lags cimport LAGS, look


cdef double MEMORY = 800  # Of the votes' losses, in events.
cdef double LOUDEST = 500  # One event counts as at most this many times the usual loss.
cdef int SHARPNESS = 7  # A vote's share goes as its loss to minus this power.


cdef inline double power(double base, int exponent) noexcept nogil:
    """Many times as fast as C's, for a small exponent."""
    cdef double product = 1
    for _ in range(exponent):
        product *= base
    return product


@cython.final
cdef class Lead(Stateful):
    tag = "lead/1"

    def __init__(self, steps, Solver solver not None, share):
        self.steps, self.solver, self.band, self.row = steps, solver, Band(share), Row()
        super().__init__()
        self.books.shares[1] = 1  # The last target.

    cdef dict array_sizes(self, Py_ssize_t features):
        return {"books": sizeof(Books) // sizeof(double), "waiting": self.room}

    cdef int bind_arrays(self) except -1:
        self.books, self.waiting = <Books*>self.array("books"), self.array("waiting")
        return 0

    cdef int resize(self, Py_ssize_t features) except -1:
        self.solver.resize(LAGS + features)
        return self.row.reserve(LAGS + features)

    cdef double forecast(self, History history, Slot slot, Row event, double offset) noexcept nogil:
        cdef Lesson* lesson = &self.lesson
        look(history, slot, self.steps, event, offset, self.row, &self.outlook)
        cdef double last = self.outlook.naive[0]
        lesson.anchor = self.outlook.anchor
        lesson.votes[0] = lesson.anchor + self.solver.score(self.row)
        # Wild lags make a wild forecast. Only another column may give reason for a record leap.
        if self.outlook.is_spike or not event.count:
            lesson.votes[0] = clip(lesson.votes[0], last - self.books.leap, last + self.books.leap)
        memcpy(lesson.votes + 1, self.outlook.naive, NAIVE * sizeof(double))
        cdef double z = lesson.anchor
        cdef int i
        for i in range(VOTES):  # As changes, so that votes which agree give just what they say.
            z += self.books.shares[i] * (lesson.votes[i] - lesson.anchor)
        z = maximum(z, self.outlook.floor)
        self.band.guess(z, &lesson.guess)
        lesson.guess.lower = maximum(lesson.guess.lower, self.outlook.floor)
        return z

    # Lessons

    cdef inline Py_ssize_t length_of(self, double terms) noexcept nogil:
        return sizeof(Lesson) // sizeof(double) + self.solver.n_expert_scores + 2 * <Py_ssize_t>terms

    cdef int make_room(self, Py_ssize_t features) except -1 nogil:
        """For the lesson of an event with this many features."""
        cdef Books* books = self.books
        cdef Py_ssize_t length = self.length_of(LAGS + features)
        if books.end + length <= self.room:
            return 0
        cdef Py_ssize_t used = <Py_ssize_t>(books.end - books.start)
        memmove(self.waiting, self.waiting + <Py_ssize_t>books.start, used * sizeof(double))
        books.start, books.end = 0, used
        if used + used // 4 + length > self.room:
            with gil:
                self.room = used * 3 // 2 + length
                self.allocate(0)
        return 0

    cdef void keep(self, Slot slot, double y, double sample_weight) noexcept nogil:
        """Make a lesson of the last forecast, now that its target has come."""
        cdef Lesson* lesson = <Lesson*>(self.waiting + <Py_ssize_t>self.books.end)
        cdef double* pairs = <double*>(lesson + 1) + self.solver.n_expert_scores
        cdef Py_ssize_t i
        if not self.outlook.informed:
            return
        lesson[0] = self.lesson
        lesson.slot, lesson.y, lesson.sample_weight, lesson.terms = slot, y, sample_weight, self.row.count
        memcpy(lesson + 1, self.solver.expert_scores, self.solver.n_expert_scores * sizeof(double))
        for i in range(self.row.count):
            pairs[2 * i], pairs[2 * i + 1] = self.row.entries[i].slot, self.row.entries[i].value
        self.books.end += self.length_of(lesson.terms)

    cdef void catch_up(self, Slot now) noexcept nogil:
        """Learn what may be known in forecasting this slot, unless the head diverges."""
        cdef const Lesson* lesson
        while self.books.start < self.books.end:
            lesson = <Lesson*>(self.waiting + <Py_ssize_t>self.books.start)
            if lesson.slot + self.steps > now:
                return
            self.study(lesson)
            if self.solver.diverged:
                return
            self.books.start += self.length_of(lesson.terms)

    cdef void study(self, const Lesson* lesson) noexcept nogil:
        cdef const double* pairs = <double*>(lesson + 1) + self.solver.n_expert_scores
        cdef int i
        self.row.count = 0
        for i in range(<int>lesson.terms):
            self.row.push(<Py_ssize_t>pairs[2 * i], pairs[2 * i + 1])
        self.solver.clipped = False
        self.solver.learn_delayed(
            self.row, lesson.y - lesson.anchor, lesson.sample_weight, <double*>(lesson + 1)
        )
        if self.solver.clipped and self.row.entries[self.row.count - 1].slot < LAGS:
            self.solver.not_learned = False  # The spike was only in a term of our own.
        if self.solver.diverged:
            return
        self.band.learn(&lesson.guess, lesson.y, self.steps > 1)
        self.judge(lesson)

    cdef void judge(self, const Lesson* lesson) noexcept nogil:
        """Share the say by recent squared error. A young lead forgets its first errors soon."""
        cdef Books* books = self.books
        cdef double rate, miss, heed = 1, least = INFINITY, total = 0
        cdef int i
        books.unit = books.unit or fabs(lesson.y - lesson.guess.z)
        if not books.unit:
            return
        books.age += 1
        books.leap = maximum(books.leap, fabs(lesson.y - lesson.votes[1]))
        rate, miss = maximum(2 / (books.age + 1), 1 / MEMORY), self.loss_of(lesson, lesson.guess.z)
        if books.age > 20 and miss > LOUDEST * books.loss:  # Or a glitch would level all losses.
            heed = LOUDEST * books.loss / miss
        books.loss += rate * (heed * miss - books.loss)
        for i in range(VOTES):
            books.losses[i] += rate * (heed * self.loss_of(lesson, lesson.votes[i]) - books.losses[i])
            least = minimum(least, books.losses[i])
        for i in range(VOTES):
            books.shares[i] = power(least / books.losses[i], SHARPNESS)
            total += books.shares[i]
        for i in range(VOTES):
            books.shares[i] /= total

    cdef inline double loss_of(self, const Lesson* lesson, double vote) noexcept nogil:
        return clip(fabs(lesson.y - vote) / self.books.unit, 1e-70, 1e70) ** 2

    # State

    def state(self):
        return super().state() | {"head": self.solver.state(), "band": self.band.state()}

    def restore(self, state):
        self.solver.restore(state["head"])
        self.band.restore(state["band"])
        self.room = state["arrays"]["waiting"].size
        self.allocate(0)
        super().restore(state)

    cdef bint is_valid(self) except -1:
        cdef double place = self.books.start, end = self.books.end, terms
        if not (is_count(end, self.room) and is_count(place, end)):
            return False
        while place + self.length_of(0) <= end:
            terms = (<Lesson*>(self.waiting + <Py_ssize_t>place)).terms
            if not (is_count(terms, self.solver.n_features) and place + self.length_of(terms) <= end):
                return False
            place += self.length_of(terms)
            slots = [-1, *self.view("waiting")[int(place - 2 * terms) : int(place) : 2], self.solver.n_features]
            if not all([earlier + 1 <= later for earlier, later in zip(slots, slots[1:])]):
                return False
        return place == end
