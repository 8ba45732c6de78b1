"""What a yes or a no teaches a Kalman filter: assumed-density filtering, as in probit regression.

The score is believed to be normal with variance v, and the answer is the sign of the score plus
noise. Let the *margin* be the mean score, signed so that it is positive if it was right, and

    s = √(v + noise)        u = margin / s        λ = φ(u) / Φ(u)

The normal belief with the true posterior's mean and variance then takes

    step = λ / s            shrink = λ (λ + u) / s²
"""

from libc.math cimport M_PI, M_SQRT1_2, erfc, exp, sqrt

from streamlearn._kernel.solver cimport minimum

cdef double NOISE = 2  # Normal noise of about this variance gives the odds of the logistic curve.
cdef double LONGEST_STEP = 0.9  # Like y − σ(z), it stays below 1, so a wrong label does little.
cdef double CERTAIN = 6  # Beyond this u, λ is 0 on one side and −u on the other, near enough.


cdef double sureness(double v) noexcept nogil:
    """The factor that turns a score of this variance into log odds."""
    return sqrt(NOISE / (NOISE + v))


cdef Lesson lesson_of(double margin, double v) noexcept nogil:
    """The step is towards the answer's side."""
    cdef double unit = 1 / sqrt(v + NOISE), u = margin * unit, hazard
    if u > CERTAIN:
        return Lesson(0, 0)
    if u < -CERTAIN:
        return Lesson(-u * unit, unit * unit)
    hazard = sqrt(2 / M_PI) * exp(-u * u / 2) / erfc(-u * M_SQRT1_2)
    return Lesson(hazard * unit, hazard * (hazard + u) * unit * unit)


cdef Lesson weighed(Lesson lesson, double v, double sample_weight) noexcept nogil:
    """What w such events teach, each finding less left to learn, within the longest step."""
    cdef double factor = 1 if sample_weight == 1 else sample_weight / (1 + (sample_weight - 1) * minimum(lesson.shrink * v, 1))
    if factor * lesson.step > sample_weight * LONGEST_STEP:
        return Lesson(sample_weight * LONGEST_STEP, 0)
    return Lesson(factor * lesson.step, factor * lesson.shrink)
