"""The door for blocks: many events, taken through their models without the GIL."""

cimport cython
from cpython.object cimport PyObject
from libc.math cimport NAN, isnan, sqrt
from libc.string cimport memcpy

from streamlearn._kernel.baselines cimport Baselines
from streamlearn._kernel.features cimport Features
from streamlearn._kernel.model cimport Model
from streamlearn._kernel.solver cimport Row
from streamlearn._kernel.moments cimport Moment
from streamlearn._kernel.said cimport Line, after, line_width
from streamlearn._kernel.terms cimport Event, Terms
from streamlearn._kernel.waiting cimport Held, PendingLabels, line_of

import numpy as np

from streamlearn._errors import StreamlearnError
from streamlearn._kernel.moments import moments_of


cdef extern from "Python.h" nogil:
    PyObject* item_of "PyList_GET_ITEM"(PyObject* sequence, Py_ssize_t index)


cdef enum:
    ROWS_AHEAD = 16
    TILE = 640  # Numbers that are laid side by side at a time.


cdef inline double own_or_code(Model model, double y) noexcept nogil:
    return y if model.is_new(y) else model.own(y)


def terms_at(Model model, Features features, Py_ssize_t r):
    """Describe the terms that a row gives, after the steps."""
    cdef Terms terms = Terms()
    cdef Event unlabelled = Event(NAN, 1, 0)
    terms.names = features.names
    features.gather(r, terms)
    model.fill(terms, &unlabelled, Row())
    return terms.described(model.spoken)


cdef class Effects:
    """What replays have done to their models, added up."""

    cdef public bint measure_moves
    cdef public long long updates, features, clipped, not_learned
    cdef public double moved


