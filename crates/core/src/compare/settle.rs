//! Candidates meet the index: updates, overwrites, and what is absent.

use std::collections::{BTreeMap, HashSet};

use arrow::array::{ArrayRef, BooleanArray};
use rayon::prelude::*;
use rowprint_values::{Bounds, Filter};

use super::block::{Blocks, Candidate, Fate};
use super::faults::Places;
use super::groups::Groups;
use super::rivals::{Conflict, Judge, Rival};
use super::{Counts, Deletes, Request, Time};
use crate::catalogue::{Catalogue, Role, Test};
use crate::cells::{Cells, cells_of};
use crate::hash::Print;
use crate::index::{Bits, Contents, Index, Parked, SegmentEdit, Sightings, Slot, Stretch};
use crate::settings::OnDuplicate;
use crate::{Cause, Error, Result};

/// What settling finds, beside the fates that it sets.
pub(super) struct Settled {
    pub counts: Counts,
    /// The deleted keys of each segment that has any.
    pub deleted: Vec<Cells>,
}

/// What one segment adds to that.
struct Found<'a> {
    judge: Judge<'a>,
    deleted: Cells,
    /// Leaders with followers that have been judged.
    judged: Vec<Candidate>,
    /// The carried cells of candidates that keep their version's ignored values.
    inherited: Vec<(Candidate, Vec<u8>)>,
}

struct Settler<'a> {
    index: &'a Index,
    catalogue: &'a Catalogue,
    blocks: &'a Blocks,
    groups: Groups<'a>,
    rule: &'a OnDuplicate,
    deletes_absent: bool,
    scope: Option<Scope<'a>>,
    /// Which carried columns are ignored; empty if none is.
    inherits: Vec<bool>,
}

pub(super) fn settle(
    request: &Request,
    catalogue: &Catalogue,
    deletes: Deletes,
    blocks: &mut Blocks,
    edits: &mut [SegmentEdit],
    places: &Places,
) -> Result<Settled> {
    let rule = request.leniency.on_duplicate.as_ref().unwrap_or(&OnDuplicate::Refuse);
    let is_ignored = |&id: &usize| catalogue.columns()[id].role == Role::Ignored;
    let inherits: Vec<bool> = catalogue.carried().iter().map(is_ignored).collect();
    let settler = Settler {
        index: request.index,
        catalogue,
        blocks,
        groups: Groups::new(blocks, !edits.is_empty())?,
        rule,
        deletes_absent: !matches!(deletes, Deletes::None),
        scope: match deletes {
            Deletes::Within(filter) if !edits.is_empty() => {
                Some(Scope::new(catalogue, filter, request.as_of)?)
            }
            _ => None,
        },
        inherits: if inherits.contains(&true) { inherits } else { Vec::new() },
    };
    let segments =
        edits.par_iter_mut().enumerate().map_init(Contents::default, |contents, (at, edit)| {
            request.runtime.progress.check()?;
            settler.segment(at, edit, contents)
        });
    let (mut judge, mut judged) = (Judge::new(blocks, rule), HashSet::new());
    let (mut deleted, mut inherited) = (Vec::new(), Vec::new());
    for found in segments.collect::<Result<Vec<_>>>()? {
        judge.absorb(found.judge);
        judged.extend(found.judged);
        inherited.extend(found.inherited);
        deleted.extend(Some(found.deleted).filter(|keys| !keys.is_empty()));
    }
    // What is left are new keys that came more than once.
    for group in settler.groups.followers.chunk_by(|a, b| a.0 == b.0) {
        let leader = group[0].0;
        if !judged.contains(&leader) {
            judge.choose(blocks.key(leader)?, settler.groups.members(leader), None)?;
        }
    }
    if let Some(conflict) = &judge.first_conflict {
        return Err(settler.refuse(conflict, judge.conflicts, places));
    }
    let counts = Counts {
        inserted: blocks.inserted(),
        deleted: deleted.iter().map(|keys| keys.len() as u64).sum(),
        ..judge.counts
    };
    inherit(blocks, inherited)?;
    Ok(Settled { counts, deleted })
}

