"""The terms from which one slot is forecast, `lead` steps before it: from its *origin*."""

from libc.math cimport INFINITY, M_PI, cos, fmod, sin

from streamlearn._kernel.series.clock cimport DAY
from streamlearn._kernel.series.history cimport Cell, Profile

cdef double YEAR = 365.2425


def names(cycles, features):
    """Return each term's name by its slot, given those of the cycles and of the features."""
    names = ["spike", "last seen"] + [f"lag {lag + 1}" for lag in range(RECENT)]
    names += ["quick level", "level", "slow level"]
    parts = "lag", "change", "step", "step at origin", "next step", "profile", "profile change"
    names += [f"{cycle} {part}" for cycle in [*cycles, "", ""][:CYCLES] for part in parts]
    names += [f"year {wave} {n + 1}" for n in range(WAVES) for wave in ("sine", "cosine")]
    parts = "", " at origin", " a week ago", " at a weekend"
    names += [f"{kind} holiday{part}" for kind in ("fixed", "floating") for part in parts]
    for feature in [*features[:COLUMNS], *[""] * COLUMNS][:COLUMNS]:
        names += [f"{feature} since origin", f"{feature} since a cycle ago"]
    return names


cdef void look(
    History history, Slot slot, Slot lead, Row event, double offset, Row row, Outlook* outlook
) noexcept nogil:
    """Fill `row`, which has room, and `outlook`. No cell after the origin is read."""
    cdef Slot origin = slot - lead
    cdef const Cell* cell = history.at(origin)
    cdef double anchor = cell.value
    cdef Py_ssize_t i
    outlook.informed, outlook.anchor = cell.seen > 0, anchor
    outlook.is_spike = cell.run > 0
    outlook.floor = 0 if cell.lowest >= 0 else -INFINITY
    outlook.baselines[:] = [cell.mean, cell.last, cell.last]
    for i in range(NAIVE):
        outlook.naive[i] = cell.last
    outlook.naive[1] = cell.levels[LEVELS - 1]

    row.count = 0
    if outlook.informed:
        if cell.last != anchor:
            row.push(0 if cell.count else 1, cell.last - anchor)
        for i in range(RECENT):
            add_change(row, 2 + i, history.at(origin - 1 - i), cell)
        for i in range(LEVELS):
            row.push(2 + RECENT + i, cell.levels[i] - anchor)
        for i in range(history.cycle_count):
            add_cycle(history, i, slot, origin, offset, row, outlook)
        if history.yearly:
            add_year(history, slot, origin, row)
        if history.n_features:
            add_columns(history, slot, origin, event, offset, row)
    for i in range(event.count):
        row.push(LAGS + event.entries[i].slot, event.entries[i].value)


cdef inline void add_change(Row row, Py_ssize_t term, const Cell* to, const Cell* since) noexcept nogil:
    if to.seen and since.seen:
        row.push(term, to.value - since.value)


cdef void add_cycle(
    History history, int k, Slot slot, Slot origin, double offset, Row row, Outlook* outlook
) noexcept nogil:
    """`then` is to the slot what `before` is to the origin: the same place, some laps earlier."""
    cdef Slot lap = history.lap_before(slot, offset, k, origin), lead = slot - origin
    cdef const Cell* now = history.at(origin)
    cdef const Cell* then = history.at(lap)
    cdef const Cell* before = history.at(lap - lead)
    cdef const Profile* profile = then.profiles + k
    cdef Py_ssize_t first = OF_CYCLES + k * PER_CYCLE
    cdef double usual = now.profiles[k].level + profile.shape
    cdef double change = profile.shape - now.profiles[k].shape
    if not then.seen:
        return
    add_change(row, first, then, now)
    add_change(row, first + 1, then, before)
    add_change(row, first + 2, history.at(lap - 1), then)
    add_change(row, first + 3, history.at(lap - lead - 1), before)
    if lap < origin:
        add_change(row, first + 4, history.at(lap + 1), then)
    row.push(first + 5, usual - now.value)
    row.push(first + 6, change)

    # A longer cycle takes the place of a shorter, of which only the profile stays.
    if profile.laps:
        outlook.baselines[2] = outlook.naive[2] = profile.echo
    outlook.naive[3] = now.value + (then.value - before.value if before.seen else 0)
    outlook.naive[4], outlook.naive[5] = usual, now.value + change
    if k == 0:
        outlook.naive[6] = usual


cdef void add_year(History history, Slot slot, Slot origin, Row row) noexcept nogil:
    cdef double day = history.day_zero + slot * history.step / DAY, effect
    cdef double angle = 2 * M_PI * fmod(day, YEAR) / YEAR
    cdef bint weekend = fmod(day + 7e6 - 2, 7) < 2  # Day 2 was a Saturday.
    cdef Py_ssize_t k, first
    for k in range(WAVES):
        row.push(OF_YEAR + 2 * k, sin((k + 1) * angle))
        row.push(OF_YEAR + 2 * k + 1, cos((k + 1) * angle))
    for k in range(HOLIDAYS if history.has_holidays and slot > YEAR + 21 else 0):
        first, effect = OF_HOLIDAYS + k * PER_HOLIDAY, history.holiday(slot, k, origin)
        row.push(first, effect)
        row.push(first + 1, history.holiday(origin, k, origin))
        row.push(first + 2, history.holiday(slot - 7, k, origin))
        row.push(first + 3, effect if weekend else 0)


cdef void add_columns(History history, Slot slot, Slot origin, Row event, double offset, Row row) noexcept nogil:
    """The lags hold what the features did to earlier targets, which their changes can take out."""
    cdef double[COLUMNS] values = [0, 0, 0, 0, 0, 0, 0, 0]
    cdef Slot lap = -1
    cdef Py_ssize_t i
    if history.cycle_count:
        lap = history.lap_before(slot, offset, history.cycle_count - 1, origin)
    for i in range(min(event.count, COLUMNS)):
        if event.entries[i].slot < COLUMNS:
            values[event.entries[i].slot] = event.entries[i].value
    for i in range(min(history.n_features, COLUMNS)):
        row.push(OF_COLUMNS + 2 * i, values[i] - history.columns_at(origin)[i])
        if history.at(lap).seen:
            row.push(OF_COLUMNS + 2 * i + 1, values[i] - history.columns_at(lap)[i])
