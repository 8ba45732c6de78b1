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
    cdef public bint gaps_are_zero, gaps_are_stated

    def __init__(self, planner, kind_of, coverage, step, Loss loss not None, is_basic):
        self.planner, self.kind_of, self.coverage = planner, kind_of, coverage
        self.step, self.loss, self.is_basic = step, loss, is_basic
