"""Has dbt and dlt keep histories of three states of a table, in shop.duckdb in this folder."""

import json
from pathlib import Path

import dlt
import duckdb
from dbt.cli.main import dbtRunner

STRATEGIES = {"check": {"check_cols": "all"}, "timestamp": {"updated_at": "updated_at"}}
SNAPSHOTS = {
    f"{strategy}_{deletes}": ("customers", {"strategy": strategy, "hard_deletes": deletes, **more})
    for strategy, more in STRATEGIES.items()
    for deletes in ["ignore", "invalidate", "new_record"]
}
NAMES = {"dbt_valid_from": "since", "dbt_valid_to": "until", "dbt_is_deleted": "gone"}
RENAMED = {"snapshot_meta_column_names": NAMES, "dbt_valid_to_current": "timestamp '9999-12-31'"}
SNAPSHOTS |= {
    "customers_snapshot": SNAPSHOTS["check_invalidate"],
    "renamed": ("customers", SNAPSHOTS["check_new_record"][1] | RENAMED),
    "restored_invalidate": ("restored", SNAPSHOTS["timestamp_invalidate"][1]),
    "restored_new_record": ("restored", SNAPSHOTS["timestamp_new_record"][1]),
}
# Customer 2 goes and returns, in `restored` with the `updated_at` that it had.
STATES = [
    """CREATE TABLE customers AS
       SELECT id, 'shop ' || id AS name, nullif(id % 3, 0)::DECIMAL(6, 2) AS credit,
           TIMESTAMP '2024-03-01 08:00' + id * INTERVAL '61 minutes' AS updated_at
       FROM range(1, 31) AS ids(id);
       CREATE TABLE second AS FROM customers WHERE id = 2;
       CREATE VIEW restored AS FROM customers WHERE id <> 2
       UNION ALL FROM second WHERE id IN (SELECT id FROM customers)""",
    """DELETE FROM customers WHERE id IN (2, 4);
       UPDATE customers SET credit = 9.5, updated_at = updated_at + INTERVAL '1 day'
       WHERE id % 5 = 0""",
    """INSERT INTO customers VALUES (2, 'shop 2', 2, now()), (31, '', NULL, now());
       UPDATE customers SET credit = NULL, updated_at = now() WHERE id = 15""",
]


def write_project():
    """JSON is YAML too."""
    output = {"type": "duckdb", "path": "shop.duckdb"}
    snapshots = [
        {
            "name": name,
            "relation": f"source('main', '{source}')",
            "config": {"unique_key": "id", "target_schema": "snapshots", **config},
        }
        for name, (source, config) in SNAPSHOTS.items()
    ]
    sources = [{"name": "main", "tables": [{"name": "customers"}, {"name": "restored"}]}]
    Path("snapshots").mkdir()
    for name, content in {
        "dbt_project.yml": {"name": "shop", "profile": "shop"},
        "profiles.yml": {"shop": {"target": "test", "outputs": {"test": output}}},
        "snapshots/all.yml": {"sources": sources, "snapshots": snapshots},
    }.items():
        Path(name).write_text(json.dumps(content))


def main():
    write_project()
    dbt = dbtRunner(dbtRunner().invoke(["parse", "--quiet"]).result)
    loaded = dlt.destinations.duckdb("loaded.duckdb")
    pipeline = dlt.pipeline("shop", "pipelines", destination=loaded, dataset_name="dlt")
    scd2 = {"disposition": "merge", "strategy": "scd2"}
    for state in STATES:
        with duckdb.connect("shop.duckdb") as shop:
            shop.execute(state)
            shop.execute("SELECT id, name, credit FROM customers")
            rows = [
                dict(zip(["id", "name", "credit"], row, strict=True)) for row in shop.fetchall()
            ]
        done = dbt.invoke(["snapshot", "--quiet"])
        assert done.success, done.exception
        pipeline.run(rows, table_name="customers", write_disposition=scd2)


if __name__ == "__main__":
    main()
