//! What changed, and the loading of past versions.

mod backfill;
mod changes;
