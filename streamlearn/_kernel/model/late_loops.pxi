# The base of the loops for labels that come late, and the loop that delays each label alike.

cdef class LateLoop(BatchLoop):
    cdef PendingLabels pending

    cdef int learn_late(self, QueuedEvent* queued, double y) except -1 nogil:
        cdef const Record* record = record_of(queued)
        cdef EventInfo label = EventInfo(y, record.sample_weight, <Py_ssize_t>record.key)
        cdef PyObject* model = self.model_of(label.key)
        cdef Py_ssize_t n_features = (<Model>model).solver.n_features
        cdef double updates = (<Model>model).solver.counts.updates
        (<Model>model).check(&label)
        self.pending.learn(queued, <Model>model, &label)
        self.count_update((<Model>model).solver, n_features, updates)
        if label.sample_weight:  # Only then has a restored event got its row, with the exposure.
            self.update_baselines(<Model>model, label, self.pending.row.entries)
        return self.pending.remove_learned(queued)

    cdef int set_details(self, QueuedEvent* queued, Model model, object id) except -1:
        unseen = model.unseen_features(self.terms) if self.n_unseen else None
        return self.pending.set_details(queued, id, unseen)


@cython.final
cdef class DelayLoop(LateLoop):
    """Holds each label back for a number of events, or for a span of time."""

    cdef long long delay_events
    cdef double delay_seconds

    def delay_by_events(self, PendingLabels pending not None, n_events):
        self.pending, self.delay_events = pending, n_events

    def delay_by_time(self, PendingLabels pending not None, seconds):
        self.pending, self.delay_events, self.delay_seconds = pending, 2**62, seconds
        self.read_timestamps()

    cdef int process(self, Py_ssize_t i) except -1 nogil:
        if self.delay_seconds and not isnan(self.timestamps[i, 0]):
            self.learn_due_by(self.timestamps[i, 0])
        cdef EventInfo event = EventInfo(self.y[i], self.sample_weights[i], self.key_at(i))
        self.predict_and_queue(i, <Model>self.model_of(event.key), &event)
        self.n_events += 1
        return 0

    cdef int learn_due_by(self, double time) except -1 nogil:
        """Learn the labels whose delay has passed, or all of them if time has jumped back."""
        cdef QueuedEvent* due = self.pending.queue.oldest
        cdef double latest = time if time > self.pending.latest_time else self.pending.latest_time
        cdef double delay = self.delay_seconds
        while due and (due.time + delay <= time or due.time - delay > latest):
            self.learn_late(due, record_of(due).y)
            due = self.pending.queue.oldest
        return 0

    cdef int predict_and_queue(self, Py_ssize_t i, Model model, EventInfo* event) except -1 nogil:
        cdef Record* record = self.prepare(i, model, event)
        cdef QueuedEvent* due = self.pending.queue.oldest
        cdef QueuedEvent* queued = NULL
        cdef bint succeeded = False
        self.predict(model, record)
        if not isnan(event.y):
            queued = self.pending.add(model.solver, self.row, record, self.width)
        try:
            if queued and self.n_unseen:
                with gil:
                    self.set_details(queued, model, None)
            if due and record_of(due).event + self.delay_events <= record.event:
                self.learn_late(due, record_of(due).y)
            succeeded = True
        finally:
            if queued and not succeeded:  # A resumed run will read this row again.
                self.pending.remove(queued, False)
        if self.delay_seconds:
            if not isnan(self.timestamps[i, 0]):  # An event without a time takes the one before.
                self.pending.latest_time = self.timestamps[i, 0]
            if queued:
                queued.time = self.pending.latest_time
            self.pending.expire()
        if queued:
            # Without probabilities, knowing a label early only lets predictions be written as it.
            if model.is_new_label(event.y) and not model.solver.n_outputs:
                with gil:
                    model.add_label(<Py_ssize_t>event.y)
            record.class_index = class_or_code(model, event.y)
        return 0
