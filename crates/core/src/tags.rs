//! A set of tags that may hold a few too many: a Bloom filter with each tag's bits in one word.

use std::hint::black_box;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Words that are fetched from memory together.
const BURST: usize = 64;

/// Threads can add to it together.
pub struct Tags(Vec<AtomicU64>);

impl Tags {
    /// For `count` tags, in at most `budget` bytes.
    pub fn new(count: usize, budget: usize) -> Self {
        // While it fits a core's cache it can be roomy, and let fewer slots of the index through.
        let words = (count / 4).max(count.min(1 << 15)).min(budget / 8).max(1);
        Self((0..words).map(|_| AtomicU64::new(0)).collect())
    }

    #[inline]
    fn place(&self, tag: u32) -> (&AtomicU64, u64) {
        let word = &self.0[((u64::from(tag) * self.0.len() as u64) >> 32) as usize];
        let mixed = tag.wrapping_mul(0x9e37_79b1);
        (word, 1 << (mixed >> 26) | 1 << (mixed >> 20 & 63) | 1 << (mixed >> 14 & 63))
    }

    /// Adds `tags`, and calls `again` with each that seems to have been there.
    pub fn add(&self, tags: &[u32], mut again: impl FnMut(u32)) {
        for burst in tags.chunks(BURST) {
            // Plain loads overlap, where atomic writes would each wait for memory.
            black_box(burst.iter().fold(0, |all, &tag| all ^ self.place(tag).0.load(Relaxed)));
            for &tag in burst {
                let (word, bits) = self.place(tag);
                if word.load(Relaxed) & bits == bits || word.fetch_or(bits, Relaxed) & bits == bits
                {
                    again(tag);
                }
            }
        }
    }

    /// Appends the number of each of `tags` that it has, counted from `first`.
    pub fn sift(&self, tags: &[u32], first: usize, hits: &mut Vec<usize>) {
        let mut passed = [0; 256];
        for (tags, first) in tags.chunks(passed.len()).zip((first..).step_by(passed.len())) {
            let mut count = 0;
            // Without a branch, so that the loads overlap.
            for (at, &tag) in tags.iter().enumerate() {
                let (word, bits) = self.place(tag);
                passed[count % 256] = first + at;
                count += usize::from(word.load(Relaxed) & bits == bits);
            }
            hits.extend_from_slice(&passed[..count]);
        }
    }
}
