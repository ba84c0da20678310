//! The shortcut: which records are, byte for byte, those that the index last saw?
//!
//! Publishers mostly keep their row order, so a record's slot is nearly always the one after
//! its predecessor's. Failing that it is in the same segment, which has a small hash table.
//! *Anchors*, one record in 128, tell which segments a chunk needs. A shuffled source needs all
//! of them, and gets one large table instead.
//!
//! A record that is not found is parsed and matched by key, so nothing here has to be complete.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, Weak};

use super::{Contents, Index};
use crate::Result;
use crate::hash::Print;
use crate::parallel::lock;
use crate::source::Record;

/// A chunk whose rows come from more segments than this is taken to be shuffled.
const MOST_NEAR: usize = 6;

/// Slots that follow each other and whose records were seen on lines that do.
#[derive(Debug, Clone, Copy)]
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

/// The fingerprints of some consecutive segments, and a hash table over them.
struct Table {
    segments: Range<usize>,
    /// Where each segment's slots start, and where the last one's end.
    starts: Vec<usize>,
    /// [`Print::NONE`] for dead slots.
    prints: Vec<Print>,
    /// A slot's place plus one, or zero. At most half are taken.
    buckets: Vec<u32>,
}

impl Table {
    fn load(index: &Index, segments: Range<usize>, contents: &mut Contents) -> Result<Self> {
        let slots: usize = index.segments[segments.clone()].iter().map(|s| s.slots()).sum();
        let (mut starts, mut prints) = (vec![0], Vec::with_capacity(slots));
        for segment in segments.clone() {
            contents.load_prints(index, segment)?;
            let start = prints.len();
            contents.prints().for_each(|layer| prints.extend_from_slice(layer));
            contents.dead.members().for_each(|slot| prints[start + slot] = Print::NONE);
            starts.push(prints.len());
        }
        let mut buckets = vec![0; (slots * 2).next_power_of_two()];
        let mask = buckets.len() - 1;
        for (print, place) in prints.iter().zip(1..).filter(|(print, _)| **print != Print::NONE) {
            let mut at = print.bucket() as usize & mask;
            while buckets[at] != 0 {
                at = (at + 1) & mask;
            }
            buckets[at] = place;
        }
        Ok(Self { segments, starts, prints, buckets })
    }

    #[inline]
    fn find(&self, print: Print) -> Option<usize> {
        let mask = self.buckets.len() - 1;
        let mut at = print.bucket() as usize & mask;
        loop {
            let place = (self.buckets[at] as usize).checked_sub(1)?;
            if self.prints[place] == print {
                return Some(place);
            }
            at = (at + 1) & mask;
        }
    }
}

/// What the threads of a run share of the index.
pub(crate) struct Lookup<'a> {
    index: &'a Index,
    anchors: HashMap<u32, usize>,
    /// A segment's table lives as long as some thread is near it.
    tables: Vec<Mutex<Weak<Table>>>,
    everything: Mutex<Option<Arc<Table>>>,
}

impl<'a> Lookup<'a> {
    pub fn new(index: &'a Index) -> Self {
        let segments = index.segments.iter().enumerate();
        let mut anchors =
            HashMap::with_capacity(index.segments.iter().map(|s| s.anchors.len()).sum());
        anchors
            .extend(segments.flat_map(|(at, s)| s.anchors.iter().map(move |&anchor| (anchor, at))));
        let tables = index.segments.iter().map(|_| Mutex::default()).collect();
        Self { index, anchors, tables, everything: Mutex::default() }
    }

    fn table(&self, segment: usize, contents: &mut Contents) -> Result<Arc<Table>> {
        let mut shared = lock(&self.tables[segment]);
        if let Some(table) = shared.upgrade() {
            return Ok(table);
        }
        let table = Arc::new(Table::load(self.index, segment..segment + 1, contents)?);
        *shared = Arc::downgrade(&table);
        Ok(table)
    }

    fn everything(&self, contents: &mut Contents) -> Result<Arc<Table>> {
        let mut shared = lock(&self.everything);
        if let Some(table) = &*shared {
            return Ok(Arc::clone(table));
        }
        let table = Table::load(self.index, 0..self.index.segments(), contents)?;
        Ok(Arc::clone(shared.insert(Arc::new(table))))
    }
}

/// One thread's way through the index.
pub(crate) struct Finder<'a> {
    lookup: &'a Lookup<'a>,
    near: Vec<Arc<Table>>,
    contents: Contents,
    /// For each segment, what this thread has seen of it.
    pub seen: Vec<Vec<Stretch>>,
}

impl<'a> Finder<'a> {
    pub fn new(lookup: &'a Lookup<'a>) -> Self {
        let seen = vec![Vec::new(); lookup.index.segments()];
        Self { lookup, near: Vec::new(), contents: Contents::default(), seen }
    }

    /// Notes the records that the index knows, and calls `missed` with each other's number and the
    /// segment of the known record before it. A record's position is `origin` plus its line.
    pub fn sift(
        &mut self,
        records: &[Record],
        origin: u64,
        mut missed: impl FnMut(usize, Option<usize>),
    ) -> Result<()> {
        self.move_to(records)?;
        let (mut at, mut home) = (0, None);
        while let Some(record) = records.get(at) {
            let Some((table, place)) = find(&self.near, record.print) else {
                missed(at, home);
                at += 1;
                continue;
            };
            let within = table.starts.partition_point(|&start| start <= place) - 1;
            let following = table.prints[place..table.starts[within + 1]].iter().zip(record.line..);
            let follows = |(next, (print, line)): &(&Record, (&Print, u64))| {
                next.print == **print && next.line == *line && next.print != Print::NONE
            };
            let length = records[at..].iter().zip(following).take_while(follows).count();
            let segment = table.segments.start + within;
            self.seen[segment].push(Stretch {
                position: origin + record.line,
                slot: (place - table.starts[within]) as u32,
                length: length as u32,
            });
            (at, home) = (at + length, Some(segment));
        }
        Ok(())
    }

    /// Brings near the segments that `records` are likely to be in.
    fn move_to(&mut self, records: &[Record]) -> Result<()> {
        let (lookup, segments) = (self.lookup, self.lookup.index.segments());
        let (Some(first), Some(last)) = (records.first(), records.last()) else { return Ok(()) };
        if segments == 0 || self.near.first().is_some_and(|table| table.segments.len() == segments)
        {
            return Ok(());
        }
        let anchors = records.iter().filter_map(|record| record.print.anchor());
        let anchored: Vec<usize> =
            anchors.filter_map(|a| lookup.anchors.get(&a).copied()).collect();
        let mut wanted = anchored.clone();
        wanted.sort_unstable();
        wanted.dedup();
        let jumps = anchored.windows(2).filter(|pair| pair[0] != pair[1]).count();
        if wanted.len() > MOST_NEAR && jumps * 2 > anchored.len() {
            self.near = vec![lookup.everything(&mut self.contents)?];
            return Ok(());
        }
        let previous = self.near.last().map_or(0, |table| table.segments.start);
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
        if anchored.is_empty() && find(&near[1..], last.print).is_none() {
            // Stay where we were until the next segment is really reached.
            near.reverse();
        }
        self.near = near;
        Ok(())
    }
}

#[inline]
fn find(near: &[Arc<Table>], print: Print) -> Option<(&Table, usize)> {
    near.iter().find_map(|table| Some((&**table, table.find(print)?)))
}