@cython.final
cdef class BatchLoop:
    """Event i is row `rows[i]` of the features. Its model is `models[keys[i]]` or, if that key is
    −1, at the index that `find_key(i)` gives. It is scored, and learned unless its `y` is NaN.

    Afterwards `lines` has a line for each row, whose event is NaN if it was none. With joined
    labels, `answers` has a line for each label learned.
    """

    cdef Features features
    cdef const Py_ssize_t[::1] rows
    cdef const double[:] y, weights
    cdef const int[:] keys
    cdef const double[:, ::1] moments
    cdef Moment moment
    cdef bint timed
    cdef list models
    cdef object find_key
    cdef Effects effects

    cdef bint learning
    cdef long long events  # So far.
    cdef long long forgiving_after
    cdef tuple forgiven
    cdef readonly list refusals

    cdef Baselines baselines
    cdef Py_ssize_t guesses, outputs, width
    cdef double[:, :] table, answered
    cdef readonly object lines
    cdef Py_ssize_t answer_count

    cdef PendingLabels waiting
    cdef long long delay
    cdef double lateness
    cdef object id_of

    cdef Terms terms
    cdef Row row, before
    cdef Py_ssize_t moved_class
    cdef PyObject* same_slots  # The model for which `row` holds each column in turn, and no more.

    def __init__(self, Features features, rows, y, weights, keys, models, find_key, effects):
        self.features, self.rows, self.y, self.weights = features, rows, y, weights
        self.keys, self.models, self.find_key, self.effects = keys, models, find_key, effects
        self.terms, self.row, self.before = Terms(), Row(), Row()
        self.terms.names = features.names
        self.learning, self.forgiving_after, self.refusals = True, 2**62, []
        # Unless it is recorded, each line is written over the last.
        self.table = np.lib.stride_tricks.as_strided(
            np.empty(line_width()), (len(rows), line_width()), (0, sizeof(double))
        )

    def record(self, Baselines baselines, outputs, events, learning):
        """Keep what is said, numbering the events after this many."""
        self.baselines, self.outputs, self.events = baselines, outputs, events
        self.guesses, self.learning = len(baselines.names) if baselines else 0, learning
        self.width = line_width() + self.guesses + outputs
        self.table = self.lines = np.empty((self.rows.shape[0], self.width))

    def tell_times(self):
        """For heads that keep time."""
        self.moments, self.timed = moments_of(self.features, self.rows), True

    def forgive_after(self, events, errors):
        """From then on, an event that raises one of these errors goes to `refusals`."""
        self.forgiving_after, self.forgiven = events, errors

    def hold_labels(self, PendingLabels waiting, delay, id_of):
        """Hold each label back for `delay` events, or without one join labels by `id_of(i)`."""
        self.waiting, self.delay, self.id_of = waiting, delay, id_of
        self.answered = np.empty_like(self.lines[: 0 if delay else None])

    def hold_labels_for(self, PendingLabels waiting, seconds):
        self.hold_labels(waiting, 2**62, None)
        self.lateness = seconds
        self.tell_times()

    @property
    def answers(self):
        return np.asarray(self.answered)[: self.answer_count]

    def run(self, const Py_ssize_t[::1] order):
        """Take events in this order. Return how many were dealt with, and what stopped the rest."""
        cdef Py_ssize_t done = 0, count = order.shape[0]
        while True:
            self.same_slots = NULL
            try:
                with nogil:
                    while done < count:
                        if done + ROWS_AHEAD < count:
                            self.features.expect(self.rows[order[done + ROWS_AHEAD]])
                        self.take(order[done])
                        done += 1
                return count, None
            except StreamlearnError as error:
                if self.events < self.forgiving_after or not isinstance(error, self.forgiven):
                    return done, error
                self.refusals.append((order[done], str(error)))
                (<Line*>&self.table[order[done], 0]).event = NAN
                done += 1

    def learn_all(self):
        """Teach the one model every row in turn, and raise any error. Nothing is recorded."""
        cdef Model model = self.models[0]
        cdef Py_ssize_t i, done = 0, count = self.rows.shape[0], width = self.features.width
        cdef Py_ssize_t rows, most = max(1, TILE // max(width, 1))
        cdef double[::1] room = np.empty(most * width + 1)
        cdef const double* tile
        with nogil:
            while done < count:
                rows, tile = min(most, count - done), NULL
                if model.solver.accepts_dense and self.same_slots and model.solver.n_features == width:
                    tile = self.features.tile(done, rows, &room[0], model.solver.max_value)
                for i in range(done, done + rows):
                    if i + rows < count:
                        self.features.expect(i + rows)
                    if tile:
                        self.learn_dense(model, i, tile + (i - done) * width)
                    else:
                        self.take(i)
                done += rows

    cdef inline int learn_dense(self, Model model, Py_ssize_t i, const double* values) except -1 nogil:
        cdef Event event = Event(self.y[i], self.weights[i], 0)
        cdef double z
        model.check(&event)
        self.row.dense = values
        model.learn(self.row, &event, model.solver.n_features, &z, NULL)
        self.row.dense = NULL
        return 0

    def rehearse(self):
        """Raise what the one model would refuse, and learn nothing. Return the slots that the
        events use, and how many of their terms have none.
        """
        cdef Model model = self.models[0]
        cdef Py_ssize_t i, j, unseen = 0
        cdef Event event
        slots = set()
        for i in range(self.rows.shape[0]):
            event = Event(self.y[i], self.weights[i], 0)
            model.check(&event)
            unseen += self.fill(self.rows[i], model, &event)
            slots.update([self.row.entries[j].slot for j in range(self.row.count)])
        return list(slots), unseen

    cdef inline int take(self, Py_ssize_t i) except -1 nogil:
        cdef Event event = Event(self.y[i], self.weights[i], self.keys[i])
        cdef Line* line = <Line*>&self.table[i, 0]
        line.event = NAN
        if self.timed:
            self.moment = (<Moment*>&self.moments[i, 0])[0]
            if self.lateness:
                self.learn_due(self.moment.time)
        if self.waiting is not None and not self.delay and not isnan(event.y):
            with gil:
                if self.is_label(i):
                    return 0
        if event.key < 0:
            with gil:
                event.key = self.find_key(i)
        self.arrive(i, <Model>item_of(<PyObject*>self.models, event.key), &event, line)
        self.events += 1
        return 0

    cdef inline int arrive(self, Py_ssize_t i, Model model, Event* event, Line* line) except -1 nogil:
        cdef bint labelled = not isnan(event.y)
        if labelled and (self.learning or model.number is not None):
            model.check(event)
        cdef Py_ssize_t unseen = self.fill(self.rows[i], model, event)
        line[0] = Line(i, self.events + 1, self.events + 1, event.key, event.sample_weight, event.y, event.y, 0)
        if self.baselines is not None:
            self.baselines.guess(event, after(line))
        model.solver.clipped = False
        if model.timed is not None:
            model.timed.moment = self.moment
        if labelled and self.learning and not self.delay:
            self.learn_now(model, event, line, unseen)
        else:
            if self.learning:
                model.arrive(self.row, model.solver.n_features)
            line.z = model.solver.score(self.row)
            self.say(model, line)
        self.effects.clipped += model.solver.clipped
        if self.delay:
            return self.wait_a_while(model, event, line, unseen)
        if labelled:
            self.tell_baselines(event)
            line.own_y = own_or_code(model, event.y)
        if self.waiting is not None:
            with gil:
                self.wait_for_id(i, model, line, unseen)
        return 0

    cdef inline Py_ssize_t fill(self, Py_ssize_t r, Model model, Event* event) except -1 nogil:
        """Fill `row`, and return how many of `terms` have no slot."""
        if self.same_slots == <PyObject*>model:
            if self.features.refill(r, self.row, model.solver.max_value):
                return 0
        self.same_slots = NULL
        self.features.gather(r, self.terms)
        self.features.expect_slots(r + 2, model.vocabulary)
        cdef Py_ssize_t unseen = model.fill(self.terms, event, self.row)
        if model.in_order and self.row.count == self.features.width:
            if not (model.n_transformers or self.features.has_cells(r)):
                self.same_slots = <PyObject*>model
        return unseen

    cdef inline void say(self, Model model, Line* line) noexcept nogil:
        if self.outputs:
            model.say(line.z, after(line) + self.guesses, self.outputs)
        if model.timed is not None and model.timed.guesses:
            memcpy(after(line), model.timed.guesses, self.guesses * sizeof(double))

    cdef inline int tell_baselines(self, const Event* event) except -1 nogil:
        return self.baselines.learn(event) if self.baselines is not None else 0

    # A label that comes with its event

    cdef inline int learn_now(
        self, Model model, Event* event, Line* line, Py_ssize_t unseen
    ) except -1 nogil:
        cdef Py_ssize_t size = model.solver.n_features
        cdef double updates = model.solver.counts.updates, z
        # Learning gives the score from before for nothing, but that must not know a new label.
        cdef bint said = model.is_new(event.y)
        if said:
            line.z = model.solver.score(self.row)
            self.say(model, line)
        if unseen and event.sample_weight:
            with gil:
                self.add_features(model)
        if self.effects.measure_moves:
            self.note_weights(model, event.y)
        model.learn(self.row, event, size, &z, NULL)
        if not said:
            line.z = z
            self.say(model, line)
        if self.effects.measure_moves and model.solver.counts.updates > updates:
            self.effects.moved += self.distance_moved(model)
        self.count_effects(model, size, updates)
        return 0

    cdef int add_features(self, Model model) except -1:
        return model.add_features(model.unseen(self.terms), self.row)

    cdef inline void count_effects(self, Model model, Py_ssize_t size, double updates) noexcept nogil:
        self.effects.updates += <long long>(model.solver.counts.updates - updates)
        self.effects.features += model.solver.n_features - size
        self.effects.not_learned += model.solver.not_learned
        model.solver.not_learned = False

    cdef int note_weights(self, Model model, double y) except -1 nogil:
        cdef Py_ssize_t i
        self.moved_class = <Py_ssize_t>max(0, model.own(y)) if model.solver.n_classes > 2 else 0
        self.before.reserve(self.row.count + 1)
        for i in range(self.row.count):
            self.before.entries[i].value = model.solver.weight(self.row.entries[i].slot, self.moved_class)
        self.before.entries[self.row.count].value = model.solver.bias(self.moved_class)
        return 0

    cdef double distance_moved(self, Model model) noexcept nogil:
        """By the intercept and the row's own weights."""
        cdef double squares = (model.solver.bias(self.moved_class) - self.before.entries[self.row.count].value) ** 2
        cdef Py_ssize_t i
        for i in range(self.row.count):
            squares += (model.solver.weight(self.row.entries[i].slot, self.moved_class) - self.before.entries[i].value) ** 2
        return sqrt(squares)

    # A label that comes late

    cdef int wait_a_while(
        self, Model model, const Event* event, Line* line, Py_ssize_t unseen
    ) except -1 nogil:
        """Keep an event that has just been scored, and learn the one that is due."""
        cdef Held* due = self.waiting.oldest
        cdef Held* held = NULL
        cdef bint settled = False
        if not isnan(event.y):
            held = self.waiting.hold(model, self.row, line, self.width)
        try:
            if held and unseen:
                with gil:
                    self.name_strangers(held, model)
            if due and line_of(due).event + self.delay <= line.event:
                self.learn_late(due, line_of(due).y, NULL)
            settled = True
        finally:
            if held and not settled:  # The row will be read again.
                self.waiting.release(held, False)
        if self.lateness:
            self.waiting.tick(self.moment.time, held)
        if held:
            # Without probabilities, meeting a label early changes only how predictions are spelled.
            if model.is_new(event.y) and not model.solver.n_outputs:
                with gil:
                    model.meet(<Py_ssize_t>event.y)
            line.own_y = own_or_code(model, event.y)
        return 0

    cdef int learn_due(self, double time) except -1 nogil:
        """Learn the labels that are late enough, or all if the clock has been set back."""
        cdef Held* due = self.waiting.oldest
        cdef double latest = time if time > self.waiting.time else self.waiting.time
        while due and (due.time + self.lateness <= time or due.time - self.lateness > latest):
            self.learn_late(due, line_of(due).y, NULL)
            due = self.waiting.oldest
        return 0

    cdef int name_strangers(self, Held* held, Model model) except -1:
        return self.waiting.note(held, None, model.unseen(self.terms))

    cdef int wait_for_id(self, Py_ssize_t i, Model model, Line* line, bint unseen) except -1:
        cdef Held* held
        if not isnan(line.y):  # It brought its own label.
            self.answered[self.answer_count, :] = self.table[i, :]
            self.answer_count += 1
        elif id := self.id_of(i):
            held = self.waiting.hold(model, self.row, line, self.width)
            self.waiting.note(held, (id,), model.unseen(self.terms) if unseen else None)
        return self.waiting.trim()

    cdef bint is_label(self, Py_ssize_t i) except -1:
        """Deal with a row that has a target, unless it is an event of its own."""
        id = (self.id_of(i),)
        cdef Held* held = self.waiting.find(id)
        if not held:
            self.features.gather(self.rows[i], self.terms)
            return self.waiting.dismiss(id, self.terms.count)
        cdef Line* line = <Line*>&self.answered[self.answer_count, 0]
        self.answered[self.answer_count, :] = NAN  # For the labels that have turned up since.
        memcpy(line, line_of(held), min(held.line, self.width) * sizeof(double))
        line.row, line.y, line.answered = i, self.y[i], self.events
        self.learn_late(held, line.y, &line.own_y)
        self.answer_count += 1
        return True

    cdef int learn_late(self, Held* held, double y, double* own_y) except -1 nogil:
        cdef Event event = Event(y, line_of(held).sample_weight, <Py_ssize_t>line_of(held).key)
        cdef PyObject* model = item_of(<PyObject*>self.models, event.key)
        cdef Py_ssize_t size = (<Model>model).solver.n_features
        cdef double updates = (<Model>model).solver.counts.updates
        (<Model>model).check(&event)
        self.waiting.teach(held, <Model>model, &event)
        self.count_effects(<Model>model, size, updates)
        self.tell_baselines(&event)
        if own_y:
            own_y[0] = (<Model>model).own(y)
        return self.waiting.release(held, True)
