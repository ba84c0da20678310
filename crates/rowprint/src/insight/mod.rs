//! What changed in a table: [`changes`] for a program or a terminal, [`report`] for a browser.
//!
//! A stored row has only its new values. `trail` finds the row that each one replaced, and
//! `lens` reads the two side by side.

mod changes;
mod feed;
mod lens;
mod report;
mod trail;

pub use changes::{Changes, NetChanges, Point, changes};
pub use report::report;
