//! From what the user names to a source.

use std::io::BufReader;
use std::path::{Path, PathBuf};

use rowprint_core::settings::Layout;
use rowprint_core::source::{Hints, Part, Source};
use rowprint_core::{Context, Error, Result, Rows, Runtime};
use rowprint_delta::{Reader, Store};
use rowprint_formats::read::{Batches, Files, Input, Remote};
use rowprint_formats::write::Target;
use rowprint_values::Type;

use crate::table::{Query, Table, storage};

/// Parts a location from its label. No path or URL can hold it.
const LABEL: char = '\0';
/// An object is read this far ahead, which takes several requests at once.
const READ_AHEAD: usize = 8 << 20;

/// The whole state of a table at one time.
pub enum Snapshot {
    /// Its parts: paths, folders, `-`, `https://` and `s3://` locations, or one tracked table.
    At(Vec<String>),
    /// Rows that are at hand, and a name for them in messages.
    Rows(String, Rows),
}

impl From<&str> for Snapshot {
    fn from(location: &str) -> Self {
        Self::At(vec![location.into()])
    }
}

impl Snapshot {
    /// Fails unless each of these files can be written without harm to the snapshot or to another.
    pub(crate) fn check_outputs<'a>(
        &self,
        outputs: impl Iterator<Item = &'a PathBuf>,
    ) -> Result<()> {
        // The file itself may not be there yet.
        let real = |path: &Path| {
            let path = std::path::absolute(path).ok()?;
            path.canonicalize()
                .ok()
                .or_else(|| Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?)))
        };
        let sources = if let Self::At(locations) = self { &locations[..] } else { &[] };
        let mut taken: Vec<PathBuf> =
            sources.iter().filter_map(|source| real(source.as_ref())).collect();
        for output in outputs {
            Target::of(output)?;
            let path = real(output).filter(|path| !path.starts_with("/dev"));
            if path.as_ref().is_some_and(|path| taken.iter().any(|other| path.starts_with(other))) {
                return Err(Error::Usage(format!(
                    "{} is a source, within one, or named twice; write to another place",
                    output.display()
                )));
            }
            taken.extend(path);
        }
        Ok(())
    }
    /// The snapshot at `location`, which the table's log is to call `label`.
    pub(crate) fn labelled(location: &str, label: &str) -> Self {
        Self::At(vec![format!("{location}{LABEL}{label}")])
    }

    pub(crate) fn open(self, layout: &Layout, runtime: &Runtime) -> Result<Box<dyn Source>> {
        let locations = match self {
            Self::Rows(name, rows) => return Ok(Box::new(Batches::new(&name, rows))),
            Self::At(locations) => locations,
        };
        if let [one] = &locations[..]
            && let Some((location, label)) = one.split_once(LABEL)
        {
            let source = Self::from(location).open(layout, runtime)?;
            return Ok(Box::new(Labelled {
                source,
                location: location.into(),
                label: label.into(),
            }));
        }
        for location in &locations {
            if !is_table(location)? {
                continue;
            }
            if locations.len() > 1 {
                return Err(Error::Usage(format!(
                    "{location} is a tracked table, so it cannot be one of several parts"
                )));
            }
            let rows = Table::open(location)?.show(&Query::default(), runtime)?;
            return Ok(Box::new(Batches::new(location, rows)));
        }
        Ok(Box::new(Files::new(&locations, layout, &S3)?))
    }
}

fn is_table(location: &str) -> Result<bool> {
    if !location.starts_with("s3://") {
        return Ok(Path::new(location).join("_delta_log").is_dir());
    }
    let log = Store::open(location).and_then(|store| store.list("_delta_log"));
    Ok(!log.map_err(storage)?.is_empty())
}

struct Labelled {
    source: Box<dyn Source>,
    location: String,
    label: String,
}

impl Source for Labelled {
    fn parts(&self) -> Vec<String> {
        let parts = self.source.parts();
        parts.iter().map(|part| part.replacen(&self.location, &self.label, 1)).collect()
    }

    fn open(&self, part: usize, hints: &Hints) -> Result<Box<dyn Part + '_>> {
        self.source.open(part, hints)
    }

    fn types(&self) -> Result<Vec<(String, Type)>> {
        self.source.types()
    }

    fn size(&self) -> Option<u64> {
        self.source.size()
    }

    fn can_reopen(&self) -> bool {
        self.source.can_reopen()
    }
}

struct S3;

impl S3 {
    fn object(location: &str) -> Result<Reader> {
        let nothing =
            || Error::Usage(format!("there is neither an object nor a folder at {location}"));
        let parts = location.rsplit_once('/');
        let (folder, name) = parts
            .filter(|(folder, name)| *folder != "s3:/" && !name.is_empty())
            .ok_or_else(nothing)?;
        let object = Store::open(folder).and_then(|store| store.reader(name));
        object.map_err(|error| if error.is_not_found() { nothing() } else { storage(error) })
    }
}

impl Remote for S3 {
    fn list(&self, location: &str) -> Result<Vec<String>> {
        let entries = Store::open(location).and_then(|store| store.list("")).map_err(storage)?;
        // Consoles mark a folder with an empty object of its name.
        let is_marker = |at: usize| {
            let (entry, folder) = (&entries[at], format!("{}/", entries[at].path));
            let next = entries.get(entries.partition_point(|other| other.path < folder));
            let has_content = next.is_some_and(|next| next.path.starts_with(&folder));
            entry.size == 0 && (entry.path.is_empty() || has_content)
        };
        let folder = location.trim_end_matches('/');
        let files = (0..entries.len()).filter(|&at| !is_marker(at));
        let files: Vec<String> = files.map(|at| format!("{folder}/{}", entries[at].path)).collect();
        if files.is_empty() {
            Self::object(location).map(|_| vec![location.into()])
        } else {
            Ok(files)
        }
    }

    fn open(&self, location: &str) -> Result<Input> {
        use parquet::file::reader::ChunkReader;
        let bytes = Self::object(location)?.get_read(0).doing(|| format!("reading {location}"))?;
        Ok(Input::stream(location.into(), BufReader::with_capacity(READ_AHEAD, bytes)))
    }
}
