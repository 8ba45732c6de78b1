"""Each metric is a class in a file here, and an entry in `METRICS`."""

from streamlearn._evaluation.metrics.accuracy import Accuracy
from streamlearn._evaluation.metrics.auc import RocAuc
from streamlearn._evaluation.metrics.bands import Coverage
from streamlearn._evaluation.metrics.confusion import ConfusionMatrix
from streamlearn._evaluation.metrics.label_order import LabelOrder
from streamlearn._evaluation.metrics.losses import Deviance, Pinball
from streamlearn._evaluation.metrics.metric import Metric
from streamlearn._evaluation.metrics.probabilities import Calibration, LogLoss
from streamlearn._evaluation.metrics.regression import R2, RegressionErrors

# In the order of the report. The first that applies to a task is its main metric.
METRICS: list[type[Metric]] = [
    Deviance,
    Pinball,
    RegressionErrors,
    R2,
    Coverage,
    Accuracy,
    LogLoss,
    ConfusionMatrix,
    RocAuc,
    Calibration,
    LabelOrder,
]
