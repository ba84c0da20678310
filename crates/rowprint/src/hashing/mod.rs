//! The commands that work on a source alone: portable hashes, their SQL, tickets and dedup.

pub(crate) mod cells;
pub(crate) mod reading;

pub use reading::ReadOptions;
