//! Checking, tidying, repairing and erasing a history.
