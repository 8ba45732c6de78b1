# Keeps the many features of a wide model small: each is one record of 32-bit floats.
#
# The first features get the full state of standardization.pxi. A later one would be outside every
# full covariance anyway, so it starts compact. It is scaled and learned as any sparse feature is, and
# it is promoted to the full state if it turns out to be numeric, or outgrows 32 bits.

from libc.stdlib cimport free
from libc.string cimport memmove, memset

from operator import iadd

import numpy as np

from streamlearn import _memory
from streamlearn._kernel.solver import MAX_FEATURES

cdef const double FLOAT_RANGE = 1e30  # The largest size that a record may hold. Its inverse is the smallest.
cdef const double MAX_COMPACT_COUNT = 1e6  # After many more events, one update would be lost in rounding.


cdef struct CompactFeature:  # The solver's weights follow it in memory. All zeros is a new feature.
    float scale  # A value of the largest size so far, with its sign.
    float count  # Once promoted, minus its place among the promoted features, from 1.
    float first_event
    float mean_square  # Of its values, in scales.


cdef struct CompactTerm:
    CompactFeature* feature
    double raw
    double value  # In scales. Scores are summed in 64 bits, so that the weights reproduce them.
    float drift_factor
    float variances[INTERLEAVED]  # Working memory for the filters' update.


cdef struct CompactVector:
    CompactTerm* terms
    Py_ssize_t count


cdef inline float* weights_of(const CompactFeature* feature) noexcept nogil:
    return <float*>(feature + 1)


cdef inline double in_scales(double value, const CompactFeature* feature) noexcept nogil:
    return clip(value / fabs(feature.scale), -EXTRAPOLATION, EXTRAPOLATION) if feature.scale else 0


cdef inline double typical_value(const CompactFeature* feature) noexcept nogil:
    """It stands in for the mean, and is exact for a category or a word."""
    return sqrt(feature.mean_square) * feature.scale


cdef object table_in(bytearray records, Py_ssize_t n_records, Py_ssize_t width):
    """Return a view with a row of floats for each record. They start at the first cache line."""
    start = aligned(<char*>records) - <char*>records
    return np.frombuffer(records, np.float32, n_records * width, start).reshape(n_records, width)


