//! A row's hash as a sum over its columns, so that each column is hashed in one tight loop.
//!
//! Each value becomes a *cell* of 128 bits: itself if it fits, else its XXH3. A cell is mixed
//! twice, as XXH3 mixes 16 bytes, under two random keys that belong to its column, and each result
//! is added to one of two 64-bit sums. The keys of a column are independent of all others, so
//! values cannot trade places or cancel out. NULL adds nothing; zero and `''` are cells like any
//! other. Fingerprints are stored: a change here costs every table one run without the shortcut.

use arrow::array::{
    Array, ArrayData, ArrayRef, AsArray, GenericByteArray, GenericByteViewArray,
    downcast_dictionary_array, downcast_primitive_array,
};
use arrow::buffer::NullBuffer;
use arrow::datatypes::{ArrowNativeType, ByteArrayType, ByteViewType, DataType};
use rowprint_core::hash::{hash64, hash128};

/// The longest bytes that are their own cell, which is then laid out as Arrow's view of them.
const INLINE: usize = 12;

/// What is known of a row so far.
#[derive(Clone, Copy, Default)]
pub(super) struct Tally {
    pub sums: [u64; 2],
    pub size: usize,
}

impl Tally {
    pub fn of_size(size: usize) -> Self {
        Self { sums: [0; 2], size }
    }

    #[inline(always)]
    fn add(&mut self, other: Self) {
        self.sums = [0, 1].map(|at| self.sums[at].wrapping_add(other.sums[at]));
        self.size += other.size;
    }
}

/// Adds one column to the tallies of its rows.
pub(super) struct ColumnHasher {
    keys: Keys,
    /// The last dictionary, and what each entry adds. Holding it keeps its address from being reused.
    dictionary: Option<(ArrayData, Vec<Tally>)>,
}

impl ColumnHasher {
    /// `label` tells the column from all others.
    pub fn new(seed: u64, label: &str) -> Self {
        let seed = hash64(seed, label.as_bytes());
        let key = |number: u8| hash64(seed, &[number]);
        let keys = Keys { seed, mixing: [[key(0), key(1)], [key(2), key(3)]] };
        Self { keys, dictionary: None }
    }

    /// Whether arrays of this type can be added. Others must first be made plain.
    pub fn takes(kind: &DataType) -> bool {
        let values = if let DataType::Dictionary(_, values) = kind { values } else { kind };
        !values.is_nested()
            && !matches!(values, DataType::Dictionary(..) | DataType::RunEndEncoded(..))
    }

    pub fn add(&mut self, values: &ArrayRef, tallies: &mut [Tally]) {
        let values = values.as_ref();
        downcast_dictionary_array! {
            values => {
                let (entries, keys) = (self.entries(values.values()), values.keys().values());
                add_each(tallies, values.nulls(), |row| entries[keys[row].as_usize()]);
            }
            _ => self.keys.add(values, tallies),
        }
    }

    /// Adds values whose sizes the tallies already have.
    pub fn add_weighed(&mut self, values: &ArrayRef, tallies: &mut [Tally]) {
        let mut alone = vec![Tally::default(); tallies.len()];
        self.add(values, &mut alone);
        tallies
            .iter_mut()
            .zip(alone)
            .for_each(|(tally, more)| tally.add(Tally { size: 0, ..more }));
    }

    fn entries(&mut self, dictionary: &ArrayRef) -> &[Tally] {
        let data = dictionary.to_data();
        self.dictionary.take_if(|(known, _)| !known.ptr_eq(&data));
        let hash = || {
            let mut entries = vec![Tally::default(); dictionary.len()];
            self.keys.add(dictionary, &mut entries);
            (data, entries)
        };
        &self.dictionary.get_or_insert_with(hash).1
    }
}

#[derive(Clone, Copy)]
struct Keys {
    seed: u64,
    mixing: [[u64; 2]; 2],
}

