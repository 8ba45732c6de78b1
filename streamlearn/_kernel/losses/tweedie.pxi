from libc.float cimport DBL_MIN
from libc.math cimport exp, log, pow

cdef double MAX_LOG = 600  # Beyond this, exp(z) and its products would overflow.


cdef class Tweedie(Loss):
    """ŷ = exp(z), for targets whose variance goes as ŷ to a power from 1 to 2.

    Between those, a target is a sum of a random number of amounts, such as a policy's claims.
    """

    name, metric, parameters = "tweedie", "deviance", ("power",)
    experts = experts.LOG_LINK

    def __init__(self, power=1.5):
        self.has_log_link, self.variance_power = True, power
        self.min_target = DBL_MIN if power == 2 else 0

    cdef double predict(self, double z) noexcept nogil:
        return exp(clip(z, -MAX_LOG, MAX_LOG))

    cdef double link(self, double y) noexcept nogil:
        return clip(log(y), -MAX_LOG, MAX_LOG)

    cdef Derivatives derivatives(self, double y, double z) noexcept nogil:
        cdef double p = self.variance_power, mean = self.predict(z), factor = self.predict((1 - p) * z)
        return Derivatives((y - mean) * factor, ((2 - p) * mean + (p - 1) * y) * factor, mean * factor)

    cdef double deviance(self, double y, double mean) noexcept nogil:
        cdef double p = self.variance_power
        if p == 1:
            return 2 * ((y * log(y / mean) if y else 0) - y + mean)
        if p == 2:
            return 2 * (log(mean / y) + y / mean - 1)
        return 2 * (pow(y, 2 - p) / ((1 - p) * (2 - p)) - y * pow(mean, 1 - p) / (1 - p) + pow(mean, 2 - p) / (2 - p))
