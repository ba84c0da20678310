//! Candidates: parsed rows, reduced to what the index needs, until their fate is known.

use std::sync::atomic::{AtomicBool, AtomicU8, Ordering::Relaxed};

use arrow::array::ArrayRef;
use rayon::prelude::*;

use super::Op;
use super::held::Payload;
use crate::index::{Parked, Positions};
use crate::{Error, Result};

/// What a row says about its key.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Intent {
    /// It has these values.
    Present,
    /// It is deleted.
    Delete,
    /// Only that it exists: the row is quarantined.
    Spare,
    /// Nothing: the row is quarantined and its key cannot be read.
    Unreadable,
    /// Nothing: the row is blank.
    Blank,
}

/// What becomes of a candidate.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Fate {
    Dropped,
    /// Same values, other bytes: only its slot is replaced.
    Refreshed,
    Inserted,
    Updated,
    Overwritten,
}

impl Fate {
    const ALL: [Self; 5] =
        [Self::Dropped, Self::Refreshed, Self::Inserted, Self::Updated, Self::Overwritten];

    pub fn op(self) -> Option<Op> {
        match self {
            Self::Dropped | Self::Refreshed => None,
            Self::Inserted => Some(Op::Insert),
            Self::Updated => Some(Op::Update),
            Self::Overwritten => Some(Op::Overwrite),
        }
    }
}

/// The rows of one parsed batch.
pub(super) struct Block {
    pub slots: Parked,
    /// 64 bits of hash of each key, the low half being its tag. They spare recalling slots from disk.
    pub hashes: Vec<u64>,
    pub positions: Positions,
    /// Empty if the index is, as no row can be unchanged then.
    pub sizes: Vec<u32>,
    /// The segment of each row's neighbours, or `u32::MAX`. It ends with the last that has any.
    pub homes: Vec<u32>,
    pub intents: Vec<Intent>,
    /// Each is `Inserted` until the index or a rival says otherwise.
    pub fates: Vec<AtomicU8>,
    /// Whether all still are, as in nearly every block of a first load.
    pub is_all_inserted: AtomicBool,
    /// The column of `--on-duplicate max:COL`.
    pub ranks: Option<ArrayRef>,
    pub payload: Payload,
}

impl Block {
    pub fn len(&self) -> usize {
        self.hashes.len()
    }

    pub fn fate(&self, row: usize) -> Fate {
        Fate::ALL[usize::from(self.fates[row].load(Relaxed))]
    }

    pub fn set_fate(&self, row: usize, fate: Fate) {
        self.fates[row].store(fate as u8, Relaxed);
        if self.is_all_inserted.load(Relaxed) {
            self.is_all_inserted.store(false, Relaxed);
        }
    }

    pub fn dropped(&self) -> impl Iterator<Item = usize> {
        let rows = if self.is_all_inserted.load(Relaxed) { 0 } else { self.len() };
        (0..rows).filter(|&row| self.fate(row) == Fate::Dropped)
    }

    /// Rows that are not blank.
    pub fn records(&self) -> u64 {
        self.intents.iter().filter(|&&intent| intent != Intent::Blank).count() as u64
    }
}

/// A candidate's number among all of a run's.
pub(super) type Candidate = u32;

/// All blocks, in the order of the source.
pub(super) struct Blocks {
    pub blocks: Vec<Block>,
    /// The number of each block's first candidate.
    pub starts: Vec<Candidate>,
    pub candidates: usize,
}

impl Blocks {
    pub fn new(mut blocks: Vec<Block>) -> Result<Self> {
        blocks.sort_unstable_by_key(|block| block.positions.get(0));
        let (mut starts, mut candidates) = (Vec::new(), 0);
        for block in &blocks {
            starts.push(candidates as Candidate);
            candidates += block.len();
        }
        if candidates >= Candidate::MAX as usize {
            return Err(Error::Usage(
                "one run takes at most 4 billion changed rows; send them in parts, with --scope"
                    .into(),
            ));
        }
        Ok(Self { blocks, starts, candidates })
    }

    /// A candidate's block, by number, and its row in it.
    pub fn locate(&self, candidate: Candidate) -> (usize, usize) {
        let block = self.starts.partition_point(|&start| start <= candidate) - 1;
        (block, (candidate - self.starts[block]) as usize)
    }

    pub fn get(&self, candidate: Candidate) -> (&Block, usize) {
        let (block, row) = self.locate(candidate);
        (&self.blocks[block], row)
    }

    pub fn hash(&self, candidate: Candidate) -> u64 {
        let (block, row) = self.get(candidate);
        block.hashes[row]
    }

    pub fn key(&self, candidate: Candidate) -> Result<&[u8]> {
        let (block, row) = self.get(candidate);
        Ok(block.slots.get()?.keys.get(row))
    }

    pub fn inserted(&self) -> u64 {
        let count = |block: &Block| match block.is_all_inserted.load(Relaxed) {
            true => block.len(),
            false => (0..block.len()).filter(|&row| block.fate(row) == Fate::Inserted).count(),
        };
        self.blocks.par_iter().map(count).sum::<usize>() as u64
    }

    pub fn changed_bytes(&self) -> u64 {
        let bytes = |block: &Block| -> u64 {
            let changed =
                block.sizes.iter().enumerate().filter(|(row, _)| block.fate(*row).op().is_some());
            changed.map(|(_, &size)| u64::from(size)).sum()
        };
        self.blocks.par_iter().map(bytes).sum()
    }
}
