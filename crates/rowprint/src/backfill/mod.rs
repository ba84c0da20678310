//! Many dated snapshots in one process.
