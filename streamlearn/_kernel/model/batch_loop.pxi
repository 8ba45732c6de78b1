# BatchLoop: takes a block of events through their models, without the GIL.

from libc.math cimport sqrt

from streamlearn._compiler cimport prefetch

from streamlearn._errors import StreamlearnError
from streamlearn._kernel.features import timestamps_of


cdef enum:
    PREFETCH_ROWS = 16
    DENSE_CHUNK = 640  # How many numbers are copied into row-major order at a time.


cdef class UpdateStats:
    """Running totals of what learning has done to the models."""

    cdef public bint measure_moves  # Whether to add the length of each update to `moved`.
    cdef public long long updates, features, clipped, not_learned
    cdef public double moved
    cdef public dict unseen  # By feature name, the categories that were met without a weight.

    def __init__(self):
        self.unseen = {}


cdef class BatchLoop:
    """Event i is row `rows[i]` of the features. It is scored, and learned unless its `y` is NaN.

    Its model is `models[keys[i]]` or, if that key is −1, the one at index `find_key(i, n_events)`.
    """

    cdef Features features
    cdef const Py_ssize_t[::1] rows
    cdef const double[:] y, sample_weights
    cdef const int[:] keys
    cdef const double[:, ::1] timestamps
    cdef list models
    cdef public Model fallback  # For the index after the last, which stands for an unknown key.
    cdef object find_key
    cdef public KeyActivity activity  # Unless None, it is told of each event's key.
    cdef UpdateStats stats

    cdef bint learning
    cdef long long n_events  # In the stream so far.
    cdef long long skip_after
    cdef tuple skippable
    cdef readonly list skipped  # The index and the error message of each event that was skipped.

    cdef Baselines baselines
    cdef Py_ssize_t n_baselines, n_outputs, width
    cdef readonly object records  # One for each row. Its `event` is NaN if the row was no event.
    cdef double[:, :] table  # The same memory.

    cdef KnownRows known_rows
    cdef Terms terms
    cdef Row row
    cdef Py_ssize_t n_unseen  # How many of `terms` have no slot.
    cdef PyObject* dense_model  # The model, if any, for which `row` is just the numeric columns.
    cdef Row weights_before

    def __init__(self, Features features, rows, y, sample_weights, keys, models, find_key, stats):
        self.features, self.rows, self.y, self.sample_weights = features, rows, y, sample_weights
        self.keys, self.models, self.find_key, self.stats = keys, models, find_key, stats
        self.terms, self.row, self.weights_before = Terms(), Row(), Row()
        self.terms.names, self.known_rows = features.names, KnownRows(features)
        self.learning, self.skip_after, self.skipped = True, 2**62, []
        # Until `keep_records` is called, each record overwrites the one before.
        self.table = np.ndarray(
            (len(rows), RECORD_WIDTH), float, np.empty(RECORD_WIDTH), 0, (0, sizeof(double))
        )

    def keep_records(self, Baselines baselines, n_outputs, n_events, learning):
        """Fill `records`, numbering the events from `n_events` + 1."""
        self.baselines, self.n_outputs, self.n_events = baselines, n_outputs, n_events
        self.n_baselines, self.learning = len(baselines.names) if baselines else 0, learning
        self.width = RECORD_WIDTH + self.n_baselines + n_outputs
        self.table = self.records = np.empty((self.rows.shape[0], self.width))

    def read_timestamps(self):
        """This must be called if the models are timed."""
        self.timestamps = timestamps_of(self.features, self.rows)

    def skip_errors(self, after, errors):
        """After this many events, one that raises any of these errors goes to `skipped`."""
        self.skip_after, self.skippable = after, errors

    def run(self, const Py_ssize_t[::1] order):
        """Process events in this order. Return how many were done, and the error that stopped it."""
        cdef Py_ssize_t done = 0, count = order.shape[0]
        while True:
            self.forget_model()
            try:
                with nogil:
                    while done < count:
                        if done + PREFETCH_ROWS < count:
                            self.features.prefetch_row(self.rows[order[done + PREFETCH_ROWS]])
                            if self.activity is not None:
                                self.prefetch_key(self.keys[order[done + PREFETCH_ROWS]])
                        self.process(order[done])
                        done += 1
                return count, None
            except StreamlearnError as error:
                self.record_at(order[done]).event = NAN
                if self.n_events < self.skip_after or not isinstance(error, self.skippable):
                    return done, error
                self.skipped.append((order[done], str(error)))
                done += 1

    def learn_all(self):
        """Teach the first model every row in turn, and raise any error. This is `learn_many`."""
        cdef Model model = self.models[0]
        cdef Py_ssize_t i, done = 0, count = self.rows.shape[0], width = self.features.width
        cdef Py_ssize_t n_rows, max_rows = max(1, DENSE_CHUNK // max(width, 1))
        cdef double[::1] buffer = np.empty(max_rows * width + 1)
        cdef const double* matrix
        with nogil:
            while done < count:
                n_rows, matrix = min(max_rows, count - done), NULL
                if model.solver.accepts_dense and self.dense_model and model.solver.n_features == width:
                    matrix = self.features.dense_rows(done, n_rows, &buffer[0], model.solver.max_value)
                for i in range(done, done + n_rows):
                    if i + n_rows < count:
                        self.features.prefetch_row(i + n_rows)
                    if matrix:
                        self.learn_dense(model, i, matrix + (i - done) * width)
                    else:
                        self.process(i)
                done += n_rows

    cdef inline int learn_dense(self, Model model, Py_ssize_t i, const double* values) except -1 nogil:
        cdef EventInfo event = EventInfo(self.y[i], self.sample_weights[i], 0)
        cdef double z
        model.check(&event)
        if event.sample_weight == 1 and model.solver.learn_quickly(values, event.y):
            return 0
        self.row.dense = values
        model.learn(self.row, &event, model.solver.n_features, NULL, &z)
        self.row.dense = NULL
        return 0

    def dry_run(self):
        """Check every row against the first model, and learn nothing.

        Return the slots that the rows use, and how many of their terms have no slot.
        """
        cdef Model model = self.models[0]
        cdef Py_ssize_t i, j, n_unseen = 0
        cdef EventInfo event
        slots = set()
        for i in range(self.rows.shape[0]):
            event = EventInfo(self.y[i], self.sample_weights[i], 0)
            model.check(&event)
            n_unseen += self.build_row(self.rows[i], model)
            slots.update([self.row.entries[j].slot for j in range(self.row.count)])
        return list(slots), n_unseen

    # The path of one event

    cdef int process(self, Py_ssize_t i) except -1 nogil:
        """The loops for late labels override this."""
        cdef EventInfo event = EventInfo(self.y[i], self.sample_weights[i], self.key_at(i))
        self.predict_and_learn(i, <Model>self.model_of(event.key), &event)
        self.n_events += 1
        return 0

    cdef inline void prefetch_key(self, Py_ssize_t key) noexcept nogil:
        if key >= 0:
            prefetch(&self.activity.last_used[key])
            self.baselines.prefetch_key(key)
            if self.fallback.keyed is not None:
                self.fallback.keyed.prefetch_key(key)

    cdef inline Py_ssize_t key_at(self, Py_ssize_t i) except -1 nogil:
        cdef Py_ssize_t key = self.keys[i]
        if key < 0:
            with gil:
                key = self.new_key(i)
        if self.activity is not None:
            self.activity.touch(key)
        return key

    cdef Py_ssize_t new_key(self, Py_ssize_t i) except -1:
        """A `nogil` function with a temporary Python object would take the GIL on every call."""
        self.forget_model()  # That model may be evicted, and another take its address.
        return self.find_key(i, self.n_events)

    cdef inline void forget_model(self) noexcept:
        self.dense_model = self.known_rows.model = NULL

    cdef inline PyObject* model_of(self, Py_ssize_t key) noexcept nogil:
        if key == list_size(<PyObject*>self.models):
            return <PyObject*>self.fallback
        return list_item(<PyObject*>self.models, key)

    cdef inline Record* record_at(self, Py_ssize_t i) noexcept nogil:
        return <Record*>&self.table[i, 0]

    cdef inline int predict_and_learn(self, Py_ssize_t i, Model model, EventInfo* event) except -1 nogil:
        cdef Record* record = self.prepare(i, model, event)
        if isnan(event.y):
            return self.predict(model, record)
        if self.learning:
            self.learn(model, event, record)
        else:
            self.predict(model, record)
        self.update_baselines(model, event[0], self.row.entries)
        record.class_index = class_or_code(model, event.y)
        return 0

    cdef inline Record* prepare(self, Py_ssize_t i, Model model, EventInfo* event) except NULL nogil:
        """Check an event, build its row, and start its record."""
        cdef Record* record = self.record_at(i)
        cdef double number = self.n_events + 1
        cdef Py_ssize_t k
        if not isnan(event.y) and (self.learning or model.assign_class is not None):
            model.check(event)
        self.n_unseen = self.build_row(self.rows[i], model)
        if self.n_unseen and self.records is not None:
            self.count_unseen(model)
        record[0] = Record(i, number, number, event.key, event.sample_weight, event.y, event.y, 0)
        if self.baselines is not None:
            self.baselines.predict(event, extras_of(record))
            for k in range(self.n_baselines if model.has_exposure else 0):
                extras_of(record)[k] *= exposure_of(self.row.entries)
        model.solver.clipped = False
        model.select_key(event.key)
        if model.timed is not None:
            model.timed.timestamp = (<Timestamp*>&self.timestamps[i, 0])[0]
        return record

    cdef inline Py_ssize_t build_row(self, Py_ssize_t r, Model model) except -1 nogil:
        """Fill `row`, and return how many of `terms` have no slot."""
        if self.dense_model == <PyObject*>model:
            if self.features.refill(r, self.row, model.solver.max_value):
                return 0
        cdef Py_ssize_t n_unseen = 0
        if model.n_transformers or not self.known_rows.fill(r, model, self.row):
            self.features.gather(r, self.terms)
            n_unseen = model.build_row(self.terms, self.row)
        self.dense_model = NULL
        if model.was_sorted and self.row.count == self.features.width:
            if not (model.n_transformers or self.features.has_cells(r)):
                self.dense_model = <PyObject*>model
        return n_unseen

    cdef inline int predict(self, Model model, Record* record) except -1 nogil:
        if self.learning:
            model.advance(self.row, model.solver.n_features)
        self.write_prediction(model, model.solver.score(self.row), record)
        self.stats.clipped += model.solver.clipped
        return 0

    cdef inline int learn(self, Model model, EventInfo* event, Record* record) except -1 nogil:
        cdef Py_ssize_t n_features = model.solver.n_features
        cdef double updates = model.solver.counts.updates, z
        # Learning returns the score from before the update, so there is usually no need to score.
        # But the prediction must not know of a label that is new with this event.
        cdef bint is_new_label = model.is_new_label(event.y)
        if is_new_label:
            self.write_prediction(model, model.solver.score(self.row), record)
        if self.n_unseen and event.sample_weight:
            with gil:
                self.add_unseen_features(model)
        cdef Py_ssize_t class_index = 0
        if self.stats.measure_moves:
            if model.solver.n_classes > 2:
                class_index = <Py_ssize_t>max(0, model.solver_target(event.y))
            self.save_weights(model.solver, class_index)
        model.learn(self.row, event, n_features, NULL, &z)
        if not is_new_label:
            self.write_prediction(model, z, record)
        if self.stats.measure_moves and model.solver.counts.updates > updates:
            self.stats.moved += self.distance_moved(model.solver, class_index)
        self.stats.clipped += model.solver.clipped
        self.count_update(model.solver, n_features, updates)
        return 0

    cdef int add_unseen_features(self, Model model) except -1:
        return model.add_features(model.unseen_features(self.terms), self.row)

    cdef inline void write_prediction(self, Model model, double z, Record* record) noexcept nogil:
        record.z = z
        if self.n_outputs:
            model.write_outputs(z, extras_of(record) + self.n_baselines, self.n_outputs)
        if model.timed is not None and model.timed.baseline_predictions:
            memcpy(extras_of(record), model.timed.baseline_predictions, self.n_baselines * sizeof(double))

    cdef inline int update_baselines(self, Model model, EventInfo event, const Entry* entries) except -1 nogil:
        """With an exposure, the baselines are rates."""
        if model.has_exposure:
            event.y /= exposure_of(entries) or 1
            event.sample_weight *= exposure_of(entries)
        return self.baselines.learn(&event) if self.baselines is not None else 0

    # Statistics of the updates

    cdef inline void count_update(self, Solver solver, Py_ssize_t n_features, double updates) noexcept nogil:
        """Add to `stats`, given the solver's counts from before it learned."""
        self.stats.updates += <long long>(solver.counts.updates - updates)
        self.stats.features += solver.n_features - n_features
        self.stats.not_learned += solver.not_learned
        solver.not_learned = False

    cdef int count_unseen(self, Model model) except -1 nogil:
        """New words and crosses are usual, and so are left out."""
        cdef const Term* term
        cdef Py_ssize_t i
        for i in range(self.terms.count if self.features.listing is None else 0):
            term = self.terms.items + i
            if not (term.is_numeric or term.transformer) and model.vocabulary.find(term.id) < 0:
                with gil:
                    self.count_category(term)
        return 0

    cdef int count_category(self, const Term* term) except -1:
        name = str(self.terms.name(term))
        self.stats.unseen[name] = self.stats.unseen.get(name, 0) + 1
        return 0

    cdef int save_weights(self, Solver solver, Py_ssize_t class_index) except -1 nogil:
        self.weights_before.reserve(self.row.count + 1)
        cdef Entry* before = self.weights_before.entries
        cdef Py_ssize_t i
        for i in range(self.row.count):
            before[i].value = solver.weight(self.row.entries[i].slot, class_index)
        before[self.row.count].value = solver.bias(class_index)
        return 0

    cdef double distance_moved(self, Solver solver, Py_ssize_t class_index) noexcept nogil:
        """Return how far the intercept and the row's weights have moved since `save_weights`."""
        cdef const Entry* before = self.weights_before.entries
        cdef double squares = (solver.bias(class_index) - before[self.row.count].value) ** 2
        cdef Py_ssize_t i
        for i in range(self.row.count):
            squares += (solver.weight(self.row.entries[i].slot, class_index) - before[i].value) ** 2
        return sqrt(squares)


cdef inline double class_or_code(Model model, double y) noexcept nogil:
    return y if model.is_new_label(y) else model.solver_target(y)
