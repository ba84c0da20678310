//! What changed between two times, and a page that shows it.
