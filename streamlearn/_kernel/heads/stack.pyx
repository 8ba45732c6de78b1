"""A logistic regression on other models' scores (stacking), learned by one more Kalman filter.

Each voter has one share for all labels. The shares need not add up to 1, so they also set how bold
the probabilities are, and that is what keeps them calibrated.
"""

from streamlearn._kernel.solver cimport maximum, sigmoid, softmax
from streamlearn._kernel.heads.kalman cimport Filter, Gain, Terms, correct, spread
from streamlearn._kernel.heads.odds cimport rivals
from streamlearn._kernel.solver cimport Entry

cdef double PRIOR = 0.2  # The variance of a share at first: any voter may turn out to be the one.
cdef double DRIFT = 1e-5  # Added to it on each event. The shares remember some thousands.
cdef double DAMPING = 0.1  # A confident miss has next to no curvature, and would throw the shares.


cdef void admit(Stack* stack, Py_ssize_t voter, double share) noexcept nogil:
    """Until this, a voter has no say and cannot earn one."""
    stack.shares[voter].weight, stack.covariance[voter * (LANES + 1)] = share, PRIOR


cdef double tally(const Stack* stack, Votes votes, double* chances) noexcept nogil:
    """Fill in each label's probability. Return z for two labels, or else the highest score."""
    cdef double z
    cdef Py_ssize_t voter, k
    for k in range(votes.labels):
        z = 0
        for voter in range(votes.voters):
            z += stack.shares[voter].weight * votes.scores[voter * votes.labels + k]
        chances[k] = z
    if votes.labels > 2:
        return softmax(chances, votes.labels)
    z = chances[1] - chances[0]
    chances[0], chances[1] = sigmoid(-z), sigmoid(z)
    return z


cdef void judge(
    Stack* stack, Votes votes, const double* chances, Py_ssize_t y, double sample_weight
) noexcept nogil:
    """Take a Newton step on the log loss of the chances that `tally` gave."""
    cdef Filter filter = Filter(&stack.shares[0], 1, &stack.covariance[0], &stack.owed, LANES, True)
    cdef Entry[LANES] leads  # How far each voter put the true label ahead of its likely rivals.
    cdef Terms x = Terms(&leads[0], votes.voters)
    cdef Gain gain
    cdef double lead, damper, error = rivals(chances, votes.labels, y)
    cdef double curvature = sample_weight * error * maximum(1 - error, DAMPING * error)
    cdef const double* scores
    cdef double* variance
    cdef Py_ssize_t voter, k
    for voter in range(votes.voters):
        scores, lead = votes.scores + voter * votes.labels, 0
        for k in range(votes.labels):
            lead += chances[k] * (scores[y] - scores[k])
        leads[voter] = Entry(voter, lead / error)
        variance = &stack.covariance[voter * (LANES + 1)]
        if 0 < variance[0] < PRIOR:
            variance[0] += DRIFT
    damper = 1 + curvature * spread(&filter, x, &gain)
    correct(&filter, x, &gain, sample_weight * error / damper, curvature / damper)
