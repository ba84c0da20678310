//! Readers.

mod batches;
mod delimited;
mod files;
mod input;
mod text;

pub use batches::Batches;
pub use delimited::Delimited;
pub use files::{Files, Remote};
pub use input::Input;
