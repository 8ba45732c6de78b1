"""The line of floats that records one event: these, the baselines' guesses, the head's outputs."""

cdef struct Line:
    double row  # In the block that brought the event or, once it is answered, its label.
    double event  # Its number.
    double answered  # How many events had come when its label did.
    double key
    double sample_weight
    double y  # Or NaN.
    double own_y  # As the key's head knows it.
    double z


cdef inline double* after(Line* line) noexcept nogil:
    return <double*>(line + 1)


cdef inline Py_ssize_t line_width() noexcept nogil:
    return sizeof(Line) // sizeof(double)
