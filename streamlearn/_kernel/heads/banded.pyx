"""A head around another, which adds a band to its predictions."""

cimport cython
from libc.stdlib cimport free
from libc.string cimport memcpy

from streamlearn._kernel.solver cimport Solver
from streamlearn._kernel.heads.band cimport Band, Guess
from streamlearn._kernel.solver cimport Row, checked_realloc


cdef struct Memo:  # The inner head's memo follows it.
    Guess guess
    double informed  # Whether the inner head had learned anything.


cdef Py_ssize_t OWN = sizeof(Memo) // sizeof(double)


@cython.final
cdef class Banded(Solver):
    """Its outputs are the lower and the upper end."""

    tag = "banded/1"

    cdef readonly Solver inner
    cdef Band band

    def __init__(self, Solver inner not None, share):
        self.inner, self.band, self.can_diverge = inner, Band(share), inner.can_diverge
        self.max_value, self.max_features = inner.max_value, inner.max_features
        self.n_expert_scores, self.n_outputs = OWN + inner.n_expert_scores, 2
        self.expert_scores = <double*>checked_realloc(NULL, self.n_expert_scores * sizeof(double))
        self.outputs = &(<Memo*>self.expert_scores).guess.lower
        super().__init__()

    def __dealloc__(self):
        free(self.expert_scores)

    cdef int resize(self, Py_ssize_t features) except -1:
        self.inner.resize(features)
        return Solver.resize(self, features)

    cdef double score(self, Row row) noexcept nogil:
        cdef Memo* memo = <Memo*>self.expert_scores
        self.inner.long_run = self.long_run
        self.band.guess(self.inner.score(row), &memo.guess)
        memo.informed = self.counts.events > 0
        self.take_flags()
        memcpy(self.expert_scores + OWN, self.inner.expert_scores, self.inner.n_expert_scores * sizeof(double))
        return memo.guess.z

    cdef double learn(self, Row row, double y, double sample_weight) noexcept nogil:
        return self.learn_delayed(row, y, sample_weight, NULL)

    cdef double learn_delayed(
        self, Row row, double y, double sample_weight, const double* late
    ) noexcept nogil:
        cdef Memo* memo = <Memo*>self.expert_scores
        if late:
            self.band.guess(self.inner.learn_delayed(row, y, sample_weight, late + OWN), &memo.guess)
        else:
            self.band.guess(self.inner.learn(row, y, sample_weight), &memo.guess)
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

    cdef double weight(self, Py_ssize_t slot, Py_ssize_t class_index) noexcept nogil:
        return self.inner.weight(slot, class_index)

    cdef double bias(self, Py_ssize_t class_index) noexcept nogil:
        return self.inner.bias(class_index)

    def end_epoch(self):
        self.inner.end_epoch()
        self.counts[0] = self.inner.counts[0]

    def feature_stds(self):
        return self.inner.feature_stds()

    def feature_stats(self):
        return self.inner.feature_stats()

    def missing_effects(self):
        return self.inner.missing_effects()

    def basis_terms(self):
        return self.inner.basis_terms()

    def uses_recent_correction(self):
        return self.inner.uses_recent_correction()

    def memory_usage(self, features):
        return self.inner.memory_usage(features) + self.band.memory_usage(0)

    def state(self):
        return {"tag": self.tag, "inner": self.inner.state(), "band": self.band.state()}

    def restore(self, state):
        self.check_tag(state)
        self.inner.restore(state["inner"])
        self.band.restore(state["band"])
        self.counts[0] = self.inner.counts[0]
