//! From one index to the next: new layers for what changed, and a few segments folded.
//!
//! Folding is paid for by change. A run may rewrite three slots for each that it adds or kills,
//! and spends that on the segments with the most garbage, so no day is much slower than another.

use std::io::Write;
use std::sync::{Arc, Mutex};

use rayon::prelude::*;
use rowprint_values::Bounds;

use super::layer::LayerRef;
use super::{
    Bits, Contents, Index, Pack, Parked, Positions, Root, Segment, Sightings, Slot, Slots, Stretch,
};
use crate::hash::checksum;
use crate::parallel::lock;
use crate::{Context, Result};

const FOLDED_PER_CHANGED: usize = 3;
/// Reading one more layer costs about as much as this many slots.
const LAYER_COST: usize = 128;

/// What a run does to an index.
pub(crate) struct Edit<'a> {
    /// One for each segment.
    pub segments: &'a [SegmentEdit],
    /// The slots to add, in blocks that are in the order of the source.
    pub fresh: Vec<Fresh<'a>>,
    pub segment_rows: usize,
}

/// What a run found of one segment.
#[derive(Default)]
pub(crate) struct SegmentEdit {
    pub seen: Vec<Stretch>,
    pub kills: Vec<u32>,
    /// Slots out of scope among others that are in it. They move to a segment of their like,
    /// which later runs pass over by its bounds.
    pub resting: Vec<u32>,
    pub bounds: Option<Vec<Bounds>>,
}

/// A block of parsed rows, some of which need a slot.
pub(crate) struct Fresh<'a> {
    pub slots: &'a Parked,
    pub positions: &'a Positions,
    /// For each row, the segment of its neighbours, or `u32::MAX`. It ends with the last that has any.
    pub homes: &'a [u32],
    /// The rows that need none.
    pub dropped: Bits,
}

impl Fresh<'_> {
    /// The rows that need a slot, and the segment that each joins, if any.
    fn added(&self) -> impl Iterator<Item = (usize, Option<usize>)> {
        let home = |row: usize| {
            self.homes.get(row).filter(|&&home| home != u32::MAX).map(|&home| home as usize)
        };
        self.dropped.absent(self.positions.len()).map(move |row| (row, home(row)))
    }

    /// Whether all its rows go to new segments.
    fn is_all_new(&self) -> bool {
        self.homes.is_empty() && self.dropped.count() == 0
    }
}

/// Slots on their way into a segment, each with its position in the source.
#[derive(Default)]
struct Pile {
    slots: Slots,
    positions: Vec<u64>,
}

impl Pile {
    fn push(&mut self, slot: Slot<'_>, position: u64) {
        self.slots.push(slot);
        self.positions.push(position);
    }

