//! Checking, tidying and repairing a table. Each change is one commit, made whole or not at all.

mod compact;
mod forget;
mod undo;
mod verify;

pub use compact::{Compact, Compacted, compact};
pub(crate) use forget::finish_erasure;
pub use forget::{Erasure, Forget, forget};
pub use undo::{Undo, Undone, undo};
pub use verify::{Verified, verify};

pub use crate::table::Rewritten;

/// A result's message, which a dry run opens by saying so.
fn message(dry_run: bool, text: &str) -> String {
    format!("{}{text}", if dry_run { "Dry run, nothing changed. " } else { "" })
}
