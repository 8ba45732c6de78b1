"""Solvers that wrap another solver, to add prediction intervals or to forecast a series."""

cimport cython
from libc.math cimport INFINITY, NAN, fabs, floor, isnan, log, pow
from libc.string cimport memcpy, memset

from streamlearn._kernel.features cimport Timestamp
from streamlearn._kernel.solver cimport Row, Solver, Stateful, clip, is_count, maximum, minimum, triangle

import numpy as np

from streamlearn._errors import DataError

ctypedef long long TimeIndex

include "forecast/interval.pxi"
include "forecast/with_interval.pxi"
include "forecast/open_steps.pxi"
include "forecast/clock.pxi"
include "forecast/columns.pxi"
include "forecast/history.pxi"
include "forecast/outliers.pxi"
include "forecast/lags.pxi"
include "forecast/effects.pxi"
include "forecast/horizon_model.pxi"
include "forecast/event_log.pxi"
include "forecast/settings.pxi"
include "forecast/forecast_solver.pxi"
include "forecast/replay.pxi"
include "forecast/multi_step.pxi"
include "forecast/time_order.pxi"