    fn append(&mut self, other: &Self) {
        self.slots.append(&other.slots);
        self.positions.extend_from_slice(&other.positions);
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Treatment {
    Overlay,
    Fold,
    /// Too small to stand alone: its slots join others.
    Dissolve,
}

/// A segment of the next index, and where in the source it starts.
type Placed = (u64, Segment);

/// The pack being written.
struct Output<'a> {
    number: u32,
    file: Mutex<(&'a mut (dyn Write + Send), u64)>,
    segment_rows: usize,
}

impl Output<'_> {
    fn append(&self, bytes: &[u8]) -> Result<u64> {
        let (file, size) = &mut *lock(&self.file);
        file.write_all(bytes).doing(|| "writing the index".into())?;
        Ok(std::mem::replace(size, *size + bytes.len() as u64))
    }

    fn add_layer(&self, segment: &mut Segment, slots: &Slots, kills: &[u32]) -> Result<()> {
        let (bytes, layer) = slots.encode(kills);
        segment.layers.push(LayerRef { pack: self.number, offset: self.append(&bytes)?, ..layer });
        segment.anchors.extend(slots.prints.iter().filter_map(|print| print.anchor()));
        Ok(())
    }

    /// The segment that these blocks make, if each is in the pack already and has lost no row.
    fn adopt(&self, blocks: &[Fresh]) -> Option<Placed> {
        let mut segment = Segment::default();
        for block in blocks {
            let written = block.slots.written().filter(|_| block.is_all_new())?;
            segment.layers.extend(
                written.layers.iter().map(|layer| LayerRef { pack: self.number, ..*layer }),
            );
            segment.anchors.extend_from_slice(&written.anchors);
        }
        Some((blocks.first()?.positions.get(0), segment))
    }

    /// Writes a pile as one segment or several, in the order of the source.
    fn segments(&self, pile: &Pile) -> Result<Vec<Placed>> {
        let segment = |slots: &Slots, start| {
            let mut segment = Segment::default();
            self.add_layer(&mut segment, slots, &[]).map(|()| (start, segment))
        };
        let rows = pile.positions.len();
        let pieces = ((rows + self.segment_rows / 2) / self.segment_rows).max(1);
        if rows > 0 && pieces == 1 && pile.positions.is_sorted() {
            return Ok(vec![segment(&pile.slots, pile.positions[0])?]);
        }
        let mut order: Vec<usize> = (0..rows).collect();
        order.sort_by_key(|&at| pile.positions[at]);
        let piece = |rows: &[usize]| {
            let mut slots = Slots::default();
            rows.iter().for_each(|&at| slots.push(pile.slots.get(at)));
            segment(&slots, pile.positions[rows[0]])
        };
        order.chunks(rows.div_ceil(pieces).max(1)).map(piece).collect()
    }
}

impl Index {
    /// Writes the next index to `file`, after any slots that are there already, as the pack `name`.
    pub(crate) fn advance(
        &self,
        edit: &Edit,
        name: &str,
        file: &mut (dyn Write + Send),
    ) -> Result<(Root, Index)> {
        let number = self.packs.len() as u32;
        let written = edit.fresh.iter().filter_map(|block| block.slots.written());
        let size = written
            .flat_map(|segment| &segment.layers)
            .map(|layer| layer.borders()[4] as u64)
            .sum();
        let output =
            Output { number, file: Mutex::new((file, size)), segment_rows: edit.segment_rows };
        let Arrivals { homed, groups, homeless } = Arrivals::of(edit, self.segments());
        let treatments = self.treatments(edit, &homed, homeless);

        let segments =
            (0..self.segments()).into_par_iter().map_init(Contents::default, |contents, at| {
                let mut pile = Pile::default();
                for &(block, row) in &homed[at] {
                    let block = &edit.fresh[block as usize];
                    pile.push(
                        block.slots.get()?.get(row as usize),
                        block.positions.get(row as usize),
                    );
                }
                self.treat(at, treatments[at], &edit.segments[at], pile, contents, &output)
            });
        let (mut placed, mut loose, mut resting) = (Vec::new(), Pile::default(), Pile::default());
        for treated in segments.collect::<Result<Vec<_>>>()? {
            placed.extend(treated.placed);
            loose.append(&treated.loose);
            resting.append(&treated.resting);
        }
        let fresh = groups.par_iter().enumerate().map(|(number, blocks)| {
            if let Some(placed) =
                output.adopt(&edit.fresh[blocks.clone()]).filter(|_| loose.positions.is_empty())
            {
                return Ok(vec![placed]);
            }
            let mut pile = Pile::default();
            if number + 1 == groups.len() {
                pile.append(&loose);
            }
            for block in &edit.fresh[blocks.clone()] {
                let slots = block.slots.once()?;
                if block.is_all_new() {
                    pile.slots.append(&slots);
                    block.positions.append_to(&mut pile.positions);
                    continue;
                }
                let rows = block.added().filter(|(_, home)| home.is_none());
                rows.for_each(|(row, _)| pile.push(slots.get(row), block.positions.get(row)));
            }
            output.segments(&pile)
        });
        placed.extend(fresh.collect::<Result<Vec<_>>>()?.into_iter().flatten());
        placed.extend(output.segments(&resting)?);
        placed.sort_by_key(|(start, _)| *start);

        let mut segments: Vec<Segment> = placed.into_iter().map(|(_, segment)| segment).collect();
        let own = Pack { name: name.into(), size: lock(&output.file).1 };
        let packs = packs_in_use(&self.packs, own, &mut segments);
        let directory = super::encode_directory(&packs, &segments)?;
        let offset = output.append(&directory)?;
        let root = Root {
            pack: name.into(),
            offset,
            size: directory.len() as u64,
            checksum: checksum(&directory),
        };
        Ok((root, Index::new(packs, segments, Arc::clone(&self.open))))
    }

    /// The next index in a temporary file, for this process alone.
    pub(crate) fn temporary(edit: &Edit) -> Result<Self> {
        let mut file = tempfile::tempfile().doing(|| "making a temporary file".into())?;
        let (_, index) = Self::empty().advance(edit, "", &mut file)?;
        Ok(Self::new(index.packs, index.segments, Arc::new(move |_| file.try_clone())))
    }

