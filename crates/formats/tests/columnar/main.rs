//! The readers of Arrow batches, Parquet and IPC, and all writers.

mod fingerprints;
mod refusals;
mod staging;
mod support;
mod writers;
