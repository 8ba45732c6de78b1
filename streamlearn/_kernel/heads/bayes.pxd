from streamlearn._kernel.heads.kalman cimport Terms


cdef struct Census:  # Of one label. Its `evidence`, by term, follows it.
    double events, level
    double mass  # The sum of its sparse terms' values.


cdef void count_in(Census* census, Terms sparse, double sample_weight) noexcept nogil
cdef double likelihood(const Census* census, Terms sparse, Py_ssize_t terms) noexcept nogil


cdef inline double* evidence_of(const Census* census) noexcept nogil:
    return <double*>(census + 1)
