# Record: the floats that describe one prediction. `PredictionBatch` reads them in Python.

cdef struct Record:  # The baselines' predictions follow it in memory, and then the solver's outputs.
    double row  # In the block that brought the event or, once its label has come, that label.
    double event  # Its number in the stream.
    double labelled_at  # How many events had come when its label did.
    double key
    double sample_weight
    double y  # Or NaN.
    double class_index  # `y` as the key's solver knows it.
    double z


cdef Py_ssize_t RECORD_WIDTH = sizeof(Record) // sizeof(double)


cdef inline double* extras_of(Record* record) noexcept nogil:
    return <double*>(record + 1)
