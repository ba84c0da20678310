//! Where in the source each of some rows is.

use crate::spill::spill_fields;

/// Rising positions, kept as stretches: most rows are on the line after the one before.
#[derive(Debug, Default, Clone)]
pub(crate) struct Positions {
    /// The first row of each stretch, and its position.
    stretches: Vec<[u64; 2]>,
    rows: usize,
}

spill_fields!(Positions: stretches, rows);

impl Positions {
    pub fn len(&self) -> usize {
        self.rows
    }

    #[inline]
    pub fn push(&mut self, position: u64) {
        let row = self.rows as u64;
        if self.stretches.last().is_none_or(|&[start, first]| first + (row - start) != position) {
            self.stretches.push([row, position]);
        }
        self.rows += 1;
    }

    pub fn get(&self, row: usize) -> u64 {
        let row = row as u64;
        let [start, first] = self.stretches[self.stretches.partition_point(|s| s[0] <= row) - 1];
        first + (row - start)
    }

    pub fn to_vec(&self) -> Vec<u64> {
        let mut all = Vec::with_capacity(self.rows);
        let ends = self.stretches.iter().skip(1).map(|next| next[0]).chain([self.rows as u64]);
        for (&[start, first], end) in self.stretches.iter().zip(ends) {
            all.extend(first..first + (end - start));
        }
        all
    }
}
