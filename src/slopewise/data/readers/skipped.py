"""Say which of a file's rows are not data."""

from __future__ import annotations

from collections.abc import Sequence

from slopewise.data.readers.header import Heading, Row
from slopewise.errors import notify
from slopewise.text import shortened


def described(first: int, last: int, what: str, cells: Sequence[object]) -> str:
    """A line for `inspect`. Rows count from 1."""
    rows = f"row {first}" if first == last else f"rows {first} to {last}"
    return f"{rows}, {what}: {shortened(' '.join(str(cell).strip() for cell in cells if str(cell).strip()), 50)}"


def above_data(above: Sequence[str], rows: Sequence[Row], heading: Heading) -> list[str]:
    """`above` are the lines that came before `rows`. Titles go without saying, but more header gets a notice."""
    lines = [*above, *(" ".join(row) for row in rows[: heading.start])]
    said = [line for line in lines if line.strip()]
    found = [described(1, len(lines), "above the table", said[:1])] if said else []
    numbers = [len(above) + at + 1 for at in heading.extra]
    if len(numbers) > 2:
        notify(f"Rows {numbers[0]} to {numbers[-1]} seem to hold more of the header, and are left out.")
    for number, at in zip(numbers, heading.extra, strict=True):
        if len(numbers) <= 2:
            notify(f"Row {number} seems to hold units, or more of the header, and is left out.")
        found.append(described(number, number, "under the names", rows[at]))
    return found
