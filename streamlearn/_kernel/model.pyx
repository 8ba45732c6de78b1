"""One key's model: its steps, the features that it knows, its head, and its labels.

Labels come as codes that all keys share. Each model gives them classes of its own, as it would
have on its key's events alone.
"""

cimport cython
from cpython.object cimport PyObject
from libc.math cimport NAN, isinf, isnan
from libc.stdlib cimport free

from streamlearn._kernel.names cimport id_of
from streamlearn._kernel.solver cimport checked_realloc
from streamlearn._kernel.terms cimport Transformer, Term

from functools import partial

from streamlearn._errors import DivergenceError, EventError, PastLimit
from streamlearn._kernel.solver import MAX_VALUE
from streamlearn._kernel.names import registration_order
from streamlearn._kernel.solver import MAX_FEATURES
from streamlearn._settings import as_hashable

MAX_WEIGHT = MAX_VALUE


cdef extern from "Python.h" nogil:
    PyObject* item_of "PyTuple_GET_ITEM"(PyObject* sequence, Py_ssize_t index)


cdef class TimedSolver(Solver):
    """A solver that is told of each event of a stream, and of its time."""

    cdef int arrive(self, Row row) except -1 nogil:
        return 0


@cython.final
cdef class Model:
    """`number(met, code)` gives the class for a new label, after those that were met before."""

    def __init__(self, Solver solver not None, steps, number):
        self.solver, self.steps, self.n_transformers = solver, tuple(steps), len(steps)
        self.timed = solver if isinstance(solver, TimedSolver) else None
        self.vocabulary, self.number, self.met = Vocabulary(), number, []

    def __dealloc__(self):
        free(self.classes)

    @property
    def names(self):
        return self.vocabulary.names

    def spoken(self, name, rename=None):
        """Return a feature's name as people should read it, with `rename` on each that no step made."""
        for step in self.steps if type(name) is tuple else ():
            if text := step.spoken(name, partial(self.spoken, rename=rename)):
                return text
        return rename(name) if rename else name

    cdef int refuse(self, const Event* event) except -1:
        if isnan(event.y):
            raise EventError("the target is missing, so there is nothing to learn")
        if fabs(event.y) > self.solver.max_value:
            raise EventError(too_large("the target", event.y))
        raise EventError(f"an event's weight must be from 0 to {MAX_WEIGHT:g}, not {event.sample_weight}")

    # From terms to a row

    cdef Py_ssize_t fill(self, Terms terms, const Event* event, Row row) except -1 nogil:
        """Take terms through the steps, and into a row. Return how many have no slot."""
        cdef const Term* term
        cdef Py_ssize_t i, slot, unseen = 0
        cdef double max_value = self.solver.max_value
        terms.aside.count = 0
        for i in range(self.n_transformers):
            (<Transformer>item_of(<PyObject*>self.steps, i)).expand(terms, event)
        row.reserve(terms.count)
        row.count = 0
        for i in range(terms.count):
            term = terms.items + i
            if not fabs(term.value) <= max_value:
                with gil:
                    refuse_term(self.spoken(terms.name(term)), term.value)
            slot = self.vocabulary.find(term.id).slot
            if slot >= 0:
                row.push(slot, term.value)
            else:
                unseen += 1
        self.in_order = row.sort()
        return unseen

    cdef list unseen(self, Terms terms):
        """Return the name and the value of each term that `fill` found no slot for."""
        return [
            (terms.name(terms.items + i), terms.items[i].value)
            for i in range(terms.count)
            if self.vocabulary.find(terms.items[i].id).slot < 0
        ]

    cdef int add_features(self, list unseen, Row row) except -1:
        """Give strangers slots, and add them to their row. Only learning does this."""
        slots = self.slots_for([name for name, _ in unseen])
        row.reserve(row.count + len(unseen))
        for slot, (_, value) in zip(slots, unseen):
            row.push(slot, value)
        row.sort()
        return 0

    def slots_for(self, list names):
        """Return each name's slot. New ones get theirs in sorted order, whatever the input's."""
        new = {name for name in names if self.vocabulary.find(id_of(name)).slot < 0}
        new = sorted(new, key=registration_order)
        if self.solver.n_features + len(new) > self.solver.max_features:
            raise PastLimit(
                f"{self.spoken(new[len(new) - 1])!r:.80} is past this solver's limit of "
                f"{self.solver.max_features:,} features; drop columns of ids or free text, "
                f"or start again with --hash {self.solver.max_features.bit_length() - 1} or less"
                + (", or use the auto solver" if self.solver.max_features < MAX_FEATURES else "")
            )
        self.solver.resize(self.solver.n_features + len(new))
        self.vocabulary.extend(new)
        return [self.vocabulary.find(id_of(name)).slot for name in names]

    def truncate(self, size):
        """Forget the newest features, of which the head must hold nothing."""
        if size < self.solver.n_features:
            self.solver.resize(size)
            self.vocabulary.truncate(size)

    cdef int abandon(self, Py_ssize_t size) except -1:
        """Take back the features of an event that the head refused, and say why."""
        self.solver.diverged = False
        self.truncate(size)
        raise DivergenceError(
            f"the weights diverged at event {self.solver.events + 1:,}; "
            "use the auto solver, lower the learning rate, or scale the features"
        )

    cdef int tell_steps(self, const Event* event) except -1 nogil:
        cdef Py_ssize_t i
        for i in range(self.n_transformers):
            (<Transformer>item_of(<PyObject*>self.steps, i)).observe(event)
        return 0

    # Labels

    cdef int meet(self, Py_ssize_t code) except -1:
        cdef int own = self.number(self.met, code)
        cdef Py_ssize_t unmet
        self.solver.grow_classes(own + 1)
        if code >= self.code_count:
            self.classes = <int*>checked_realloc(self.classes, (code + 1) * sizeof(int))
            for unmet in range(self.code_count, code):
                self.classes[unmet] = -1
            self.code_count = code + 1
        self.classes[code] = own
        self.met.append(code)
        return 0

    cdef void say(self, double z, double* outputs, Py_ssize_t count) noexcept nogil:
        """Write what the head has just said besides z, and NaN for what it has not.

        A classifier has an output for each label that it has met, by code. Without
        probabilities, that is 1 for the label on the score's side and 0 for the other.
        """
        cdef Py_ssize_t i, own
        for i in range(count):
            own = i if self.number is None else <Py_ssize_t>self.own(i)
            if 0 <= own < self.solver.n_outputs:
                outputs[i] = self.solver.outputs[own]
            else:
                outputs[i] = NAN if own < 0 or self.number is None else own == (z >= 0)

    # State

    def state(self):
        return {
            "features": self.names,
            "met": self.met,
            "steps": [step.state() for step in self.steps],
            "head": self.solver.state(),
        }

    def restore(self, state):
        """Fill a model that has learned nothing, and return it."""
        for code in state["met"]:
            if not (code >= 0 and self.is_new(code)):
                raise ValueError(f"the model cannot have met label {code}")
            self.meet(code)
        self.solver.resize(len(state["features"]))
        self.vocabulary.extend([as_hashable(name) for name in state["features"]])
        for part, own in zip([*self.steps, self.solver], [*state["steps"], state["head"]], strict=True):
            part.restore(own)
        return self


cdef int refuse_term(object name, double value) except -1:
    raise EventError(too_large(f"feature {name!r}", value))


cdef str too_large(str subject, double value):
    if isinf(value):
        return f"{subject} is {value}, which is not finite"
    return f"{subject} is {value:g}; only the auto solver takes values beyond {MAX_VALUE:g}"
