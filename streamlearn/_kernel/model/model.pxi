# Model: one key's transformers, vocabulary, solver and classes.

from libc.math cimport isinf

from streamlearn._kernel.features cimport Transformer

from functools import partial

from streamlearn._errors import DivergenceError, PastLimit
from streamlearn._kernel.solver import MAX_FEATURES, MAX_VALUE

MAX_SAMPLE_WEIGHT = MAX_VALUE
EXPOSURE = ("exposure",)  # The name of slot 0, in a model that has one. No column can have it.


cdef class TimedSolver(Solver):
    """A solver that follows the stream's time, as a forecast does."""

    cdef int advance(self, Row row) except -1 nogil:
        """Move on to the stream's next event, before it is scored. Mere predictions skip this."""
        return 0

    def name_features(self, names):
        """Hear the names of the features that the next `resize` adds."""

    def lag_terms(self, feature_names):
        """Return the name, weight and standard deviation of each term that it adds to the rows."""
        return []


cdef class KeyedSolver(Solver):
    """A solver that serves all the keys, which then share one `Model`."""

    cdef void prefetch_key(self, Py_ssize_t key) noexcept nogil:
        """Ask for the memory of a key that will come soon."""

    cdef int prepare(self, Row row) except -1 nogil:
        """Make room to learn this row, since learning itself cannot raise an error."""
        return 0


