//! What happened to each key, and when: all that reading needs beyond the row at hand.
//!
//! A stored row does not say when its version ended; the key's next event does. The first run
//! is by far the largest and only inserts, so it can be left out, and a timeline takes 28 bytes
//! for each change since.

use arrow::array::RecordBatch;
use rayon::prelude::*;
use rowprint_core::Result;
use rowprint_core::catalogue::Catalogue;
use rowprint_core::compare::Op;
use rowprint_core::hash::hash128;

use super::stored::{Event, Group};

/// 128 bits of hash, which stand for a key. Two words need less alignment than a `u128`.
pub(crate) type KeyHash = (u64, u64);

pub(crate) fn key_hashes(catalogue: &Catalogue, rows: &RecordBatch) -> Result<Vec<KeyHash>> {
    Ok(catalogue.keys(rows)?.iter().map(|key| key_hash(catalogue, key)).collect())
}

pub(crate) fn key_hash(catalogue: &Catalogue, key: &[u8]) -> KeyHash {
    let hash = hash128(catalogue.seed, key);
    ((hash >> 64) as u64, hash as u64)
}

/// Events by key, then by time.
pub(crate) struct Timeline {
    entries: Vec<(KeyHash, Event)>,
    /// Where the entries of each range of hashes start.
    starts: Vec<u32>,
}

impl Timeline {
    /// Gathers the events that `pick` finds in each group.
    pub fn new(
        groups: impl Iterator<Item = Result<Group>> + Send,
        pick: impl Fn(&Group) -> Result<Vec<(KeyHash, Event)>> + Send + Sync,
    ) -> Result<Self> {
        let picked = groups.par_bridge().map(|group| pick(&group?)).collect::<Result<Vec<_>>>()?;
        let mut entries = Vec::with_capacity(picked.iter().map(Vec::len).sum());
        picked.into_iter().for_each(|events| entries.extend(events));
        entries.par_sort_unstable_by_key(|(key, event)| (*key, event.order()));
        let mut starts = vec![0; entries.len() + 2];
        entries.iter().for_each(|(key, _)| starts[bucket(*key, entries.len()) + 1] += 1);
        (1..starts.len()).for_each(|at| starts[at] += starts[at - 1]);
        Ok(Self { entries, starts })
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// The events of `key` before `event`, and after it.
    pub fn around(
        &self,
        key: KeyHash,
        event: Event,
    ) -> (impl DoubleEndedIterator<Item = Event>, Option<Event>) {
        let at = bucket(key, self.entries.len());
        let near = &self.entries[self.starts[at] as usize..self.starts[at + 1] as usize];
        let (before, after) = near.split_at(
            near.partition_point(|(other, its)| (*other, its.order()) <= (key, event.order())),
        );
        let before = before
            .iter()
            .filter(move |(other, its)| *other == key && *its != event)
            .map(|(_, its)| *its);
        (before, after.first().filter(|(other, _)| *other == key).map(|(_, next)| *next))
    }

    /// A key that is inserted while it is live, or changed while it is not. It takes a timeline
    /// of all runs to tell.
    pub fn first_fault(&self) -> Option<KeyHash> {
        let is_sound = |events: &[(KeyHash, Event)]| {
            let mut is_live = false;
            events.iter().all(|(_, event)| {
                std::mem::replace(&mut is_live, event.op != Op::Delete) != (event.op == Op::Insert)
            })
        };
        self.entries
            .chunk_by(|a, b| a.0 == b.0)
            .find(|events| !is_sound(events))
            .map(|events| events[0].0)
    }
}

fn bucket(key: KeyHash, buckets: usize) -> usize {
    ((u128::from(key.0) * buckets as u128) >> 64) as usize
}
