//! A segment's part in settling: which of its slots are in doubt, and then what became of them.

use rowprint_values::Bounds;

use super::claims::{Claim, Claimant, Layout};
use super::neighbours::Neighbours;
use super::rivals::{Ruled, Ruling, Tally, Verdicts};
use super::scope::Scope;
use crate::Result;
use crate::cells::{Cells, put_varint};
use crate::index::{Bits, Contents, Index, Moves, Stretch};
use crate::spill::{Bins, Kept, Shelf, Sorted, Spool, spill_fields};
use crate::tags::Tags;

/// The slots of a segment that are absent unless a row claims them, or that a row may claim.
#[derive(Default, Clone)]
struct Doubts {
    /// They rise.
    slots: Vec<u32>,
    /// What each is if [`Unclaimed`].
    defaults: Vec<u8>,
    keys: Cells,
    /// Empty unless some columns are handed on.
    carried: Cells,
    /// What is known already of other slots.
    moves: Moves,
}

spill_fields!(Doubts: slots, defaults, keys, carried, moves);

/// What becomes of a slot in doubt if no row claims it.
enum Unclaimed {
    Stays,
    IsDeleted,
    Rests,
}

/// A segment once it has made its claims.
#[derive(Default)]
pub(super) struct Surveyed {
    /// Of the slots that made none, and of the rows that met them.
    pub tally: Tally,
    /// Where the first of its records was seen.
    pub start: Option<u64>,
    pub bounds: Option<Vec<Bounds>>,
    doubts: Kept<Doubts>,
}

/// What all segments are surveyed by.
pub(super) struct Survey<'a> {
    pub index: &'a Index,
    pub seen: &'a Sorted<Stretch>,
    pub seed: u64,
    /// The tags of all candidates, if there are any.
    pub parsed: Option<&'a Tags>,
    /// Gains those that a slot has too.
    pub contested: &'a Tags,
    pub neighbours: Option<Neighbours<'a>>,
    /// By block; see [`Verdicts::fates`].
    pub fates: &'a Bins<[u32; 2]>,
    /// By block; see [`Moves::follow`].
    pub legacies: &'a Bins<u8>,
    pub claims: &'a Bins<u64>,
    pub layout: Layout,
    pub deletes_absent: bool,
    pub scope: Option<Scope<'a>>,
    /// Whether a slot hands carried values on to the one that replaces it.
    pub bequeaths: bool,
    pub spool: Spool,
}

