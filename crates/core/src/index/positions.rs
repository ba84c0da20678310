//! Where in the source each of some rows is.

/// Rising positions, kept as stretches: most rows are on the line after the one before.
#[derive(Debug, Default)]
pub(crate) struct Positions {
    /// The first row of each stretch, and its position.
    stretches: Vec<(usize, u64)>,
    rows: usize,
}

impl Positions {
    pub fn len(&self) -> usize {
        self.rows
    }

    #[inline]
    pub fn push(&mut self, position: u64) {
        if self
            .stretches
            .last()
            .is_none_or(|&(row, first)| first + (self.rows - row) as u64 != position)
        {
            self.stretches.push((self.rows, position));
        }
        self.rows += 1;
    }

    pub fn get(&self, row: usize) -> u64 {
        let (first_row, first) =
            self.stretches[self.stretches.partition_point(|stretch| stretch.0 <= row) - 1];
        first + (row - first_row) as u64
    }

    pub fn append_to(&self, all: &mut Vec<u64>) {
        let ends = self.stretches.iter().skip(1).map(|stretch| stretch.0).chain([self.rows]);
        for (&(row, first), end) in self.stretches.iter().zip(ends) {
            all.extend(first..first + (end - row) as u64);
        }
    }
}
