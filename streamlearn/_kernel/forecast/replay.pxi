# LogReplay: builds the full form of a compact series, by learning its log again.

@cython.final
cdef class LogReplay:
    cdef EventLog log
    cdef LogCursor cursor
    cdef ForecastSolver full
    cdef Row row

    def __init__(self, ForecastSolver compact not None):
        self.log, self.cursor, self.row = compact.log, LogCursor(), Row()
        self.full = ForecastSolver(compact.new_solver, compact.settings.for_replay(), compact.has_times)

    cdef ForecastSolver catch_up(self, ForecastSolver compact):
        """Learn the events that have been logged since the last call."""
        cdef ForecastSolver full = self.full
        cdef LogCursor cursor = self.cursor
        cdef double y
        while cursor.position < self.log.end.position:
            y = self.log.read(cursor, compact.n_features)
            cursor.copy_row(self.row)
            self.follow_features(compact, <Py_ssize_t>cursor.fields[N_FEATURES])
            full.timestamp, full.settings.gaps_are_zero = cursor.timestamp(), cursor.fields[GAPS_ARE_ZERO] != 0
            if full.settings.coverage != cursor.fields[COVERAGE]:
                full.settings.coverage = cursor.fields[COVERAGE]
                full.apply_coverage()
            full.advance(self.row)
            if y != ABSENT:
                full.learn(self.row, y, cursor.fields[SAMPLE_WEIGHT])
        full.has_advanced = False
        self.follow_features(compact, compact.n_features)
        return full

    cdef inline int follow_features(self, ForecastSolver compact, Py_ssize_t n_features) except -1:
        cdef const FeatureUse* uses = compact.columns.uses
        cdef Py_ssize_t slot, first = self.full.n_features
        if n_features != first:
            self.full.columns.add([(uses[slot].is_known, uses[slot].is_numeric) for slot in range(first, n_features)])
            self.full.resize(n_features)
        return 0


cdef ForecastSolver full_form(ForecastSolver series):
    """Return a series with all its models and history, to read until the series next learns.

    The last replay is kept, so a series that is asked again and again replays each event once.
    """
    if series.log is None:
        return series
    cdef LogReplay replay = series.settings.last_replay
    series.settings.last_replay = None  # An error must not leave it half done.
    if replay is None or replay.log is not series.log:
        replay = LogReplay(series)
    full = replay.catch_up(series)
    series.settings.last_replay = replay
    return full
