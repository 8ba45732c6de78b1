# From rows of probabilities to labels. NaN stands for a label that the model had not seen.

cdef inline Py_ssize_t count_seen_in_row(const double[:, :] probabilities, Py_ssize_t i) noexcept nogil:
    cdef Py_ssize_t k, seen = 0
    for k in range(probabilities.shape[1]):
        seen += not isnan(probabilities[i, k])
    return seen


cdef inline double probability_in_row(
    const double[:, :] probabilities, Py_ssize_t i, Py_ssize_t label
) noexcept nogil:
    """An unseen label has the probability that the others leave, as σ(z) gives it for two."""
    cdef double total = 0
    cdef Py_ssize_t k
    if not isnan(probabilities[i, label]):
        return probabilities[i, label]
    for k in range(probabilities.shape[1]):
        total += 0 if isnan(probabilities[i, k]) else probabilities[i, k]
    return max(0, 1 - total) if count_seen_in_row(probabilities, i) else 0.5


def label_probabilities(const double[:, :] probabilities, const double[:] labels):
    """Return each row's probability of the label with that row's code."""
    given = np.empty(probabilities.shape[0])
    cdef double[::1] out = given
    cdef Py_ssize_t i
    for i in range(probabilities.shape[0]):
        if not 0 <= labels[i] < probabilities.shape[1]:
            raise IndexError(f"no label has the code {labels[i]}")
        out[i] = probability_in_row(probabilities, i, <Py_ssize_t>labels[i])
    return given


def positive_probabilities(const double[:, :] probabilities, bint has_positive):
    """Return each row's probability of class 1, if the user named it or it is one of two."""
    given = np.empty(probabilities.shape[0])
    cdef double[::1] out = given
    cdef Py_ssize_t i
    for i in range(probabilities.shape[0]):
        out[i] = NAN
        if has_positive or count_seen_in_row(probabilities, i) <= 2:
            out[i] = probability_in_row(probabilities, i, 1)
    return given


def choose_labels(const double[:, :] probabilities, double threshold, bint has_positive):
    """Return the code of each row's most probable label, or NaN. Class 1 wins a tie.

    Unless it is NaN, `threshold` decides on class 1, if the user named it or it is one of two.
    """
    codes = np.empty(probabilities.shape[0])
    cdef double[::1] out = codes
    cdef double best, probability
    cdef Py_ssize_t i, k, chosen
    with nogil:
        for i in range(probabilities.shape[0]):
            best = probabilities[i, 1]
            chosen = -1 if isnan(best) else 1
            if isnan(best):
                best = -1
            elif not isnan(threshold) and (has_positive or count_seen_in_row(probabilities, i) <= 2):
                best = 2 if best >= threshold else -1
            for k in range(probabilities.shape[1]):  # It has no branch, which would often be mispredicted.
                probability = probabilities[i, k] if k != 1 else -1
                chosen += (k - chosen) * (probability > best)
                best = probability if probability > best else best
            out[i] = chosen if chosen >= 0 else NAN
    return codes
