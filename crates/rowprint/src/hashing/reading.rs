//! How the commands that work on a source alone read it.

use std::path::PathBuf;

use clap::Args;
use rowprint_core::catalogue::Role;
use rowprint_core::compare::Quarantined;
use rowprint_core::scan::{Request, Scan};
use rowprint_core::settings::{Layout, Leniency, Meaning};
use rowprint_core::{Cause, Error, Result, Runtime};
use rowprint_lang::Column;

use super::Additions;
use crate::quarantine::stage_quarantine;
use crate::settings::Settings;
use crate::snapshot::Snapshot;

/// The settings with which a source is read.
#[derive(Debug, Default, Clone, Args)]
#[allow(missing_docs, reason = "the settings are documented where they are defined")]
pub struct ReadOptions {
    /// Take settings from this TOML file
    #[arg(long, value_name = "FILE", help_heading = None::<&str>)]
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
    pub(crate) fn settings(&self) -> Result<Settings> {
        self.file()?.with_flags(&self.flags())
    }

    fn file(&self) -> Result<Settings> {
        Settings::default().with_file(self.config.as_deref())
    }

    fn flags(&self) -> Settings {
        let Self { meaning, layout, leniency, .. } = self.clone();
        Settings { meaning, layout, leniency, ..Settings::default() }
    }

    /// As [`Self::for_all_rows`], with the flags that add hashes.
    pub(super) fn adding(&self, additions: &Additions) -> Result<Settings> {
        let flags = Settings { additions: additions.clone(), ..self.flags() };
        self.check_nothing_is_compared().and_then(|()| self.file()?.with_flags(&flags))
    }

    /// As [`Self::settings`], for a command that takes every row as it comes.
    pub(super) fn for_all_rows(&self) -> Result<Settings> {
        self.check_nothing_is_compared().and_then(|()| self.settings())
    }

    /// A file may hold settings for other commands too, but a flag that would do nothing is a mistake.
    pub(super) fn check_nothing_is_compared(&self) -> Result<()> {
        let unused = [
            ("--scd1", !self.meaning.scd1.is_empty()),
            ("--scd2", !self.meaning.scd2.is_empty()),
            ("--deleted-when", self.meaning.deleted_when.is_some()),
            ("--on-duplicate", self.leniency.on_duplicate.is_some()),
        ];
        match unused.iter().find(|(_, is_given)| *is_given) {
            Some((flag, _)) => {
                Err(Error::Usage(format!("{flag} has no effect here; leave it out")))
            }
            None => Ok(()),
        }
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
    /// As [`Self::Once`], with settings that were written for the files behind a tracked table.
    Stored,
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
        checks_names: usage != Use::Stored,
        is_repeated: matches!(usage, Use::Again | Use::Explore),
        runtime,
    };
    let (result, quarantined) = runtime.run(|| {
        let scan = Scan::open(request)?;
        Ok((job(&scan)?, scan.finish()?))
    })?;
    write_quarantine(settings, &quarantined, runtime).map(|()| result)
}

pub(super) fn write_quarantine(
    settings: &Settings,
    rows: &[Quarantined],
    runtime: &Runtime,
) -> Result<()> {
    stage_quarantine(&settings.leniency, rows, runtime)?.map_or(Ok(()), |file| file.publish())
}

/// These columns of a scan, as the hash language knows them.
pub(super) fn columns(scan: &Scan, wanted: impl Fn(Role) -> bool) -> Vec<Column> {
    let columns = scan.columns().iter().filter(|column| wanted(column.role));
    columns.map(|column| Column::declared(&column.name, &column.reading.declared)).collect()
}

/// An error of the hash language, where it may be about one of the rows at `positions`.
pub(super) fn located(error: rowprint_lang::Error, scan: &Scan, positions: &[u64]) -> Error {
    match error {
        rowprint_lang::Error::FloatRange { row, .. } => {
            Cause::Type.refuse(format!("{}: {error}", scan.describe(positions[row])))
        }
        other => other.into(),
    }
}
