# PendingLabels: the events that wait for a late label, with their ids and their counts.

from collections import OrderedDict

from streamlearn._errors import SettingsError

MAX_PENDING = 100_000


cdef inline Record* record_of(QueuedEvent* event) noexcept nogil:
    return <Record*>payload_of(event)


@cython.final
cdef class PendingLabels:
    """An event's payload is the record of its prediction. Its unseen features are kept by name,
    and get their slots only if the label comes. Beyond `max_pending` events, the oldest expires.

    Each id is wrapped in a tuple of one, so that None can stand for no id.
    """

    tag = "pending-labels/1"

    cdef readonly Py_ssize_t max_pending
    cdef readonly long long expired, unmatched
    cdef public long long repeated
    cdef EventQueue queue
    cdef dict details  # The id and the unseen features, by the event's address.
    cdef dict addresses  # By id.
    cdef object departed  # The latest ids to leave the queue, and whether each got its label.
    cdef double latest_time  # Used only if labels are delayed by a span of time.
    cdef Row row

    def __init__(self, max_pending):
        if max_pending < 1:
            raise SettingsError(f"max_pending must be at least 1, not {max_pending}")
        self.max_pending, self.queue, self.row = min(max_pending, 2**62), EventQueue(), Row()
        self.details, self.addresses, self.departed = {}, {}, OrderedDict()

    cdef QueuedEvent* add(self, Solver solver, Row row, Record* record, Py_ssize_t width) except NULL nogil:
        """Queue an event that the solver has just scored."""
        cdef Py_ssize_t n_scores = solver.n_expert_scores
        self.queue.reserve(width + n_scores, row.count)
        return self.queue.append(0, <double*>record, width, solver.expert_scores, n_scores, row)

    cdef int set_details(self, QueuedEvent* event, object id, list unseen) except -1:
        """Keep the newest event's id and unseen features. It replaces an event with the same id."""
        if id is not None:
            if id in self.addresses:
                self.remove(self.find(id), False)
                self.repeated += 1
            self.departed.pop(id, None)
            self.addresses[id] = <size_t>event
        self.details[<size_t>event], event.has_details = (id, unseen), True
        return 0

    cdef int expire(self) except -1 nogil:
        while self.queue.length > self.max_pending:
            self.remove(self.queue.oldest, False)
            self.expired += 1
        return 0

    cdef QueuedEvent* find(self, object id) except? NULL:
        return <QueuedEvent*><size_t>self.addresses.get(id, 0)

    cdef bint count_stray_label(self, object id, bint could_be_event) except -1:
        """Count a label that no event waits for. Return False if it is a labelled event instead."""
        if self.departed.get(id):
            self.repeated += 1
        elif id in self.departed or not could_be_event:
            self.unmatched += 1
        else:
            return False
        return True

    cdef int learn(self, QueuedEvent* event, Model model, const EventInfo* label) except -1 nogil:
        """Let the model learn an event with its checked label. The caller then removes the event."""
        cdef Py_ssize_t n_features = model.solver.n_features
        cdef double z
        self.row.reserve(event.n_entries)
        self.queue.copy_row(event, self.row)
        if event.has_details and label.sample_weight:
            with gil:
                self.add_unseen_features(event, model)
        if model.is_new_label(label.y):  # This comes first, as it may add to the experts' scores.
            with gil:
                model.add_label(<Py_ssize_t>label.y)
        return model.learn(self.row, label, n_features, scores_for(model.solver, event), &z)

    cdef int add_unseen_features(self, QueuedEvent* event, Model model) except -1:
        _, unseen = self.details[<size_t>event]
        return model.add_features(unseen, self.row) if unseen else 0

    cdef int remove(self, QueuedEvent* event, bint got_label) except -1 nogil:
        if event.has_details:
            with gil:
                self.remove_details(event, got_label)
        self.queue.remove(event)
        return 0

    cdef int remove_details(self, QueuedEvent* event, bint got_label) except -1:
        id, _ = self.details.pop(<size_t>event)
        if id is not None:
            del self.addresses[id]
            self.departed[id] = got_label
            while len(self.departed) > self.max_pending:
                self.departed.popitem(last=False)
        return 0

    def counts(self):
        return {
            "pending": self.queue.length,
            "expired": self.expired,
            "unmatched": self.unmatched,
            "repeated": self.repeated,
        }

    # State

    def state(self, list models):
        """Features are stored by name, so that the events can be restored beside other models."""
        return {
            "tag": self.tag,
            "counts": self.counts(),
            "time": self.latest_time,
            "departed": [[id, got_label] for (id,), got_label in self.departed.items()],
            "events": self._event_states(models),
        }

    def _event_states(self, list models):
        cdef QueuedEvent* event = self.queue.oldest
        cdef Py_ssize_t i
        while event:
            id, unseen = self.details.get(<size_t>event, (None, None))
            names = (<Model>models[<Py_ssize_t>record_of(event).key]).vocabulary.names
            known = [
                (names[entries_of(event)[i].slot], entries_of(event)[i].value)
                for i in range(event.n_entries)
            ]
            # Sort by name, because which features had slots depends on when the run was resumed.
            features = sorted(known + (unseen or []), key=lambda pair: registration_order(pair[0]))
            yield {
                "id": id,
                "time": event.time,
                "names": [name for name, _ in features],
                "values": np.array([value for _, value in features], float),
                "expert_scores": np.array([scores_of(event)[i] for i in range(event.n_scores)], float),
                # Leave out the row in the block, which depends on how the stream was split.
                "record": np.array([0.0, *[payload_of(event)[i] for i in range(1, event.n_payload)]]),
            }
            event = event.newer

    def restore(self, state, list models, is_target):
        """Load a state into a new object. `is_target(y)` checks a label that is being delayed."""
        if state["tag"] != self.tag:
            raise ValueError(f"{state['tag']!r} is not {self.tag!r}")
        counts = state["counts"]
        self.expired, self.unmatched = counts["expired"], counts["unmatched"]
        self.repeated, self.latest_time = counts["repeated"], state["time"]
        self.departed.update({(as_hashable(id),): bool(got) for id, got in state["departed"]})
        for event in state["events"]:
            self.restore_event(event, models, is_target)
        self.expire()

    cdef int restore_event(self, state, list models, is_target) except -1:
        cdef const double[::1] scores = state["expert_scores"], floats = state["record"]
        cdef Record* record = <Record*>&floats[0]
        if floats.shape[0] < RECORD_WIDTH or not is_count(record.key, len(models) - 1):
            raise ValueError("a pending event has no model")
        cdef Model model = models[<Py_ssize_t>record.key]
        id = as_hashable(state["id"])
        if not (is_target(record.y) if id is None else isinstance(id, tuple) and len(id) == 1):
            raise ValueError("a pending event has neither a label nor an id")
        if not (np.abs(state["values"]) <= model.solver.max_value).all() or np.isnan(scores).any():
            raise ValueError("a pending event holds invalid numbers")
        cdef EventInfo label = EventInfo(0 if id else record.y, record.sample_weight, 0)
        model.check(&label)
        features = list(zip(as_hashable(state["names"]), state["values"].tolist(), strict=True))
        hash(tuple(features))  # An invalid name must fail now, and not when its label comes.
        self.row.count = 0
        self.queue.reserve(floats.shape[0] + scores.shape[0], 0)
        cdef QueuedEvent* event = self.queue.append(
            state["time"], &floats[0], floats.shape[0], &scores[0], scores.shape[0], self.row
        )
        return self.set_details(event, id, features)
