//! Parses the records that the index does not know.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, RecordBatchOptions, StringArray};
use arrow::buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use rowprint_core::source::{Flaw, Parsed, Sieve};
use rowprint_core::{Cause, Result};

use super::header::Header;
use crate::read::text::{Chunk, Dialect, Fields, invalid_bytes, show_bytes};

/// A field up to this long is copied with whatever follows it, which is faster than measuring.
const STRIDE: usize = 32;

/// Records gathered from one chunk or many, each followed by LF.
pub(super) struct Pile<'a> {
    header: &'a Header,
    schema: SchemaRef,
    /// The fields of its columns.
    wanted: Vec<u32>,
    /// The fields that have no name.
    unnamed: Vec<u32>,
    text: Vec<u8>,
    fields: Fields,
    /// Room for one column's values.
    values: Vec<u8>,
}

impl<'a> Pile<'a> {
    pub fn new(header: &'a Header, sieve: &dyn Sieve) -> Self {
        let named = (0..).zip(&header.names).filter(|(_, name)| !name.is_empty());
        let (wanted, fields): (_, Vec<_>) = named
            .filter(|(_, name)| sieve.wants(name))
            .map(|(at, name)| (at, Field::new(name, DataType::Utf8, true)))
            .unzip();
        let unnamed = (0..)
            .zip(&header.names)
            .filter(|(_, name)| name.is_empty())
            .map(|(at, _)| at)
            .collect();
        Self {
            header,
            schema: Arc::new(Schema::new(fields)),
            wanted,
            unnamed,
            text: Vec::new(),
            fields: Fields::default(),
            values: Vec::new(),
        }
    }

    pub fn bytes(&self) -> usize {
        self.text.len()
    }

    pub fn add(&mut self, chunk: &Chunk, records: &[u32]) {
        if let ([first, ..], true) = (chunk.spans, records.len() == chunk.spans.len()) {
            self.text.extend_from_slice(&chunk.text[first.start as usize..]);
            return;
        }
        for &record in records {
            self.text.extend_from_slice(chunk.spans[record as usize].of(chunk.text));
            self.text.push(b'\n');
        }
    }

    /// Hands all records to `sieve` as rows.
    pub fn parse(&mut self, sieve: &mut dyn Sieve) -> Result<()> {
        if self.text.is_empty() {
            return Ok(());
        }
        let dialect = self.header.dialect;
        self.fields.find(&self.text, 0, dialect);
        if dialect.is_padded {
            self.text = self.fields.unpadded(&self.text);
            self.fields.find(&self.text, 0, Dialect { is_padded: false, ..dialect });
        }
        let is_utf8 = simdutf8::basic::from_utf8(&self.text).is_ok();
        let (mut blanks, mut flaws) = (Vec::new(), Vec::new());
        let is_plain = is_utf8 && self.fields.junk.is_empty() && self.unnamed.is_empty();
        for row in (0..self.fields.rows.len()).filter(|&row| !is_plain || self.is_suspect(row)) {
            if self.is_blank(row) {
                blanks.push(row);
            } else {
                flaws.extend(self.flaw(row, is_utf8));
            }
        }
        let mended = (!is_utf8).then(|| {
            let mend = |chunk: std::str::Utf8Chunk| {
                [chunk.valid().as_bytes(), &b"????"[..chunk.invalid().len()]].concat()
            };
            self.text.utf8_chunks().flat_map(mend).collect::<Vec<u8>>()
        });
        let text = mended.as_ref().unwrap_or(&self.text);
        // SAFETY: `text` was seen to be UTF-8, or has had each invalid byte replaced.
        let columns = self
            .wanted
            .iter()
            .map(|&at| unsafe { column(text, &self.fields, at, dialect, &mut self.values) })
            .collect();
        let options = RecordBatchOptions::new().with_row_count(Some(self.fields.rows.len()));
        let batch = RecordBatch::try_new_with_options(self.schema.clone(), columns, &options)?;
        sieve.take(Parsed {
            batch,
            blanks,
            flaws,
            original: &|row| show_bytes(self.record(row)),
        })?;
        self.text.clear();
        Ok(())
    }

    fn record(&self, row: usize) -> &[u8] {
        let (first, count) = self.fields.rows[row];
        &self.text[self.fields.range(first).start..self.fields.range(first + count - 1).end]
    }

    fn field(&self, row: usize, at: u32) -> Option<&[u8]> {
        let (first, count) = self.fields.rows[row];
        (at < count).then(|| &self.text[self.fields.range(first + at)])
    }

    fn is_empty(&self, field: &[u8]) -> bool {
        field.is_empty() || self.header.dialect.quote.is_some_and(|quote| field == [quote, quote])
    }

    /// Whether a row of sound text may still be blank, ragged or the header.
    fn is_suspect(&self, row: usize) -> bool {
        let (record, count) = (self.record(row), self.fields.rows[row].1 as usize);
        count != self.header.names.len()
            || record.len() < count * 3
            || record.ends_with(&self.header.record)
    }

    /// All its fields are empty, or it is white space that cannot be a row.
    fn is_blank(&self, row: usize) -> bool {
        let count = self.fields.rows[row].1;
        (0..count).all(|at| self.field(row, at).is_some_and(|field| self.is_empty(field)))
            || (count as usize != self.header.names.len()
                && self.record(row).trim_ascii().is_empty())
    }

