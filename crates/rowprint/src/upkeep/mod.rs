//! Checking, tidying and repairing a table.

mod verify;

pub use verify::{Verified, verify};

pub use crate::table::Rewritten;
