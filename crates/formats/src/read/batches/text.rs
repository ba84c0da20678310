//! Text from views and dictionaries, copied once into a plain column.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, NullBufferBuilder, StringArray};
use arrow::buffer::OffsetBuffer;
use arrow::datatypes::Int32Type;
use rowprint_core::cells::put;

/// A value up to this long is copied with whatever follows it, which is faster than measuring.
const STRIDE: usize = 32;
/// The longest value that is within its view, after its length.
const INLINE: u32 = 12;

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
            let (inline, buffers) = (views.views().inner().as_slice(), views.data_buffers());
            let views: &[[u32; 4]] = bytemuck::cast_slice(inline);
            let start = |row: usize| match views[row] {
                [..=INLINE, ..] => &inline[row * 16 + 4..],
                [.., buffer, start] => &buffers[buffer as usize][start as usize..],
            };
            self.extend(column, rows, |row| views[row][0] as usize, start);
        } else {
            let dictionary = column.as_dictionary_opt::<Int32Type>()?;
            let values =
                dictionary.values().as_string_opt::<i32>().filter(|all| !all.is_empty())?;
            let (keys, offsets) = (dictionary.keys().values(), values.value_offsets());
            let mut bytes = Cow::Borrowed(values.value_data());
            if bytes.len() < rows.len() {
                // Or few of its values would be followed by a whole stride.
                bytes.to_mut().extend([0; STRIDE]);
            }
            let (bytes, last) = (&*bytes, values.len() - 1);
            // A NULL may have any key.
            let ends = |row: usize| &offsets[(keys[row] as usize).min(last)..][..2];
            let length = |row| (ends(row)[1] - ends(row)[0]) as usize;
            self.extend(column, rows, length, |row| &bytes[ends(row)[0] as usize..]);
        }
        Some(())
    }

    /// A value has a `length`, and is the `start` of a slice.
    #[inline(always)]
    fn extend<'a>(
        &mut self,
        column: &dyn Array,
        rows: &[u32],
        length: impl Fn(usize) -> usize,
        start: impl Fn(usize) -> &'a [u8],
    ) {
        let (first, mut end) = (self.offsets.len() - 1, self.bytes.len());
        let mut push = |length: usize| {
            end += length;
            end as i32
        };
        let lengths = rows.iter().map(|&row| (row as usize, length(row as usize)));
        match column.logical_nulls() {
            None => {
                self.nulls.append_n_non_nulls(rows.len());
                self.offsets.extend(lengths.map(|(_, length)| push(length)));
            }
            Some(nulls) => {
                match rows.len() == nulls.len() {
                    true => self.nulls.append_buffer(&nulls),
                    false => {
                        rows.iter().for_each(|&row| self.nulls.append(nulls.is_valid(row as usize)))
                    }
                }
                let lengths =
                    lengths.map(|(row, length)| length * usize::from(nulls.is_valid(row)));
                self.offsets.extend(lengths.map(push));
            }
        }
        self.bytes.resize(end + STRIDE, 0);
        for (&row, &[from, to]) in rows.iter().zip(self.offsets[first..].array_windows()) {
            let (value, length) = (start(row as usize), (to - from) as usize);
            let out = &mut self.bytes[from as usize..];
            match value.first_chunk::<STRIDE>() {
                Some(stride) if length <= STRIDE => out[..STRIDE].copy_from_slice(stride),
                _ => put(&value[..length], out),
            }
        }
        self.bytes.truncate(end);
    }

    /// Takes all values, if there are any.
    pub fn take(&mut self) -> Option<ArrayRef> {
        if self.nulls.is_empty() {
            return None;
        }
        let Self { bytes, offsets, mut nulls } = std::mem::replace(self, Self::new());
        // SAFETY: the offsets rise from zero to the length of the bytes, which a pile keeps far below
        // 2 GiB, and between each two is a whole value of a column of text.
        Some(Arc::new(unsafe {
            let offsets = OffsetBuffer::new_unchecked(offsets.into());
            StringArray::new_unchecked(offsets, bytes.into(), nulls.finish())
        }))
    }
}
