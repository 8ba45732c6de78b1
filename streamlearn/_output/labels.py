"""What a summary says of labels, where accuracy alone would mislead."""

from streamlearn._evaluation.report import Report
from streamlearn._output.formatting import format_number, format_table, metric_title

RARE = 0.2  # Below this share, always predicting the other label looks accurate.
FEW_EVENTS = 50  # Too few to call a label rare.
WORST_LABELS = 5


def _share(report: Report) -> float:
    share = report.get("positive_share")
    return 0.5 if share is None or report["labelled"] < FEW_EVENTS else share


def label_headline(report: Report) -> list[str]:
    if _share(report) >= RARE:
        return []
    precision, recall, auc = (
        format_number(report["metrics"][name], name) for name in ("precision", "recall", "auc")
    )
    return [
        f"Precision {precision}, recall {recall}, AUC {auc}; "
        f"{report['positive']!r} is {format_number(_share(report), 'share')} of the events."
    ]


def label_details(report: Report) -> list[str]:
    if "classes" not in report:
        return []
    metrics, many = report["metrics"], len(report["classes"]) > 2
    other = "macro_f1" if many or _share(report) < RARE else "auc"
    log_loss, value = format_number(metrics["log_loss"]), format_number(metrics[other], other)
    lines = [f"Log loss {log_loss}, {metric_title(other)} {value}."]
    if _share(report) > 1 - RARE and not many:
        lines.append("Class 1 is the common label. To see how the rare one fares, give --positive.")
    if "thresholds" in report and many and report["positive"] is None:
        lines.append("The label given as --positive has not come.")
    if _share(report) < RARE:
        lines += _thresholds(report)
    return lines + (_worst_labels(report) + _confusions(report) if many else [])


def _thresholds(report: Report) -> list[str]:
    rows = [
        [
            f"{at['threshold']:g}",
            *(
                format_number(share, "share")
                for share in (at["flagged"], at["precision"], at["recall"])
            ),
        ]
        for at in report.get("thresholds", ())
    ]
    return (
        ["", *format_table([["--threshold", "flagged", "precision", "recall"], *rows])]
        if rows
        else []
    )


def _worst_labels(report: Report) -> list[str]:
    classes = report["classes"]
    rows = [
        [
            label[:40],
            f"{own['count']:,}",
            format_number(own["precision"], "share"),
            format_number(own["recall"], "share"),
        ]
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
