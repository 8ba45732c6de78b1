"""Forecasts of the coming steps, each from all that is known now.

A step is forecast by the longest lead that does not pass it. Where that lead's origin is itself
still to come, it reads the forecasts made so far, which are pencilled into a copy of the history.
"""

cimport cython
from libc.math cimport NAN, isnan, log, sqrt

from streamlearn._kernel.features cimport Features
from streamlearn._kernel.solver cimport maximum
from streamlearn._kernel.heads.band cimport Guess
from streamlearn._kernel.model cimport Model
from streamlearn._kernel.moments cimport Moment
from streamlearn._kernel.solver cimport Row
from streamlearn._kernel.series.forecast cimport Forecast
from streamlearn._kernel.series.history cimport History, Slot
from streamlearn._kernel.series.lead cimport Lead
from streamlearn._kernel.terms cimport Event, Terms

cdef Slot FURTHEST = 100_000  # Steps past the horizon.


@cython.final
cdef class Draft:
    """The model must not learn while this is in use."""

    cdef Model model
    cdef Forecast solver
    cdef History history
    cdef list said  # For each step so far: the forecast, and the band's ends.

    def __init__(self, Model model not None):
        self.model, self.solver, self.said = model, <Forecast?>model.solver, []
        if self.solver.leads:
            self.history = self.solver.history.twin()

    def of_row(self, Row row not None):
        """Return the forecast for a row's time or, if it has none, for the next step."""
        steps = self.solver.steps_until(self.solver.moment.time, self.solver.moment.offset)
        return self.of_step(row, len(self.said) + 1 if steps is None else steps)

    cdef tuple of_step(self, Row row, steps):
        if self.history is None:  # One time gives no step, and no more than its own target.
            opening = self.solver.clock.opening[0]
            return (opening.total / (opening.count or 1),) * 3
        if not 0 < steps <= self.solver.furthest.steps + FURTHEST:
            return self.solver.score(row), self.solver.ends[0], self.solver.ends[1]
        if isnan(self.solver.moment.time):
            self.solver.moment.offset = self.history.at(self.history.now).offset
        while len(self.said) < steps:
            self.extend(row)
        return self.said[steps - 1]

    def of_features(self, Features features not None, Py_ssize_t r, steps):
        cdef Terms terms = Terms()
        cdef Row row = Row()
        cdef Event event = Event(NAN, 1, 0)
        terms.names = features.names
        features.gather(r, terms)
        self.model.fill(terms, &event, row)
        self.solver.moment = Moment(NAN, 0, 0)
        return self.of_step(row, steps)

    cdef int extend(self, Row row) except -1:
        cdef Slot steps = len(self.said) + 1, slot = self.history.now + 1
        cdef Lead lead = None, far = None
        for each in self.solver.leads:
            if (<Lead>each).steps <= steps and (lead is None or (<Lead>each).band.record.count):
                lead = each
            elif far is None and (<Lead>each).band.record.count:
                far = each
        cdef double z = lead.forecast(self.history, slot, row, self.solver.moment.offset), floor = lead.outlook.floor
        cdef Guess own, other
        cdef double growth = sqrt(<double>steps / lead.steps), share
        lead.band.guess(z, &own)
        if far is None:  # Then errors are taken to grow as a random walk's do.
            lower, upper = z + (own.lower - z) * growth, z + (own.upper - z) * growth
        else:
            far.band.guess(z, &other)
            share = log(<double>steps / lead.steps) / log(<double>far.steps / lead.steps)
            lower = own.lower + share * (other.lower - own.lower)
            upper = own.upper + share * (other.upper - own.upper)
        self.history.advance(slot, self.solver.moment.offset)
        self.history.write(slot, z, 1, row)
        self.said.append((z, maximum(lower, floor), upper))
        return 0
