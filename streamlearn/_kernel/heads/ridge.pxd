cdef enum:
    MAX_COLUMNS = 65  # The target, then up to 64 measurements.


cdef struct RidgeHead:
    double features
    double total_weight
    double age  # Events since the last restart.
    double due  # The age at which to solve again.


cdef struct Ridge:
    RidgeHead* head
    double* means
    double* weights
    double* moments  # A packed lower triangle.


cdef bint ridge_add(Ridge* ridge, const double* deviations, double w) noexcept nogil
cdef void ridge_solve(Ridge* ridge, double* units, double noise) noexcept nogil
cdef void ridge_clear_column(Ridge* ridge, Py_ssize_t column, double mean) noexcept nogil
cdef void ridge_restart(Ridge* ridge) noexcept nogil
