//! Text from views and dictionaries, copied once into a plain column.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, NullBufferBuilder, StringArray};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::Int32Type;

/// A value up to this long is copied with whatever follows it, which is faster than measuring.
const STRIDE: usize = 32;
/// The longest value that is within its view, after its length.
const INLINE: usize = 12;

/// The values so far.
pub(super) struct Text {
    bytes: Vec<u8>,
    offsets: Vec<i32>,
    nulls: NullBufferBuilder,
}

impl Text {
    pub fn new() -> Self {
        Self { bytes: Vec::new(), offsets: vec![0], nulls: NullBufferBuilder::new(0) }
    }

    /// Adds `rows` of a column, which rise, if it has a layout that Parquet's text is decoded into.
    pub fn add(&mut self, column: &ArrayRef, rows: &[u32]) -> Option<()> {
        if let Some(views) = column.as_string_view_opt() {
            let inline: &[u8] = views.views().inner();
            self.extend(column, rows, |row| match views.views()[row] as u32 as usize {
                length @ ..=INLINE => (&inline[row * 16 + 4..], length),
                length => {
                    let [.., buffer, start]: [u32; 4] = bytemuck::cast(views.views()[row]);
                    (&views.data_buffers()[buffer as usize][start as usize..], length)
                }
            });
        } else {
            let dictionary = column.as_dictionary_opt::<Int32Type>()?;
            let (keys, values) =
                (dictionary.keys().values(), dictionary.values().as_string_opt::<i32>()?);
            let (bytes, offsets) = (values.value_data(), values.value_offsets());
            self.extend(column, rows, |row| {
                let ends = &offsets[keys[row] as usize..][..2];
                (&bytes[ends[0] as usize..], (ends[1] - ends[0]) as usize)
            });
        }
        Some(())
    }

    /// A value is the start of a slice, and a length.
    #[inline(always)]
    fn extend<'a>(
        &mut self,
        column: &dyn Array,
        rows: &[u32],
        value: impl Fn(usize) -> (&'a [u8], usize),
    ) {
        let nulls = column.logical_nulls();
        let is_valid = |row: u32| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row as usize));
        match &nulls {
            None => self.nulls.append_n_non_nulls(rows.len()),
            Some(nulls) if rows.len() == nulls.len() => self.nulls.append_buffer(nulls),
            Some(_) => rows.iter().for_each(|&row| self.nulls.append(is_valid(row))),
        }
        let bytes = &mut self.bytes;
        self.offsets.extend(rows.iter().map(|&row| {
            if is_valid(row) {
                let (rest, length) = value(row as usize);
                let end = bytes.len() + length;
                match rest.first_chunk::<STRIDE>() {
                    Some(stride) if length <= STRIDE => bytes.extend_from_slice(stride),
                    _ => put(bytes, &rest[..length]),
                }
                bytes.truncate(end);
            }
            bytes.len() as i32
        }));
    }

    /// Takes all values, if there are any. Its room stays for the next.
    pub fn take(&mut self) -> Option<ArrayRef> {
        if self.nulls.is_empty() {
            return None;
        }
        let (offsets, bytes) = (self.offsets.clone(), self.bytes.clone());
        self.offsets.truncate(1);
        self.bytes.clear();
        // SAFETY: the offsets rise from zero to the length of the bytes, which a pile keeps far below
        // 2 GiB, and between each two is a whole value of a column of text.
        Some(Arc::new(unsafe {
            let offsets = OffsetBuffer::new_unchecked(offsets.into());
            StringArray::new_unchecked(offsets, bytes.into(), self.nulls.finish())
        }))
    }
}

/// Apart, so that the compiler does not merge the copy of a stride into this one.
#[inline(never)]
fn put(bytes: &mut Vec<u8>, value: &[u8]) {
    bytes.extend_from_slice(value);
}
