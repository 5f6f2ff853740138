"""Items that became far easier in some sitting. No new test gets them until someone decides."""

from collections.abc import Container

from ogive.common.findings import Finding
from ogive.scale.entries import Provenance

_ADVICE = (
    "They became far easier, so assemble and adapt leave them out. To use one again, release it "
    "(scale.released, or --release of update); to retire it, give it the status dropped."
)


def leaks_in(made: Provenance) -> dict[str, str]:
    """Each item, with the last sitting in which it seemed leaked."""
    found = {r.item: r.sitting for r in made.history if r.renewed and (r.displacement or 0.0) < 0}
    return dict(pair for pair in found.items() if pair not in made.settled_leaks)


def leak_findings(made: Provenance, among: Container[str], advice: str = _ADVICE) -> list[Finding]:
    leaks = {item: sitting for item, sitting in leaks_in(made).items() if item in among}
    details = tuple(f"in sitting {sitting}" for sitting in leaks.values())
    finding = Finding("leaked", "may have leaked", "warning", tuple(leaks), (), advice, details)
    return [finding] if leaks else []
