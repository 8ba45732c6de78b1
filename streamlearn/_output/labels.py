"""What a summary says of a classifier, where accuracy alone would mislead."""

from math import log

from streamlearn._evaluation.metrics.metric import ratio
from streamlearn._evaluation.report import Report
from streamlearn._output.formatting import format_metrics, format_number, format_table, percent

RARE = 0.2  # Below this share, always predicting the other label looks accurate.
FEW_EVENTS = 50  # Too few to call a label rare.
WORST_LABELS = 5


def has_rare_class(report: Report) -> bool:
    share = _positive_share(report)
    return 0 < share < RARE or (1 - RARE < share < 1 and not _has_many_classes(report))


def _positive_share(report: Report) -> float:
    share = report.get("positive_share")
    return 0.5 if share is None or report["labelled"] < FEW_EVENTS else share


def _has_many_classes(report: Report) -> bool:
    return len(report.get("classes", ())) > 2


def rare_class_lines(report: Report) -> list[str]:
    """Give the precision and the recall of the rare class, whether or not it is class 1."""
    if not has_rare_class(report):
        return []
    metrics, share, name = report["metrics"], _positive_share(report), repr(report["positive"])
    if share > RARE:
        name, precision, recall = _class_zero(report, share)
        metrics, share = metrics | {"precision": precision, "recall": recall}, 1 - share
    third = "log_loss" if "log_loss" in metrics else "auc"
    scores = format_metrics(metrics, "precision", "recall", third)
    return [f"{scores} for {name}, {percent(share)} of the events."]


def _class_zero(report: Report, positive_share: float) -> tuple[str, float | None, float | None]:
    """Return its name, its precision and its recall. A perceptron's report only implies them."""
    for label, own in report.get("classes", {}).items():
        if label != report["positive"]:
            return repr(label), own["precision"], own["recall"]
    true_positives = (report["metrics"]["recall"] or 0) * positive_share
    true_negatives = max(0, (report["metrics"]["accuracy"] or 0) - true_positives)
    negatives = round(true_negatives + positive_share - true_positives, 12)
    return "class 0", ratio(true_negatives, negatives), true_negatives / (1 - positive_share)


def label_details(report: Report) -> list[str]:
    if "classes" not in report:
        return []
    metrics, share, many = report["metrics"], _positive_share(report), _has_many_classes(report)
    names = ["auc"] * (metrics["auc"] is not None) + ["macro_f1"] * (many or has_rare_class(report))
    if has_rare_class(report) and not many:
        entropy = format_number(-share * log(share) - (1 - share) * log(1 - share))
        lines = [f"{format_metrics(metrics, *names)}. The base rate alone has log loss {entropy}."]
    else:
        lines = [f"{format_metrics(metrics, 'log_loss', *names)}."]
    if "thresholds" in report and many and report["positive"] is None:
        lines.append("The label given as --positive has not come.")
    if 0 < share < RARE:
        lines += _thresholds(report)
    return lines + (_worst_labels(report) + _confusions(report) if many else [])


def _thresholds(report: Report) -> list[str]:
    rows = [
        [f"{at['threshold']:g}", *map(percent, (at["flagged"], at["precision"], at["recall"]))]
        for at in report.get("thresholds", ())
    ]
    titles = ["--threshold", "flagged", "precision", "recall"]
    return ["", *format_table([titles, *rows])] if rows else []


def _worst_labels(report: Report) -> list[str]:
    classes = report["classes"]
    rows = [
        [label[:40], f"{own['count']:,}", percent(own["precision"]), percent(own["recall"])]
        for label, own in sorted(classes.items(), key=lambda each: each[1]["recall"] or 0)
    ]
    titles = [f"worst of {len(classes):,} labels", "labelled", "precision", "recall"]
    return ["", *format_table([titles, *rows[:WORST_LABELS]])]


def _confusions(report: Report) -> list[str]:
    rows = [
        [f"{each['y'][:33]} as {each['prediction'][:33]}", format_number(each["weight"])]
        for each in report.get("confusions", ())
    ]
    return ["", *format_table([["most often mistaken", "times"], *rows])] if rows else []
