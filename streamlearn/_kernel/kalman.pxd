from streamlearn._kernel.solver cimport Entry

cdef enum:
    LANES = 8  # The full block's width is a multiple of this, so its loops have no remainder.
    MAX_WIDTH = 512
    INTERLEAVED = 4  # So many filters' estimates of one weight fill a cache line.


cdef struct Estimate:
    double mean
    double variance  # For a term in the full block, the sum of a·x that awaits `learn_batch`.


cdef struct Filter:
    Estimate* weights
    Py_ssize_t stride  # From one term's estimate to the next: 1, or INTERLEAVED.
    double* covariance  # The full block: a square matrix for the terms below `width`.
    double* deferred  # The share of variance that events have removed, but P does not show yet.
    Py_ssize_t width
    Py_ssize_t n_inside  # How many terms the block holds. The rest of its width is zeros.
    bint is_full  # Whether the block is known to hold every term.


cdef struct SparseVector:
    const Entry* entries  # Each `slot` is the index of a term.
    Py_ssize_t count


cdef struct Gain:  # What `score_variance` leaves for `update`, about the full block.
    double g[MAX_WIDTH]
    double v


cdef void interleaved_scores(const Filter* filters, Py_ssize_t n_groups, SparseVector x, double* scores) noexcept nogil
cdef double score_variance(const Filter* filter, SparseVector x, Gain* gain) noexcept nogil
cdef void update(
    Filter* filter, SparseVector x, const Gain* gain, double a, double b, double tolerance, double repeats
) noexcept nogil
cdef double diagonal_variance(const Filter* filter, SparseVector x) noexcept nogil
cdef void add_to_batch(Filter* filter, SparseVector x, double a, double b) noexcept nogil
cdef void learn_batch(Filter* filter, double noise) noexcept nogil

cdef void widen(Filter* filter, Py_ssize_t width) noexcept nogil
cdef void reset(Filter* filter, Py_ssize_t term, double variance) noexcept nogil
cdef double change_prior(Filter* filter, Py_ssize_t term, double old, double new) noexcept nogil
cdef void scale(Filter* filter, Py_ssize_t term, double factor) noexcept nogil
cdef void shift(Filter* filter, Py_ssize_t term, Py_ssize_t onto, double amount) noexcept nogil


cdef inline Estimate* estimate_of(const Filter* filter, Py_ssize_t term) noexcept nogil:
    return filter.weights + term * filter.stride


cdef inline double* variance_of(const Filter* filter, Py_ssize_t term) noexcept nogil:
    if term < filter.width:
        return filter.covariance + term * (filter.width + 1)
    return &estimate_of(filter, term).variance


cdef inline void count_terms(Filter* filter, Py_ssize_t n_terms) noexcept nogil:
    filter.n_inside, filter.is_full = min(n_terms, filter.width), n_terms <= filter.width
