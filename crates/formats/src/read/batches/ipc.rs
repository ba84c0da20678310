//! Arrow IPC, as a file (Feather 2) or as a saved stream.

use std::fs::File;
use std::io::{BufReader, Read};
use std::iter::from_fn;

use arrow::datatypes::Fields;
use arrow::ipc::reader::{FileReader, StreamReader, read_footer_length};
use arrow::ipc::{Block, root_as_footer, root_as_message};
use rowprint_core::source::Part;
use rowprint_core::{Result, Rows};

use super::file::SharedFile;
use super::part::{BatchPart, Lane};
use super::{columns, empty, extensions};

const FORMAT: &str = "Arrow";
const FILE_MAGIC: &[u8; 6] = b"ARROW1";

/// Starts to read an IPC file or stream.
pub(in crate::read) fn open_ipc(name: String, file: File) -> Result<Box<dyn Part>> {
    let file = SharedFile::new(&name, FORMAT, &file)?;
    let rows = rows(file.clone())?;
    Ok(Box::new(BatchPart::new(&name, &rows.schema(), vec![Lane::new(1, rows)], Some(file))?))
}

/// Its columns, with the empty ones marked.
pub(in crate::read) fn ipc_columns(name: &str, file: &File) -> Result<Fields> {
    let mut rows = rows(SharedFile::new(name, FORMAT, file)?)?;
    columns::check(name, &rows.schema())?;
    let empty = empty::look_through(&mut rows, |_| true, |_| Ok(()))?;
    Ok(empty::with_empty(rows.schema().fields(), &empty))
}

fn rows(file: SharedFile) -> Result<Rows> {
    let start = file.decode(|| file.bytes(0, FILE_MAGIC.len()))?;
    if start == FILE_MAGIC { file_rows(file) } else { stream_rows(file) }.map(extensions::converted)
}

fn file_rows(file: SharedFile) -> Result<Rows> {
    file.decode(|| check_footer(&file))?;
    let mut reader = file.decode(|| FileReader::try_new(file.at(0), None))?;
    let (schema, listed) = (reader.schema(), reader.num_batches());
    // The library would take a batch with a blank header for the end.
    let next = move |_| {
        file.decode(|| reader.next().transpose())?.ok_or_else(|| file.damaged("a batch is missing"))
    };
    Ok(Rows::new(schema, (0..listed).map(next)))
}

/// The library trusts the footer's list of batches, and takes as much memory as that claims.
fn check_footer(file: &SharedFile) -> Result<(), Box<dyn std::error::Error>> {
    let mut tail = [0; 10];
    let end = file.size().saturating_sub(tail.len() as u64);
    file.at(end).read_exact(&mut tail)?;
    let length = read_footer_length(tail)?;
    let bytes = file.bytes(end.saturating_sub(length as u64), length)?;
    let footer =
        root_as_footer(&bytes).map_err(|_| "its footer is not valid, or nests too deeply")?;
    let batches = footer.recordBatches().unwrap_or_default();
    let fits = |block: &Block| {
        [block.bodyLength(), block.metaDataLength().into()]
            .iter()
            .all(|&length| length as u64 <= end)
    };
    if !batches.iter().chain(footer.dictionaries().unwrap_or_default()).all(fits) {
        return Err("its footer lists a batch larger than the file".into());
    }
    if count_batches(file) > batches.len() {
        return Err("its footer leaves out some of its batches".into());
    }
    Ok(())
}

/// Counts the batches of a file by stepping from one message to the next, as far as that works.
fn count_batches(file: &SharedFile) -> usize {
    let mut offset = 8_u64;
    let messages = from_fn(|| {
        let prefix = file.bytes(offset, 8).ok()?;
        let length = u32::from_le_bytes(prefix.strip_prefix(&[0xff; 4])?.try_into().ok()?);
        let header = file.bytes(offset + 8, length as usize).ok()?;
        let message = root_as_message(&header).ok()?;
        let body = u64::try_from(message.bodyLength()).ok()?;
        offset = offset.checked_add(8 + u64::from(length) + body)?;
        Some(message.header_as_record_batch().is_some())
    });
    messages.filter(|&is_batch| is_batch).count()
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