cdef class CompactFeatures(Standardized):
    """A subclass says how its weights for a term are copied to a record and back."""

    cdef bytearray records  # It can grow in place, whereas the other arrays are copied.
    cdef Py_ssize_t n_direct  # The slots below this have no record.
    cdef Py_ssize_t n_promoted
    cdef Py_ssize_t n_compact  # Those that have been learned from, and have not been promoted.
    cdef Py_ssize_t record_floats
    cdef float* first_record
    cdef CompactVector compact  # Of the last row.
    cdef Entry* full_entries  # The rest of that row.
    cdef Py_ssize_t max_row_length

    def __init__(self):
        self.n_direct = MAX_WIDTH
        super().__init__()

    def __dealloc__(self):
        free(self.compact.terms)

    cdef Py_ssize_t n_weight_floats(self) noexcept:
        """Return the length of the weights in a record."""
        return 0

    cdef void unpack(self, const CompactFeature* feature, Py_ssize_t term) noexcept nogil:
        """Copy a record's weights to a term."""

    cdef void pack(self, CompactFeature* feature, Py_ssize_t term) noexcept nogil:
        """Copy a term's weights to a record, and leave zeros in the term."""

    cdef double compact_weight(self, CompactFeature* feature, Py_ssize_t class_index) noexcept nogil:
        return 0

    @cython.final
    cdef inline CompactFeature* record(self, Py_ssize_t slot) noexcept nogil:
        return <CompactFeature*>(self.first_record + (slot - self.n_direct) * self.record_floats)

    cdef Feature* feature_at(self, Py_ssize_t slot) noexcept nogil:
        if slot < self.n_direct:
            return self.features + slot
        cdef float count = self.record(slot).count
        return self.features + self.n_direct - <Py_ssize_t>count - 1 if count < 0 else NULL

    @cython.final
    cdef inline double n_weights(self) noexcept nogil:
        return self.dimensions.n_terms + self.n_compact

    @cython.final
    cdef Py_ssize_t borrow_term(self, const CompactFeature* feature) noexcept nogil:
        """Unpack a record to the first unused term, so that a rare change is written only for terms."""
        cdef Py_ssize_t term = <Py_ssize_t>self.dimensions.n_terms
        self.kinds[term] = SPARSE
        self.unpack(feature, term)
        return term

    @cython.final
    cdef void return_term(self, CompactFeature* feature, Py_ssize_t term) noexcept nogil:
        self.pack(feature, term)
        self.kinds[term] = 0

    # From a row to its terms

    @cython.final
    cdef inline void read(self, Row row) noexcept nogil:
        """Divide a row into `row`, for the features with the full state, and `compact`."""
        self.row, self.compact.count = SparseVector(row.entries, row.count), 0
        if self.n_features > self.n_direct:
            self.divide(row)

    @cython.final
    cdef void divide(self, Row row) noexcept nogil:
        cdef Entry entry
        cdef CompactFeature* feature
        cdef CompactTerm* term = self.compact.terms
        cdef Py_ssize_t i, n_full = 0
        for i in range(row.count):
            entry = row.entries[i]
            if entry.slot >= self.n_direct:
                feature = self.record(entry.slot)
                if feature.count >= 0:
                    term.feature, term.raw, term.value = feature, entry.value, in_scales(entry.value, feature)
                    term += 1
                    continue
                entry.slot = self.n_direct - <Py_ssize_t>feature.count - 1
            self.full_entries[n_full] = entry
            n_full += 1
        self.row, self.compact.count = SparseVector(self.full_entries, n_full), term - self.compact.terms

    # Updating the statistics

    @cython.final
    cdef inline double observe_row(self, double sample_weight) noexcept nogil:
        """As `observe`, for both parts of the row."""
        cdef bint is_usable = not self.compact.count or self.observe_compact()
        sample_weight = self.observe(sample_weight)
        self.not_learned |= not is_usable
        return sample_weight

    @cython.final
    cdef bint observe_compact(self) noexcept nogil:
        """As `observe_sparse`. Promoted features move to `row`."""
        cdef CompactTerm* term = self.compact.terms
        cdef CompactFeature* feature
        cdef double events = self.counts.events + 1
        cdef float rate, spacing, size, next_event = events + 1
        cdef float one = 1, least = 1e-6, most = 1 + TOLERANCE, least_spacing = 2 / USUALLY_PRESENT  # Not doubles.
        cdef bint is_usable = True
        while term < self.compact.terms + self.compact.count:
            feature, size = term.feature, fabs(term.value)
            rate = one / (feature.count + one)
            spacing = (next_event - feature.first_event) * rate
            if not (least < size <= most and spacing > least_spacing and feature.count < MAX_COMPACT_COUNT):
                if needs_full_state(feature, term.raw, events) and self.promote(feature):
                    self.full_entries[self.row.count] = Entry(self.n_direct + self.n_promoted - 1, term.raw)
                    self.row.count += 1
                    self.compact.count -= 1
                    term[0] = self.compact.terms[self.compact.count]
                    continue
                is_usable &= self.observe_unusual_compact(feature, term.raw, events)
                term.value = in_scales(term.raw, feature)
                size, spacing = fabs(term.value), (next_event - feature.first_event) * rate
            feature.count += one
            feature.mean_square += (size * size - feature.mean_square) * rate
            term.drift_factor = drift_factor(spacing)
            term += 1
        return is_usable

    @cython.final
    cdef bint observe_unusual_compact(self, CompactFeature* feature, double value, double events) noexcept nogil:
        """Take in a feature's first value, or a larger one. Return False if it is an outlier."""
        cdef double size = minimum(fabs(value), FLOAT_RANGE), scale = fabs(feature.scale)
        if not feature.first_event:
            feature.first_event = events
            self.n_compact += 1
        if size > OUTLIER * scale > 0 and feature.count >= WINDOW:
            self.rescale_compact(feature, 2 * feature.scale)
            self.clipped = True
            return False
        if size > (1 + TOLERANCE) * scale:
            self.rescale_compact(feature, size if value > 0 else -size)
        return True

    @cython.final
    cdef void rescale_compact(self, CompactFeature* feature, float scale) noexcept nogil:
        cdef double factor = fabs(scale / <double>feature.scale)
        cdef Py_ssize_t term
        if feature.scale:  # Otherwise its terms have all been 0, and it has no weight to adjust.
            term = self.borrow_term(feature)
            self.follow_scale(term, factor)
            self.return_term(feature, term)
            feature.mean_square /= factor * factor
        feature.scale, self.is_stale = scale, True

    @cython.final
    cdef bint promote(self, CompactFeature* compact) noexcept nogil:
        """Give a feature the full state. Return whether there was the memory for it."""
        cdef Py_ssize_t room = self.term_room(self.n_features)
        self.n_promoted += 1
        if self.term_room(self.n_features) > room and not self.reallocate():
            self.n_promoted -= 1
            return False
        cdef Feature* feature = self.features + self.n_direct + self.n_promoted - 1
        if compact.first_event:
            feature.term = self.add_terms(SPARSE, 1)
            feature.inverse_scale, feature.mean = inverse(fabs(compact.scale)), typical_value(compact)
            feature.count, feature.first_event = compact.count, compact.first_event
            self.unpack(compact, <Py_ssize_t>feature.term)
            self.n_compact -= 1
        memset(compact, 0, self.record_floats * sizeof(float))
        compact.count = -self.n_promoted
        return True

    # From the weights back to the features'

    cdef double weight(self, Py_ssize_t slot, Py_ssize_t class_index) noexcept nogil:
        if self.feature_at(slot):
            return Standardized.weight(self, slot, class_index)
        cdef CompactFeature* feature = self.record(slot)
        return self.compact_weight(feature, class_index) / fabs(feature.scale) if feature.scale else 0

    cdef tuple describe(self, Py_ssize_t slot):
        if self.feature_at(slot):
            return Standardized.describe(self, slot)
        cdef const CompactFeature* feature = self.record(slot)
        cdef double share = feature.count / maximum(self.counts.events, 1), value = typical_value(feature)
        return sqrt(share * (1 - share)) * fabs(value), share * value, 0.0, value, value

    def clip_bounds(self):
        cdef Py_ssize_t slot
        bounds = super().clip_bounds()
        for slot in range(self.n_direct, self.n_features):
            if reach := EXTRAPOLATION * fabs(self.record(slot).scale):
                bounds[slot] = (-reach, reach), None
        return bounds

    def start_from(self, weights, intercepts, intercept_events):
        start_terms(self, weights, intercepts, intercept_events)

    # State

    cdef Py_ssize_t feature_room(self, Py_ssize_t n_features) noexcept nogil:
        """There is one to spare, for `borrow_term`."""
        if n_features <= self.n_direct:
            return n_features
        return self.n_direct + with_room(self.n_promoted + 1, 8)

    cdef int resize(self, Py_ssize_t n_features) except -1:
        cdef Py_ssize_t n_records = min(n_features, self.max_features) - self.n_direct
        if n_records <= 0:
            return Standardized.resize(self, n_features)
        if self.capacity < MAX_FEATURES:  # From here on, the other arrays do not grow with the slots.
            self.allocate(MAX_FEATURES)
        if n_features > self.max_row_length:
            self.reserve_row(2 * n_features)
        self.grow_records(n_records * self.record_bytes())
        return Standardized.resize(self, n_features)

    @cython.final
    cdef Py_ssize_t record_bytes(self) noexcept:
        """A record has cache lines to itself, as fetching those is most of what a feature costs."""
        return (sizeof(CompactFeature) + self.n_weight_floats() * sizeof(float) + CACHE_LINE - 1) & -CACHE_LINE

    @cython.final
    cdef int reserve_row(self, Py_ssize_t length) except -1:
        """The old memory is not copied, so pages that no row reaches are never touched."""
        cdef void* memory = checked_realloc(NULL, length * (sizeof(CompactTerm) + sizeof(Entry)))
        free(self.compact.terms)
        self.compact.terms, self.max_row_length = <CompactTerm*>memory, length
        self.full_entries = <Entry*>(self.compact.terms + length)
        return 0

    @cython.final
    cdef int grow_records(self, Py_ssize_t n_bytes) except -1:
        cdef Py_ssize_t n_old = len(self.records) - CACHE_LINE if self.records else 0
        if n_bytes <= n_old:
            return 0
        cdef Py_ssize_t start = <char*>self.first_record - <char*>self.records if n_old else 0
        n_new = n_bytes + n_bytes // 128 - n_old
        _memory.claim(n_new)
        try:
            self.records = iadd(self.records or bytearray(CACHE_LINE), bytes(n_new))
        except BufferError:  # A state that was handed out still looks at the old ones.
            self.records = self.records + bytes(n_new)
        self.bind_records()
        if <char*>self.first_record != <char*>self.records + start:
            memmove(self.first_record, <char*>self.records + start, n_old)
            memset(<char*>self.first_record + n_old, 0, CACHE_LINE - (<char*>self.first_record - <char*>self.records))
        return 0

    @cython.final
    cdef int bind_records(self) except -1:
        self.first_record, self.record_floats = <float*>aligned(<char*>self.records), self.record_bytes() // sizeof(float)
        self.slot_memory, self.slot_bytes = <char*>self.record(0), self.record_bytes()
        return 0

    @cython.final
    cdef object record_table(self):
        return table_in(self.records, self.n_features - self.n_direct, self.record_floats)

    def memory_usage(self, n_features):
        return super().memory_usage(n_features) + max(0, n_features - self.n_direct) * self.record_bytes()

    def state(self):
        state = super().state()
        if self.n_features > self.n_direct:
            state["arrays"]["records"] = self.record_table().ravel().view(float)
        return state

    def restore(self, state):
        """A model that was stored without records keeps the full state for the features that it has."""
        arrays = dict(state["arrays"])
        stored = arrays.pop("records", np.empty(0)).view(np.float32)
        if self.n_features > self.n_direct:
            self.n_direct = self.n_features - len(stored) // self.record_floats
        if len(stored):
            self.restore_records(stored)
        super().restore(state | {"arrays": arrays})

    @cython.final
    cdef int restore_records(self, stored) except -1:
        if not MAX_WIDTH <= self.n_direct < self.n_features:
            raise ValueError(f"the records do not fit {self.tag}")
        table = self.record_table()
        table[:] = stored.reshape(table.shape)
        counts, first_events = table[:, 1], table[:, 2]
        places = np.sort(-counts[counts < 0])
        self.n_promoted, self.n_compact = len(places), np.count_nonzero(first_events)
        if not (np.isfinite(table).all() and (places == np.arange(1, len(places) + 1)).all()):
            raise ValueError(f"the records of {self.tag} hold invalid numbers")
        return self.bind_records()

    cdef bint is_valid(self) except -1:
        unused = self.view("features")[(self.n_direct + self.n_promoted) * sizeof(Feature) // sizeof(double) :]
        return Standardized.is_valid(self) and not unused.any()


cdef inline bint needs_full_state(const CompactFeature* feature, double value, double events) noexcept nogil:
    cdef double size = fabs(value)
    if is_usually_present(feature.count, feature.first_event or events, events):
        if value != (feature.scale if feature.count else <float>value):
            return True
    return feature.count >= MAX_COMPACT_COUNT or size > FLOAT_RANGE or (size < 1 / FLOAT_RANGE and size > 0)
