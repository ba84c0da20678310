"""Writes 90 daily files of a made-up register of charging stations into the folder that is given."""

import csv
import itertools
import random
import sys
from datetime import date, timedelta
from pathlib import Path

dice = random.Random(4)
CHOICES = {
    "Site": [f"{a} {b}" for a in ["Mill", "Park", "Harbour", "Elm"] for b in ["Road", "Square"]],
    "Operator's district": ["North", "East", "South", "West", "Centre"],
    "Status": ["open", "closed", "in repair", "planned"],
    "Price (€/kWh)": [f"0,{cents}" for cents in range(39, 70)],
    "Plugs": ["2", "4", "6", "8"],
    "Power (kW)": ["11", "22", "50", "150"],
    "Hours": ["00-24", "06-22", "08-20"],
}
WEIGHTS = [1, 0.3, 9, 14, 4, 2.5, 2]
numbers = itertools.count(1)


def station() -> dict[str, str]:
    row = {name: dice.choice(values) for name, values in CHOICES.items()}
    return {
        "Station n°": f"ST-{next(numbers):04}",
        **row,
        "Fax": "",
        "Café nearby": dice.choice(["yes", "no"]),
    }


folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
rows = [station() for _ in range(2400)]
for number in range(90):
    day = date(2026, 1, 1) + timedelta(number)
    pace = dice.uniform(0.6, 1.4) * (0.3 if day.weekday() > 4 else 1)
    for row in dice.sample(rows, round(40 * pace)):
        for name in dice.choices(list(CHOICES), WEIGHTS, k=dice.randint(1, 2)):
            row[name] = dice.choice(CHOICES[name])
    rows = [row for row in rows if dice.random() > 0.002 * pace]
    rows += [station() for _ in range(round(9 * pace))]
    columns = ["Station n°", *CHOICES] + ["Fax"] * (number < 24) + ["Café nearby"] * (number >= 61)
    with open(folder / f"{day}.csv", "w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, columns, delimiter=";", extrasaction="ignore")
        writer.writeheader()
        writer.writerows(rows)
