"""A head around another, which adds a band to its predictions."""

cimport cython
from libc.stdlib cimport free
from libc.string cimport memcpy

from streamlearn._kernel.head cimport Head
from streamlearn._kernel.heads.band cimport Band, Guess
from streamlearn._kernel.row cimport Row, grown


cdef struct Memo:  # The inner head's memo follows it.
    Guess guess
    double informed  # Whether the inner head had learned anything.


cdef Py_ssize_t OWN = sizeof(Memo) // sizeof(double)


@cython.final
cdef class Banded(Head):
    """Its outputs are the lower and the upper end."""

    tag = "banded/1"

    cdef readonly Head inner
    cdef Band band

    def __init__(self, Head inner not None, share):
        self.inner, self.band = inner, Band(share)
        self.max_value, self.max_features = inner.max_value, inner.max_features
        self.memo_size, self.output_count = OWN + inner.memo_size, 2
        self.memo = <double*>grown(NULL, self.memo_size * sizeof(double))
        self.outputs = &(<Memo*>self.memo).guess.lower
        super().__init__()

    def __dealloc__(self):
        free(self.memo)

    cdef int resize(self, Py_ssize_t features) except -1:
        self.inner.resize(features)
        return Head.resize(self, features)

    cdef double score(self, Row row) noexcept nogil:
        cdef Memo* memo = <Memo*>self.memo
        self.inner.long_run = self.long_run
        self.band.guess(self.inner.score(row), &memo.guess)
        memo.informed = self.counts.events > 0
        self.take_flags()
        memcpy(self.memo + OWN, self.inner.memo, self.inner.memo_size * sizeof(double))
        return memo.guess.z

    cdef double learn(self, Row row, double y, double w) noexcept nogil:
        cdef double* late = self.memo_on_arrival
        cdef Memo* memo = <Memo*>self.memo
        self.inner.memo_on_arrival = late + OWN if late and self.inner.memo_size else NULL
        self.band.guess(self.inner.learn(row, y, w), &memo.guess)
        self.inner.memo_on_arrival = NULL
        memo.informed = self.counts.events > 0
        cdef const Memo* said = <Memo*>late if late else memo
        self.take_flags()
        if said.informed and not self.diverged:
            self.band.learn(&said.guess, y, late != NULL)
        self.counts[0] = self.inner.counts[0]
        return memo.guess.z

    cdef inline void take_flags(self) noexcept nogil:
        self.diverged |= self.inner.diverged
        self.clipped |= self.inner.clipped
        self.not_learned |= self.inner.not_learned
        self.inner.diverged = self.inner.clipped = self.inner.not_learned = False

    cdef double weight(self, Py_ssize_t slot) noexcept nogil:
        return self.inner.weight(slot)

    cdef double bias(self) noexcept nogil:
        return self.inner.bias()

    def end_epoch(self):
        self.inner.end_epoch()
        self.counts[0] = self.inner.counts[0]

    def undoing(self, slots, events):
        return None

    def spreads(self):
        return self.inner.spreads()

    def habits(self):
        return self.inner.habits()

    def gaps(self):
        return self.inner.gaps()

    def bends(self):
        return self.inner.bends()

    def leans_on_recent(self):
        return self.inner.leans_on_recent()

    def footprint(self, features):
        return self.inner.footprint(features) + self.band.footprint(0)

    def state(self):
        return {"tag": self.tag, "inner": self.inner.state(), "band": self.band.state()}

    def restore(self, state):
        self.check_tag(state)
        self.inner.restore(state["inner"])
        self.band.restore(state["band"])
        self.counts[0] = self.inner.counts[0]
