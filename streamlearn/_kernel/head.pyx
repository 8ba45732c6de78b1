"""A head scores a row and learns from it. It knows slots and numbers, and no names."""

from streamlearn._kernel.part cimport is_count

# A product of a rate, a weight, an error and a value of this size still fits in a float.
MAX_VALUE = 1e75
cdef double MOST_EVENTS = 2.0**53


cdef class Head(Part):
    def __cinit__(self, *args, **kwargs):
        self.max_value, self.labels = MAX_VALUE, 2

    cdef dict sizes(self, Py_ssize_t features):
        return {"counts": sizeof(Counts) // sizeof(double)}

    cdef int bind(self) except -1:
        self.counts = <Counts*>self.array("counts")
        return 0

    cdef bint is_sound(self) except -1:
        cdef Counts* counts = self.counts
        return is_count(counts.events, MOST_EVENTS) and is_count(counts.updates, MOST_EVENTS)

    cdef int arrive(self, Row row) except -1 nogil:
        """Be told of a stream's next event, before it is scored. A mere prediction is none."""
        return 0

    cdef double score(self, Row row) noexcept nogil:
        return 0

    cdef double learn(self, Row row, double y, double w) noexcept nogil:
        """Return the score before the update. To refuse, set `diverged` and change nothing."""
        return 0

    cdef double weight(self, Py_ssize_t slot) noexcept nogil:
        return 0

    cdef double bias(self) noexcept nogil:
        return 0

    cdef int take_labels(self, Py_ssize_t count) except -1:
        """Get ready for any `y` below this count. A classifier starts with 0 and 1."""
        return 0

    def end_epoch(self):
        pass

    def undoing(self, slots, events):
        """Return what takes back so many events on these slots if the last diverges, or None if
        that needs a copy of everything. Most heads never diverge.
        """
        return lambda: None

    def typical_score(self):
        """The size of score that counts as fairly sure."""
        return 1.0

    def spreads(self):
        """Return each slot's standard deviation, if the head keeps them."""
        return None

    def habits(self):
        """Return each slot's mean, what it counts as when missing, and its range, if kept."""
        return []

    def gaps(self):
        """Return, by slot, what the lack of a feature adds to the score, beyond what it counts as."""
        return {}

    def bends(self):
        """Return the nonlinear terms: each one's weight, its deviation, and its factors."""
        return []

    def leans_on_recent(self):
        """Whether `long_run` would change the predictions much."""
        return False

    def own_terms(self, features):
        """Return the name, the weight and the deviation of each term that the head itself adds."""
        return []

    def coefficients(self, label=0):
        """Return each slot's weight, and the intercept."""
        self.label = min(label, self.labels - 1)
        return [self.weight(slot) for slot in range(self.size)], self.bias()

    @property
    def events(self):
        return int(self.counts.events)

    @property
    def updates(self):
        return int(self.counts.updates)


cdef class Plain(Head):
    """A head that keeps its weights and intercept as they are."""

    cdef dict sizes(self, Py_ssize_t features):
        return Head.sizes(self, features) | {"weights": features, "intercept": 1}

    cdef int bind(self) except -1:
        self.weights, self.intercept = self.array("weights"), self.array("intercept")
        return Head.bind(self)

    cdef double score(self, Row row) noexcept nogil:
        return dot(self.weights, row) + self.intercept[0]

    cdef double weight(self, Py_ssize_t slot) noexcept nogil:
        return self.weights[slot]

    cdef double bias(self) noexcept nogil:
        return self.intercept[0]
