"""Each metric is a class in a file here, and an entry in `METRICS`."""

from streamlearn._evaluation.metrics.bands import Coverage
from streamlearn._evaluation.metrics.chances import LogLoss, Reliability
from streamlearn._evaluation.metrics.classes import ByClass
from streamlearn._evaluation.metrics.errors import Errors, Explained
from streamlearn._evaluation.metrics.hits import Hits
from streamlearn._evaluation.metrics.metric import Metric
from streamlearn._evaluation.metrics.ranking import Ranking

# In the order of the report. The first that applies to a task is its main metric.
METRICS: list[type[Metric]] = [
    Errors,
    Explained,
    Coverage,
    Hits,
    LogLoss,
    ByClass,
    Ranking,
    Reliability,
]
