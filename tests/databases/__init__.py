"""The same tests against Postgres, SQLite, and DuckDB through ADBC."""