impl Keys {
    fn add(self, values: &dyn Array, tallies: &mut [Tally]) {
        use DataType::*;
        let nulls = values.nulls();
        downcast_primitive_array! {
            values => self.add_fixed(values.values().inner(), nulls, tallies),
            Boolean => {
                let bits = values.as_boolean().values();
                add_each(tallies, nulls, |row| self.cell(bits.value(row).into(), 1));
            }
            Utf8 => self.add_bytes(values.as_string::<i32>(), tallies),
            LargeUtf8 => self.add_bytes(values.as_string::<i64>(), tallies),
            Binary => self.add_bytes(values.as_binary::<i32>(), tallies),
            LargeBinary => self.add_bytes(values.as_binary::<i64>(), tallies),
            Utf8View => self.add_views(values.as_string_view(), tallies),
            BinaryView => self.add_views(values.as_binary_view(), tallies),
            FixedSizeBinary(_) => {
                let values = values.as_fixed_size_binary();
                add_each(tallies, nulls, |row| self.bytes(values.value(row), values.value(row).len()));
            }
            Null => {}
            other => unreachable!("{other} must first be made plain"),
        }
    }

    fn add_fixed(self, bytes: &[u8], nulls: Option<&NullBuffer>, tallies: &mut [Tally]) {
        match bytes.len() / tallies.len().max(1) {
            1 => self.add_cells::<1>(bytes, nulls, tallies),
            2 => self.add_cells::<2>(bytes, nulls, tallies),
            4 => self.add_cells::<4>(bytes, nulls, tallies),
            8 => self.add_cells::<8>(bytes, nulls, tallies),
            16 => self.add_cells::<16>(bytes, nulls, tallies),
            width => add_each(tallies, nulls, |row| self.bytes(&bytes[row * width..], width)),
        }
    }

    fn add_cells<const WIDTH: usize>(
        self,
        bytes: &[u8],
        nulls: Option<&NullBuffer>,
        tallies: &mut [Tally],
    ) {
        let values = &bytes.as_chunks::<WIDTH>().0[..tallies.len()];
        add_each(tallies, nulls, |row| self.cell(widen(&values[row]), WIDTH));
    }

    fn add_bytes<T: ByteArrayType>(self, values: &GenericByteArray<T>, tallies: &mut [Tally]) {
        let (offsets, data) = (values.value_offsets(), values.value_data());
        add_each(tallies, values.nulls(), |row| {
            let (start, end) = (offsets[row].as_usize(), offsets[row + 1].as_usize());
            self.bytes(&data[start..], end - start)
        });
    }

    fn add_views<T: ByteViewType>(self, values: &GenericByteViewArray<T>, tallies: &mut [Tally]) {
        let views: &[u128] = values.views();
        add_each(tallies, values.nulls(), |row| match views[row] as u32 as usize {
            length @ ..=INLINE => self.cell(views[row], length),
            length => self.bytes(values.value(row).as_ref(), length),
        });
    }

    /// The first `length` of `bytes`. What follows lets short values be loaded at once and masked.
    #[inline(always)]
    fn bytes(self, bytes: &[u8], length: usize) -> Tally {
        if length > INLINE {
            return self.cell(hash128(self.seed, &bytes[..length]), length);
        }
        let content = match bytes.first_chunk() {
            Some(&sixteen) => u128::from_le_bytes(sixteen) & ((1 << (length * 8)) - 1),
            None => widen(&bytes[..length]),
        };
        self.cell(content << 32 | length as u128, length)
    }

    #[inline(always)]
    fn cell(self, cell: u128, size: usize) -> Tally {
        let mix = |[low, high]: [u64; 2]| {
            let product = u128::from(cell as u64 ^ low) * u128::from((cell >> 64) as u64 ^ high);
            product as u64 ^ (product >> 64) as u64
        };
        Tally { sums: [mix(self.mixing[0]), mix(self.mixing[1])], size }
    }
}

#[inline(always)]
fn widen(bytes: &[u8]) -> u128 {
    let mut padded = [0; 16];
    padded[..bytes.len()].copy_from_slice(bytes);
    u128::from_le_bytes(padded)
}

/// Adds to the tally of each row that is not NULL.
#[inline(always)]
fn add_each(tallies: &mut [Tally], nulls: Option<&NullBuffer>, value: impl Fn(usize) -> Tally) {
    match nulls.filter(|nulls| nulls.null_count() > 0) {
        Some(nulls) => nulls.valid_indices().for_each(|row| tallies[row].add(value(row))),
        None => tallies.iter_mut().enumerate().for_each(|(row, tally)| tally.add(value(row))),
    }
}