    fn treatments(
        &self,
        edit: &Edit,
        homed: &[Vec<(u32, u32)>],
        homeless: usize,
    ) -> Vec<Treatment> {
        let mut used = vec![0; self.packs.len()];
        for layer in self.segments.iter().flat_map(|segment| &segment.layers) {
            used[layer.pack as usize] += layer.borders()[4] as u64;
        }
        let mut treatments = vec![Treatment::Overlay; self.segments()];
        let (mut budget, mut wishes) = (0, Vec::new());
        // Those that this snapshot has rows of, and the others: each kind joins only its own.
        let mut small: [Vec<usize>; 2] = Default::default();
        for (at, (segment, edit_of)) in self.segments.iter().zip(edit.segments).enumerate() {
            let (added, killed) = (homed[at].len(), edit_of.kills.len() + edit_of.resting.len());
            let live = segment.live() + added - killed;
            let cost = if added + killed > 0 { added + killed + LAYER_COST } else { 0 };
            budget += FOLDED_PER_CHANGED * cost;
            let overlays =
                segment.layers.iter().filter(|layer| layer.pack != segment.layers[0].pack);
            let mut garbage =
                cost + overlays.map(|l| (l.slots + l.kills) as usize + LAYER_COST).sum::<usize>();
            let base = segment.layers[0].pack as usize;
            if used[base] * 4 < self.packs[base].size {
                // It alone may keep a large file from being deleted.
                garbage += live / 4;
            }
            if garbage > live || self.packs[base].name.is_empty() {
                treatments[at] = Treatment::Fold;
            } else if garbage * 8 > live {
                wishes.push((std::cmp::Reverse(garbage * 1024 / live), at, live));
            }
            if live < edit.segment_rows / 4 {
                small[usize::from(edit_of.seen.is_empty() && added == 0)].push(at);
            }
        }
        wishes.sort_unstable();
        for (_, at, live) in wishes {
            if budget > 0 {
                treatments[at] = Treatment::Fold;
            }
            budget = budget.saturating_sub(live);
        }
        let newcomers =
            [homeless > 0, edit.segments.iter().any(|segment| !segment.resting.is_empty())];
        for (small, has_newcomers) in small.iter().zip(newcomers) {
            if small.len() > 1 || has_newcomers {
                small.iter().for_each(|&at| treatments[at] = Treatment::Dissolve);
            }
        }
        treatments
    }

    fn treat(
        &self,
        at: usize,
        treatment: Treatment,
        edit: &SegmentEdit,
        mut pile: Pile,
        contents: &mut Contents,
        output: &Output,
    ) -> Result<Treated> {
        let mut treated = Treated::default();
        if treatment != Treatment::Overlay || !edit.resting.is_empty() {
            contents.load_all(self, at)?;
        }
        for &slot in &edit.resting {
            treated.resting.push(contents.slot(slot as usize)?, u64::MAX);
        }
        let kills = [&edit.kills[..], &edit.resting].concat();
        if treatment == Treatment::Overlay {
            let mut segment = self.segments[at].clone();
            if !kills.is_empty() || pile.slots.len() > 0 {
                output.add_layer(&mut segment, &pile.slots, &kills)?;
            }
            segment.bounds =
                edit.bounds.clone().or(segment.bounds).filter(|_| pile.slots.len() == 0);
            let start = edit.seen.iter().map(|stretch| stretch.position).min();
            treated.placed.push((start.unwrap_or(u64::MAX), segment));
            return Ok(treated);
        }
        let is_unseen = edit.seen.is_empty() && pile.slots.len() == 0;
        let sightings = Sightings::of(&edit.seen, contents.len());
        let mut gone = contents.dead.clone();
        kills.iter().for_each(|&slot| gone.set(slot as usize));
        for slot in gone.absent(contents.len()) {
            pile.push(contents.slot(slot)?, sightings[slot].first);
        }
        match treatment {
            Treatment::Dissolve if is_unseen => treated.resting.append(&pile),
            Treatment::Dissolve => treated.loose = pile,
            _ => treated.placed = output.segments(&pile)?,
        }
        Ok(treated)
    }
}

/// What has become of one segment.
#[derive(Default)]
struct Treated {
    placed: Vec<Placed>,
    loose: Pile,
    resting: Pile,
}

/// Where the slots to add go.
struct Arrivals {
    /// For each segment, the block and row of those that join it.
    homed: Vec<Vec<(u32, u32)>>,
    /// Blocks whose other slots make about one new segment. There is at least one group.
    groups: Vec<std::ops::Range<usize>>,
    homeless: usize,
}

impl Arrivals {
    fn of(edit: &Edit, segments: usize) -> Self {
        let mut arrivals =
            Self { homed: vec![Vec::new(); segments], groups: Vec::new(), homeless: 0 };
        let (mut start, mut grouped) = (0, 0);
        for (number, block) in edit.fresh.iter().enumerate() {
            if arrivals.homeless - grouped >= edit.segment_rows * 7 / 8 {
                arrivals.groups.push(start..number);
                (start, grouped) = (number, arrivals.homeless);
            }
            if block.is_all_new() {
                arrivals.homeless += block.positions.len();
                continue;
            }
            for (row, home) in block.added() {
                match home {
                    Some(home) => arrivals.homed[home].push((number as u32, row as u32)),
                    None => arrivals.homeless += 1,
                }
            }
        }
        arrivals.groups.push(start..edit.fresh.len());
        arrivals
    }
}

/// Keeps the packs that some layer is in, and `own`, and numbers them anew.
fn packs_in_use(old: &[Pack], own: Pack, segments: &mut [Segment]) -> Vec<Pack> {
    let mut numbers = vec![None; old.len()];
    numbers.push(Some(0));
    let mut packs = vec![own];
    for layer in segments.iter_mut().flat_map(|segment| &mut segment.layers) {
        layer.pack = *numbers[layer.pack as usize].get_or_insert_with(|| {
            packs.push(old[layer.pack as usize].clone());
            packs.len() as u32 - 1
        });
    }
    packs
}
