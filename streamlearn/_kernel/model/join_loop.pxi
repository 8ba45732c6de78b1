# JoinLoop: for labels that come on rows of their own, with their events' ids.

from streamlearn._kernel.features cimport id_of_column


@cython.final
cdef class RecordList:
    """Copies of records with their ids. One row may close any number of windows, so it grows."""

    cdef double[:, ::1] table
    cdef readonly list ids

    def __init__(self, n_rows, width):
        self.table, self.ids = np.empty((n_rows + 1, width)), []

    @property
    def records(self):
        return np.asarray(self.table)[: len(self.ids)]

    cdef Record* append(self, const Record* record, Py_ssize_t n_floats, object id) except NULL:
        cdef Py_ssize_t i = len(self.ids)
        if i == self.table.shape[0]:
            self.table = np.concatenate([self.table, self.table])
        self.table[i, :] = NAN  # The outputs of labels that have been added since.
        memcpy(&self.table[i, 0], record, min(n_floats, self.table.shape[1]) * sizeof(double))
        self.ids.append(id)
        return <Record*>&self.table[i, 0]


@cython.final
cdef class JoinLoop(LateLoop):
    """Matches each label to the event that has its id, whichever of them comes first."""

    cdef object id_at
    cdef set expected_columns, time_columns
    cdef readonly RecordList learned  # For each label that was learned, its event's record.
    cdef readonly RecordList held  # The same for each label that came, and is to be learned later.

    def join_by(self, PendingLabels pending not None, id_at, expected_columns, time_columns):
        """Call this after `keep_records`. `id_at(i)` gives a row's id.

        Until the first event comes, events are taken to have the `expected_columns`. The
        `time_columns` say nothing of what a row is, as labels have times too.
        """
        self.pending, self.id_at = pending, id_at
        self.time_columns = {id_of_column(name) for name in time_columns}
        self.expected_columns = {id_of_column(name) for name in expected_columns} - self.time_columns
        self.learned = RecordList(self.rows.shape[0], self.width)
        self.held = RecordList(0, self.width)
        if pending.window_seconds:
            self.read_timestamps()

    cdef int process(self, Py_ssize_t i) except -1 nogil:
        self.record_at(i).event = NAN
        with gil:
            return self.join(i)

    cdef int join(self, Py_ssize_t i) except -1:
        id = self.id_at(i)
        cdef bint is_event = isnan(self.y[i]) or self.is_labelled_event(i, (id,))
        if not (is_event and self.pending.is_redelivered((id,), self.time_at(i))):
            self.pending.advance_clock(self.time_at(i), is_event)
        self.close_windows(i, self.n_events - (not is_event))
        if not is_event:
            return self.add_label(i, id)
        self.add_event(i, id)
        self.n_events += 1
        return 0

    cdef double time_at(self, Py_ssize_t i) noexcept:
        return self.timestamps[i, 0] if self.pending.window_seconds else NAN

    cdef set columns_at(self, Py_ssize_t i):
        cdef Py_ssize_t j
        self.features.gather(self.rows[i], self.terms)
        return {self.terms.items[j].group for j in range(self.terms.count)} - self.time_columns

    cdef bint is_labelled_event(self, Py_ssize_t i, tuple id) except -1:
        """Whether a row with a target is an event of its own: its id is new, and it has features.

        In a log with a default label, a label often repeats a few of its event's columns. So there
        an event must have most of the columns.
        """
        cdef PendingLabels pending = self.pending
        if id in pending.addresses or id in pending.departed:
            return False
        own, usual = self.columns_at(i), pending.columns or self.expected_columns
        if not usual or self.features.listing is not None:
            return bool(own)
        return len(own & usual) > (len(usual) // 2 if pending.holds_labels else 0)

    cdef int add_event(self, Py_ssize_t i, object id) except -1:
        cdef PendingLabels pending = self.pending
        cdef EventInfo event = EventInfo(self.y[i], self.sample_weights[i], self.key_at(i))
        cdef Model model = <Model>self.model_of(event.key)
        cdef QueuedEvent* queued
        cdef double y = event.y
        if pending.holds_labels and not isnan(y):
            model.check(&event)
            event.y = NAN
        columns = self.columns_at(i)
        self.predict_and_learn(i, model, &event)
        pending.columns |= columns
        if not isnan(event.y):
            pending.note_label(y)
            self.learned.append(self.record_at(i), self.width, id)
        elif pending.is_redelivered((id,), self.time_at(i)):
            pending.repeated += 1
        elif id or pending.holds_labels:
            queued = pending.add(model.solver, self.row, self.record_at(i), self.width)
            self.set_details(queued, model, (id,) if id else None)
            pending.open_window(queued, (id,) if id else None, self.time_at(i))
            pending.take_early_label(queued, model, (id,))
            if not isnan(y):
                pending.set_label(queued, model, y, NAN)
                self.held.append(record_of(queued), queued.n_payload, id)
            elif not (pending.holds_labels or isnan(record_of(queued).y)):
                self.learn_queued(queued, i, record_of(queued).y, self.n_events + 1)
        return pending.expire()

    cdef int add_label(self, Py_ssize_t i, object id) except -1:
        cdef PendingLabels pending = self.pending
        cdef QueuedEvent* queued = pending.find((id,))
        cdef EventInfo label = EventInfo(self.y[i], 1, 0)
        if not queued or pending.is_past_window(queued, self.time_at(i)):
            if self.models:
                (<Model>self.model_of(0)).check(&label)
            elif isinf(label.y):
                raise EventError("the label is refused")
            if queued and not pending.holds_labels:
                pending.remove(queued, False)
                pending.expired += 1
            return pending.add_stray_label((id,), label.y, NAN)
        if pending.is_repeat(queued):
            return 0
        pending.set_label(queued, self.model_for(queued), label.y, NAN)
        if pending.holds_labels:
            self.held.append(record_of(queued), queued.n_payload, id).row = i
            return 0
        return self.learn_queued(queued, i, label.y, self.n_events)

    cdef int close_windows(self, Py_ssize_t i, long long n_events) except -1:
        cdef QueuedEvent* due = self.pending.next_due(n_events)
        while due:
            try:
                self.learn_queued(due, i, self.pending.label_of(due), self.n_events)
            except PastLimit as error:  # To skip the current row would leave this one in the way.
                if not isinstance(error, self.skippable or ()):
                    raise
                self.pending.drop(due)
            due = self.pending.next_due(n_events)
        return 0

    cdef Model model_for(self, QueuedEvent* queued):
        return <Model>self.model_of(<Py_ssize_t>record_of(queued).key)

    cdef int learn_queued(self, QueuedEvent* queued, Py_ssize_t i, double y, double n_events) except -1:
        cdef Model model = self.model_for(queued)
        id, _ = self.pending.details[<size_t>queued]
        cdef Record* record = self.learned.append(record_of(queued), queued.n_payload, id[0] if id else "")
        record.row, record.y, record.labelled_at = i, y, n_events
        try:
            self.learn_late(queued, y)
        except StreamlearnError:
            self.learned.ids.pop()
            if not self.pending.holds_labels:
                record_of(queued).y = NAN
            raise
        record.class_index = model.solver_target(y)
        return 0
