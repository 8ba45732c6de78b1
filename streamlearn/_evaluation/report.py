"""The fields of a report. docs/reports.md says what each means."""

from typing import NotRequired, TypedDict

MetricValues = dict[str, float | None]


class ModelReport(TypedDict, total=False):
    """What a run of one model and a row of `compare` both have."""

    model: str
    solver: str
    epoch: int
    validation: str
    updates: int
    metrics: MetricValues
    recent: MetricValues
    drift_alarms: list[int]
    classes: dict[str, "ClassMetrics"]
    confusions: list["Confusion"]
    thresholds: list["ThresholdMetrics"]


class CandidateReport(ModelReport, total=False):
    name: str
    update_share: float | None
    mean_update: float | None
    diverged: bool
    error: str | None
    failed_at: int


class WorstKey(TypedDict, total=False):
    key: str
    labelled: int
    mse: float | None
    deviance: float | None
    pinball: float | None
    accuracy: float | None


class ClassMetrics(TypedDict):
    count: int
    precision: float | None
    recall: float | None


class Confusion(TypedDict):
    y: str
    prediction: str
    weight: float


class ThresholdMetrics(TypedDict):
    threshold: float
    flagged: float | None
    precision: float | None
    recall: float | None


class ClockReport(TypedDict):
    step: str | None
    horizon: int
    cycles: list[str]
    missing_steps: int
    repeated_times: int
    out_of_order: int
    off_step: int
    without_time: int
    closed_steps: NotRequired[int]
    stray_times: NotRequired[int]
    stray_time: NotRequired[str]


class Report(ModelReport, total=False):
    final: bool
    target: str | None
    events: int
    labelled: int
    warm_up: int
    skipped: int
    bad_cells: int
    missing: dict[str, int]
    unseen: dict[str, int]
    lag: dict[str, int]
    clipped: int
    not_learned: int
    baselines: dict[str, MetricValues]
    positive: str | None
    positive_share: float | None
    converged: bool
    sorted_by_label: bool
    pending: int
    expired: int
    unmatched: int
    repeated: int
    defaulted: int
    early: int
    clock: ClockReport | None
    keys: int
    evicted: int
    worst_keys: list[WorstKey]
    candidates: list[CandidateReport]
