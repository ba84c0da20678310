//! Reads every row of a source, for work that needs no index.
