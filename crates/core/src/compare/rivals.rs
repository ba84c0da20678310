//! Several rows with one key: repeats collapse, and a rule or a refusal settles the rest.

use std::cmp::Ordering;

use arrow::array::make_comparator;
use arrow::compute::SortOptions;

use super::Counts;
use super::block::{Blocks, Candidate, Fate, Intent};
use crate::Result;
use crate::index::{Digest, Sightings};
use crate::settings::OnDuplicate;

/// Equal rows that claim a key.
#[derive(Clone, Copy)]
pub(super) struct Rival {
    /// `None` for the record that the index knew, which was not parsed.
    pub candidate: Option<Candidate>,
    /// `None` for a row that deletes the key.
    pub digest: Option<Digest>,
    pub seen: Sightings,
}

/// Two rows with one key and other values.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Conflict {
    pub second: u64,
    pub first: u64,
    pub key: Vec<u8>,
}

/// Decides between rivals, and keeps count.
pub(super) struct Judge<'a> {
    blocks: &'a Blocks,
    rule: &'a OnDuplicate,
    rivals: Vec<Rival>,
    pub counts: Counts,
    pub conflicts: u64,
    pub first_conflict: Option<Conflict>,
}

impl<'a> Judge<'a> {
    pub fn new(blocks: &'a Blocks, rule: &'a OnDuplicate) -> Self {
        Self {
            blocks,
            rule,
            rivals: Vec::new(),
            counts: Counts::default(),
            conflicts: 0,
            first_conflict: None,
        }
    }

    pub fn absorb(&mut self, other: Self) {
        self.counts += other.counts;
        self.conflicts += other.conflicts;
        self.first_conflict =
            self.first_conflict.take().into_iter().chain(other.first_conflict).min();
    }

    /// The row that counts for `key`, if any says what its values are. The others are dropped.
    pub fn choose(
        &mut self,
        key: &[u8],
        members: impl Iterator<Item = Candidate>,
        unparsed: Option<Rival>,
    ) -> Result<Option<Rival>> {
        self.rivals.clear();
        self.rivals.extend(unparsed);
        for candidate in members {
            let (block, row) = self.blocks.get(candidate);
            let digest = match block.intents[row] {
                Intent::Present => Some(block.slots.get()?.digest(row)),
                Intent::Delete => None,
                _ => continue,
            };
            let position = block.positions.get(row);
            let seen = Sightings { first: position, last: position, count: 1 };
            self.rivals.push(Rival { candidate: Some(candidate), digest, seen });
        }
        if let [only] = self.rivals[..] {
            self.counts.repeated += only.seen.count - 1;
            return Ok(Some(only));
        }
        self.rivals.sort_unstable_by_key(|rival| rival.seen.first);
        let Some(&first) = self.rivals.first() else { return Ok(None) };
        let (winner, against) = match self.rule {
            OnDuplicate::Refuse => {
                (first, self.rivals.iter().find(|rival| rival.digest != first.digest).copied())
            }
            OnDuplicate::First => (first, None),
            OnDuplicate::Last => {
                (*self.rivals.iter().max_by_key(|rival| rival.seen.last).unwrap_or(&first), None)
            }
            OnDuplicate::Max(_) => self.greatest(first)?,
        };
        if let Some(against) = against {
            let conflict = Conflict {
                first: winner.seen.first,
                second: against.seen.first,
                key: key.to_vec(),
            };
            self.conflicts += 1;
            self.first_conflict = self.first_conflict.take().into_iter().chain([conflict]).min();
        }
        for rival in &self.rivals {
            let is_equal = rival.digest == winner.digest;
            *if is_equal { &mut self.counts.repeated } else { &mut self.counts.superseded } +=
                rival.seen.count;
            if let Some(loser) = rival.candidate.filter(|_| rival.candidate != winner.candidate) {
                let (block, row) = self.blocks.get(loser);
                block.set_fate(row, Fate::Dropped);
            }
        }
        self.counts.repeated -= 1;
        Ok(Some(winner))
    }

    /// The first rival of the greatest rank, and one with that rank and other values.
    fn greatest(&self, first: Rival) -> Result<(Rival, Option<Rival>)> {
        let rank = |rival: &Rival| {
            let (block, row) = self.blocks.get(rival.candidate?);
            Some((block.ranks.as_ref()?, row))
        };
        let (mut winner, mut tie) = (first, None);
        for rival in &self.rivals[1..] {
            let Some(((ours, row), (theirs, their_row))) = rank(rival).zip(rank(&winner)) else {
                continue;
            };
            match make_comparator(ours, theirs, SortOptions::default())?(row, their_row) {
                Ordering::Greater => (winner, tie) = (*rival, None),
                Ordering::Equal if rival.digest != winner.digest => tie = tie.or(Some(*rival)),
                _ => {}
            }
        }
        Ok((winner, tie))
    }
}
