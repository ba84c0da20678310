//! Net changes, backfills and the report.