impl<'a> Settler<'a> {
    fn segment(
        &self,
        at: usize,
        edit: &mut SegmentEdit,
        contents: &mut Contents,
    ) -> Result<Found<'a>> {
        let judge = Judge::new(self.blocks, self.rule);
        let mut found =
            Found { judge, deleted: Cells::default(), judged: Vec::new(), inherited: Vec::new() };
        let (slots, live) = self.index.size_of(at);
        let mut seen = Bits::new(slots);
        edit.seen.iter().for_each(|stretch| seen.set_range(stretch.slots()));
        let (distinct, is_mixed) = (seen.count(), !edit.seen.is_empty());
        let counts = &mut found.judge.counts;
        counts.unchanged = distinct as u64;
        counts.repeated = edit.seen.iter().map(|stretch| u64::from(stretch.length)).sum::<u64>()
            - distinct as u64;

        let may_delete = distinct < live
            && self.deletes_absent
            && self.scope.as_ref().is_none_or(|scope| scope.may_match(self.index.bounds(at)));
        if may_delete {
            contents.load_keys(self.index, at)?;
        } else if self.blocks.candidates > 0 {
            contents.load_tags(self.index, at)?;
        } else {
            return Ok(found);
        }
        // Slots that were seen count too: a parsed row may have the key of one that was not parsed.
        let mut hits = Vec::new();
        contents.tags().for_each(|(first, tags)| self.groups.sift(tags, first, &mut hits));
        hits.retain(|&slot| !contents.dead.has(slot));
        if !may_delete && !hits.is_empty() {
            contents.load_keys(self.index, at)?;
        }
        let mut present = seen.clone();
        let mut sightings = None;
        for &number in &hits {
            let slot = contents.slot(number)?;
            let Some(leader) = self.groups.leader(slot.tag, slot.key)? else { continue };
            present.set(number);
            let unparsed = seen.has(number).then(|| {
                let seen =
                    sightings.get_or_insert_with(|| Sightings::of(&edit.seen, slots))[number];
                Rival { candidate: None, digest: Some(slot.digest), seen }
            });
            self.meet(number as u32, slot, leader, unparsed, edit, &mut found)?;
        }
        if !may_delete {
            return Ok(found);
        }

        present.add(&contents.dead);
        let mut absent: Vec<usize> = present.absent(slots).collect();
        if let Some(scope) = &self.scope {
            let values = scope.values(contents, &absent)?;
            let matches = scope.matches(&values, absent.len())?;
            let (within, outside): (Vec<usize>, _) =
                (0..absent.len()).partition(|&row| matches.value(row));
            if is_mixed {
                edit.resting = outside.into_iter().map(|row: usize| absent[row] as u32).collect();
            } else if absent.len() == live {
                edit.bounds = Some(values.iter().map(Bounds::of).collect());
            }
            absent = within.into_iter().map(|row| absent[row]).collect();
        }
        for slot in absent {
            found.deleted.push(contents.slot(slot)?.key);
            edit.kills.push(slot as u32);
        }
        Ok(found)
    }

    /// Settles a live key that some candidates have.
    fn meet(
        &self,
        number: u32,
        slot: Slot,
        leader: Candidate,
        unparsed: Option<Rival>,
        edit: &mut SegmentEdit,
        found: &mut Found,
    ) -> Result<()> {
        if let Some(unparsed) = unparsed {
            // It was counted as if it had no rival.
            found.judge.counts.unchanged -= 1;
            found.judge.counts.repeated -= unparsed.seen.count - 1;
        }
        if self.groups.members(leader).nth(1).is_some() {
            found.judged.push(leader);
        }
        let Some(winner) = found.judge.choose(slot.key, self.groups.members(leader), unparsed)?
        else {
            return Ok(());
        };
        let counts = &mut found.judge.counts;
        let Some(digest) = winner.digest else {
            found.deleted.push(slot.key);
            edit.kills.push(number);
            return Ok(());
        };
        let (fate, count) =
            match (digest.type2 == slot.digest.type2, digest.type1 == slot.digest.type1) {
                (false, _) => (Fate::Updated, &mut counts.updated),
                (true, false) => (Fate::Overwritten, &mut counts.overwritten),
                (true, true) => (Fate::Refreshed, &mut counts.unchanged),
            };
        *count += 1;
        let Some(candidate) = winner.candidate else { return Ok(()) };
        let (block, row) = self.blocks.get(candidate);
        let slots = block.slots.get()?;
        if fate == Fate::Refreshed && (unparsed.is_some() || slots.prints[row] == Print::NONE) {
            // The new slot would be no better than the old.
            block.set_fate(row, Fate::Dropped);
            edit.seen.push(Stretch { position: winner.seen.first, slot: number, length: 1 });
            return Ok(());
        }
        block.set_fate(row, fate);
        edit.kills.push(number);
        if fate != Fate::Updated && !self.inherits.is_empty() {
            let both = cells_of(slot.carried).zip(cells_of(slots.get(row).carried));
            let mut cells = Cells::default();
            cells.push_joined(
                self.inherits
                    .iter()
                    .zip(both)
                    .map(|(&kept, (old, new))| if kept { old } else { new }),
            );
            found.inherited.push((candidate, cells.get(0).to_vec()));
        }
        Ok(())
    }

    fn refuse(
        &self,
        Conflict { first, second, key }: &Conflict,
        keys: u64,
        places: &Places,
    ) -> Error {
        let more =
            if keys > 1 { format!(" ({} more keys are like it)", keys - 1) } else { String::new() };
        let way_out = match self.rule {
            OnDuplicate::Max(column) => {
                format!("they tie in {column:?}, so --on-duplicate cannot choose")
            }
            _ => {
                "choose one with --on-duplicate first, last or max:COL, or add a column to the key"
                    .into()
            }
        };
        Cause::DuplicateKey.refuse(format!(
            "{} and {} have the same key, {}, and other values{more}; {way_out}",
            places.describe(*first, None),
            places.describe(*second, Some(*first)),
            self.catalogue.describe_key(key),
        ))
    }
}

