//! The distinct values of a text column, if there are few.

use arrow::array::{Array, StringArray};
use rowprint_core::hash::hash64;

/// With more distinct values than this, a dictionary costs more time than it saves space.
const MOST_VALUES: usize = 8192;
/// If nearly all of this many first values are distinct, there will be too many.
const SAMPLE: usize = 1024;
const BUCKETS: usize = 4 * MOST_VALUES;
/// A value's first bytes are read whole and masked, whatever its length.
const HEAD: usize = 32;

pub(super) struct Dictionary {
    /// The values in Parquet's plain encoding: each after its length.
    pub page: Vec<u8>,
    /// The number of each value that is not NULL.
    pub indices: Vec<u32>,
    entries: Vec<Entry>,
    /// An entry's number plus one, or zero.
    buckets: Vec<u16>,
}

struct Entry {
    head: [u64; HEAD / 8],
    length: usize,
    start: usize,
}

impl Dictionary {
    /// That of a column with `count` values that are not NULL.
    pub fn of(arrays: &[&StringArray], count: usize) -> Option<Self> {
        let mut dictionary = Self {
            page: Vec::new(),
            indices: Vec::new(),
            entries: Vec::new(),
            buckets: vec![0; BUCKETS],
        };
        let mut indices = Vec::with_capacity(count);
        for array in arrays {
            match array.nulls() {
                Some(nulls) => dictionary.add_rows(array, nulls.valid_indices(), &mut indices)?,
                None => dictionary.add_rows(array, 0..array.len(), &mut indices)?,
            }
        }
        (count > 0 && dictionary.len() * 2 <= count + 1).then_some(Self { indices, ..dictionary })
    }

    fn add_rows(
        &mut self,
        array: &StringArray,
        rows: impl Iterator<Item = usize>,
        indices: &mut Vec<u32>,
    ) -> Option<()> {
        let (bytes, offsets) = (array.value_data(), array.value_offsets());
        for row in rows {
            let (start, end) = (offsets[row] as usize, offsets[row + 1] as usize);
            indices.push(self.number(&bytes[start..], end - start, indices.len())?);
        }
        Some(())
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn values(&self) -> impl Iterator<Item = &[u8]> {
        self.entries.iter().map(|entry| &self.page[entry.start..][..entry.length])
    }

    /// The number of the value `bytes[..length]`, which comes after `seen` others.
    #[inline(always)]
    fn number(&mut self, bytes: &[u8], length: usize, seen: usize) -> Option<u32> {
        let head = head_of(bytes, length);
        let fold = |a: u64, b: u64| {
            let product =
                u128::from(a ^ 0x243f_6a88_85a3_08d3) * u128::from(b ^ 0x1319_8a2e_0370_7345);
            (product >> 64) as u64 ^ product as u64
        };
        let hash = if length > HEAD {
            hash64(0, &bytes[..length])
        } else {
            fold(head[0], head[1]).wrapping_add(fold(head[2], !head[3]))
        };
        let mut bucket = hash as usize % BUCKETS;
        while let Some(number) = self.buckets[bucket].checked_sub(1) {
            let entry = &self.entries[usize::from(number)];
            let differs = (0..HEAD / 8)
                .fold((entry.length ^ length) as u64, |any, at| any | (entry.head[at] ^ head[at]));
            if differs == 0
                && (length <= HEAD || self.page[entry.start..][..length] == bytes[..length])
            {
                return Some(number.into());
            }
            bucket = (bucket + 1) % BUCKETS;
        }
        self.add(bucket, head, &bytes[..length], seen)
    }

    #[inline(never)]
    fn add(
        &mut self,
        bucket: usize,
        head: [u64; HEAD / 8],
        value: &[u8],
        seen: usize,
    ) -> Option<u32> {
        let number = self.entries.len();
        if number == MOST_VALUES || (number == SAMPLE && seen < SAMPLE + SAMPLE / 32) {
            return None;
        }
        self.page.extend_from_slice(&(value.len() as u32).to_le_bytes());
        self.entries.push(Entry { head, length: value.len(), start: self.page.len() });
        self.page.extend_from_slice(value);
        self.buckets[bucket] = number as u16 + 1;
        Some(number as u32)
    }
}

/// The first bytes of `bytes[..length]`, then zeros.
#[inline(always)]
fn head_of(bytes: &[u8], length: usize) -> [u64; HEAD / 8] {
    const MASKS: [[u8; HEAD]; 2] = [[0xff; HEAD], [0; HEAD]];
    let mask: [u64; HEAD / 8] =
        bytemuck::pod_read_unaligned(&MASKS.as_flattened()[HEAD - length.min(HEAD)..][..HEAD]);
    let mut padded = [0; HEAD];
    let head = bytes.first_chunk().unwrap_or_else(|| pad(bytes, &mut padded));
    let words: [u64; HEAD / 8] = bytemuck::cast(*head);
    std::array::from_fn(|at| words[at] & mask[at])
}

#[cold]
#[inline(never)]
fn pad<'a>(bytes: &[u8], padded: &'a mut [u8; HEAD]) -> &'a [u8; HEAD] {
    padded[..bytes.len()].copy_from_slice(bytes);
    padded
}
