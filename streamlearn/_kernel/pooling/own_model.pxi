# OwnModel: what a key has if the shared solver and an offset may not be enough for it.

@cython.final
cdef class OwnModel:
    """Its features are named by their shared slots, so it holds only those that the key has had."""

    cdef readonly Model model
    cdef Solver solver
    cdef Band band  # Or None.
    cdef Share share
    cdef double loss  # The recent mean of its solver's own.

    def __init__(self, Solver solver not None, n_classes, with_interval):
        self.model, self.solver = Model(solver, (), None), solver
        self.band = with_interval and Band(with_interval)
        solver.grow_classes(n_classes)

    cdef inline Py_ssize_t slot_of(self, Py_ssize_t shared_slot) noexcept nogil:
        return self.model.vocabulary.find(id_of_integer(shared_slot))

    cdef bint translate(self, Row shared, Row own) noexcept nogil:
        """Put a row in this model's slots. Return whether it has one for every feature."""
        cdef Py_ssize_t i, slot
        own.count = 0
        for i in range(shared.count):
            slot = self.slot_of(shared.entries[i].slot)
            if slot >= 0:
                own.push(slot, shared.entries[i].value)
        own.sort()
        return own.count == shared.count

    cdef int add_features(self, Row shared, Row own) except -1:
        self.model.slots_for([shared.entries[i].slot for i in range(shared.count)])
        self.translate(shared, own)
        return 0

    def state(self):
        return {
            "model": self.model.state(),
            "band": self.band and self.band.solver.state(),
            "share": np.array([self.share.slope, self.share.curvature, self.share.count, self.share.value, self.loss]),
        }

    def restore(self, state, n_shared_features):
        self.model.restore(state["model"] | {"label_codes": []})
        if self.band is not None and state["band"]:
            self.band.solver.restore(state["band"])
        slope, curvature, count, value, self.loss = state["share"].tolist()
        self.share = Share(slope, curvature, count, value)
        has_slots = all([type(slot) is int and 0 <= slot < n_shared_features for slot in self.model.names])
        if not (has_slots and np.isfinite(state["share"]).all() and curvature >= 0 <= count and 0 <= value <= 1):
            raise ValueError("a key's own model is invalid")
        return self
