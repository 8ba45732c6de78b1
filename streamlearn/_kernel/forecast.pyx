"""Solvers that wrap another solver, to add prediction intervals or to forecast a series."""

cimport cython
from libc.math cimport INFINITY, fabs, floor, isnan, log
from libc.string cimport memcpy

from streamlearn._kernel.features cimport Timestamp
from streamlearn._kernel.solver cimport Row, Solver, Stateful, clip, is_count, maximum, minimum

include "forecast/interval.pxi"
include "forecast/with_interval.pxi"
include "forecast/clock.pxi"
include "forecast/history.pxi"
include "forecast/lags.pxi"
include "forecast/horizon_model.pxi"
include "forecast/forecast_solver.pxi"
include "forecast/multi_step.pxi"
