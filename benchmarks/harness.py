"""Times the product and a peer side by side, and prints Markdown rows."""

import gc
import time
from collections.abc import Callable


def best_seconds(*jobs: Callable[[], object], rounds: int = 5) -> list[float]:
    """The least wall time of each job. Rounds take turns, so that a busy moment costs both sides."""
    best = [float("inf")] * len(jobs)
    for _ in range(rounds):
        for place, job in enumerate(jobs):
            gc.collect()
            start = time.perf_counter()
            job()
            best[place] = min(best[place], time.perf_counter() - start)
    return best


def readable(seconds: float) -> str:
    for unit, size in (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e9:.0f} ns"


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def table(title: str, *columns: str) -> None:
    print(f"\n### {title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def race_table(title: str, peer: str) -> None:
    table(title, "Case", "openmonitor", peer, "Ratio", "Target")


def race(
    case: str,
    ours: Callable[[], object],
    peer: Callable[[], object],
    *,
    items: int,
    target: float,
    rounds: int = 5,
) -> None:
    """A row of a `race_table`: the time of each for one item, and how many times as fast we are."""
    mine, theirs = best_seconds(ours, peer, rounds=rounds)
    verdict = f"{target:g}×" + ("" if theirs / mine >= target else " (short)")
    row(case, readable(mine / items), readable(theirs / items), f"{theirs / mine:.1f}×", verdict)
