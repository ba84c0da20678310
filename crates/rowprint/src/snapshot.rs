//! From what the user names to a source.

use std::path::Path;

use rowprint_core::settings::Layout;
use rowprint_core::source::Source;
use rowprint_core::{Context, Error, Result, Rows, Runtime};
use rowprint_delta::Store;
use rowprint_formats::read::{Batches, Files, Input, Remote};

use crate::table::{Query, Table, storage};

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
    pub(crate) fn open(self, layout: &Layout, runtime: &Runtime) -> Result<Box<dyn Source>> {
        let locations = match self {
            Self::Rows(name, rows) => return Ok(Box::new(Batches::new(&name, rows))),
            Self::At(locations) => locations,
        };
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

struct S3;

impl Remote for S3 {
    fn list(&self, location: &str) -> Result<Vec<String>> {
        let entries = Store::open(location).and_then(|store| store.list("")).map_err(storage)?;
        let folder = location.trim_end_matches('/');
        let files: Vec<String> =
            entries.iter().map(|entry| format!("{folder}/{}", entry.path)).collect();
        Ok(if files.is_empty() { vec![location.into()] } else { files })
    }

    fn open(&self, location: &str) -> Result<Input> {
        use parquet::file::reader::ChunkReader;
        let (folder, name) = location.rsplit_once('/').unwrap_or((location, ""));
        let object = Store::open(folder).and_then(|store| store.reader(name)).map_err(storage)?;
        Ok(Input::stream(
            location.into(),
            object.get_read(0).doing(|| format!("reading {location}"))?,
        ))
    }
}
