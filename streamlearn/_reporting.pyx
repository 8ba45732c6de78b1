"""The compiled loops of the metrics, the drift detector and the predictions file."""

include "_evaluation/metrics/sums.pxi"
include "_evaluation/adwin.pxi"
include "_output/csv_rows.pxi"
