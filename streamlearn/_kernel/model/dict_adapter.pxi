# DictAdapter: takes one event at a time, as a dict, to one model.

from cpython.dict cimport PyDict_Next
from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.long cimport PyLong_AsLongLongAndOverflow
from libc.math cimport isfinite

from streamlearn._compiler cimport likely, unlikely
from streamlearn._kernel.features cimport (
    TimeParts, TimeCell, combine_time_parts, feature_of, id_of_column, no_time_parts, number_of
)

from threading import RLock


@cython.final
cdef class DictAdapter:
    """`reader` interprets the values, and `labels`, unless it is None, encodes the targets.

    It is also the model's lock. Any other code must touch the model only inside `with adapter:`.
    """

    cdef Model model
    cdef object reader, labels
    cdef dict label_codes
    cdef bint is_literal  # Whether numbers and strings can be used without asking the reader.
    cdef public object expected_columns  # Unless None, it is shown each learned event's columns.
    cdef public bint is_frozen
    cdef list columns
    cdef Terms terms
    cdef Row row
    cdef list cached_keys  # Those of the last dict, if it held nothing but known numeric features.
    cdef Row cached_positions  # For each of those keys, `slot` is its position in `row`.
    cdef object lock
    cdef int lock_depth

    def __init__(self):
        self.terms, self.row, self.cached_positions = Terms(), Row(), Row()
        self.lock = RLock()

    def attach(self, Model model not None, reader, labels):
        self.model, self.reader, self.is_literal = model, reader, reader.is_literal
        self.labels, self.label_codes = labels, None if labels is None else labels.codes
        self.cached_keys = []

    def __enter__(self):
        self.lock.acquire()
        self.lock_depth += 1

    def __exit__(self, *_):
        self.lock_depth -= 1
        self.lock.release()

    cpdef int check_not_frozen(self) except -1:
        if self.is_frozen:
            raise SettingsError("a frozen model cannot learn; use the model that it was copied from")
        return 0

    def score_one(self, x):
        if self.refill_without_lock(x):
            return self.model.solver.score(self.row)
        with self:
            self.build_row(x)
            return self.model.solver.score(self.row)

    def record_one(self, x, n_outputs):
        """Return the record of a prediction, with this many outputs."""
        with self:
            self.build_row(x)
            return self.score_into_record(n_outputs)

    def describe_one(self, x):
        """Return the name, the value and a description of each of an event's transformed terms."""
        with self:
            self.cached_keys = []
            self.build_row(x)
            return self.terms.describe(self.model.display_name)

    def learn_one(self, x, y, sample_weight):
        cdef EventInfo event = self.checked_event(y, sample_weight)
        cdef double z
        if self.refill_without_lock(x) and not self.model.is_new_label(event.y):
            self.model.learn(self.row, &event, self.model.solver.n_features, NULL, &z)
            return
        with self:
            event = self.checked_event(y, sample_weight)  # Another thread may have added a label.
            n_features = self.model.solver.n_features
            if self.build_row(x) and event.sample_weight:
                unseen = self.model.unseen_features(self.terms)
                self.reader.notice([name for name, _ in unseen])
                self.model.add_features(unseen, self.row)
            if self.labels is not None:
                self.labels.add(y)
            self.model.learn(self.row, &event, n_features, NULL, &z)
            self.report_columns()

    def advance_one(self, x):
        """Tell a timed solver of an event that has no target."""
        self.check_not_frozen()
        with self:
            self.build_row(x)
            self.model.advance(self.row, self.model.solver.n_features)
            self.model.solver.score(self.row)

    def row_of(self, x):
        """Return an event's row. It is valid only while the caller holds the lock."""
        self.build_row(x)
        return self.row

    cdef int report_columns(self) except -1:
        if self.expected_columns is not None and self.expected_columns.names:
            self.expected_columns.observe(self.columns, 1)
        return 0

    cdef inline EventInfo checked_event(self, y, sample_weight) except *:
        """Check a target and a sample weight. This changes nothing."""
        cdef EventInfo event
        self.check_not_frozen()
        if self.labels is None:
            event.y = checked_number(y, "the target")
        else:
            try:
                event.y = self.label_codes[y]
            except (KeyError, TypeError):
                event.y = self.labels.code_for(y)
        event.sample_weight, event.key = checked_number(sample_weight, "the weight"), 0
        self.model.check(&event)
        return event

    cdef object score_into_record(self, Py_ssize_t n_outputs):
        array = np.zeros(RECORD_WIDTH + n_outputs)
        cdef double[::1] floats = array
        cdef Record* record = <Record*>&floats[0]
        record.y, record.sample_weight, record.z = NAN, 1, self.model.solver.score(self.row)
        self.model.write_outputs(record.z, extras_of(record), n_outputs)
        return array

    # Late labels

    def predict_pending(self, PendingLabels pending, id, x, n_outputs, n_events):
        """Return the record of a prediction, and queue the event, which follows `n_events` others."""
        cdef double[::1] floats
        cdef QueuedEvent* queued
        hash(id)
        with self:
            time = self.time_of(x) if pending.window_seconds else NAN
            if not pending.is_redelivered((id,), time):
                pending.advance_clock(time, True)
            while (queued := pending.next_due(n_events)):
                self.learn_queued(pending, queued)
            unseen = self.model.unseen_features(self.terms) if self.build_row(x) else None
            floats = record = self.score_into_record(n_outputs)
            (<Record*>&floats[0]).event = n_events + 1
            if pending.is_redelivered((id,), time):
                pending.repeated += 1
                return record
            queued = pending.add(self.model.solver, self.row, <Record*>&floats[0], floats.shape[0])
            pending.set_details(queued, (id,), unseen)
            pending.open_window(queued, (id,), time)
            pending.take_early_label(queued, self.model, (id,))
            if not (pending.holds_labels or isnan(record_of(queued).y)):
                self.learn_queued(pending, queued)
            pending.expire()
            self.report_columns()
            return record

    def learn_pending(self, PendingLabels pending, id, y, sample_weight):
        """Give a label to the event with this id. Return its record, or None if none waits."""
        cdef EventInfo label
        cdef QueuedEvent* queued
        with self:
            queued, label = pending.find((id,)), self.checked_event(y, sample_weight)
            if self.labels is not None:
                self.labels.add(y)
            if not queued:
                pending.add_stray_label((id,), label.y, label.sample_weight)
                return None
            if pending.is_repeat(queued):
                return None
            record = np.array(<double[: queued.n_payload]>payload_of(queued))
            pending.set_label(queued, self.model, label.y, label.sample_weight)
            if not pending.holds_labels:
                self.learn_queued(pending, queued)
            return record

    cdef int learn_queued(self, PendingLabels pending, QueuedEvent* queued) except -1:
        cdef EventInfo label = EventInfo(pending.label_of(queued), record_of(queued).sample_weight, 0)
        self.check_not_frozen()
        try:
            pending.learn(queued, self.model, &label)
        except StreamlearnError:  # It would otherwise stay in the way of every later event.
            if pending.holds_labels:
                pending.drop(queued)
            else:
                record_of(queued).y = NAN
            raise
        return pending.remove_learned(queued)

    cdef double time_of(self, x) except? -1:
        cdef TimeParts when = no_time_parts()
        for column, value in x.items() if hasattr(x, "items") else ():
            if isinstance(cell := self.reader.pairs(column, value, x), TimeCell):
                (<TimeCell>cell).add_to(&when)
        return combine_time_parts(when).time

    # From a dict to a row

    cdef Py_ssize_t build_row(self, x) except -1:
        """Fill `row`, and return how many of `terms` have no slot."""
        cdef bint cacheable = type(x) is dict and not self.model.n_transformers
        cdef TimeParts when = no_time_parts()
        if self.refill(x):
            return 0
        self.cached_keys, self.terms.names, self.terms.count = [], [], 0
        self.columns = None if self.expected_columns is None else []
        if not hasattr(x, "items"):
            raise EventError(f"an event is a dict of features, not a {type(x).__name__}")
        for column, value in x.items():
            if isinstance(value, (float, int)) and (self.is_literal or self.reader.keeps(column, x)):
                self.add_term(column, column, number_of(value, "feature", column))
                continue
            cacheable = False
            is_category = self.is_literal and (value is None or isinstance(value, str))
            cell = [(column, value)] if is_category else self.reader.pairs(column, value, x)
            if isinstance(cell, TimeCell) and self.model.timed is not None:
                (<TimeCell>cell).add_to(&when)
            for pair in cell:
                group, name, number = feature_of(pair)
                self.add_term(group, name, number)
        self.set_timestamp(when)
        cdef Py_ssize_t n_unseen = self.model.build_row(self.terms, self.row)
        if cacheable and self.row.count == len(x):
            self.cache_keys(x)
        return n_unseen

    cdef inline void set_timestamp(self, TimeParts when) noexcept:
        if self.model.timed is not None:
            self.model.timed.timestamp = combine_time_parts(when)

    cdef int add_term(self, group, name, double value) except -1:
        cdef Id column = id_of_column(group) if self.model.n_transformers else 0
        if not isnan(value):
            if self.columns is not None:
                self.columns.append(group)
            self.terms.reserve(self.terms.count + 1)
            self.terms.push(Term(id_of(name), column, value, NULL, self.terms.count, 0, group is name))
            self.terms.names.append(name)
        return 0

    cdef int cache_keys(self, dict x) except -1:
        """Note where each key went in the row, since the next event likely has the same keys."""
        cdef Row positions = self.cached_positions
        cdef Py_ssize_t i
        positions.reserve(len(x))
        positions.count = 0
        for i in range(len(x)):
            positions.push(self.model.vocabulary.find(self.terms.items[i].id), i)
        positions.sort()
        for i in range(positions.count):  # Invert the permutation.
            positions.entries[<Py_ssize_t>positions.entries[i].value].slot = i
        self.cached_keys = list(x)
        return 0

    cdef inline bint refill_without_lock(self, x) noexcept:
        """No Python code runs from here to the end of the call, so the GIL is enough of a lock."""
        return not self.lock_depth and self.refill(x)

    cdef bint refill(self, x) noexcept:
        """The fast path, for the cached keys in the same order, all with valid floats or ints."""
        cdef PyObject* key
        cdef PyObject* value
        cdef PyObject* expected
        cdef Py_ssize_t cursor = 0, i
        cdef double number, max_value = self.model.solver.max_value
        cdef const Entry* positions = self.cached_positions.entries
        cdef Entry* entries = self.row.entries
        cdef int overflow
        if type(x) is not dict or not 0 < len(<dict>x) == len(self.cached_keys):
            return False
        for i in range(len(<dict>x)):
            PyDict_Next(x, &cursor, &key, &value)
            expected = list_item(<PyObject*>self.cached_keys, i)
            if unlikely(key != expected) and not same_text(<object>key, <object>expected):
                return False
            if likely(type(<object>value) is float) or isinstance(<object>value, float):
                number = PyFloat_AS_DOUBLE(<object>value)
            elif isinstance(<object>value, int):
                number = PyLong_AsLongLongAndOverflow(<object>value, &overflow)
                if overflow:
                    return False
            else:
                return False
            if not fabs(number) <= max_value:
                return False
            entries[positions[i].slot].value = number
        if self.model.timed is not None:
            self.set_timestamp(no_time_parts())
        return True


cdef inline double checked_number(object value, str role) except? -1:
    if type(value) is float and isfinite(PyFloat_AS_DOUBLE(value)):
        return PyFloat_AS_DOUBLE(value)
    return number_of(value, role, None)


cdef inline bint same_text(object left, object right) noexcept:
    return type(left) is str and type(right) is str and <str>left == <str>right
