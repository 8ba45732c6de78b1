# PooledInterval: a band for each key that has its own model, and the fleet's for the others.

cdef enum:  # The bands that an event may have besides the fleet's.
    NO_BAND
    NEW_KEYS_BAND
    OWN_BAND


@cython.final
cdef class PooledInterval(Wrapper):
    """`inner` is the pool, or a wrapper around it. The outputs are the lower and the upper end.

    `expert_scores` has which second band there is, the two bands' memos, and the inner solver's.
    """

    tag = "pooled-interval/1"

    cdef Pooled pool
    cdef Band fleet_band, new_keys_band  # The second is for a key's first event.
    cdef Py_ssize_t width  # Of a band's memo.
    cdef double[2] ends

    def __init__(self, Solver inner not None, Pooled pool not None):
        self.pool, self.fleet_band, self.new_keys_band = pool, Band(pool.with_interval), Band(pool.with_interval)
        self.width, self.outputs, self.n_outputs = self.fleet_band.solver.n_expert_scores, self.ends, 2
        self.n_expert_scores = 1 + 2 * self.width + inner.n_expert_scores
        self.expert_scores = <double*>checked_realloc(NULL, self.n_expert_scores * sizeof(double))
        super().__init__(inner)

    def __dealloc__(self):
        free(self.expert_scores)

    cdef double score(self, Row row) noexcept nogil:
        self.inner.long_run = self.long_run
        cdef double prediction = self.inner.score(row)
        memcpy(self.expert_scores + 1 + 2 * self.width, self.inner.expert_scores, self.inner.n_expert_scores * sizeof(double))
        self.surround(row, prediction, self.second_band())
        return prediction

    cdef inline int second_band(self) noexcept nogil:
        if self.pool.keys.own_model(self.pool.key):
            return OWN_BAND
        return NO_BAND if self.pool.keys.key(self.pool.key).events else NEW_KEYS_BAND

    cdef inline void* band_of(self, int kind) noexcept nogil:
        cdef void* own = self.pool.keys.own_model(self.pool.key)
        if kind == OWN_BAND and own:
            return <void*>(<OwnModel>own).band
        return <void*>self.new_keys_band if kind == NEW_KEYS_BAND else NULL

    cdef void surround(self, Row row, double prediction, int kind) noexcept nogil:
        cdef void* band = self.band_of(kind)
        cdef double* memo = self.expert_scores + 1 + self.width
        cdef const double* ends = self.fleet_band.around(row, prediction, self.expert_scores + 1)
        cdef const double* others = ends
        if band:
            others = (<Band>band).around(row, prediction, memo)
        else:
            memset(memo, 0, self.width * sizeof(double))
        # Few keys may have come so far, and a new one is no easier to predict than the others.
        if (<Band>band).is_ready() if kind == OWN_BAND else others[1] - others[0] > ends[1] - ends[0]:
            ends = others
        self.ends[0], self.ends[1], self.expert_scores[0] = ends[0], ends[1], kind
        if self.min_target >= 0:
            self.ends[0] = maximum(self.ends[0], 0)
        self.follow_inner()

    cdef double learn(self, Row row, double y, double sample_weight) noexcept nogil:
        return self.learn_delayed(row, y, sample_weight, NULL)

    cdef double learn_delayed(self, Row row, double y, double sample_weight, const double* earlier) noexcept nogil:
        """The fleet's band learns from the keys that it serves, and at first from all."""
        cdef int kind = self.second_band()
        self.inner.long_run = self.long_run
        cdef double prediction = learn_row(self.inner, row, y, sample_weight, earlier + 1 + 2 * self.width if earlier else NULL)
        self.surround(row, prediction, kind)
        cdef void* band = self.band_of(<int>clip(earlier[0], NO_BAND, OWN_BAND) if earlier else kind)
        cdef bint is_served = band != NULL and (band == <void*>self.new_keys_band or (<Band>band).is_ready())
        if not (is_served and self.fleet_band.is_ready()):
            self.fleet_band.learn(row, prediction, y, earlier + 1 if earlier else NULL)
        if band:
            (<Band>band).learn(row, prediction, y, earlier + 1 + self.width if earlier else NULL)
        return prediction

    def state(self):
        return Wrapper.state(self) | {"bands": [self.fleet_band.solver.state(), self.new_keys_band.solver.state()]}

    def restore(self, state):
        if state["tag"] == self.tag:
            self.fleet_band.solver.restore(state["bands"][0])
            self.new_keys_band.solver.restore(state["bands"][1])
        else:  # The model had no interval until now.
            state = {"tag": self.tag, "inner": state}
        Wrapper.restore(self, state)
