"""The limits on input. docs/input.md lists them."""

MAX_RECORD_BYTES = 4 << 20
MAX_HEAD_BYTES = 4 * MAX_RECORD_BYTES  # Of all that is above the first row.
MAX_QUOTED_LINES = 1000
MAX_COLUMNS = 20_000
MAX_NESTING = 32
MAX_PREAMBLE = 50  # Records in which to look for a header, not counting the comments at the top.
MAX_COMMENTS = 5000
MAX_SPELLED = 64  # Characters in a sum of money, or in a date that is not ISO.
MAX_COMPOSED = 1000  # Characters in a text whose accents are composed, which takes quadratic time.
MAX_NESTED_NAME = 1000  # Characters in the name of a JSON object, which each key in it repeats.


def trial_events(follow: bool) -> int:
    """Return for how many events a grave fault is blamed on the settings, and not on its row.

    A pipe may be no more than `cat`, but to follow a source is to ask for a service.
    """
    return 1 if follow else 100
