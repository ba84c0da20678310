//! The shortcut: which records are, byte for byte, those that the index last saw?
//!
//! Publishers mostly keep their row order, so a record's slot is nearly always the one after
//! its predecessor's. Failing that it is in the same segment, which has a small hash table.
//! *Anchors*, one record in 128, tell which segments a chunk needs. A shuffled source needs all
//! of them, and gets [one large table](super::shuffled) instead.
//!
//! A record that is not found is parsed and matched by key, so nothing here has to be complete.

use std::collections::{HashMap, VecDeque};
use std::ops::Range;
use std::sync::{Arc, Mutex, Weak};

use bytemuck::{Pod, Zeroable};

use super::shuffled::{Filled, Shuffled};
use super::{Contents, Index};
use crate::hash::Print;
use crate::parallel::lock;
use crate::runtime::Share;
use crate::source::Record;
use crate::spill::{Bins, Shelf, Sorted};
use crate::{Result, Runtime};

/// Rows that come from more segments than this, by turns, are taken to be shuffled.
const MOST_NEAR: usize = 6;
/// That is judged by at least this many anchors, which a chunk of long records lacks.
const RECENT: usize = 24;

/// Slots that follow each other and whose records were seen on lines that do.
#[derive(Debug, Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Stretch {
    pub position: u64,
    pub slot: u32,
    pub length: u32,
}

impl Stretch {
    pub fn slots(&self) -> Range<usize> {
        self.slot as usize..(self.slot + self.length) as usize
    }
}

/// The fingerprints of a segment, and a hash table over them.
struct Table {
    segment: usize,
    /// [`Print::NONE`] for dead slots.
    prints: Vec<Print>,
    /// Zero, or a slot's number plus one under bits of its fingerprint. At most half are taken.
    buckets: Vec<u32>,
}

impl Table {
    fn load(index: &Index, segment: usize, contents: &mut Contents) -> Result<Self> {
        contents.load_prints(index, segment)?;
        let slots = contents.len();
        let mut prints = Vec::with_capacity(slots);
        contents.prints().for_each(|layer| prints.extend_from_slice(layer));
        contents.dead.members().for_each(|slot| prints[slot] = Print::NONE);
        let mut buckets = vec![0; (slots * 2).next_power_of_two()];
        let mask = buckets.len() - 1;
        for (print, place) in prints.iter().zip(1..).filter(|(print, _)| **print != Print::NONE) {
            let mut at = print.bucket() as usize & mask;
            while buckets[at] != 0 {
                at = (at + 1) & mask;
            }
            buckets[at] = print.check() & !mask as u32 | place;
        }
        Ok(Self { segment, prints, buckets })
    }

    #[inline]
    fn find(&self, print: Print) -> Option<usize> {
        let mask = self.buckets.len() - 1;
        let mut at = print.bucket() as usize & mask;
        loop {
            let place = (self.buckets[at] as usize & mask).checked_sub(1)?;
            if (self.buckets[at] ^ print.check()) as usize <= mask && self.prints[place] == print {
                return Some(place);
            }
            at = (at + 1) & mask;
        }
    }
}

/// What the threads of a run share of the index.
pub(crate) struct Lookup<'a> {
    index: &'a Index,
    anchors: HashMap<u32, u32, ahash::RandomState>,
    /// A segment's table lives as long as some thread is near it.
    tables: Vec<Mutex<Weak<Table>>>,
    shuffled: Shuffled<'a>,
    /// By segment.
    seen: Bins<Stretch>,
}

impl<'a> Lookup<'a> {
    pub fn new(index: &'a Index, runtime: &Runtime) -> Self {
        let mut anchors = HashMap::default();
        anchors.reserve(index.segments.iter().map(|segment| segment.anchors.len()).sum());
        for (segment, at) in index.segments.iter().zip(0..) {
            anchors.extend(segment.anchors.iter().map(|&anchor| (anchor, at)));
        }
        Self {
            index,
            anchors,
            tables: index.segments.iter().map(|_| Mutex::default()).collect(),
            shuffled: Shuffled::new(index, runtime.bytes_for(Share::Fingerprints)),
            seen: Bins::new(index.segments(), runtime.bytes_for(Share::Seen)),
        }
    }

    /// By segment, the records that were found.
    pub fn into_seen(self) -> Sorted<Stretch> {
        self.seen.close()
    }

    fn table(&self, segment: usize, contents: &mut Contents) -> Result<Arc<Table>> {
        let mut shared = lock(&self.tables[segment]);
        if let Some(table) = shared.upgrade() {
            return Ok(table);
        }
        let table = Arc::new(Table::load(self.index, segment, contents)?);
        *shared = Arc::downgrade(&table);
        Ok(table)
    }
}

/// One thread's way through the index.
pub(crate) struct Finder<'a> {
    lookup: &'a Lookup<'a>,
    near: Vec<Arc<Table>>,
    /// The segment of the last record that was found.
    previous: usize,
    /// The segments of the last anchors.
    recent: VecDeque<usize>,
    filled: Option<Filled>,
    contents: Contents,
}

