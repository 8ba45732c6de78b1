from streamlearn._kernel.solver cimport Row
from streamlearn._kernel.series.history cimport COLUMNS, CYCLES, HOLIDAYS, LEVELS, History, Slot


cdef enum:
    RECENT = 3
    PER_CYCLE = 7
    WAVES = 2
    PER_HOLIDAY = 4
    # Where each kind of term begins. An event's own features follow them all.
    OF_CYCLES = 2 + RECENT + LEVELS
    OF_YEAR = OF_CYCLES + CYCLES * PER_CYCLE
    OF_HOLIDAYS = OF_YEAR + 2 * WAVES
    OF_COLUMNS = OF_HOLIDAYS + HOLIDAYS * PER_HOLIDAY
    LAGS = OF_COLUMNS + 2 * COLUMNS

    NAIVE = 7


cdef struct Outlook:
    bint informed  # Whether any target was known.
    bint is_spike  # Whether the last one was.
    double anchor  # The latest value. The rest of the terms are differences from it.
    double floor
    double naive[NAIVE]  # Simple forecasts.
    double baselines[3]


cdef void look(
    History history, Slot slot, Slot lead, Row event, double offset, Row row, Outlook* outlook
) noexcept nogil
