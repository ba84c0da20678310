"""Stands in for a warehouse: runs the SQL on standard input, or loads a CSV file into a table.

python3 sqlite.py DATABASE [FILE TABLE]
"""

import csv
import hashlib
import sqlite3
import sys


def sha256_hex(text: str | None) -> str | None:
    return None if text is None else hashlib.sha256(text.encode()).hexdigest()


def load(database: sqlite3.Connection, file: str, table: str) -> None:
    with open(file, newline="", encoding="utf-8") as text:
        header, *rows = csv.reader(text)
    values = ", ".join(["NULLIF(?, '')"] * len(header))
    database.execute("BEGIN")
    database.executemany(f"INSERT INTO {table} ({', '.join(header)}) VALUES ({values})", rows)
    database.execute("COMMIT")


def run(database: sqlite3.Connection) -> None:
    statement = ""
    for line in sys.stdin:
        statement += line
        if sqlite3.complete_statement(statement):
            cursor, statement = database.execute(statement), ""
            if cursor.description:
                header = [column[0] for column in cursor.description]
                csv.writer(sys.stdout, lineterminator="\n").writerows([header, *cursor])


if __name__ == "__main__":
    database = sqlite3.connect(sys.argv[1], isolation_level=None)
    # SQLite has no SHA-256 of its own.
    database.create_function("sha256_hex", 1, sha256_hex)
    if sys.argv[2:]:
        load(database, *sys.argv[2:])
    else:
        run(database)
