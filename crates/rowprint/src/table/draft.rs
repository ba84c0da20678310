//! The next version of a table: files that nobody reads until one commit names them all.
//!
//! Each file's name holds the Delta version that it is meant for. Once that version is taken,
//! any file meant for it that the commit does not name is rubbish, whoever wrote it. So a run
//! that wins clears up after those that lost or died, and never harms one that may yet win.

use std::io::Write;
use std::sync::Mutex;
use std::thread::JoinHandle;

use arrow::datatypes::Field;
use rowprint_core::catalogue::{AS_OF, OP, RUN};
use rowprint_core::compare::Comparison;
use rowprint_core::hash::checksum;
use rowprint_core::index::{Index, Root};
use rowprint_core::parallel::lock;
use rowprint_core::{Context, Error, Result};
use rowprint_delta::{Commit, Committed, DataFile, NewFile, Store};
use rowprint_values::Type;

use super::state::{FORMAT, Note, State};
use super::{Table, storage};

pub(super) const DATA: &str = "data";
const INDEX: &str = "_rowprint/index";
const STATE: &str = "_rowprint/state";

/// A commit in the making. Dropped without one, it deletes its files.
pub(crate) struct Draft<'a> {
    table: &'a Table,
    version: u64,
    created: Mutex<Vec<String>>,
    syncing: Mutex<Vec<JoinHandle<rowprint_delta::Result<u64>>>>,
}

/// An index that has been written.
pub(crate) struct WrittenIndex(Root, Vec<String>);

impl WrittenIndex {
    pub fn store_in(self, state: &mut State) {
        (state.index, state.packs) = (Some(self.0), self.1);
    }
}

impl<'a> Draft<'a> {
    pub fn new(table: &'a Table) -> Self {
        let version = table.log.as_ref().map_or(0, |log| log.version() + 1);
        Self { table, version, created: Mutex::default(), syncing: Mutex::default() }
    }

    pub(super) fn store(&self) -> &Store {
        &self.table.store
    }

    /// Starts a file in `folder`, and returns its path.
    pub(super) fn create(&self, folder: &str, extension: &str) -> Result<(String, NewFile)> {
        let path =
            format!("{folder}/v{:08}-{:016x}.{extension}", self.version, rand::random::<u64>());
        lock(&self.created).push(path.clone());
        self.store().create(&path).map(|file| (path, file)).map_err(storage)
    }

    /// Makes a file durable while other work goes on.
    pub(super) fn finish(&self, file: NewFile) {
        lock(&self.syncing).push(std::thread::spawn(|| file.finish()));
    }

    /// Waits until all finished files are durable.
    pub(super) fn wait(&self) -> Result<()> {
        let threads = std::mem::take(&mut *lock(&self.syncing));
        let join = |thread: JoinHandle<_>| {
            thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        };
        let results: Vec<_> = threads.into_iter().map(join).collect();
        results.into_iter().try_for_each(|result| result.map(drop).map_err(storage))
    }

    /// Writes the index that follows `index`, with which `comparison` was made.
    pub fn write_index(&self, comparison: &Comparison, index: &Index) -> Result<WrittenIndex> {
        let (path, mut file) = self.create(INDEX, "pack")?;
        let mut buffered = std::io::BufWriter::with_capacity(256 << 10, &mut file);
        let (root, packs) = comparison.write_index(index, &path, &mut buffered)?;
        buffered
            .into_inner()
            .map_err(|error| error.into_error())
            .doing(|| format!("writing {path}"))?;
        self.finish(file);
        Ok(WrittenIndex(root, packs))
    }

    /// Makes `state` the table's, with the data files `add`.
    pub fn commit(
        self,
        operation: &'static str,
        mut state: State,
        add: Vec<DataFile>,
    ) -> Result<()> {
        state.version = self.version;
        let bytes = serde_json::to_vec(&state).doing(|| "writing the table's state".into())?;
        let (path, mut file) = self.create(STATE, "json")?;
        file.write_all(&bytes).doing(|| format!("writing {path}"))?;
        file.finish().map_err(storage)?;
        self.wait()?;

        let note = Note { format: FORMAT, state: path.clone(), checksum: checksum(&bytes) };
        let note = serde_json::to_string(&note).doing(|| "writing the table's state".into())?;
        let changes_data = !add.is_empty();
        let commit = Commit {
            operation,
            columns: fields(&state),
            add,
            remove: Vec::new(),
            note,
            changes_data,
        };
        let committed = rowprint_delta::commit(self.store(), self.table.log.as_deref(), commit);
        if committed
            .as_ref()
            .map_or_else(|error| error.may_have_committed(), |outcome| *outcome == Committed::Won)
        {
            lock(&self.created).clear();
        }
        match committed.map_err(storage)? {
            Committed::Lost => return Err(Error::LostRace(self.store().to_string())),
            Committed::Won => self.sweep(&state, &path),
        }
        Ok(())
    }

    /// Deletes what no version from ours on can need. What it fails to, the next run will.
    fn sweep(&self, state: &State, state_path: &str) {
        let is_needed =
            |path: &str| path == state_path || state.packs.iter().any(|pack| pack == path);
        for entry in
            [INDEX, STATE, DATA].iter().flat_map(|folder| self.store().list(folder)).flatten()
        {
            let is_rubbish =
                version_of(&entry.path).is_some_and(|version| match entry.path.starts_with(DATA) {
                    // Older data files are Delta's to account for.
                    true => {
                        version == self.version
                            && state.files.iter().rev().all(|file| file.path != entry.path)
                    }
                    false => version <= self.version && !is_needed(&entry.path),
                });
            if is_rubbish {
                self.store().delete(&entry.path).ok();
            }
        }
        self.store().evict(&is_needed).ok();
    }
}

impl Drop for Draft<'_> {
    fn drop(&mut self) {
        self.wait().ok();
        for path in lock(&self.created).iter() {
            self.store().delete(path).ok();
        }
    }
}

/// The columns that say what a stored row is.
pub(super) fn bookkeeping() -> [Field; 3] {
    [(OP, Type::String), (RUN, Type::Int), (AS_OF, Type::TimestampTz)]
        .map(|(name, kind)| Field::new(name, kind.arrow(), true))
}

/// The Delta schema: the user's columns in the user's order, then ours.
fn fields(state: &State) -> Vec<Field> {
    let columns =
        state.columns_in(&state.runs).into_iter().map(|id| &state.catalogue.columns()[id]);
    columns
        .flat_map(|column| &column.stored)
        .map(|physical| physical.field())
        .chain(bookkeeping())
        .collect()
}

/// The version that one of our files, finished or not, was meant for.
pub(super) fn version_of(path: &str) -> Option<u64> {
    let (folder, name) = path.rsplit_once('/')?;
    let (version, _) = name.trim_start_matches('.').strip_prefix('v')?.split_once('-')?;
    version.parse().ok().filter(|_| version.len() >= 8 && [DATA, INDEX, STATE].contains(&folder))
}

pub(super) fn may_have_committed(error: &Error) -> bool {
    let Error::Io { source, .. } = error else { return false };
    source.downcast_ref().is_some_and(rowprint_delta::Error::may_have_committed)
}
