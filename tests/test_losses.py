"""Each loss against its textbook formula, and that formula's numeric derivatives."""

import numpy as np
import pytest
from scipy.special import expit, huber
from sklearn.metrics import mean_pinball_loss, mean_tweedie_deviance

from streamlearn._kernel import losses


def half_deviance(power):
    return lambda y, z: mean_tweedie_deviance([y], [np.exp(z)], power=power) / 2


# The loss, its formula, its ŷ, and some targets.
FORMULAS = {
    "squared": (losses.Squared(), lambda y, z: (y - z) ** 2 / 2, lambda z: z, [-3, 0, 2.5]),
    "logistic": (losses.Logistic(), lambda y, z: np.logaddexp(0, z) - y * z, expit, [0, 1]),
    "perceptron": (
        losses.PerceptronLoss(),
        lambda y, z: max(0, (1 - 2 * y) * z),
        lambda z: z >= 0,
        [0, 1],
    ),
    "huber": (losses.Huber(), lambda y, z: huber(0.1, y - z), lambda z: z, [-3, 0.65, 2.5]),
    "quantile": (
        losses.Quantile(0.9),
        lambda y, z: mean_pinball_loss([y], [z], alpha=0.9),
        lambda z: z,
        [-3, 0, 2.5],
    ),
    "poisson": (losses.Poisson(), half_deviance(1), np.exp, [0, 1, 7]),
    "gamma": (losses.Gamma(), half_deviance(2), np.exp, [0.2, 1, 7]),
    "tweedie": (losses.Tweedie(1.3), half_deviance(1.3), np.exp, [0, 0.2, 7]),
}


@pytest.mark.parametrize("name", FORMULAS)
@pytest.mark.parametrize("z", [-4, -0.3, 0.7, 3])
def test_the_residual_and_the_curvature_are_the_derivatives(name, z):
    loss, formula, predict, targets = FORMULAS[name]
    step = 1e-3
    for y in targets:
        below, at, above = (formula(y, z + change) for change in (-step, 0, step))
        expected = predict(z), (below - above) / (2 * step), (below - 2 * at + above) / step**2
        assert loss.evaluate(y, z) == pytest.approx(np.array(expected, float), rel=1e-4, abs=1e-6)
