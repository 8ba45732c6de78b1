"""What a forecast of version 3 has beyond one of version 2, which goes on as a basic forecast."""

import numpy as np

from streamlearn._storage import State

ENTRY_WIDTH = 23  # The floats of a step in the history. One more now holds the lasting jumps.
N_LAG_TERMS = 50


def settings(own: State) -> State:
    """Every column was known in advance."""
    if not own["settings"].get("horizon"):
        return dict(own["settings"])
    times = {name.strip().casefold() for name in own["meaning"]["time"]}
    known = [name for name in own["columns"] if name.casefold() not in times]
    return {**own["settings"], "known": known, "basic_forecast": True}


def completed(solver: State, n_features: int) -> State:
    clock, history, nothing = solver["clock"], solver["history"], np.empty(0)
    solver = solver | {"clock": clock | {"arrays": clock["arrays"] | {"notes": np.zeros(3)}}}
    if not history:
        return solver
    entries = np.pad(history["arrays"]["entries"].reshape(-1, ENTRY_WIDTH), [(0, 0), (0, 1)])
    arrays = {"entries": entries.ravel(), "feature_starts": nothing, "feature_levels": nothing}
    always_open = {"now": np.zeros(8), "counts": np.zeros(1), "closed": np.zeros(1)}
    return solver | {
        "history": history | {"arrays": history["arrays"] | arrays},
        "open_steps": {"tag": "open-steps/1", "arrays": always_open},
        "rows": nothing,
        "horizons": [each | {"n_terms": N_LAG_TERMS + n_features} for each in solver["horizons"]],
    }
