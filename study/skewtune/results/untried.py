"""Names the methods that a comparison lacks, and says why."""

import math
from collections.abc import Iterable, Mapping

from skewtune.data.wording import counted
from skewtune.results.entry import Entry
from skewtune.results.wording import listing
from skewtune.store.records import State

MARGIN = 1.5


def seconds_needed(entries: Iterable[Entry]) -> dict[str, float]:
    """For the first rounds that a time limit left out, on one core and at the pace so far."""
    measured = planned = 1.0
    needed: dict[str, float] = {}
    for entry in entries:
        method, status = entry.method, entry.status
        if not (method.is_searched and status.out_of_time) or status.state in ("queued", "running"):
            continue
        searches = entry.rounds.values()
        for record in (record for rounds in searches for record in rounds):
            measured += record.seconds
            planned += method.estimated_seconds(range(record.first, record.end))
        if (lacking := sum(not rounds for rounds in searches)) and not entry.error:
            size = 1 if entry.directory.manifest.races else method.round_size
            seconds = lacking * method.estimated_seconds(range(size))
            needed[method.name] = needed.get(method.name, 0) + seconds
    # Rounds that were cut short seem quick, so the pace only ever adds time.
    return {name: MARGIN * max(1, measured / planned) * own for name, own in needed.items()}


def untried(needed: Mapping[str, float], states: Mapping[str, State]) -> str:
    """One sentence, or nothing. The `states` are by method, as are the seconds `needed`."""
    failed = [name for name, state in states.items() if state == "failed"]
    pending = [n for n, s in states.items() if s not in ("finished", "failed") and n not in needed]
    clauses = [f"{listing(failed)} failed"] if failed else []
    if pending and "finished" in states.values():
        clauses.append(f"{listing(pending)} {'has' if len(pending) == 1 else 'have'} not finished")
    if not needed:
        return f"Not every method was compared: {', and '.join(clauses)}." if clauses else ""
    minutes = counted(max(1, math.ceil(sum(needed.values()) / 60)), "minute")
    were, them = ("was", "it") if len(needed) == 1 else ("were", "them")
    late = f"The time limit ran out before {listing(list(needed))} {were} tried"
    advice = f"run the study again, and give {them} {minutes}"
    return f"{late} ({advice}), and {', and '.join(clauses)}." if clauses else f"{late}: {advice}."
