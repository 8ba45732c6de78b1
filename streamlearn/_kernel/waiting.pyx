"""Events that wait for their labels, oldest first. Every door keeps them here.

Each is its row, the head's memo, and the line of what was said on its arrival. Features that had
no slot then are kept by name, and get one only if the label comes.
"""

cimport cython
from libc.stdlib cimport free
from libc.string cimport memcpy

from streamlearn._kernel.solver cimport is_count
from streamlearn._kernel.solver cimport checked_realloc
from streamlearn._kernel.said cimport line_width

from collections import OrderedDict

import numpy as np

from streamlearn._errors import SettingsError
from streamlearn._kernel.names import registration_order
from streamlearn._settings import as_hashable

MAX_PENDING = 100_000


def by_name(feature):
    return registration_order(feature[0])


cdef inline double* memo_of(Held* held) noexcept nogil:
    return <double*>line_of(held) + held.line


cdef inline Entry* entries_of(Held* held) noexcept nogil:
    return <Entry*>(memo_of(held) + held.memo)


@cython.final
cdef class PendingLabels:
    """When more than `most` wait, the oldest expires. An id is held as a tuple of one."""

    tag = "waiting/1"

    def __init__(self, most):
        if most < 1:
            raise SettingsError(f"max_pending must be at least 1, not {most}")
        self.most, self.row = min(most, 2**62), Row()
        self.notes, self.addresses, self.gone = {}, {}, OrderedDict()

    def __dealloc__(self):
        cdef Held* held
        while self.oldest:
            held, self.oldest = self.oldest, self.oldest.newer
            free(held)

    cdef Held* hold(self, Model model, Row row, Line* line, Py_ssize_t width) except NULL nogil:
        """Keep an event that the model has just scored."""
        return self.append(row, model.solver.expert_scores, model.solver.n_expert_scores, line, width)

    cdef Held* append(
        self, Row row, double* memo, Py_ssize_t n_expert_scores, Line* line, Py_ssize_t width
    ) except NULL nogil:
        cdef Held* held = <Held*>checked_realloc(
            NULL, sizeof(Held) + (width + n_expert_scores) * sizeof(double) + row.count * sizeof(Entry)
        )
        held[0] = Held(self.newest, NULL, False, row.count, n_expert_scores, width, 0)
        memcpy(line_of(held), line, width * sizeof(double))
        memcpy(memo_of(held), memo, n_expert_scores * sizeof(double))
        memcpy(entries_of(held), row.entries, row.count * sizeof(Entry))
        if self.newest:
            self.newest.newer = held
        else:
            self.oldest = held
        self.newest = held
        self.pending += 1
        return held

    cdef int note(self, Held* held, object id, list unseen) except -1:
        """Give the newest event its strangers, and its id unless None. It replaces a namesake."""
        if id is not None:
            if id in self.addresses:
                self.release(self.find(id), False)
                self.repeated += 1
            self.gone.pop(id, None)
            self.addresses[id] = <size_t>held
        self.notes[<size_t>held], held.noted = (id, unseen), True
        return 0

    cdef int trim(self) except -1:
        while self.pending > self.most:
            self.release(self.oldest, False)
            self.expired += 1
        return 0

    cdef int tick(self, double time, Held* held) except -1 nogil:
        """Note the newest event's time. Without one, it is taken to share the one before."""
        if time == time:
            self.time = time
        if held:
            held.time = self.time
        if self.pending > self.most:
            with gil:
                self.trim()
        return 0

    cdef Held* find(self, object id) except? NULL:
        return <Held*><size_t>self.addresses.get(id, 0)

    cdef bint dismiss(self, object id, bint could_be_event) except -1:
        """Count a label that no event waits for, unless it may be an event of its own."""
        if self.gone.get(id):
            self.repeated += 1
        elif id in self.gone or not could_be_event:
            self.unmatched += 1
        else:
            return False
        return True

    cdef int teach(self, Held* held, Model model, const Event* event) except -1 nogil:
        """Let the model learn a checked label for an event, which goes on waiting until released."""
        cdef Py_ssize_t size_before = model.solver.n_features
        cdef double z
        self.row.reserve(held.entries)
        memcpy(self.row.entries, entries_of(held), held.entries * sizeof(Entry))
        self.row.count = held.entries
        if held.noted and event.sample_weight:
            with gil:
                self.add_features(<size_t>held, model)
        if model.is_new(event.y):  # Before the memo is judged, as a label may change its size.
            with gil:
                model.meet(<Py_ssize_t>event.y)
        cdef bint fits = 0 < held.memo == model.solver.n_expert_scores
        return model.learn(self.row, event, size_before, &z, memo_of(held) if fits else NULL)

    def add_features(self, address, Model model):
        if unseen := self.notes[address][1]:
            model.add_features(unseen, self.row)

    cdef int release(self, Held* held, bint answered) except -1 nogil:
        if held.noted:
            with gil:
                self.forget(held, answered)
        if held.older:
            held.older.newer = held.newer
        else:
            self.oldest = held.newer
        if held.newer:
            held.newer.older = held.older
        else:
            self.newest = held.older
        self.pending -= 1
        free(held)
        return 0

    cdef int forget(self, Held* held, bint answered) except -1:
        id, _ = self.notes.pop(<size_t>held)
        if id is not None:
            del self.addresses[id]
            self.gone[id] = answered
            while len(self.gone) > self.most:
                self.gone.popitem(last=False)
        return 0

    def counts(self):
        names = "pending", "expired", "unmatched", "repeated"
        return {name: getattr(self, name) for name in names}

    # State

    def state(self, list models):
        """Features go by name, so the events can be restored beside any models."""
        return {
            "tag": self.tag,
            "counts": self.counts(),
            "time": self.time,
            "gone": [[id, answered] for (id,), answered in self.gone.items()],
            "events": self.events(models),
        }

    def events(self, list models):
        cdef Held* held = self.oldest
        cdef Py_ssize_t i
        while held:
            id, unseen = self.notes.get(<size_t>held, (None, None))
            names = (<Model>models[<Py_ssize_t>line_of(held).key]).vocabulary.names
            known = [
                (names[entries_of(held)[i].slot], entries_of(held)[i].value)
                for i in range(held.entries)
            ]
            # In order of name, as which of them had slots depends on when the run was resumed.
            features = sorted(known + (unseen or []), key=by_name)
            yield {
                "id": id,
                "time": held.time,
                "names": [name for name, _ in features],
                "values": np.array([value for _, value in features], float),
                "memo": np.array([memo_of(held)[i] for i in range(held.memo)], float),
                # Without its row in the block, which depends on where the stream was cut.
                "line": np.array([0.0, *[(<double*>line_of(held))[i] for i in range(1, held.line)]]),
            }
            held = held.newer

    def restore(self, state, list models, is_target):
        """Fill an empty table. `is_target` tells whether a label that is held back can be one."""
        cdef const double[::1] memo, floats
        cdef Line* line
        cdef Event label
        cdef Model model
        if state["tag"] != self.tag:
            raise ValueError(f"{state['tag']!r} is not {self.tag!r}")
        counts = state["counts"]
        self.expired, self.unmatched = counts["expired"], counts["unmatched"]
        self.repeated, self.time = counts["repeated"], state["time"]
        self.gone.update({(as_hashable(id),): bool(answered) for id, answered in state["gone"]})
        self.row.count = 0
        for event in state["events"]:
            memo, floats, id = event["memo"], event["line"], as_hashable(event["id"])
            line = <Line*>&floats[0]
            if floats.shape[0] < line_width() or not is_count(line.key, len(models) - 1):
                raise ValueError("a waiting event has no model")
            model = models[<Py_ssize_t>line.key]
            if not (is_target(line.y) if id is None else isinstance(id, tuple) and len(id) == 1):
                raise ValueError("a waiting event has neither a label nor an id")
            if not (np.abs(event["values"]) <= model.solver.max_value).all() or np.isnan(memo).any():
                raise ValueError("a waiting event holds what it cannot")
            label = Event(0 if id else line.y, line.sample_weight, 0)
            model.check(&label)
            unseen = list(zip(as_hashable(event["names"]), event["values"].tolist(), strict=True))
            hash(tuple(unseen))  # A name that cannot be one must fail now, and not when it is due.
            held = self.append(self.row, <double*>&memo[0], memo.shape[0], line, floats.shape[0])
            held.time = event["time"]
            self.note(held, id, unseen)
        self.trim()