@cython.final
cdef class Model:
    """Maps feature names to the solver's slots, and label codes to the solver's classes.

    All keys share the label codes, but each model numbers its classes as if it had seen only its
    own key's events. `assign_class(earlier_codes, code)` gives the class of a new label.
    """

    def __init__(self, Solver solver not None, tuple transformers not None, assign_class, has_exposure=False):
        self.solver, self.timed = solver, solver if isinstance(solver, TimedSolver) else None
        self.transformers, self.n_transformers = transformers, len(transformers)
        self.vocabulary, self.assign_class, self.label_codes = Vocabulary(), assign_class, []
        self.has_exposure = has_exposure
        if has_exposure:
            self.slots_for([EXPOSURE])

    def __dealloc__(self):
        free(self.classes)

    @property
    def names(self):
        """A new list of the features' names, by slot."""
        return list(self.vocabulary.names)

    @property
    def n_features(self):
        return self.vocabulary.size

    def iter_names(self, Py_ssize_t start=0):
        return self.vocabulary.names.starting_at(start)

    def display_name(self, name, rename=None):
        """Return a feature's name for people. `rename` is applied to each raw name within it."""
        for transformer in self.transformers if type(name) is tuple else ():
            if text := transformer.display_name(name, partial(self.display_name, rename=rename)):
                return text
        return rename(name) if rename else name

    def describe_row(self, Features features not None, Py_ssize_t r):
        """Return the name, the value and a description of each of a row's transformed terms."""
        cdef Terms terms = Terms()
        terms.names = features.names
        features.gather(r, terms)
        self.build_row(terms, Row())
        return [each for each in terms.describe(self.display_name) if each[0] != EXPOSURE]

    cdef int raise_invalid(self, const EventInfo* event) except -1:
        if isnan(event.y):
            raise EventError("the target is missing, so there is nothing to learn")
        if fabs(event.y) > self.solver.max_value:
            raise EventError(too_large("the target", event.y))
        if event.y < self.solver.min_target:
            allowed = "above 0" if self.solver.min_target else "of 0 or more"
            raise EventError(f"the target is {event.y:g}, but this loss takes only targets {allowed}")
        raise EventError(
            f"an event's weight must be from 0 to {MAX_SAMPLE_WEIGHT:g}, not {event.sample_weight}"
        )

    cdef int raise_divergence(self, Py_ssize_t n_features) except -1:
        """Remove the features that the refused event added, and raise the error."""
        self.solver.diverged = False
        self.truncate(n_features)
        raise DivergenceError(
            f"the weights diverged at event {self.solver.events + 1:,}; "
            "use the auto solver, lower the learning rate, or scale the features"
        )

    # Features

    cdef Py_ssize_t build_row(self, Terms terms, Row row) except -1 nogil:
        """Transform the terms, and put those with a slot in the row. Return how many have none."""
        cdef const Term* term
        cdef Py_ssize_t i, slot, n_unseen = 0
        cdef double max_value = self.solver.max_value
        terms.scratch.count = 0
        for i in range(self.n_transformers):
            (<Transformer>tuple_item(<PyObject*>self.transformers, i)).transform(terms)
        row.reserve(terms.count)
        row.count = 0
        for i in range(terms.count):
            term = terms.items + i
            if not fabs(term.value) <= max_value:
                with gil:
                    raise_too_large(self.display_name(terms.name(term)), term.value)
            slot = self.vocabulary.find(term.id)
            if slot >= 0:
                row.push(slot, term.value)
            else:
                n_unseen += 1
        self.was_sorted = row.sort()
        return n_unseen

    cdef list unseen_features(self, Terms terms):
        """Return the name and the value of each term that has no slot."""
        return [
            (terms.name(terms.items + i), terms.items[i].value)
            for i in range(terms.count)
            if self.vocabulary.find(terms.items[i].id) < 0
        ]

    cdef int add_features(self, list unseen, Row row) except -1:
        """Give unseen features their slots, and add them to the row. Only learning does this."""
        slots = self.slots_for([name for name, _ in unseen])
        row.reserve(row.count + len(unseen))
        for slot, (_, value) in zip(slots, unseen):
            row.push(slot, value)
        row.sort()
        return 0

    def slots_for(self, list names):
        """Return each name's slot. New names get theirs in sorted order, not the input's."""
        new = list({name for name in names if self.vocabulary.find(id_of(name)) < 0})
        if all(type(name) is str for name in new):
            new.sort()
        else:
            new.sort(key=registration_order)
        limit = self.solver.max_features
        if self.solver.n_features + len(new) > limit:
            raise PastLimit(
                f"{self.display_name(new[len(new) - 1])!r:.80} is past this solver's limit of "
                f"{limit:,} features; drop columns of ids or free text, "
                f"or start again with --hash {limit.bit_length() - 1} or less"
                + (", or use the auto solver" if limit < MAX_FEATURES else "")
            )
        if self.timed is not None:
            self.timed.name_features(new)
        self.solver.resize(self.solver.n_features + len(new))
        self.vocabulary.extend(new)
        return [self.vocabulary.find(id_of(name)) for name in names]

    def truncate(self, n_features):
        """Remove the newest features. The solver must have learned nothing about them."""
        if n_features < self.solver.n_features:
            self.solver.resize(n_features)
            self.vocabulary.truncate(n_features)

    # Labels

    cdef int add_label(self, Py_ssize_t code) except -1:
        cdef int class_index = self.assign_class(self.label_codes, code)
        cdef Py_ssize_t unseen
        self.solver.grow_classes(class_index + 1)
        if code >= self.n_codes:
            self.classes = <int*>checked_realloc(self.classes, (code + 1) * sizeof(int))
            for unseen in range(self.n_codes, code):
                self.classes[unseen] = -1
            self.n_codes = code + 1
        self.classes[code] = class_index
        self.label_codes.append(code)
        return 0

    def add_labels(self, codes):
        for code in codes:
            if not (code >= 0 and self.is_new_label(code)):
                raise ValueError(f"the model cannot have seen label {code}")
            self.add_label(code)

    cdef void write_outputs(self, double z, double* outputs, Py_ssize_t count) noexcept nogil:
        """Copy the solver's last outputs, with NaN for those that it does not have.

        A classifier's are indexed by label code, and are NaN for labels that it has not seen. If
        it has no probabilities, the predicted label gets 1 and the other 0.
        """
        cdef Py_ssize_t i, source
        for i in range(count):
            source = <Py_ssize_t>self.solver_target(i)
            if 0 <= source < self.solver.n_outputs:
                outputs[i] = self.solver.outputs[source]
            else:
                outputs[i] = NAN if source < 0 or self.assign_class is None else source == (z >= 0)

    # State

    def state(self):
        return {"features": self.names, "label_codes": self.label_codes, "solver": self.solver.state()}

    def restore(self, state):
        """Load a state into a new model, and return the model."""
        self.add_labels(state["label_codes"])
        names, n_fixed = [as_hashable(name) for name in state["features"]], self.n_features
        if names[:n_fixed] != self.names:
            raise ValueError("the model lacks its exposure")
        if self.timed is not None:
            self.timed.name_features(names[n_fixed:])
        self.solver.resize(len(names))
        self.vocabulary.extend(names[n_fixed:])
        self.solver.restore(state["solver"])
        return self


cdef int raise_too_large(object name, double value) except -1:
    raise EventError(too_large(f"feature {name!r}", value))


cdef str too_large(str subject, double value):
    if isinf(value):
        return f"{subject} is {value}, which is not finite"
    return f"{subject} is {value:g}; only the auto solver takes values beyond {MAX_VALUE:g}"
