# PendingLabels: the events that wait for a late label, with their ids and their counts.

from streamlearn._kernel.features cimport id_of_column

from collections import OrderedDict
from functools import cache

from streamlearn._errors import SettingsError
from streamlearn._storage import as_count

MAX_PENDING = 100_000

cdef double NEAR_WINDOWS = 0.1, NEAR_STEPS = 4  # A time within either of these of the clock is near.
cdef long long MAX_AHEAD = 20  # So many rows confirm a pause, however many events wait.


cdef inline Record* record_of(QueuedEvent* event) noexcept nogil:
    return <Record*>payload_of(event)


@cython.final
cdef class PendingLabels:
    """An event's payload is the record of its prediction. Its unseen features are kept by name,
    and get their slots only if the label comes. Beyond `max_pending` events, the oldest expires.

    Each id is wrapped in a tuple of one, so that None can stand for no id.

    With a label window, an event also leaves when its window closes. If there is a default label,
    every event is learned only then, since the labels that come would otherwise be learned sooner
    than the defaults, and bias the model. Until then its record holds its label.
    """

    tag = "pending-labels/1"

    cdef readonly Py_ssize_t max_pending
    cdef readonly long long expired, unmatched, defaulted
    cdef readonly long long early  # The labels that came before their events, and were joined.
    cdef readonly long long overdue  # The labels that came after their events' windows had closed.
    cdef readonly double only_label  # NaN before the first label, and infinite once two differ.
    cdef readonly bint holds_labels
    cdef public long long repeated
    cdef EventQueue queue
    cdef dict details  # The id and the unseen features, by the event's address.
    cdef dict addresses  # By id.
    cdef object departed  # The latest ids to leave the queue, and whether each got its label.
    cdef set dropped  # Those of them that left for want of room, so that no window was too short.
    cdef dict times  # By id, each event's own time, for as long as the id is known.
    cdef object early_labels  # By id, the label and its weight, which is NaN if it has none.
    cdef set columns  # The ids of the columns that events have had.
    cdef double latest_time  # Used only if a delay or a window is a span of time.
    cdef bint has_clock  # Whether a row has set `latest_time` for a window.
    cdef double step  # How far the clock last moved forward.
    cdef bint doubts_jumps  # Whether a jump ahead has ever proved wrong.
    cdef long long n_ahead, n_behind  # The lead of the rows far ahead of it, or behind, over the rest.
    cdef double ahead_time  # That of the last row that was far ahead.
    cdef double window_events, window_seconds  # At most one of them is above 0.
    cdef double default_label
    cdef Row row
    cdef int[::1] counts_by_key
    cdef Py_ssize_t n_waiting_keys

    def __init__(self, max_pending):
        if max_pending < 1:
            raise SettingsError(f"max_pending must be at least 1, not {max_pending}")
        self.max_pending, self.queue, self.row = min(max_pending, 2**62), EventQueue(), Row()
        self.counts_by_key = np.zeros(1, np.intc)
        self.details, self.addresses, self.departed = {}, {}, OrderedDict()
        self.early_labels, self.columns, self.only_label = OrderedDict(), set(), NAN
        self.dropped, self.times = set(), {}

    def add_columns(self, names):
        """Note columns that events have, such as those of a model that has learned already."""
        self.columns.update([id_of_column(name) for name in names])

    def set_window(self, n_events, seconds, default_label):
        """Wait for so many more events, or for so long. `default_label` is NaN if there is none."""
        self.window_events, self.window_seconds = n_events, seconds
        self.default_label, self.holds_labels = default_label, not isnan(default_label)

    cdef QueuedEvent* add(self, Solver solver, Row row, Record* record, Py_ssize_t width) except NULL nogil:
        """Queue an event that the solver has just scored."""
        cdef Py_ssize_t n_scores = solver.n_expert_scores
        self.queue.reserve(width + n_scores, row.count)
        self.count_for_key(record, 1)
        return self.queue.append(0, <double*>record, width, solver.expert_scores, n_scores, row)

    cdef int set_details(self, QueuedEvent* event, object id, list unseen) except -1:
        """Keep the newest event's id and unseen features. It replaces an event with the same id."""
        if id is not None:
            if id in self.addresses:
                record_of(event).y = record_of(self.find(id)).y
                self.remove(self.find(id), False)
                self.repeated += 1
            self.departed.pop(id, None)
            self.dropped.discard(id)
            self.addresses[id] = <size_t>event
        self.details[<size_t>event], event.has_details = (id, unseen), True
        return 0

    cdef int expire(self) except -1 nogil:
        """If labels are held, the newest events are dropped, whatever their labels would be. To
        close the oldest one's window early would miss the slow labels.
        """
        while self.queue.length > self.max_pending:
            self.drop(self.queue.newest if self.holds_labels else self.queue.oldest)
        return 0

    cdef int drop(self, QueuedEvent* event) except -1 nogil:
        if event.has_details:
            with gil:
                id, _ = self.details[<size_t>event]
                if id is not None:
                    self.dropped.add(id)
        self.expired += 1
        return self.remove(event, False)

    cdef QueuedEvent* find(self, object id) except? NULL:
        return <QueuedEvent*><size_t>self.addresses.get(id, 0)

    # Labels

    cdef int set_label(self, QueuedEvent* event, Model model, double y, double weight) except -1:
        """Put a label in its event's record, with its weight unless that is NaN."""
        cdef Record* record = record_of(event)
        cdef EventInfo label = EventInfo(y, record.sample_weight if isnan(weight) else weight, 0)
        model.check(&label)
        record.y, record.sample_weight = y, label.sample_weight
        self.note_label(y)
        return 0

    cdef void note_label(self, double y) noexcept:
        self.only_label = y if isnan(self.only_label) or self.only_label == y else INFINITY

    cdef bint is_repeat(self, QueuedEvent* event) noexcept:
        """Count a second label for an event that holds one, and return whether this is such."""
        cdef bint holds_one = self.holds_labels and not isnan(record_of(event).y)
        self.repeated += holds_one
        return holds_one

    def has_label(self, id):
        """Whether a label for this id has come since its event, or waits for it."""
        cdef QueuedEvent* event = self.find((id,))
        if event:
            return not isnan(record_of(event).y)
        return self.departed.get((id,)) or (id,) in self.early_labels

    @property
    def waiting_labels(self):
        return len(self.early_labels)

    cdef int add_stray_label(self, object id, double y, double weight) except -1:
        """Count a label that no event waits for. If its id is new, it waits for the event."""
        if self.has_label(id[0]):
            self.repeated += 1
            return 0
        self.unmatched += 1
        if id in self.departed or id in self.addresses:
            self.overdue += id not in self.dropped
        elif id != ("",):
            self.early_labels[id] = y, weight
            while len(self.early_labels) > self.max_pending:
                self.early_labels.popitem(last=False)
        return 0

    cdef int take_early_label(self, QueuedEvent* event, Model model, object id) except -1:
        if id in self.early_labels:
            y, weight = self.early_labels.pop(id)
            self.set_label(event, model, y, weight)
            self.unmatched, self.early = self.unmatched - 1, self.early + 1
        return 0

    # The window

    cdef void advance_clock(self, double time, bint is_event) noexcept:
        """The clock keeps the latest time, as times may be a little out of order.

        A time that is far from it may be wrong, and would close windows that are still open. So the
        clock jumps back only when enough rows agree, as they do in an older file. The same goes for a jump
        ahead, once one has proved wrong, and a label that would close many windows needs a second row.
        """
        cdef QueuedEvent* event = self.queue.newest
        if isnan(time):
            return
        if not self.has_clock:  # The events so far had no time.
            while event:
                event.time, event = time, event.older
            self.latest_time, self.has_clock = time, True
            return
        cdef double before = self.latest_time, near = NEAR_WINDOWS * self.window_seconds
        if is_event and min(before - time, self.step) > near:
            self.doubts_jumps = True
        cdef bint has_doubt = self.doubts_jumps or (not is_event and self.queue.length > MAX_AHEAD)
        cdef bint is_ahead = has_doubt and time - before > max(near, NEAR_STEPS * self.step)
        cdef bint is_behind = before - time > self.window_seconds
        if is_behind and not is_event:  # The labels' source may lag.
            return
        cdef long long needed = MAX_AHEAD if self.doubts_jumps else 2
        self.n_ahead = self.n_ahead + 1 if is_ahead else max(self.n_ahead - 1, 0) * self.doubts_jumps
        self.n_behind = self.n_behind + 1 if is_behind else max(self.n_behind - 1, 0)
        if is_ahead and (self.n_ahead >= needed or self.outnumbers_the_rest(self.n_ahead)):
            self.jump_to(min(time, self.ahead_time))  # Either of the two may be wrong as well.
            self.advance_clock(time, is_event)
        elif is_ahead:
            self.ahead_time = time
        elif is_behind and self.outnumbers_the_rest(self.n_behind):
            self.jump_to(time)
        elif not self.n_ahead:
            if time > before:
                self.latest_time, self.step = time, time - before
            while event and event.time > before:  # Their times have proved wrong.
                event.time, event = self.latest_time, event.older

    cdef bint outnumbers_the_rest(self, long long n_rows) noexcept:
        """Whether so many rows, which are in the queue themselves, outnumber its other events."""
        return 2 * n_rows > self.queue.length + 2

    cdef void jump_to(self, double time) noexcept:
        """After a jump back, each window stays open for as long as it had left."""
        cdef QueuedEvent* event = self.queue.oldest
        cdef double jump = time - self.latest_time
        while event:
            event.time, event = min(event.time + min(jump, 0.0), time), event.newer
        self.latest_time, self.step, self.n_ahead, self.n_behind = time, max(jump, 0.0), 0, 0

    cdef int open_window(self, QueuedEvent* event, object id, double time) except -1:
        """While a jump ahead is in doubt, a window opens after it, in case it is real."""
        event.time = self.ahead_time if self.n_ahead else self.latest_time
        if self.holds_labels and self.window_seconds and id is not None:
            self.times[id] = time
        return 0

    cdef bint is_past_window(self, QueuedEvent* event, double time) noexcept:
        """Whether a label is too late by its own time, which the clock may not have reached."""
        return time > self.latest_time and time - event.time > self.window_seconds

    cdef bint is_redelivered(self, object id, double time) except -1:
        """Whether an event has left already. A new one that reuses its id has another time."""
        return id in self.departed and self.times.get(id) == time

    cdef QueuedEvent* next_due(self, double n_events) except? NULL:
        """Return the oldest event if its window has closed, with the label that it is to learn.

        Without a default label, such events expire. `n_events` is the number before the next one.
        """
        cdef QueuedEvent* event = self.queue.oldest
        while event and (
            0 < self.window_events <= n_events - record_of(event).event
            or 0 < self.window_seconds < self.latest_time - event.time
        ):
            if self.holds_labels or not isnan(record_of(event).y):
                return event
            self.remove(event, False)
            self.expired += 1
            event = self.queue.oldest
        return NULL

    cdef double label_of(self, QueuedEvent* event) noexcept:
        return self.default_label if isnan(record_of(event).y) else record_of(event).y

    cdef int remove_learned(self, QueuedEvent* event) except -1 nogil:
        cdef bint got_label = not isnan(record_of(event).y)
        self.defaulted += not got_label
        return self.remove(event, got_label)

    # Learning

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
        self.count_for_key(record_of(event), -1)
        self.queue.remove(event)
        return 0

    cdef int remove_details(self, QueuedEvent* event, bint got_label) except -1:
        id, _ = self.details.pop(<size_t>event)
        if id is not None:
            del self.addresses[id]
            self.departed[id] = got_label
            while len(self.departed) > self.max_pending:
                id, _ = self.departed.popitem(last=False)
                self.dropped.discard(id)
                self.times.pop(id, None)
        return 0

    cdef int count_for_key(self, const Record* record, int change) except -1 nogil:
        """Keep track of the keys that have events here, since those must not be evicted."""
        cdef Py_ssize_t key = <Py_ssize_t>record.key
        if key >= self.counts_by_key.shape[0]:
            with gil:
                self.make_room_for(key)
        self.n_waiting_keys -= self.is_waiting(key)
        self.counts_by_key[key] += change
        self.n_waiting_keys += self.is_waiting(key)
        return 0

    cdef int make_room_for(self, Py_ssize_t key) except -1:
        self.counts_by_key = np.pad(self.counts_by_key, (0, key + 1))
        return 0

    cdef inline bint is_waiting(self, Py_ssize_t key) noexcept nogil:
        return key < self.counts_by_key.shape[0] and self.counts_by_key[key] > 0

    def counts(self):
        counts = {
            "pending": self.queue.length,
            "expired": self.expired,
            "unmatched": self.unmatched,
            "repeated": self.repeated,
        }
        if self.holds_labels or self.defaulted:
            counts["defaulted"] = self.defaulted
        return counts | {"early": self.early} if self.early else counts

    # State

    def state(self, list models):
        """Features are stored by name, so that the events can be restored beside other models."""
        ids = [*self.addresses, *self.departed] if self.times else []
        return {
            "tag": self.tag,
            "counts": self.counts(),
            "time": self.latest_time,
            "has_clock": self.has_clock,
            "step": self.step,
            "doubts_jumps": self.doubts_jumps,
            "ahead": self.n_ahead,
            "behind": self.n_behind,
            "ahead_time": self.ahead_time,
            "overdue": self.overdue,
            "only_label": np.array([self.only_label]),
            "columns": sorted(self.columns),
            "early_ids": [id for (id,) in self.early_labels],
            "early_labels": np.array([*self.early_labels.values()], float).ravel(),
            "departed": [[id, got_label] for (id,), got_label in self.departed.items()],
            "dropped": [i for i, id in enumerate(self.departed) if id in self.dropped],
            "times": np.array([self.times.get(id, NAN) for id in ids], float),
            "events": self._event_states(models),
        }

    def _event_states(self, list models):
        cdef QueuedEvent* event = self.queue.oldest
        cdef Py_ssize_t i
        names_of = cache(lambda model: model.names)
        while event:
            id, unseen = self.details.get(<size_t>event, (None, None))
            names = names_of(models[<Py_ssize_t>record_of(event).key])
            known = [
                (names[slots_of(event)[i]], values_of(event)[i])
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
        """Load a state into a new object. `is_target(y)` checks a label that is being held."""
        if state["tag"] != self.tag:
            raise ValueError(f"{state['tag']!r} is not {self.tag!r}")
        counts = state["counts"]
        self.expired, self.unmatched = counts["expired"], counts["unmatched"]
        self.repeated, self.latest_time = counts["repeated"], state["time"]
        self.defaulted, self.early = counts.get("defaulted", 0), counts.get("early", 0)
        self.overdue, (self.only_label,) = state["overdue"], state["only_label"].tolist()
        self.columns, self.has_clock = set(map(int, state["columns"])), state["has_clock"]
        self.step, self.ahead_time, self.doubts_jumps = state["step"], state["ahead_time"], state["doubts_jumps"]
        self.n_ahead, self.n_behind = as_count(state["ahead"]), as_count(state["behind"])
        labels = state["early_labels"].reshape(-1, 2).tolist()
        for id, (y, weight) in zip(state["early_ids"], labels, strict=True):
            if not is_target(y) or weight < 0 or weight > MAX_SAMPLE_WEIGHT:
                raise ValueError("a label that waits for its event is invalid")
            self.early_labels[as_hashable(id),] = y, weight
        self.departed.update({(as_hashable(id),): bool(got) for id, got in state["departed"]})
        for event in state["events"]:
            self.restore_event(event, models, is_target)
        departed = [*self.departed]
        self.dropped = {departed[i] for i in state["dropped"]}
        self.times = dict(zip([*self.addresses, *departed], state["times"].tolist()))
        self.expire()

    cdef int restore_event(self, state, list models, is_target) except -1:
        cdef const double[::1] scores = state["expert_scores"], floats = state["record"]
        cdef Record* record = <Record*>&floats[0]
        if floats.shape[0] < RECORD_WIDTH or not is_count(record.key, len(models) - 1):
            raise ValueError("a pending event has no model")
        cdef Model model = models[<Py_ssize_t>record.key]
        id = as_hashable(state["id"])
        if not (id is None or isinstance(id, tuple) and len(id) == 1):
            raise ValueError("a pending event has an invalid id")
        if not (isnan(record.y) or is_target(record.y)):
            raise ValueError("a pending event has an invalid label")
        if not (np.abs(state["values"]) <= model.solver.max_value).all() or np.isnan(scores).any():
            raise ValueError("a pending event holds invalid numbers")
        cdef EventInfo label = EventInfo(0 if isnan(record.y) else record.y, record.sample_weight, 0)
        model.check(&label)
        features = list(zip(as_hashable(state["names"]), state["values"].tolist(), strict=True))
        hash(tuple(features))  # An invalid name must fail now, and not when its label comes.
        self.row.count = 0
        self.count_for_key(record, 1)
        self.queue.reserve(floats.shape[0] + scores.shape[0], 0)
        cdef QueuedEvent* event = self.queue.append(
            state["time"], &floats[0], floats.shape[0], &scores[0], scores.shape[0], self.row
        )
        return self.set_details(event, id, features)
