"""The notations that a model of format version 2 or earlier read its cells in."""

from streamlearn._storage import State


def upgraded_schema(old: State) -> State:
    new = {name: value for name, value in old.items() if name != "plain_cells"}
    new["by"] = [] if old.get("by") is None else [old["by"]]
    if not old.get("plain_cells"):
        return new | {"notations": ["money", "written dates"]}
    # Version 1 also took NA for a missing cell in categorical columns.
    return new | {"notations": [], "missing": [*old["missing"], "NA"]}
