# From rows of probabilities to labels. NaN stands for a label that the model had not seen.

cdef inline Py_ssize_t count_seen_in_row(const double[:, :] probabilities, Py_ssize_t i) noexcept nogil:
    cdef Py_ssize_t k, seen = 0
    for k in range(probabilities.shape[1]):
        seen += not isnan(probabilities[i, k])
    return seen


def count_seen_labels(const double[:, :] probabilities):
    counts = np.empty(probabilities.shape[0], np.intp)
    cdef Py_ssize_t[::1] out = counts
    cdef Py_ssize_t i
    with nogil:
        for i in range(probabilities.shape[0]):
            out[i] = count_seen_in_row(probabilities, i)
    return counts


def choose_labels(const double[:, :] probabilities, double threshold, bint has_positive):
    """Return the code of each row's most probable label, or NaN. Class 1 wins a tie.

    Unless it is NaN, `threshold` decides on class 1, if the user named it or it is one of two.
    """
    codes = np.empty(probabilities.shape[0])
    cdef double[::1] out = codes
    cdef double best
    cdef Py_ssize_t i, k
    with nogil:
        for i in range(probabilities.shape[0]):
            best = probabilities[i, 1]
            out[i] = NAN if isnan(best) else 1
            if isnan(best):
                best = -1
            elif not isnan(threshold) and (has_positive or count_seen_in_row(probabilities, i) <= 2):
                best = 2 if best >= threshold else -1
            for k in range(probabilities.shape[1]):
                if k != 1 and probabilities[i, k] > best:
                    out[i], best = k, probabilities[i, k]
    return codes
