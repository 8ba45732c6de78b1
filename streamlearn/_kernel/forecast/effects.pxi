# KnownEffects: corrects each naive forecast for the features that are known in advance.
#
# A naive forecast is made of earlier targets, and so assumes the features that those had. Its error
# is regressed on how far the features now differ from them. So a promotion's whole effect reaches
# the combined forecast, whichever forecasts have the weight.

cdef struct Effect:  # Of one feature on one naive forecast.
    double weight
    double moment  # The sum of the feature's changes times the errors.
    double largest  # The largest squared change.


cdef double EFFECT_MEMORY = 800  # In events.
cdef double EFFECT_PENALTY = 0.5  # The ridge penalty, in events with the largest change.
cdef double MAX_FACTOR = 1e150  # So that products do not overflow.


@cython.final
cdef class KnownEffects(Stateful):
    tag = "known-effects/1"

    cdef Effect* effects  # N_NAIVE for each feature.
    cdef double* products  # The changes' Gram matrices, as packed triangles, interleaved.

    cdef dict array_sizes(self, Py_ssize_t n_features):
        return {
            "effects": n_features * N_NAIVE * sizeof(Effect) // sizeof(double),
            "products": triangle(n_features) * N_NAIVE,
        }

    cdef int bind_arrays(self) except -1:
        self.effects, self.products = <Effect*>self.array("effects"), self.array("products")
        return 0

    cdef double correction(self, int k, const double* changes) noexcept nogil:
        cdef double total = 0
        cdef Py_ssize_t i
        for i in range(self.n_features):
            total += self.effects[i * N_NAIVE + k].weight * clip(changes[i], -MAX_FACTOR, MAX_FACTOR)
        return total

    cdef void learn(self, int k, const double* changes, double error) noexcept nogil:
        """Add to the normal equations, and take a few sweeps of coordinate descent on them."""
        cdef double[N_LAGGED_FEATURES] x
        cdef double residual, decay = 1 - 1 / EFFECT_MEMORY
        cdef Effect* effect
        cdef Py_ssize_t i, j
        for i in range(self.n_features):
            x[i], effect = clip(changes[i], -MAX_FACTOR, MAX_FACTOR), self.effects + i * N_NAIVE + k
            effect.moment = decay * effect.moment + x[i] * clip(error, -MAX_FACTOR, MAX_FACTOR)
            effect.largest = maximum(decay * effect.largest, x[i] * x[i])
            for j in range(i + 1):
                self.product(k, i, j)[0] = decay * self.product(k, i, j)[0] + x[i] * x[j]
        for _ in range(2):
            for i in range(self.n_features):
                effect = self.effects + i * N_NAIVE + k
                residual = effect.moment
                for j in range(self.n_features):
                    if j != i:
                        residual -= self.product(k, i, j)[0] * self.effects[j * N_NAIVE + k].weight
                if effect.largest:
                    residual /= self.product(k, i, i)[0] + EFFECT_PENALTY * effect.largest
                    effect.weight = clip(residual, -MAX_FACTOR, MAX_FACTOR)

    cdef inline double* product(self, int k, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
        return self.products + (triangle(max(i, j)) + min(i, j)) * N_NAIVE + k
