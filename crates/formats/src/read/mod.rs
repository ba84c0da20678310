//! Readers.

mod delimited;
mod input;
mod text;

pub use delimited::Delimited;
pub use input::Input;
