//! Arrow IPC, as a file (Feather 2) or as a saved stream.

use std::fs::File;
use std::io::{BufReader, Read};
use std::iter::from_fn;

use arrow::ipc::reader::{FileReaderBuilder, StreamReader};
use rowprint_core::source::{MAX_DEPTH, Part};
use rowprint_core::{Result, Rows};
use rowprint_values::Type;

use super::columns;
use super::file::SharedFile;
use super::part::{BatchPart, Lane};

const FORMAT: &str = "Arrow";
const FILE_MAGIC: &[u8; 6] = b"ARROW1";

/// Starts to read an IPC file or stream.
pub(in crate::read) fn open_ipc(name: String, file: File) -> Result<Box<dyn Part>> {
    let file = SharedFile::new(&name, FORMAT, &file)?;
    let rows = rows(file.clone())?;
    Ok(Box::new(BatchPart::new(&name, &rows.schema(), vec![Lane::new(1, rows)], Some(file))?))
}

/// The types of its columns.
pub(in crate::read) fn ipc_types(name: &str, file: &File) -> Result<Vec<(String, Type)>> {
    columns::types(name, &rows(SharedFile::new(name, FORMAT, file)?)?.schema())
}

fn rows(file: SharedFile) -> Result<Rows> {
    let mut magic = [0; FILE_MAGIC.len()];
    file.decode(|| file.at(0).read_exact(&mut magic))?;
    if magic == *FILE_MAGIC { file_rows(file) } else { stream_rows(file) }
}

fn file_rows(file: SharedFile) -> Result<Rows> {
    // Deep enough that our own limit is the one that is met.
    let builder = FileReaderBuilder::new().with_max_footer_fb_depth(MAX_DEPTH * 3);
    let mut reader = file.decode(|| builder.build(file.at(0)))?;
    let schema = reader.schema();
    Ok(Rows::new(schema, from_fn(move || file.decode(|| reader.next().transpose()).transpose())))
}

fn stream_rows(file: SharedFile) -> Result<Rows> {
    let mut reader = file.decode(|| StreamReader::try_new(BufReader::new(file.at(0)), None))?;
    let schema = reader.schema();
    let mut next = move || {
        let batch = file.decode(|| reader.next().transpose())?;
        if batch.is_none() {
            // The library stops quietly where a stream is cut between batches, or another follows.
            if reader.get_ref().get_ref().has_overrun {
                return Err(file.damaged("it lacks the mark that ends a stream"));
            }
            if file.decode(|| reader.get_mut().read(&mut [0]))? > 0 {
                return Err(file.damaged("more follows the mark that ends the stream"));
            }
        }
        Ok(batch)
    };
    Ok(Rows::new(schema, from_fn(move || next().transpose())))
}
