"""The events behind the stored files. A stream that a stored file has read never changes.

They are made by arithmetic, as a library's random numbers may change with its version.
"""

from datetime import datetime, timedelta

from support import as_csv

LEARNED = 170  # Where most streams are stopped and stored.


def rows_of(kind):
    rows = []
    for i in range(200):
        a, b, colour = i * 37 % 23 / 10 - 1, i * 11 % 17 / 8 - 1, i * 7 % 3
        y = 2 * a - b + colour + i * 13 % 7 / 10
        label = y if kind == "linear" else "spam" if y > 1.5 else "ham"
        x = {"shop": f"s{i % 2}", "a": a, "b": b if i % 5 else None, "colour": f"c{colour}"}
        rows.append(x | {"y": label})
    return rows


def pick(i, k, choices):
    """One of `choices` numbers for event `i`, unrelated to that for another `k`."""
    return pow(1000 * i + k + 12345, 5, 1_000_003) % choices


def wave(i, k):
    return (pick(i, k, 201) - 100) / 100


def plain(i):
    a, b, colour = wave(i, 0), wave(i, 1), pick(i, 2, 3)
    y = round(2 * a - b + colour + wave(i, 3) / 4, 3)
    return {"a": a, "b": b if i % 5 else None, "colour": f"c{colour}", "y": y}


def classed(row):
    return row | {"y": "spam" if row["y"] > 1 else "ham"}


def novel(i):
    """A number and a category appear just before the stop, so only waiting events have them."""
    row = {"fresh": None} | plain(i)
    if i >= LEARNED - 3 and i % 4:
        row |= {"fresh": wave(i, 4), "colour": "c3", "y": round(row["y"] + wave(i, 4), 3)}
    return row


def shops(i):
    row, shop = plain(i), pick(i, 5, 3 if i < LEARNED + 10 else 4)
    return {"shop": f"s{shop}"} | row | {"y": round(row["y"] + shop * row["a"], 3)}


def classed_shops(i):
    """By the stop, two shops have met the labels in opposite orders, two have met one label
    each, and one has only just opened.
    """
    row = classed(novel(i))
    shop = "new" if i >= LEARNED - 2 and i % 3 else ("ham-first", "spam-first")[i % 2]
    if i < 2:
        row["y"] = ("ham", "spam")[i]
    elif i % 7 == 3:
        shop = f"only-{row['y']}" if i < LEARNED else ("only-ham", "only-spam")[i % 2]
    return {"shop": shop} | row


def meaningful(i):
    """Each column is misread unless an option says what it means."""
    when, zone, a = datetime(2024, 1, 1) + timedelta(hours=7 * i), pick(i, 1, 4), wave(i, 0)
    y = round(2 * a + (3, 0, 5, 1)[zone] + (when.hour > 11) + wave(i, 3) / 4, 3)
    return {
        "when": f"{when:%d/%m/%Y_%H:%M}",
        "zone": 10 * zone + 10,
        "y": y,
        "a": a if i % 6 else -999,
        "leak": y,
        "count": 1 + i % 3,
    }


def changing(*changes):
    """The rule turns over at each of these events, and stays so."""

    def event(i):
        row = plain(i)
        turned = sum(i >= change for change in changes) % 2
        return row | {"y": round(30 - 3 * row["y"], 3) if turned else row["y"]}

    return event


def wide(i):
    x = {f"m{k}": round(wave(i, k) * (1 + k % 4) + k, 2) for k in range(70)}
    y = sum((k % 5 - 2) * wave(i, k) for k in range(70)) + wave(i, 70)
    return x | {"y": round(y, 3)}


def sparse(i):
    """Gaps, a few words out of many, and a category with many values."""
    words, town = {pick(i, k, 1 + pick(i, k + 1, 80)) for k in (10, 12, 14)}, pick(i, 6, 70)
    row = {name: value for name, value in plain(i).items() if value is not None}
    y = row.pop("y") + sum(word % 3 - 1 for word in words) + town % 4
    return row | {"town": f"t{town}"} | {f"w{word}": 1 for word in sorted(words)} | {"y": y}


def graded(i):
    """Three labels, and a fourth that only waiting events have."""
    row = shops(i)
    label = (
        "rare"
        if i >= LEARNED - 2 and i % 6 == 0
        else ("low", "middle", "high")[(row["y"] > 0) + (row["y"] > 2)]
    )
    return row | {"y": label}


def noted(i):
    words = [("Free", "call", "免费", "now!", "ok")[pick(i, k, 5)] for k in (7, 8, 9)]
    row = {"note": " ".join(words)} | plain(i)
    return classed(row | {"y": row["y"] + words.count("Free") - 0.5})


def daily(i):
    """A weekly cycle and a trend, with a missing day now and then."""
    day = i + i // 50
    y = round((3, 4, 4, 5, 6, 1, 0)[day % 7] / 4 + day / 400 + wave(i, 3) / 8, 3)
    return {"when": f"{datetime(2024, 1, 1) + timedelta(days=day):%Y-%m-%d}", "y": y}


def weekdays(i):
    """Five days of each week, with a column that leads the target."""
    day = datetime(2024, 1, 1) + timedelta(weeks=i // 5, days=i % 5)
    return {"when": f"{day:%Y-%m-%d}", "lead": round(wave(i + 3, 3), 3), "y": round(wave(i, 3), 3)}


def numbered(i):
    return {"id": f"e{i}"} | plain(i)


def exported(start, stop):
    """As a European spreadsheet saves it, with a bad row or cell now and then."""
    rows = list(map(numbered, range(start, stop)))
    for row in rows[7::15]:
        row["y"] = "broken"
    for row in rows[11::25]:
        row["a"] = "inf"
    return "Sales by day\n\n" + as_csv(rows, delimiter=";").replace(".", ",")


def insured(i):
    row, years = novel(i), pick(i, 6, 5) / 2
    return {"years": years} | row | {"y": round(years * abs(row["y"]))}
