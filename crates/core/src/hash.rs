//! The private hashes of the index: XXH3, seeded for each table.
//!
//! They are stored, so changing any of them is a change of format.

use arrow::array::{Array, StringArray};
use bytemuck::{Pod, Zeroable};
use twox_hash::{XxHash3_64, XxHash3_128};

/// A fingerprint of a record as it stands in its source: 95 bits of hash and one that is set.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Print([u32; 3]);

impl Print {
    /// The fingerprint of a record that must be parsed. It matches nothing.
    pub const NONE: Self = Self([0; 3]);

    /// Bits that place it in a hash table.
    pub(crate) fn bucket(self) -> u32 {
        self.0[0]
    }

    /// For one record in 128, bits that tell which segment of the index holds it.
    pub(crate) fn anchor(self) -> Option<u32> {
        (self.0[2] as u8 == 1).then_some(self.0[1])
    }
}

impl From<u128> for Print {
    #[inline]
    fn from(hash: u128) -> Self {
        Self([hash as u32, (hash >> 32) as u32, (hash >> 64) as u32 | 1])
    }
}

/// Makes fingerprints that agree only under the same seed and context.
pub struct Printer {
    secret: [u8; 192],
}

impl Printer {
    /// `context` is everything else that decides what a record's bytes mean, such as the header.
    pub fn new(seed: u64, context: &[u8]) -> Self {
        let mut secret = [0; 192];
        let seed = hash64(seed, context);
        for (n, word) in (0u64..).zip(secret.chunks_exact_mut(8)) {
            word.copy_from_slice(&hash64(seed, &n.to_le_bytes()).to_le_bytes());
        }
        Self { secret }
    }

    /// The fingerprint of a record.
    #[inline]
    pub fn print(&self, record: &[u8]) -> Print {
        // The only error is a secret that is too short.
        XxHash3_128::oneshot_with_secret(&self.secret, record).map_or(Print::NONE, Print::from)
    }
}

/// 64 bits of XXH3.
#[inline]
pub fn hash64(seed: u64, bytes: &[u8]) -> u64 {
    XxHash3_64::oneshot_with_seed(seed, bytes)
}

/// 128 bits of XXH3.
#[inline]
pub fn hash128(seed: u64, bytes: &[u8]) -> u128 {
    XxHash3_128::oneshot_with_seed(seed, bytes)
}

/// The checksum of stored bytes.
pub fn checksum(bytes: &[u8]) -> u64 {
    XxHash3_64::oneshot(bytes)
}

/// Adds one column to the value hash of each row.
///
/// Each value is hashed alone, under its column's own seed, so field boundaries cannot shift.
/// A sum ignores the order of columns, and NULL adds nothing, so a new column changes only the
/// rows that have a value in it.
pub(crate) fn add_column(seed: u64, column: usize, text: &StringArray, rows: &mut [u64]) {
    let seed = hash64(seed, &(column as u64).to_le_bytes());
    match text.nulls() {
        Some(nulls) => add_values(seed, text, nulls.valid_indices(), rows),
        None => add_values(seed, text, 0..text.len(), rows),
    }
}

fn add_values(
    seed: u64,
    text: &StringArray,
    present: impl Iterator<Item = usize>,
    rows: &mut [u64],
) {
    let (bytes, offsets) = (text.value_data(), text.value_offsets());
    for row in present {
        let value = &bytes[offsets[row] as usize..offsets[row + 1] as usize];
        rows[row] = rows[row].wrapping_add(hash64(seed, value));
    }
}
