"""What a forecast of version 3 has beyond one of version 2, which goes on as a basic forecast."""

import numpy as np

from streamlearn._storage import State

ENTRY_WIDTH = 23  # The floats of a step in the history.
SEASONALS, HOLIDAYS = 13, 21  # Where those began. Lasting jumps now come before the former.
DAY = 86400
N_LAG_TERMS = 50


def settings(own: State) -> State:
    """Every column was known in advance."""
    if not own["settings"].get("horizon"):
        return dict(own["settings"])
    times = {name.strip().casefold() for name in own["meaning"]["time"]}
    known = [name for name in own["columns"] if name.casefold() not in times]
    return {**own["settings"], "known": known, "basic_forecast": True}


def completed(solver: State, n_features: int, settings: State) -> State:
    clock, history, nothing = solver["clock"], solver["history"], np.empty(0)
    noted = clock | {"arrays": clock["arrays"] | {"notes": np.zeros(3)}}
    solver = solver | {"clock": noted, "log": None}
    if not history:
        return solver
    entries = history["arrays"]["entries"].reshape(-1, ENTRY_WIDTH)
    has_holidays = clock["arrays"]["now"][0] == DAY and not settings.get("cycle")
    arrays = {
        "entries": np.insert(entries[:, :HOLIDAYS], SEASONALS, 0, axis=1).ravel(),
        "holidays": entries[:, HOLIDAYS:].ravel() if has_holidays else nothing,
        "first_outlier": np.zeros(2),
        "feature_starts": nothing,
        "is_quantity": nothing,
        "feature_levels": nothing,
    }
    always_open = {"now": np.zeros(8)} | dict.fromkeys(
        ("counts", "last_weeks", "closed"), np.zeros(1)
    )
    slots = {"slots": np.arange(1.0, N_LAG_TERMS + n_features + 1)}
    return solver | {
        "history": history | {"arrays": history["arrays"] | arrays},
        "open_steps": {"tag": "open-steps/1", "arrays": always_open},
        "rows": nothing,
        "horizons": [each | {"arrays": each["arrays"] | slots} for each in solver["horizons"]],
    }