impl Survey<'_> {
    pub fn segment(&self, at: usize, contents: &mut Contents) -> Result<Surveyed> {
        let (slots, live) = self.index.size_of(at);
        let (mut seen, mut records, mut found) = (Bits::new(slots), 0, Surveyed::default());
        self.seen.read(at, |stretches| {
            stretches.iter().for_each(|stretch| seen.set_range(stretch.slots()));
            records += stretches.iter().map(|stretch| u64::from(stretch.length)).sum::<u64>();
            found.start = stretches.iter().map(|stretch| stretch.position).chain(found.start).min();
            Ok(())
        })?;
        let distinct = seen.count();
        found.tally.counts.unchanged = distinct as u64;
        found.tally.counts.repeated = records - distinct as u64;

        let may_delete = distinct < live
            && self.deletes_absent
            && self.scope.as_ref().is_none_or(|scope| scope.may_match(self.index.bounds(at)));
        let neighbours = self.neighbours.as_ref().filter(|_| distinct < live);
        let has_keys = may_delete || neighbours.is_some();
        match (has_keys, self.parsed) {
            (true, _) => contents.load_keys(self.index, at)?,
            (false, Some(_)) => contents.load_tags(self.index, at)?,
            (false, None) => return Ok(found),
        }
        let mut doubts = Doubts::default();
        let mut settled =
            self.meet(neighbours, contents, &seen, &mut found.tally, &mut doubts.moves)?;
        settled.add(&contents.dead);
        let hits = self.hits(slots, contents, &settled);
        if !has_keys && hits.count() > 0 {
            contents.load_keys(self.index, at)?;
        }
        let (mut deleted, mut resting) = (Bits::new(slots), Bits::new(slots));
        if may_delete {
            let mut present = seen.clone();
            present.add(&settled);
            let absent: Vec<usize> = present.absent(slots).collect();
            let mut within = None;
            if let Some(scope) = &self.scope {
                let values = scope.values(contents, &absent)?;
                within = Some(scope.matches(&values, absent.len())?);
                found.bounds =
                    (absent.len() == live).then(|| values.iter().map(Bounds::of).collect());
            }
            for (row, slot) in absent.into_iter().enumerate() {
                if within.as_ref().is_none_or(|within| within.value(row)) {
                    deleted.set(slot);
                } else if distinct > 0 {
                    resting.set(slot);
                }
            }
        }

        let (mut in_doubt, mut sighted) = (hits.clone(), Vec::new());
        in_doubt.add(&deleted);
        in_doubt.add(&resting);
        self.claims.fill(|claims| {
            for number in in_doubt.members() {
                let slot = contents.slot(number)?;
                doubts.slots.push(number as u32);
                doubts.defaults.push(match (deleted.has(number), resting.has(number)) {
                    (true, _) => Unclaimed::IsDeleted,
                    (_, true) => Unclaimed::Rests,
                    _ => Unclaimed::Stays,
                } as u8);
                doubts.keys.push(slot.key);
                if self.bequeaths {
                    doubts.carried.push(slot.carried);
                }
                let place = (at as u32, number as u32);
                let claim =
                    |by| Claim::new(slot.digest, by, place, 0).with_key(self.seed, slot.key);
                match (hits.has(number), seen.has(number)) {
                    (true, true) => sighted.push(claim(Claimant::Seen)),
                    (true, false) => self.layout.put(claims, claim(Claimant::Unseen)),
                    (false, _) => {}
                }
            }
            Ok(())
        })?;
        // The judge will count these.
        let counts = &mut found.tally.counts;
        counts.unchanged -= sighted.len() as u64;
        counts.repeated -= self.claim_sightings(at, &hits, &sighted)? - sighted.len() as u64;
        found.doubts = self.spool.keep(doubts)?;
        Ok(found)
    }

    /// Judges the slots whose rows are among their `neighbours`, and returns which those are.
    fn meet(
        &self,
        neighbours: Option<&Neighbours>,
        contents: &mut Contents,
        seen: &Bits,
        tally: &mut Tally,
        moves: &mut Moves,
    ) -> Result<Bits> {
        let mut met = Bits::new(contents.len());
        let Some(neighbours) = neighbours else { return Ok(met) };
        *tally = self.fates.fill(|fates| {
            let mut verdicts = Verdicts { fates, tally: *tally };
            self.legacies.fill(|legacies| {
                neighbours.pair(contents, seen, |number, slot, row| {
                    met.set(number);
                    if let Some(ruled) = verdicts.meet(row, number as u32, slot.digest, false) {
                        moves.follow(ruled, self.bequeaths.then_some(slot.carried), legacies);
                    }
                })
            })?;
            Ok(verdicts.tally)
        })?;
        Ok(met)
    }

    /// The slots, not `settled`, whose key a candidate may have. Those that were seen count too: a
    /// parsed row may have the key of one that was not parsed.
    fn hits(&self, slots: usize, contents: &Contents, settled: &Bits) -> Bits {
        let (mut hits, mut passed) = (Bits::new(slots), Vec::new());
        let Some(parsed) = self.parsed else { return hits };
        for (first, tags) in contents.tags() {
            passed.clear();
            parsed.sift(tags, first, &mut passed);
            passed.retain(|&slot| !settled.has(slot));
            passed.iter().for_each(|&slot| hits.set(slot));
            let tags: Vec<u32> = passed.iter().map(|slot| tags[slot - first]).collect();
            self.contested.add(&tags, |_| {});
        }
        hits
    }

    /// Makes each of `sighted` once for each time that it was seen, and returns how many that is.
    fn claim_sightings(&self, at: usize, hits: &Bits, sighted: &[Claim]) -> Result<u64> {
        let mut count = 0;
        if sighted.is_empty() {
            return Ok(count);
        }
        self.seen.read(at, |stretches| {
            self.claims.fill(|claims| {
                for stretch in stretches.iter().filter(|stretch| hits.has_any(stretch.slots())) {
                    let before = |end| sighted.partition_point(|claim| claim.place().1 < end);
                    for claim in
                        &sighted[before(stretch.slot)..before(stretch.slot + stretch.length)]
                    {
                        let position = stretch.position + u64::from(claim.place().1 - stretch.slot);
                        self.layout.put(claims, claim.at(position));
                        count += 1;
                    }
                }
                Ok(())
            })
        })?;
        Ok(count)
    }
}

impl Surveyed {
    /// Applies the judge's rulings, and returns the moves and the deleted keys.
    pub fn conclude(
        &self,
        mut rulings: Vec<Ruled>,
        legacies: &mut Shelf<u8>,
    ) -> Result<(Moves, Cells)> {
        let doubts = self.doubts.get()?;
        let (mut moves, mut deleted) = (doubts.moves.clone(), Cells::default());
        rulings.sort_unstable_by_key(|ruled| ruled.slot);
        let mut rulings = rulings.into_iter().peekable();
        for (at, (&slot, &default)) in doubts.slots.iter().zip(&doubts.defaults).enumerate() {
            let ruled = match rulings.next_if(|ruled| ruled.slot == slot) {
                Some(ruled) => ruled,
                None if default == Unclaimed::IsDeleted as u8 => {
                    Ruled::new(slot, Ruling::Deleted, 0)
                }
                None => {
                    moves.resting.extend((default == Unclaimed::Rests as u8).then_some(slot));
                    continue;
                }
            };
            if ruled.ruling() == Ruling::Deleted {
                deleted.push(doubts.keys.get(at));
            }
            let carried = (!doubts.carried.is_empty()).then(|| doubts.carried.get(at));
            moves.follow(ruled, carried, legacies);
        }
        Ok((moves, deleted))
    }
}

impl Moves {
    /// Does with a slot as `ruled`. If it has an heir, its `carried` cells go to the bin of the
    /// heir's block: its row, their size and their bytes.
    #[inline]
    fn follow(&mut self, ruled: Ruled, carried: Option<&[u8]>, legacies: &mut Shelf<u8>) {
        let Ruled { slot, detail: position, .. } = ruled;
        match ruled.ruling() {
            Ruling::Spared => return,
            Ruling::Confirmed => return self.confirmed.push(Stretch { position, slot, length: 1 }),
            Ruling::Deleted | Ruling::Updated => return self.changed.push(slot),
            Ruling::Overwritten => self.changed.push(slot),
            Ruling::Refreshed => self.refreshed.push(slot),
        }
        if let Some(cells) = carried {
            let ((block, row), mut start) = (ruled.heir(), Vec::new());
            [row as usize, cells.len()].iter().for_each(|&n| put_varint(&mut start, n));
            legacies.extend(block as usize, &start);
            legacies.extend(block as usize, cells);
        }
    }
}
