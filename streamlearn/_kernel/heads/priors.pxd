from streamlearn._kernel.heads.frames cimport Framed


cdef bint loosen_sparse(Framed solver, Py_ssize_t first, double unit) noexcept nogil
cdef bint loosen_measurements(Framed solver, Py_ssize_t first, double unit) noexcept nogil
cdef void trust_past(Framed solver, Py_ssize_t first, double factor) noexcept nogil
