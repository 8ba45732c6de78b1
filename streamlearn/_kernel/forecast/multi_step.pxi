# MultiStepForecast: forecasts each coming step from all that is known now.
#
# A step is forecast by the model with the longest horizon that does not pass it. If that model's
# origin is itself in the future, it reads the forecasts so far from a copy of the history.

from streamlearn._kernel.features cimport Features, Terms
from streamlearn._kernel.model cimport Model

MAX_STEPS_PAST_HORIZON = 100_000


@cython.final
cdef class MultiStepForecast:
    """The model must not learn while this is in use. Its steps begin after `n_zeros` targets of 0."""

    cdef Model model
    cdef ForecastSolver solver, full
    cdef SeriesHistory history
    cdef list results  # For each step so far: the forecast, and the interval's ends.

    def __init__(self, Model model not None, TimeIndex n_zeros=0):
        self.model, self.solver, self.results = model, <ForecastSolver?>model.solver, []
        self.full = full_form(self.solver)
        if self.full.models:
            self.history = self.full.history.copy()
            self.history.add_zeros(self.history.latest + n_zeros, self.history.at(self.history.latest).offset)

    def for_row(self, Row row not None):
        """Forecast the adapter's last row, at its time or, if it has none, at the next step."""
        steps = self.solver.steps_until(self.solver.timestamp.time, self.solver.timestamp.offset)
        return self.for_step(row, len(self.results) + 1 if steps is None else steps)

    def for_features(self, Features features not None, Py_ssize_t r, steps):
        cdef Terms terms = Terms()
        cdef Row row = Row()
        terms.names = features.names
        features.gather(r, terms)
        self.model.build_row(terms, row)
        self.solver.timestamp = Timestamp(NAN, 0, 0)
        return self.for_step(row, steps)

    cdef tuple for_step(self, Row row, steps):
        if self.history is None:  # There has been only one time, so repeat its target.
            first = self.solver.clock.first_times[0]
            return (first.total / (first.count or 1),) * 3
        if not 0 < steps <= self.full.main.steps + MAX_STEPS_PAST_HORIZON:
            return self.solver.score(row), self.solver.interval_ends[0], self.solver.interval_ends[1]
        cdef double offset = self.solver.timestamp.offset
        if isnan(self.solver.timestamp.time):
            offset = self.history.at(self.history.latest).offset
        while len(self.results) < steps:
            self.add_step(row, offset)
        return self.results[steps - 1]

    cdef int add_step(self, Row row, double offset) except -1:
        cdef TimeIndex steps = len(self.results) + 1, t = self.history.latest + 1
        cdef HorizonModel model, near = None, far = None
        for model in self.full.models:
            if model.steps <= steps and (near is None or model.estimator.stats.count):
                near = model
            elif far is None and model.estimator.stats.count:
                far = model
        near.solver.long_run = self.solver.long_run
        cdef double z = near.forecast(self.history, t, row, offset), growth, fraction
        cdef Interval narrow, wide
        near.estimator.predict(z, &narrow)
        if far is None:  # Assume that errors grow as a random walk's do.
            growth = sqrt(<double>steps / near.steps)
            lower, upper = z + (narrow.lower - z) * growth, z + (narrow.upper - z) * growth
        else:  # Interpolate between the two horizons' intervals.
            far.estimator.predict(z, &wide)
            fraction = log(<double>steps / near.steps) / log(<double>far.steps / near.steps)
            lower = narrow.lower + fraction * (wide.lower - narrow.lower)
            upper = narrow.upper + fraction * (wide.upper - narrow.upper)
        self.history.extend_to(t, offset)
        self.history.add_targets(t, z, 1, row)
        self.results.append((z, maximum(lower, near.origin.lower_bound), upper))
        return 0