    fn flaw(&self, row: usize, is_utf8: bool) -> Option<Flaw> {
        let Header { names, key, .. } = self.header;
        let (record, (first, count)) = (self.record(row), self.fields.rows[row]);
        let bytes = self.fields.range(first).start..self.fields.range(first + count - 1).end;
        let junk = &self.fields.junk
            [self.fields.junk.partition_point(|&at| (at as usize) < bytes.start)..];
        let has_junk = junk.first().is_some_and(|&at| (at as usize) < bytes.end);
        // Spreadsheets pad some lines with separators, and not others.
        let is_ragged = count as usize != names.len()
            && names.get(count as usize..).is_none_or(|rest| rest.iter().any(|n| !n.is_empty()));
        let has_value =
            |at: &&u32| self.field(row, **at).is_some_and(|field| !self.is_empty(field));

        let (cause, problem) = if !is_utf8 && std::str::from_utf8(record).is_err() {
            (Cause::Encoding, invalid_bytes(record, self.header.encoding.as_deref()))
        } else if has_junk {
            (Cause::Malformed, "text follows a closing quote; a quote within quotes is written twice, or say --quote none".into())
        } else if is_ragged {
            (
                Cause::Ragged,
                format!(
                    "the row has {count} {}, not {}",
                    if count == 1 { "field" } else { "fields" },
                    names.len()
                ),
            )
        } else if let Some(at) = self.unnamed.iter().find(has_value) {
            (
                Cause::Malformed,
                format!(
                    "column {} has a value, but no name in the header; name all with --columns",
                    at + 1
                ),
            )
        } else if names.len() > 1
            && record.strip_prefix("\u{feff}".as_bytes()).unwrap_or(record) == self.header.record
        {
            (
                Cause::Malformed,
                "the header is here again; if files were joined, give them as parts instead".into(),
            )
        } else {
            return None;
        };
        // Where fields may have shifted, only those before the shift are known, and a record that
        // may have swallowed another hides that one's key.
        let may_hide_a_row = record.contains(&b'\n')
            || record.contains(&b'\r')
            || count as usize + 1 >= 2 * names.len().max(3);
        let leads = key.iter().all(|&at| (at as usize) < key.len()) && key.len() < count as usize;
        let is_in_place = !(has_junk || is_ragged) || (leads && !may_hide_a_row);
        let is_whole = |&at: &u32| {
            let is_before_junk =
                !has_junk || self.fields.range(first + at.min(count - 1)).end < junk[0] as usize;
            is_before_junk
                && self.field(row, at).is_none_or(|field| std::str::from_utf8(field).is_ok())
        };
        Some(Flaw { row, cause, problem, key_is_sound: is_in_place && key.iter().all(is_whole) })
    }
}

/// The value of a field.
pub(super) fn unquote(field: &[u8], dialect: Dialect) -> Vec<u8> {
    let mut value = field.to_vec();
    if dialect.quote.is_some() && field.first() == dialect.quote.as_ref() {
        let length = put_unquoted(field, dialect, &mut value);
        value.truncate(length);
    }
    value
}

/// Writes the value of a field that starts with a quote, and returns its length.
#[inline(never)]
fn put_unquoted(field: &[u8], dialect: Dialect, out: &mut [u8]) -> usize {
    let (mut length, mut is_dropped) = (0, false);
    for &byte in &field[1..] {
        is_dropped = Some(byte) == dialect.quote && !is_dropped;
        out[length] = byte;
        length += usize::from(!is_dropped);
    }
    length
}

/// Apart, so that the compiler does not merge the copy of a stride into this one.
#[inline(never)]
fn put(value: &[u8], out: &mut [u8]) {
    out[..value.len()].copy_from_slice(value);
}

/// Field number `at` of each row. An empty or absent one is NULL.
///
/// # Safety
///
/// `fields` must have been found in `text`, and the part of it that they cover must be UTF-8.
pub(super) unsafe fn column(
    text: &[u8],
    fields: &Fields,
    at: u32,
    dialect: Dialect,
    values: &mut Vec<u8>,
) -> ArrayRef {
    // One column is at most all of the text. Gathering it here saves a pass to measure it.
    values.resize(values.len().max(text.len() + STRIDE), 0);
    let (values, mut end) = (&mut values[..], 0);
    let (starts, quote) = (fields.starts(), dialect.quote.map_or(u16::MAX, u16::from));
    let may_have_quotes = fields.has_escapes || !fields.junk.is_empty();
    let mut offsets = vec![0; fields.rows.len() + 1];
    for (&(first, count), offset) in fields.rows.iter().zip(&mut offsets[1..]) {
        if let (true, Some(&[start, next])) =
            (at < count, starts[(first + at.min(count)) as usize..].first_chunk())
        {
            let (mut field, mut length) = (&text[start as usize..], (next - start - 1) as usize);
            // An empty field starts with the separator that ends it, never with a quote.
            if u16::from(field[0]) == quote {
                if may_have_quotes && field[1..length - 1].contains(&field[0]) {
                    end += put_unquoted(&field[..length], dialect, &mut values[end..]);
                    *offset = end as i32;
                    continue;
                }
                (field, length) = (&field[1..], length - 2);
            }
            match field.first_chunk::<STRIDE>() {
                Some(stride) if length <= STRIDE => {
                    values[end..end + STRIDE].copy_from_slice(stride)
                }
                _ => put(&field[..length], &mut values[end..]),
            }
            end += length;
        }
        *offset = end as i32;
    }
    let values = values[..end].to_vec();
    let present =
        BooleanBuffer::collect_bool(fields.rows.len(), |row| offsets[row] != offsets[row + 1]);
    let nulls = Some(NullBuffer::new(present)).filter(|nulls| nulls.null_count() > 0);
    // SAFETY: the offsets rise from zero to the length of the values. Each value is UTF-8, as it
    // was cut from UTF-8 at ASCII bytes and has lost only quotes, which are ASCII.
    Arc::new(unsafe {
        StringArray::new_unchecked(
            OffsetBuffer::new_unchecked(offsets.into()),
            values.into(),
            nulls,
        )
    })
}