fn inherit(blocks: &mut Blocks, inherited: Vec<(Candidate, Vec<u8>)>) -> Result<()> {
    let mut by_block: BTreeMap<usize, BTreeMap<usize, Vec<u8>>> = BTreeMap::new();
    for (candidate, cells) in inherited {
        let (block, row) = blocks.locate(candidate);
        by_block.entry(block).or_default().insert(row, cells);
    }
    for (block, rows) in by_block {
        let parked = &mut blocks.blocks[block].slots;
        let mut slots = parked.once()?.into_owned();
        for (row, own) in std::mem::take(&mut slots.carried).iter().enumerate() {
            slots.carried.push(rows.get(&row).map_or(own, Vec::as_slice));
        }
        *parked = Parked::Memory(slots);
    }
    Ok(())
}

/// A filter over the values that slots carry.
struct Scope<'a> {
    catalogue: &'a Catalogue,
    test: Test,
}

impl<'a> Scope<'a> {
    fn new(catalogue: &'a Catalogue, filter: &Filter, as_of: Time) -> Result<Self> {
        let mut test = catalogue.bind(filter, "--scope", as_of)?;
        // From here on a column is known by its place among the carried ones.
        for id in &mut test.columns {
            let place = catalogue.carried().iter().position(|carried| carried == id);
            *id = place.ok_or_else(|| {
                Error::Usage(format!("{filter}: one of its columns is not stored"))
            })?;
        }
        Ok(Self { catalogue, test })
    }

    fn may_match(&self, bounds: Option<&[Bounds]>) -> bool {
        bounds.is_none_or(|bounds| {
            self.test.predicate.may_match(&|at| Some(bounds[self.test.columns[at]].clone()))
        })
    }

    fn values(&self, contents: &mut Contents, slots: &[usize]) -> Result<Vec<ArrayRef>> {
        let mut cells = Cells::default();
        for &slot in slots {
            cells.push(contents.slot(slot)?.carried);
        }
        Ok(self.catalogue.split(&cells, self.catalogue.carried()))
    }

    fn matches(&self, values: &[ArrayRef], rows: usize) -> Result<BooleanArray> {
        self.test.matches(rows, |place| Ok(values[place].clone()))
    }
}

impl Index {
    /// Counts the live rows that match `filter`, whose columns `catalogue` must carry. It may
    /// stop once the count is `enough`.
    pub fn count_within(
        &self,
        catalogue: &Catalogue,
        filter: &Filter,
        as_of: Time,
        enough: impl Fn(u64) -> bool,
    ) -> Result<u64> {
        let scope = Scope::new(catalogue, filter, as_of)?;
        let (mut count, mut contents) = (0, Contents::default());
        for at in (0..self.segments()).filter(|&at| scope.may_match(self.bounds(at))) {
            if enough(count) {
                break;
            }
            contents.load_keys(self, at)?;
            let live: Vec<usize> = contents.dead.absent(contents.len()).collect();
            count += scope.matches(&scope.values(&mut contents, &live)?, live.len())?.true_count()
                as u64;
        }
        Ok(count)
    }
}