impl<'a> Finder<'a> {
    pub fn new(lookup: &'a Lookup<'a>) -> Self {
        let (near, previous, recent, filled, contents) = Default::default();
        Self { lookup, near, previous, recent, filled, contents }
    }

    /// Notes the records that the index knows, and calls `missed` with each other's number and the
    /// segment of the known record before it, unless the source is shuffled. A record's position
    /// is `origin` plus its line.
    pub fn sift(
        &mut self,
        records: &[Record],
        origin: u64,
        mut missed: impl FnMut(usize, Option<usize>),
    ) -> Result<()> {
        let lookup = self.lookup;
        let anchors = records.iter().filter_map(|record| record.print.anchor());
        let anchored: Vec<usize> =
            anchors.filter_map(|anchor| Some(*lookup.anchors.get(&anchor)? as usize)).collect();
        if !self.is_shuffled(&anchored) {
            self.move_to(records, &anchored)?;
            let last = lookup.seen.fill(|seen| Ok(self.follow(records, origin, seen, missed)))?;
            self.previous = last.or(anchored.last().copied()).unwrap_or(self.previous);
            return Ok(());
        }
        let filled = match &mut self.filled {
            Some(filled) => filled,
            none => none.insert(lookup.shuffled.filled(&mut self.contents)?),
        };
        lookup.seen.fill(|seen| {
            filled.find(records, |at, found| {
                let Some((segment, slot)) = found else { return missed(at, None) };
                seen.push(
                    segment,
                    Stretch { position: origin + records[at].line, slot, length: 1 },
                );
            });
            Ok(())
        })
    }

    fn is_shuffled(&mut self, anchored: &[usize]) -> bool {
        self.recent.extend(anchored);
        self.recent.drain(..self.recent.len().saturating_sub(RECENT.max(anchored.len())));
        let recent = self.recent.make_contiguous();
        let jumps = recent.windows(2).filter(|pair| pair[0] != pair[1]).count();
        // An index of few segments can show it only by the jumps.
        let most = MOST_NEAR.min(self.lookup.index.segments().saturating_sub(1));
        jumps * 3 > recent.len() && jumps > MOST_NEAR && distinct(recent).len() > most
    }

    /// Returns the segment of the last record that it finds.
    fn follow(
        &self,
        records: &[Record],
        origin: u64,
        seen: &mut Shelf<Stretch>,
        mut missed: impl FnMut(usize, Option<usize>),
    ) -> Option<usize> {
        let (mut at, mut home) = (0, None);
        while let Some(record) = records.get(at) {
            let Some((table, slot)) = find(&self.near, record.print) else {
                missed(at, home);
                at += 1;
                continue;
            };
            let following = table.prints[slot..].iter().zip(record.line..);
            let follows = |(next, (print, line)): &(&Record, (&Print, u64))| {
                next.print == **print && next.line == *line && next.print != Print::NONE
            };
            let length = records[at..].iter().zip(following).take_while(follows).count();
            let position = origin + record.line;
            seen.push(
                table.segment,
                Stretch { position, slot: slot as u32, length: length as u32 },
            );
            (at, home) = (at + length, Some(table.segment));
        }
        home
    }

    /// Brings near the segments that `records` are likely to be in.
    fn move_to(&mut self, records: &[Record], anchored: &[usize]) -> Result<()> {
        let (lookup, segments) = (self.lookup, self.lookup.index.segments());
        let (Some(first), Some(last)) = (records.first(), records.last()) else { return Ok(()) };
        let (mut wanted, previous) = (distinct(anchored), self.previous);
        if wanted.is_empty() {
            wanted.push(previous);
        }
        let tables = wanted.iter().map(|&segment| lookup.table(segment, &mut self.contents));
        let mut near = tables.collect::<Result<Vec<_>>>()?;
        // A few rows at either end may be in a neighbour without one of its anchors among them.
        let before = anchored.first().and_then(|segment| segment.checked_sub(1));
        let after = Some(anchored.last().unwrap_or(&previous) + 1).filter(|&next| next < segments);
        for (record, neighbour) in [(first, before), (last, after)] {
            let neighbour = neighbour.filter(|segment| !wanted.contains(segment));
            if let (None, Some(segment)) = (find(&near, record.print), neighbour) {
                near.push(lookup.table(segment, &mut self.contents)?);
            }
        }
        self.near = near;
        Ok(())
    }
}

#[inline]
fn find(near: &[Arc<Table>], print: Print) -> Option<(&Table, usize)> {
    near.iter().find_map(|table| Some((&**table, table.find(print)?)))
}

fn distinct(segments: &[usize]) -> Vec<usize> {
    let mut segments = segments.to_vec();
    segments.sort_unstable();
    segments.dedup();
    segments
}
