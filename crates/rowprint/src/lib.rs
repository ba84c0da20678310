//! Keeps the history of a table that is published whole, again and again.
//!
//! [`track`] records one snapshot: it drops the rows that did not change and appends the rest to
//! a Delta Lake table. A [`Table`] reads that history back, and [`diff`] compares two snapshots
//! without storing anything.
//!
//! ```
//! use rowprint::{Query, Runtime, Table, Track, track};
//!
//! # let folder = tempfile::tempdir()?;
//! # let path = |name| folder.path().join(name).display().to_string();
//! # let (file, table) = (path("prices.csv"), path("prices"));
//! let runtime = Runtime::default();
//! let mut options = Track::default();
//! options.settings.meaning.key = vec!["id".into()];
//!
//! std::fs::write(&file, "id,price\n1,10\n2,20\n")?;
//! track(file.as_str().into(), &table, &options, &runtime)?;
//! std::fs::write(&file, "id,price\n1,10\n2,25\n")?;
//! let summary = track(file.as_str().into(), &table, &options, &runtime)?;
//! assert_eq!((summary.counts.updated, summary.counts.unchanged), (1, 1));
//!
//! let versions = Table::open(&table)?.history(&Query::default(), &runtime)?.into_batch()?;
//! assert_eq!(versions.num_rows(), 3);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub mod backfill;
mod config;
mod diff;
pub mod hashing;
pub mod insight;
pub mod inspect;
mod quarantine;
mod settings;
mod snapshot;
mod table;
mod time;
mod track;
pub mod upkeep;

pub use config::{Configure, configure};
pub use diff::{Diff, Differences, Pairs, diff};
pub use rowprint_core::compare::{Counts, Op, Time};
pub use rowprint_core::settings::{
    Absence, Format, Layout, Leniency, Limit, Meaning, Missing, OnDuplicate, Pair, Scope,
};
pub use rowprint_core::{Cause, Error, Progress, Refusal, Result, Rows, Runtime};
pub use rowprint_formats::write;
pub use rowprint_values::{Declared, Filter, Type, display};
pub use settings::Settings;
pub use snapshot::Snapshot;
pub use table::{Query, Run, Table};
pub use time::When;
pub use track::{Outcome, Summary, Track, track};
