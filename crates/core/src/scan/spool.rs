//! What is put aside in a temporary file until all rows have been seen.

use std::fs::File;
use std::io::{Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use arrow::array::{ArrayRef, AsArray, RecordBatch, UInt64Array};
use arrow::datatypes::UInt64Type;
use arrow::ipc::{reader::StreamReader, writer::StreamWriter};

use super::pass::Typed;
use crate::index::read_at;
use crate::parallel::lock;
use crate::{Context, Result};

/// Runs of bytes in an unnamed temporary file, which is made when it is first needed.
#[derive(Default)]
pub struct Shelf(Mutex<Option<Arc<File>>>);

impl Shelf {
    /// Stores `bytes`, and says where.
    pub fn put(&self, bytes: &[u8]) -> Result<Range<u64>> {
        let mut slot = lock(&self.0);
        let mut append = || {
            let file = slot.take().map_or_else(|| tempfile::tempfile().map(Arc::new), Ok)?;
            let file = slot.insert(file);
            let start = file.seek(SeekFrom::End(0))?;
            file.write_all(bytes).map(|()| start..start + bytes.len() as u64)
        };
        append().doing(|| "writing a temporary file".into())
    }

    /// Fills `bytes` with what was stored from `start`.
    pub fn get(&self, start: u64, bytes: &mut [u8]) -> Result<()> {
        let file = lock(&self.0).clone();
        let read = file.map_or(Ok(()), |file| read_at(&file, bytes, start));
        read.doing(|| "reading a temporary file".into())
    }
}

/// Typed rows on a [`Shelf`]: their positions, then each column named by its number.
#[derive(Default)]
pub(super) struct Spool {
    shelf: Shelf,
    /// With the position of the first row of each.
    entries: Mutex<Vec<(u64, Range<u64>)>>,
}

impl Spool {
    pub fn add(&self, rows: &Typed) -> Result<()> {
        let positions: ArrayRef = Arc::new(UInt64Array::new(rows.positions.clone(), None));
        let columns = rows.values.iter().enumerate();
        let columns = columns.filter_map(|(id, values)| Some((id.to_string(), values.clone()?)));
        let batch =
            RecordBatch::try_from_iter([(String::new(), positions)].into_iter().chain(columns))?;
        let mut writer = StreamWriter::try_new(Vec::new(), batch.schema_ref())?;
        writer.write(&batch)?;
        let place = self.shelf.put(&writer.into_inner()?)?;
        lock(&self.entries).push((rows.positions[0], place));
        Ok(())
    }

    /// Where the rows are, in the source's order.
    pub fn entries(&self) -> Vec<Range<u64>> {
        let mut entries = lock(&self.entries);
        entries.sort_unstable_by_key(|(position, _)| *position);
        entries.iter().map(|(_, place)| place.clone()).collect()
    }

    pub fn get(&self, place: &Range<u64>) -> Result<Typed> {
        let mut bytes = vec![0; (place.end - place.start) as usize];
        self.shelf.get(place.start, &mut bytes)?;
        let mut rows = Typed { values: Vec::new(), positions: Vec::new().into() };
        for batch in StreamReader::try_new(&bytes[..], None)? {
            let batch = batch?;
            for (field, values) in batch.schema_ref().fields().iter().zip(batch.columns()) {
                match field.name().parse::<usize>() {
                    Ok(id) => {
                        rows.values.resize(id, None);
                        rows.values.push(Some(values.clone()));
                    }
                    Err(_) => rows.positions = values.as_primitive::<UInt64Type>().values().clone(),
                }
            }
        }
        Ok(rows)
    }
}
