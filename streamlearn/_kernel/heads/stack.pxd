from streamlearn._kernel.heads.kalman cimport LANES, Belief


cdef struct Stack:
    Belief shares[LANES]
    double covariance[LANES * LANES]
    double owed


cdef struct Votes:
    double* scores  # Each voter's score for each label, voter after voter.
    Py_ssize_t voters, labels


cdef void admit(Stack* stack, Py_ssize_t voter, double share) noexcept nogil
cdef double tally(const Stack* stack, Votes votes, double* chances) noexcept nogil
cdef void judge(
    Stack* stack, Votes votes, const double* chances, Py_ssize_t y, double sample_weight
) noexcept nogil
