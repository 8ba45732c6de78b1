# Naive predictions for each key. They learn a label when the model does, and no sooner.

from streamlearn._compiler cimport prefetch


cdef struct MeanAndLast:
    double weight, mean, last


cdef class Baselines:
    """The running mean and the last label. `predict` writes a number for each of the `names`."""

    tag = "mean-and-last/1"
    names = ("mean", "last")

    cdef double[:, ::1] table  # A row for each key.
    cdef Py_ssize_t n_keys

    def __init__(self):
        self.table = np.zeros((0, sizeof(MeanAndLast) // sizeof(double)))

    cdef int reserve(self, Py_ssize_t key, Py_ssize_t width) except -1 nogil:
        if key >= self.table.shape[0] or width > self.table.shape[1]:
            with gil:
                self.grow(key, width)
        self.n_keys = max(self.n_keys, key + 1)
        return 0

    cdef int grow(self, Py_ssize_t key, Py_ssize_t width) except -1:
        rows, columns = self.table.shape[0], self.table.shape[1]
        self.table = np.pad(self.table, [(0, (key + 1) * (key >= rows)), (0, max(0, width - columns))])
        return 0

    cdef int predict(self, const EventInfo* event, double* predictions) except -1 nogil:
        self.reserve(event.key, 0)
        cdef MeanAndLast* stats = <MeanAndLast*>&self.table[event.key, 0]
        predictions[0], predictions[1] = stats.mean, stats.last
        if not stats.weight:  # There has been no label yet.
            predictions[0] = predictions[1] = NAN
        return 0

    cdef int learn(self, const EventInfo* event) except -1 nogil:
        self.reserve(event.key, 0)
        cdef MeanAndLast* stats = <MeanAndLast*>&self.table[event.key, 0]
        if event.sample_weight > 0:
            stats.weight += event.sample_weight
            stats.mean += event.sample_weight / stats.weight * (event.y - stats.mean)
            stats.last = event.y
        return 0

    cdef void prefetch_key(self, Py_ssize_t key) noexcept nogil:
        if key < self.n_keys:
            prefetch(&self.table[key, 0])

    def forget(self, Py_ssize_t key):
        if key < self.n_keys:
            self.table[key, :] = 0

    def state(self):
        table = np.asarray(self.table)[: self.n_keys]
        return {"tag": self.tag, "width": table.shape[1], "table": table.ravel()}

    def restore(self, state):
        if state["tag"] != self.tag or state["width"] < self.table.shape[1]:
            raise ValueError(f"the baselines are not {self.tag}")
        self.table = state["table"].reshape(-1, state["width"]).copy()
        self.n_keys = self.table.shape[0]


cdef class MajorityOfTwo(Baselines):
    tag = "majority-of-two/1"
    names = ("majority", "last")

    cdef int predict(self, const EventInfo* event, double* predictions) except -1 nogil:
        Baselines.predict(self, event, predictions)
        predictions[0], predictions[1] = predictions[0] >= 0.5, predictions[1] >= 0.5
        return 0


cdef class Majority(Baselines):
    """For any number of labels. A key's row has its two predictions, then each label's weight."""

    tag = "majority/1"
    names = ("majority", "last")

    cdef int predict(self, const EventInfo* event, double* predictions) except -1 nogil:
        self.reserve(event.key, 0)
        cdef double* row = &self.table[event.key, 0]
        cdef bint has_any = row[2 + <Py_ssize_t>row[0]] > 0
        predictions[0], predictions[1] = row[0] if has_any else NAN, row[1] if has_any else NAN
        return 0

    cdef int learn(self, const EventInfo* event) except -1 nogil:
        self.reserve(event.key, 3 + <Py_ssize_t>event.y)
        cdef double* row = &self.table[event.key, 0]
        cdef double* weights = row + 2
        cdef Py_ssize_t label = <Py_ssize_t>event.y, majority = <Py_ssize_t>row[0]
        if event.sample_weight > 0:
            weights[label] += event.sample_weight
            row[0], row[1] = majority + (label - majority) * (weights[label] >= weights[majority]), event.y
        return 0

    def restore(self, state):
        Baselines.restore(self, state)
        if not np.isin(np.asarray(self.table)[:, 0], range(self.table.shape[1] - 2)).all():
            raise ValueError("the majority is not a label")


cdef class SeriesBaselines(Baselines):
    """Placeholders. The forecast fills these in, as only it knows which targets are old enough."""

    tag = "series-baselines/1"
    names = ("mean", "last", "seasonal")

    cdef int predict(self, const EventInfo* event, double* predictions) except -1 nogil:
        predictions[0] = predictions[1] = predictions[2] = NAN
        return 0

    cdef int learn(self, const EventInfo* event) except -1 nogil:
        return 0


@cython.final
cdef class PooledBaselines(Baselines):
    """A key with no label yet gets the baselines of all keys, as it gets the shared model.

    Those are in row 0 of the inner baselines, and each key's own are one row further on.
    """

    cdef Baselines inner

    def __init__(self, Baselines inner not None):
        self.inner = inner

    @property
    def names(self):
        return self.inner.names

    cdef int predict(self, const EventInfo* event, double* predictions) except -1 nogil:
        cdef EventInfo moved = EventInfo(event.y, event.sample_weight, event.key + 1)
        self.inner.predict(&moved, predictions)
        moved.key = 0
        return self.inner.predict(&moved, predictions) if isnan(predictions[0]) else 0

    cdef int learn(self, const EventInfo* event) except -1 nogil:
        cdef EventInfo moved = EventInfo(event.y, event.sample_weight, event.key + 1)
        self.inner.learn(&moved)
        moved.key = 0
        return self.inner.learn(&moved)

    cdef void prefetch_key(self, Py_ssize_t key) noexcept nogil:
        self.inner.prefetch_key(key + 1)

    def forget(self, key):
        self.inner.forget(key + 1)

    def state(self):
        return self.inner.state()

    def restore(self, state):
        self.inner.restore(state)
