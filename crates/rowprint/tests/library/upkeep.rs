//! Restating, undoing, erasing, verifying and compacting.
