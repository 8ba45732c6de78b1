"""What a run or a server of version 2 did not yet count, in a run that is otherwise version 3."""

from streamlearn._storage import State


def run(old: State, model: str) -> State:
    validation, metrics = old["validation"], old["validation"]["metrics"]
    recent = {"mse" if model == "linear" else "accuracy": metrics["recent"]}
    validation = validation | {
        "metrics": metrics | {"recent": recent},
        "columns": {"events": 0, "sparse": False, "filled": [], "unseen": []},
        # Logistic regression's detector held mistakes, and now takes log losses.
        "drift": None if model == "logistic" else validation["drift"],
    }
    served = {"served": old["served"] | {"contents": ""}} if old.get("served") else {}
    return old | {"validation": validation, "lag": {}} | served
