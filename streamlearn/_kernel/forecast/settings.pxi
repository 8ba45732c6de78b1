# ForecastSettings: what the forecasts of all keys share.

@cython.final
cdef class ForecastSettings:
    """`planner(step, closed_phases)` gives the horizons and the cycles, in steps.

    `kind_of(name)` says whether a feature is known in advance, and whether it is numeric.
    """

    cdef object planner, kind_of
    cdef Loss loss
    cdef double coverage, step
    cdef bint is_basic  # As `ModelConfig.basic_forecast`.
    cdef bint has_known  # Whether any feature can be known in advance.
    cdef public bint gaps_are_zero, gaps_are_stated
    cdef LogReplay last_replay  # Or None.

    def __init__(self, planner, kind_of, coverage, step, Loss loss not None, is_basic, has_known):
        self.planner, self.kind_of, self.coverage = planner, kind_of, coverage
        self.step, self.loss, self.is_basic, self.has_known = step, loss, is_basic, has_known

    cdef ForecastSettings for_replay(self):
        """Return a copy, as changes of the settings are replayed too. Logged events are never refused."""
        copy = ForecastSettings(
            self.planner, self.kind_of, self.coverage, self.step, self.loss, self.is_basic, self.has_known
        )
        copy.gaps_are_stated = True
        return copy
