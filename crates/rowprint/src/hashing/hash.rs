//! The rows of a source, with hash columns added.

use clap::Args;
use rowprint_core::scan::{Piece, Scan};
use rowprint_core::{Error, Result, Rows, Runtime};

use super::outlet::stream;
use super::reading::{Use, columns, located, scan};
use super::{Additions, ReadOptions};
use crate::snapshot::Snapshot;

/// What [`hash`] adds, and how it reads.
#[derive(Debug, Default, Clone, Args)]
#[allow(missing_docs, reason = "the settings are documented where they are defined")]
pub struct HashOptions {
    #[command(flatten)]
    pub additions: Additions,
    #[command(flatten)]
    pub read: ReadOptions,
}

/// The rows of a snapshot in its order, each followed by the additions.
///
/// The source is read as the rows are asked for, so a refusal may be the last of them.
pub fn hash(snapshot: Snapshot, options: &HashOptions, runtime: &Runtime) -> Result<Rows> {
    let settings = options.read.adding(&options.additions)?;
    let (additions, runtime) = (settings.additions.clone(), runtime.clone());
    if additions.is_empty() {
        return Err(Error::Usage(
            "there is nothing to add; give --entity, or --add as in --add 'sk=KEY(id)'".into(),
        ));
    }
    let ((), rows) = stream(move |outlet| {
        scan(snapshot, &settings, Use::Once, &runtime, |scan: &Scan| {
            let evaluator = additions.bind(&columns(scan, |_| true), &mut None)?;
            outlet.start((), evaluator.schema(&scan.schema()))?;
            let append = |Piece { batch, positions }| {
                evaluator.append(&batch).map_err(|error| located(error, scan, &positions))
            };
            scan.in_order(append, |batch| outlet.send(batch))
        })
    })?;
    Ok(rows)
}
