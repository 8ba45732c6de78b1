cdef class Wrapper(Solver):
    """A solver that adds something to another one, which has the weights."""

    def __init__(self, Solver inner not None):
        self.inner, self.can_diverge = inner, inner.can_diverge
        self.min_target, self.max_value, self.max_features = inner.min_target, inner.max_value, inner.max_features
        super().__init__()

    cdef int resize(self, Py_ssize_t n_features) except -1:
        self.inner.resize(n_features)
        return Solver.resize(self, n_features)

    cdef void follow_inner(self) noexcept nogil:
        """Take over the inner solver's counts and flags."""
        self.counts[0] = self.inner.counts[0]
        self.diverged |= self.inner.diverged
        self.clipped |= self.inner.clipped
        self.not_learned |= self.inner.not_learned
        self.inner.diverged = self.inner.clipped = self.inner.not_learned = False

    cdef double weight(self, Py_ssize_t slot, Py_ssize_t class_index) noexcept nogil:
        self.inner.long_run = self.long_run
        return self.inner.weight(slot, class_index)

    cdef double bias(self, Py_ssize_t class_index) noexcept nogil:
        self.inner.long_run = self.long_run
        return self.inner.bias(class_index)

    cdef Solver synced(self):
        self.inner.long_run = self.long_run
        return self.inner

    def end_epoch(self):
        self.inner.end_epoch()
        self.follow_inner()

    def feature_stds(self):
        return self.inner.feature_stds()

    def feature_stats(self):
        return self.inner.feature_stats()

    def missing_effects(self, class_index=0):
        return self.synced().missing_effects(class_index)

    def basis_terms(self, class_index=0):
        return self.synced().basis_terms(class_index)

    def clip_bounds(self):
        return self.inner.clip_bounds()

    def standard_errors(self, class_index=0):
        return self.inner.standard_errors(class_index)

    def start_from(self, weights, intercepts, intercept_events):
        self.inner.start_from(weights, intercepts, intercept_events)

    def memory_usage(self, n_features):
        return self.inner.memory_usage(n_features)

    def state(self):
        return {"tag": self.tag, "inner": self.inner.state()}

    def restore(self, state):
        self.check_tag(state)
        self.inner.restore(state["inner"])
        self.follow_inner()
