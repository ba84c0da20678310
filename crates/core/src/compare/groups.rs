//! Candidates by key: which share one, and whether any has the key of a given slot.

use rayon::prelude::*;

use super::block::{Blocks, Candidate, Intent};
use crate::Result;
use crate::index::Bits;

/// Candidates in a partition, whose table should fit in a core's cache.
const PARTITION: usize = 16 << 10;

/// The first candidate of each key is its *leader*; any others are its followers.
pub(super) struct Groups<'a> {
    blocks: &'a Blocks,
    /// Hash tables of leaders, chosen by a tag's high bits. An entry is the tag in the high half
    /// and the candidate's number plus one in the low half.
    tables: Vec<Vec<u64>>,
    /// Has the low bits of every candidate's tag. Nearly all of the index stops here.
    filter: Bits,
    filter_mask: usize,
    /// Leader and follower, sorted.
    pub followers: Vec<(Candidate, Candidate)>,
}

impl<'a> Groups<'a> {
    /// Groups all candidates that have a key. [`Self::leaders`] works only if `is_searched`.
    pub fn new(blocks: &'a Blocks, is_searched: bool) -> Result<Self> {
        let partitions = blocks.candidates.div_ceil(PARTITION).clamp(1, 4096);
        let numbered: Vec<_> = blocks.blocks.iter().zip(&blocks.starts).collect();
        let share = numbered.len().div_ceil(rayon::current_num_threads()).max(1);
        let scatter = |share: &[(&super::block::Block, &Candidate)]| {
            let expected = share.iter().map(|(block, _)| block.len()).sum::<usize>() / partitions;
            let mut entries: Vec<_> =
                (0..partitions).map(|_| Vec::with_capacity(expected * 9 / 8)).collect();
            for (block, start) in share {
                for ((tag, intent), candidate) in
                    block.hashes.iter().map(|&hash| hash as u32).zip(&block.intents).zip(**start..)
                {
                    if !matches!(intent, Intent::Blank | Intent::Unreadable) {
                        entries[partition(tag, partitions)]
                            .push(u64::from(tag) << 32 | u64::from(candidate + 1));
                    }
                }
            }
            entries
        };
        let scattered: Vec<Vec<Vec<u64>>> = numbered.par_chunks(share).map(scatter).collect();

        let build = |at: usize| {
            let count: usize = scattered.iter().map(|entries| entries[at].len()).sum();
            let (mut table, mut followers) = (vec![0; (count * 2).next_power_of_two()], Vec::new());
            for &entry in scattered.iter().flat_map(|entries| &entries[at]) {
                let (tag, candidate) = split(entry);
                let alike = same_tag(&table, tag)
                    .filter(|&other| blocks.hash(other) == blocks.hash(candidate));
                let leader = first_with_key(blocks, alike, || blocks.key(candidate))?;
                match leader {
                    Some(leader) => followers.push((leader, candidate)),
                    None => {
                        let mut bucket = tag as usize & (table.len() - 1);
                        while table[bucket] != 0 {
                            bucket = (bucket + 1) & (table.len() - 1);
                        }
                        table[bucket] = entry;
                    }
                }
            }
            Ok((if is_searched { table } else { Vec::new() }, followers))
        };
        let (tables, followers): (Vec<_>, Vec<Vec<_>>) =
            (0..partitions).into_par_iter().map(build).collect::<Result<_>>()?;
        let mut followers = followers.concat();
        followers.par_sort_unstable();

        let searched = if is_searched { &blocks.blocks[..] } else { &[] };
        let filter_bits =
            (searched.iter().map(|block| block.len()).sum::<usize>() * 32).clamp(64, 1 << 28);
        let filter_mask = filter_bits.next_power_of_two() - 1;
        let mut filter = Bits::new(filter_mask + 1);
        for &hash in searched.iter().flat_map(|block| &block.hashes) {
            filter.set(hash as usize & filter_mask);
        }
        Ok(Self { blocks, tables, filter, filter_mask, followers })
    }

    /// Appends the number of each of `tags`, counted from `first`, that some leader has.
    pub fn sift(&self, tags: &[u32], first: usize, hits: &mut Vec<usize>) {
        // Without a branch, so that the loads overlap.
        let mut passed = [0; 256];
        for (tags, first) in tags.chunks(passed.len()).zip((first..).step_by(passed.len())) {
            let mut count = 0;
            for (at, &tag) in tags.iter().enumerate() {
                passed[count % 256] = at;
                count += usize::from(self.filter.has(tag as usize & self.filter_mask));
            }
            let met = passed[..count].iter().filter(|&&at| self.leaders(tags[at]).next().is_some());
            hits.extend(met.map(|at| first + at));
        }
    }

    fn leaders(&self, tag: u32) -> impl Iterator<Item = Candidate> {
        same_tag(&self.tables[partition(tag, self.tables.len())], tag)
    }

    /// The leader of exactly this key.
    pub fn leader(&self, tag: u32, key: &[u8]) -> Result<Option<Candidate>> {
        first_with_key(self.blocks, self.leaders(tag), || Ok(key))
    }

    /// A leader, then its followers.
    pub fn members(&self, leader: Candidate) -> impl Iterator<Item = Candidate> {
        let after = &self.followers[self.followers.partition_point(|pair| pair.0 < leader)..];
        std::iter::once(leader)
            .chain(after.iter().take_while(move |pair| pair.0 == leader).map(|pair| pair.1))
    }
}

fn first_with_key<'k>(
    blocks: &Blocks,
    candidates: impl Iterator<Item = Candidate>,
    key: impl Fn() -> Result<&'k [u8]>,
) -> Result<Option<Candidate>> {
    for candidate in candidates {
        if blocks.key(candidate)? == key()? {
            return Ok(Some(candidate));
        }
    }
    Ok(None)
}

fn partition(tag: u32, partitions: usize) -> usize {
    ((u64::from(tag) * partitions as u64) >> 32) as usize
}

fn split(entry: u64) -> (u32, Candidate) {
    ((entry >> 32) as u32, entry as u32 - 1)
}

fn same_tag(table: &[u64], tag: u32) -> impl Iterator<Item = Candidate> {
    let buckets = (tag as usize..).map(|bucket| table[bucket & (table.len() - 1)]);
    let entries = buckets.take_while(|&entry| entry != 0).map(split);
    entries.filter(move |entry| entry.0 == tag).map(|entry| entry.1)
}
