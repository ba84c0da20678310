"""Writes three nightly files of made-up sales, each of which holds the last 12 months."""

import random
from datetime import date, timedelta
from pathlib import Path

dice = random.Random(1)
sales = {
    (store, txn, date(2025, 1, 1) + timedelta(txn)): dice.randrange(100, 10_000)
    for txn in range(370)
    for store in range(1, 9)
}
for night in [date(2026, 1, day) for day in (1, 2, 3)]:
    lines = [
        f"{store},{txn},{day},{cents / 100:.2f}\n"
        for (store, txn, day), cents in sales.items()
        if night.replace(year=2025) <= day < night
    ]
    Path(f"{night}.csv").write_text("store,txn,sold_on,amount\n" + "".join(lines))
    cancelled, *corrected = dice.sample(list(sales), 20)
    del sales[cancelled]
    for sale in corrected:
        sales[sale] += 100
