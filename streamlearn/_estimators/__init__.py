"""The Python interface: river estimators around a learner."""

from streamlearn._estimators import linear, logistic, perceptron  # noqa: F401  They register.
