//! Writers.

pub mod parquet;
