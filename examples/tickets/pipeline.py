"""Steps that pass a ticket in place of the table, and run only when its content has changed."""

import csv
from pathlib import Path

import rowprint

DELIVERIES = {
    "2026-01-01": "country,year,cases\nFR,2024,120\nFR,2025,135\nDE,2025,210\n",
    "2026-02-01": "year,country,cases\n2025,DE,210\n2025,FR,135\n2024,FR,120\n",  # only reordered
    "2026-03-01": "country,year,cases\nFR,2024,120\nFR,2025,141\nDE,2025,210\n",  # revised
}


def ingest(day: str) -> Path:
    source, ticket = Path("delivery.csv"), Path(f"ticket-{day}.csv")
    source.write_text(DELIVERIES[day])
    rowprint.track(
        source, "cases", key="country,year", as_of=day, ticket=ticket, group_by="country"
    )
    return ticket


def total(ticket: Path) -> int:
    rowprint.collect(ticket, from_="cases", output="rows.csv")
    with open("rows.csv", newline="") as rows:
        return sum(int(row["cases"]) for row in csv.DictReader(rows))


totals: dict[str, int] = {}
for day in DELIVERIES:
    ticket = ingest(day)
    if ticket.read_text() in totals:
        print(f"{day}: the ticket is the same, so the analysis is skipped", flush=True)
    else:
        totals[ticket.read_text()] = cases = total(ticket)
        print(f"{day}: {cases} cases", flush=True)
