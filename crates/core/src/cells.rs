//! Several columns of a row as one byte string: how keys are compared and kept.
//!
//! A cell is its length plus one as a varint (0 for NULL), then its canonical text. NULLs at the
//! end are left out, so that a column added later leaves the other rows' bytes as they were.

use arrow::array::{Array, StringArray, StringBuilder};

/// One byte string a row.
#[derive(Debug, Default, Clone)]
pub struct Cells {
    pub(crate) bytes: Vec<u8>,
    pub(crate) ends: Vec<usize>,
}

impl Cells {
    /// Joins columns of canonical text. A column that is `None` is NULL in every row.
    pub fn join(columns: &[Option<StringArray>], rows: usize) -> Self {
        let size = columns.iter().flatten().map(|text| text.value_data().len() + rows).sum();
        let mut cells = Self { bytes: Vec::with_capacity(size), ends: Vec::with_capacity(rows) };
        for row in 0..rows {
            cells.push_joined(columns.iter().map(|column| {
                let text = column.as_ref().filter(|text| text.is_valid(row))?;
                Some(text.value(row).as_bytes())
            }));
        }
        cells
    }

    /// Adds a row made of these cells.
    pub fn push_joined<'a>(&mut self, cells: impl Iterator<Item = Option<&'a [u8]>>) {
        let mut end = self.bytes.len();
        for cell in cells {
            put_varint(&mut self.bytes, cell.map_or(0, |text| text.len() + 1));
            if let Some(text) = cell {
                self.bytes.extend_from_slice(text);
                end = self.bytes.len();
            }
        }
        self.bytes.truncate(end);
        self.ends.push(end);
    }

    /// The reverse of [`Self::join`].
    pub fn split(&self, columns: usize) -> Vec<StringArray> {
        let mut texts: Vec<_> = (0..columns).map(|_| StringBuilder::with_capacity(0, 0)).collect();
        for row in self.iter() {
            for (text, cell) in texts.iter_mut().zip(cells_of(row)) {
                text.append_option(cell.map(String::from_utf8_lossy));
            }
        }
        texts.iter_mut().map(StringBuilder::finish).collect()
    }

    /// Adds a row that is already joined.
    #[inline]
    pub fn push(&mut self, row: &[u8]) {
        self.bytes.extend_from_slice(row);
        self.ends.push(self.bytes.len());
    }

    /// Adds all rows of `other`.
    pub fn append(&mut self, other: &Self) {
        let start = self.bytes.len();
        self.bytes.extend_from_slice(&other.bytes);
        self.ends.extend(other.ends.iter().map(|end| start + end));
    }

    /// The bytes of a row.
    #[inline]
    pub fn get(&self, row: usize) -> &[u8] {
        &self.bytes[row.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[row]]
    }

    /// The bytes of each row.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        (0..self.len()).map(|row| self.get(row))
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }
}

/// The cells of one row, followed by NULLs without end.
pub fn cells_of(mut row: &[u8]) -> impl Iterator<Item = Option<&[u8]>> {
    std::iter::repeat_with(move || {
        let length = take_varint(&mut row)?.checked_sub(1)?;
        row.split_off(..length)
    })
}

/// Appends a number, seven bits to a byte, the lowest first.
#[inline]
pub fn put_varint(bytes: &mut Vec<u8>, mut number: usize) {
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
}

#[inline]
pub(crate) fn take_varint(bytes: &mut &[u8]) -> Option<usize> {
    let mut number = 0;
    for shift in (0..usize::BITS).step_by(7) {
        let byte = *bytes.split_off_first()?;
        number |= usize::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(number);
        }
    }
    None
}
