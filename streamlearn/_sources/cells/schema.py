"""The options that say what the columns mean. A learner keeps them, and saves them."""

from enum import StrEnum

from streamlearn._errors import SettingsError
from streamlearn._settings import OnResuming, Settings, fixed, setting
from streamlearn._startup import frozen_dataclass


class Notation(StrEnum):
    """A way to write a cell, besides plain numbers, ISO dates and the likes of `NA`."""

    MONEY = "money"  # $1,200, (300), 12.5%
    MAGNITUDES = "magnitudes"  # 73.4K, 1.2M
    WRITTEN_DATES = "written dates"  # 1 Jan 2025, 3:04 PM
    ISO_VARIANTS = "iso variants"  # 20250102T030405Z, 2025-01-02t03:04z
    PERIODS = "periods"  # 2015Q1, 2024-W05, Unix times and a time's fields, in --time columns
    PLACEHOLDERS = "placeholders"  # #N/A, ---, n.a., and a --missing number rounded to float32
    DECLARED_TYPES = "declared types"  # pandas' categoricals and periods, ARFF's nominal values
    PROTECTED = "protected"  # ="00123", which keeps a spreadsheet from converting the cell


@frozen_dataclass
class Schema(Settings):
    SECTION = "Columns"

    target: str | None = fixed(
        None, "What to predict.  [default: the last column]", "COL", short="-t"
    )
    drop: tuple[str, ...] = fixed((), "Leave a column out.", "COL", keyword=True)
    keep: tuple[str, ...] = fixed((), "Use only these columns as features.", "COL", keyword=True)
    categorical: tuple[str, ...] = fixed(
        (), "Read codes, such as postcodes, as categories.", "COL", keyword=True
    )
    missing: tuple[str, ...] = setting(
        (), "A mark for a missing cell.", "TEXT", on_resuming=OnResuming.GROWS, keyword=True
    )
    time: tuple[str, ...] = fixed((), "A column of dates or times.", "COL", keyword=True)
    time_format: tuple[str, ...] = fixed(
        (),
        "The strptime format of --time, such as %d/%m/%Y, or %s for Unix seconds.",
        "FORMAT",
        keyword=True,
    )
    weight: str | None = fixed(
        None, "How much each event counts, in learning and in the metrics. Empty is 1.", "COL"
    )
    id: str | None = fixed(None, "Each event's id, copied to the predictions.", "COL")
    by: tuple[str, ...] = fixed((), "Keep a model for each value of these columns.", "COL")
    # The columns that the model's transformers use.
    text: tuple[str, ...] = fixed(())
    cross: tuple[str, ...] = fixed(())
    exposure: str | None = fixed(None)
    # The least target that the model's loss can take. A row with a smaller one is a bad row.
    min_target: float | None = fixed(None)
    # The columns that a forecast knows in advance.
    known: tuple[str, ...] = fixed(())
    # The columns that a source has itself declared to hold categories.
    nominal: tuple[str, ...] = fixed(())
    # Whether a dict's numbers are named and hashed as svmlight and VW features: `space^name`.
    sparse: bool = fixed(False, keyword=True)
    # Whether a string may be a number, a date or a mark for missing, as a file's cell may.
    parse_strings: bool = fixed(False, keyword=True)
    # The categorical columns in which a model has learned 9.0 as a code of its own, and not as 9.
    verbatim: tuple[str, ...] = fixed(())
    # The notations that are parsed. A cell in any other is a category. They are saved with the
    # model, so that a cell keeps the meaning that it had when the model learned from it.
    notations: tuple[str, ...] = fixed(tuple(each.value for each in Notation))
    # Whether a --time gives its hour, weekday and month as features. Forecasts have better ones.
    calendar: bool = fixed(True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.time_format and not self.time:
            raise SettingsError("--time-format needs --time to name its column")
        if 1 < len(self.time_format) != len(self.time):
            raise SettingsError("give --time-format once, or once for each --time")
