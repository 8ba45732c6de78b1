"""The door for dicts: one event at a time, to one model."""

cimport cython
from cpython.dict cimport PyDict_Next
from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.list cimport PyList_GET_ITEM
from cpython.long cimport PyLong_AsLongLongAndOverflow
from cpython.object cimport PyObject
from libc.math cimport NAN, fabs, isnan

from streamlearn._kernel.model cimport Model
from streamlearn._kernel.moments cimport Dated, Stamp, moment_of, unstamped
from streamlearn._kernel.names cimport Id, feature_of, id_of, id_of_column, number_of
from streamlearn._kernel.solver cimport Row
from streamlearn._kernel.said cimport Line, after, line_width
from streamlearn._kernel.terms cimport Event, Term, Terms
from streamlearn._kernel.waiting cimport Held, PendingLabels, line_of

from threading import RLock

import numpy as np

from streamlearn._errors import EventError

cdef Event UNLABELLED = Event(NAN, 1, 0)


@cython.final
cdef class DictAdapter:
    """`reader` says what the values mean, and `labels`, unless it is None, codes the targets.

    Whoever else touches the model does so inside `with door:`, as other threads then wait.
    """

    cdef Model model
    cdef object reader, labels
    cdef public object awaited  # Unless it is None, it is told the columns of each event learned.
    cdef list columns
    cdef bint literal
    cdef dict codes
    cdef Terms terms
    cdef Row row
    cdef list recent_keys
    cdef Row recent_places
    cdef object lock
    cdef int busy

    def __init__(self):
        self.terms, self.row, self.recent_places = Terms(), Row(), Row()
        self.lock = RLock()

    def open_on(self, Model model not None, reader, labels):
        self.model, self.reader, self.literal = model, reader, reader.is_literal
        self.labels, self.codes = labels, None if labels is None else labels.codes
        self.recent_keys = []

    def __enter__(self):
        self.lock.acquire()
        self.busy += 1

    def __exit__(self, *_):
        self.busy -= 1
        self.lock.release()

    def score_one(self, x):
        if self.fill_like_last(x):
            return self.model.solver.score(self.row)
        with self:
            self.fill(x)
            return self.model.solver.score(self.row)

    def say_one(self, x, outputs):
        """Return the line of what the model says, with room for this many outputs."""
        with self:
            self.fill(x)
            return self.line(outputs)

    def terms_of(self, x):
        """Describe the terms that an event gives, after the steps."""
        with self:
            self.recent_keys = []
            self.fill(x)
            return self.terms.described(self.model.spoken)

    def learn_one(self, x, y, sample_weight):
        cdef Event event = self.event(y, sample_weight)
        cdef double z
        if self.fill_like_last(x) and not self.model.is_new(event.y):
            self.model.learn(self.row, &event, self.model.solver.n_features, &z, NULL)
            return
        with self:
            event = self.event(y, sample_weight)  # Another thread may have brought a label meanwhile.
            size_before = self.model.solver.n_features
            if self.fill(x) and event.sample_weight:
                unseen = self.model.unseen(self.terms)
                self.reader.notice([name for name, _ in unseen])
                self.model.add_features(unseen, self.row)
            if self.labels is not None:
                self.labels.add(y)
            self.model.learn(self.row, &event, size_before, &z, NULL)
            self.tell_columns()

    cdef int tell_columns(self) except -1:
        if self.awaited is not None and self.awaited.names:
            self.awaited.look(self.columns, 1)
        return 0

    def pass_one(self, x):
        """Let a head that keeps time know of an event that has no target."""
        with self:
            self.fill(x)
            self.model.arrive(self.row, self.model.solver.n_features)
            self.model.solver.score(self.row)

    def row_of(self, x):
        """Return an event's row, which is good for as long as the door is held."""
        self.fill(x)
        return self.row

    cdef inline Event event(self, y, sample_weight) except *:
        """Check a target and a weight, and change nothing."""
        cdef Event event
        if self.labels is None:
            event.y = number_of(y, "the target", None)
        else:
            try:
                event.y = self.codes[y]
            except (KeyError, TypeError):
                event.y = self.labels.code_for(y)
        event.sample_weight, event.key = number_of(sample_weight, "the weight", None), 0
        self.model.check(&event)
        return event

    cdef object line(self, Py_ssize_t outputs):
        floats = np.zeros(line_width() + outputs)
        cdef double[::1] view = floats
        cdef Line* line = <Line*>&view[0]
        line.y, line.sample_weight, line.z = NAN, 1, self.model.solver.score(self.row)
        self.model.say(line.z, after(line), outputs)
        return floats

    # Late labels

    def hold(self, PendingLabels waiting, id, x, outputs):
        """Return the line of what the model says, and keep the event under its id."""
        cdef double[::1] floats
        hash(id)
        with self:
            unseen = self.model.unseen(self.terms) if self.fill(x) else None
            floats = said = self.line(outputs)
            held = waiting.hold(self.model, self.row, <Line*>&floats[0], floats.shape[0])
            waiting.note(held, (id,), unseen)
            waiting.trim()
            self.tell_columns()
            return said

    def answer(self, PendingLabels waiting, id, y, sample_weight):
        """Learn the event with this id, and return the line from its arrival, if one waits."""
        cdef Event event
        cdef Held* held
        with self:
            held = waiting.find((id,))
            if not held:
                waiting.dismiss((id,), False)
                return None
            event = self.event(y, sample_weight)
            if self.labels is not None:
                self.labels.add(y)
            waiting.teach(held, self.model, &event)
            said = np.array(<double[: held.line]><double*>line_of(held))
            waiting.release(held, True)
            return said

    # From a dict to a row

    cdef Py_ssize_t fill(self, x) except -1:
        """Fill `row`, and return how many of `terms` have no slot."""
        cdef bint plain = type(x) is dict and not self.model.n_transformers
        cdef Stamp stamp = unstamped()
        if self.fill_again(x):
            return 0
        self.recent_keys, self.terms.names, self.terms.count = [], [], 0
        self.columns = None if self.awaited is None else []
        if not hasattr(x, "items"):
            raise EventError(f"an event is a dict of features, not a {type(x).__name__}")
        for column, value in x.items():
            if isinstance(value, (float, int)) and (self.literal or self.reader.keeps(column, x)):
                self.add(column, column, number_of(value, "feature", column))
                continue
            plain = False
            is_settled = self.literal and (value is None or isinstance(value, str))
            cell = [(column, value)] if is_settled else self.reader.pairs(column, value, x)
            if isinstance(cell, Dated) and self.model.timed is not None:
                (<Dated>cell).add_to(&stamp)
            for pair in cell:
                group, name, number = feature_of(pair)
                self.add(group, name, number)
        if self.model.timed is not None:
            self.model.timed.moment = moment_of(stamp)
        cdef Py_ssize_t unseen = self.model.fill(self.terms, &UNLABELLED, self.row)
        if plain and self.row.count == len(x):
            self.remember_keys(x)
        return unseen

    cdef int add(self, group, name, double value) except -1:
        cdef Id column = id_of_column(group) if self.model.n_transformers else 0
        if not isnan(value):
            if self.columns is not None:
                self.columns.append(group)
            self.terms.reserve(self.terms.count + 1)
            self.terms.push(Term(id_of(name), column, value, NULL, self.terms.count, 0, group is name))
            self.terms.names.append(name)
        return 0

    cdef int remember_keys(self, dict x) except -1:
        """Note where each key went in the row, since the next event likely has the same keys."""
        cdef Row places = self.recent_places
        cdef Py_ssize_t i
        places.reserve(len(x))
        places.count = 0
        for i in range(len(x)):
            places.push(self.model.vocabulary.find(self.terms.items[i].id).slot, i)
        places.sort()
        for i in range(places.count):
            places.entries[<Py_ssize_t>places.entries[i].value].slot = i
        self.recent_keys = list(x)
        return 0

    cdef inline bint fill_like_last(self, x) noexcept:
        """No Python code runs from here to the end of the call, so the GIL is lock enough."""
        return not self.busy and self.fill_again(x)

    cdef bint fill_again(self, x) noexcept:
        """The shortcut for the same keys in the same order, all holding ordinary floats or ints."""
        cdef PyObject* key
        cdef PyObject* value
        cdef PyObject* expected
        cdef Py_ssize_t cursor = 0, i = 0
        cdef double number, max_value = self.model.solver.max_value
        cdef int overflow
        if type(x) is not dict or not 0 < len(<dict>x) == len(self.recent_keys):
            return False
        while PyDict_Next(x, &cursor, &key, &value):
            expected = PyList_GET_ITEM(self.recent_keys, i)
            if key != expected and not same_text(<object>key, <object>expected):
                return False
            if isinstance(<object>value, float):
                number = PyFloat_AS_DOUBLE(<object>value)
            elif isinstance(<object>value, int):
                number = PyLong_AsLongLongAndOverflow(<object>value, &overflow)
                if overflow:
                    return False
            else:
                return False
            if not fabs(number) <= max_value:
                return False
            self.row.entries[self.recent_places.entries[i].slot].value = number
            i += 1
        if self.model.timed is not None:
            self.model.timed.moment = moment_of(unstamped())
        return True


cdef inline bint same_text(object left, object right) noexcept:
    return type(left) is str and type(right) is str and <str>left == <str>right
