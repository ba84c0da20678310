//! How the commands that work on a source alone read it.

use std::path::PathBuf;
use std::sync::mpsc::{SyncSender, sync_channel};

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use clap::Args;
use rowprint_core::scan::{Request, Scan};
use rowprint_core::settings::{Layout, Leniency, Meaning};
use rowprint_core::{Error, Result, Rows, Runtime};

use crate::quarantine::stage_quarantine;
use crate::settings::Settings;
use crate::snapshot::Snapshot;

/// The settings with which a source is read.
#[derive(Debug, Default, Clone, Args)]
#[allow(missing_docs, reason = "the settings are documented where they are defined")]
pub struct ReadOptions {
    /// Take settings from this TOML file
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    #[command(flatten)]
    pub meaning: Meaning,
    #[command(flatten)]
    pub layout: Layout,
    #[command(flatten)]
    pub leniency: Leniency,
}

impl ReadOptions {
    /// The flags over the settings of the file.
    pub(crate) fn over(&self, file: &Settings) -> Result<Settings> {
        let Self { meaning, layout, leniency, .. } = self.clone();
        file.with_flags(&Settings { meaning, layout, leniency, ..Settings::default() })
    }
}

/// What a command does with the rows of its source.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Use {
    /// Goes through them once.
    Once,
    /// Goes through them more than once.
    Again,
    /// As [`Self::Again`], and takes the declared key for a mere guess.
    Explore,
}

/// Runs `job` on the rows of a snapshot, and then writes the quarantine file.
pub(crate) fn scan<T: Send>(
    snapshot: Snapshot,
    settings: &Settings,
    usage: Use,
    runtime: &Runtime,
    job: impl FnOnce(&Scan) -> Result<T> + Send,
) -> Result<T> {
    let source = snapshot.open(&settings.layout, runtime)?;
    let request = Request {
        source: &*source,
        meaning: &settings.meaning,
        leniency: &settings.leniency,
        needs_keys: usage != Use::Explore,
        is_repeated: usage != Use::Once,
        runtime,
    };
    let (result, quarantined) = runtime.run(|| {
        let scan = Scan::open(request)?;
        Ok((job(&scan)?, scan.finish()?))
    })?;
    let staged = stage_quarantine(&settings.leniency, &quarantined, runtime)?;
    staged.map_or(Ok(()), |file| file.publish()).map(|()| result)
}

/// Batches that may wait for the consumer.
const LEAD: usize = 4;

/// Where a job that runs beside its consumer puts its result: first a `H`ead, then the rows.
pub(crate) struct Outlet<H> {
    head: SyncSender<(H, SchemaRef)>,
    batches: SyncSender<RecordBatch>,
}

impl<H> Outlet<H> {
    pub fn start(&self, head: H, schema: SchemaRef) -> Result<()> {
        self.head.send((head, schema)).map_err(|_| Error::Cancelled)
    }

    /// Fails once the consumer has gone.
    pub fn send(&self, batch: RecordBatch) -> Result<()> {
        self.batches.send(batch).map_err(|_| Error::Cancelled)
    }
}

/// Runs `job` on a thread of its own. An error after [`Outlet::start`] is the last of the rows.
pub(crate) fn stream<H: Send + 'static>(
    job: impl FnOnce(&Outlet<H>) -> Result<()> + Send + 'static,
) -> Result<(H, Rows)> {
    let ((head, started), (batches, sent)) = (sync_channel(1), sync_channel(LEAD));
    let mut thread = Some(std::thread::spawn(move || job(&Outlet { head, batches })));
    // A job that failed or panicked must not look like the end of the rows.
    let mut failure = move || {
        thread.take()?.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).err()
    };
    let Ok((head, schema)) = started.recv() else {
        return Err(failure().unwrap_or(Error::Cancelled));
    };
    let end = std::iter::from_fn(move || failure().map(Err));
    Ok((head, Rows::new(schema, sent.into_iter().map(Ok).chain(end))))
}
