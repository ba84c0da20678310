//! What all formats of one record a line share: decoding, and finding the records on all cores.

mod decode;
mod excerpt;
mod relay;
mod scan;
mod vectors;

pub(super) use decode::{invalid_bytes, show_bytes, to_utf8};
pub(super) use relay::{Chunk, Relay};
pub(super) use scan::{Dialect, Fields, Span, find_records};
