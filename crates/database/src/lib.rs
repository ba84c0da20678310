//! Connections to the databases that rowprint reads and writes.
