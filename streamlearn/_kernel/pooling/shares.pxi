# How much of a key's score comes from its own solver, and which keys get one.
#
# In the loss's quadratic approximation, and in units of the key's noise, a share s lowers the loss
# by 2·s·slope − s²·curvature. Each key adds up those two numbers. So does the fleet, by the age of
# the own solver. That gives each key its prior, and tells whether own solvers are of any use.

cdef enum:
    N_AGES = 12  # Ages are grouped by their powers of two.

cdef double SHARE_PRIOR = 8  # The precision of a key's share, about the fleet's.
cdef double SHARE_MEMORY = 500  # In events.
cdef double MIN_GAIN = 0.02  # The part of the loss that own solvers must save to be worth their cost.
cdef double CHANCE_GAIN = 6  # Divided by the number of events, this much more may be chance.


cdef struct Share:
    double slope, curvature, count
    double value


cdef inline Py_ssize_t age_group(double events) noexcept nogil:
    cdef Py_ssize_t group = 0
    while events >= 2 << group and group < N_AGES - 1:
        group += 1
    return group


cdef inline void update_fleet_share(Share* fleet, double slope, double curvature) noexcept nogil:
    """The fleet keeps means, and not sums."""
    fleet.count = minimum(fleet.count + 1, SHARE_MEMORY)
    fleet.slope += (slope - fleet.slope) / fleet.count
    fleet.curvature += (curvature - fleet.curvature) / fleet.count
    fleet.value = clip(fleet.slope / fleet.curvature, 0, 1) if fleet.curvature > 0 else 0


cdef inline void update_share(Share* share, const Share* fleet, double slope, double curvature) noexcept nogil:
    """A young solver improves quickly, so its first errors are soon forgotten."""
    cdef double discount = 1 - maximum(4 / (share.count + 8), 1 / SHARE_MEMORY)
    share.count += 1
    share.slope, share.curvature = discount * share.slope + slope, discount * share.curvature + curvature
    share.value = clip((share.slope + SHARE_PRIOR * fleet.value) / (share.curvature + SHARE_PRIOR), 0, 1)


cdef inline bint own_solvers_help(const Share* by_age, double events) noexcept nogil:
    """Return whether they have helped other keys, at any age up to four times this one."""
    cdef const Share* fleet
    cdef Py_ssize_t group
    for group in range(age_group(4 * events) + 1):
        fleet = by_age + group
        if fleet.value and fleet.value * (2 * fleet.slope - fleet.value * fleet.curvature) > MIN_GAIN + CHANCE_GAIN / fleet.count:
            return True
    return False
