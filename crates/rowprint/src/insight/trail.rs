//! Links each change to the stored row that it replaced. Only keys are read for that.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, StringArray, make_comparator};
use arrow::compute::{SortOptions, concat, sort};
use rayon::prelude::*;
use rowprint_core::Result;
use rowprint_core::catalogue::Column;
use rowprint_core::cells::Cells;
use rowprint_core::compare::Op;
use rowprint_core::hash::hash128;
use rowprint_values::{Bounds, canonical, conform};

use super::lens::Lens;

/// Old rows are looked for in the latest runs first, and each span is this much longer.
const SPAN_GROWTH: u64 = 16;

/// Where a row is stored. Groups are counted as `Table::groups` gives them for the span.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Place {
    pub span: u32,
    pub group: u32,
    pub row: u32,
}

/// A key's row before and after one or more runs. At least one of the two exists.
#[derive(Debug, Clone, Copy)]
pub(super) struct Link {
    /// The last of those runs.
    pub run: u64,
    pub old: Option<Place>,
    pub new: Option<Place>,
}

/// The changes of some runs, in the order in which they were stored.
pub(super) struct Trail {
    pub links: Vec<Link>,
    /// The runs that a [`Place::span`] stands for.
    pub spans: Vec<RangeInclusive<u64>>,
}

/// How the changes of one key are linked.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Linking {
    /// As one, from before the first to after the last.
    Net,
    /// One by one.
    Each,
}

/// A stored row.
#[derive(Clone, Copy)]
struct Stored {
    key: u128,
    /// Its order among the rows of its key; the first part is its run.
    order: (u32, bool),
    op: Op,
    place: Place,
}

impl Stored {
    fn live(&self) -> Option<Place> {
        (self.op != Op::Delete).then_some(self.place)
    }
}

impl Trail {
    /// The changes of the runs after `after`, up to `until`.
    pub fn find(lens: &Lens, after: u64, until: u64, linking: Linking) -> Result<Self> {
        let mut trail = Self { links: Vec::new(), spans: Vec::new() };
        if after >= until {
            return Ok(trail);
        }
        let (rows, leading) = trail.scan(lens, after + 1..=until, |_| true, |_| true)?;
        let by_key = || rows.chunk_by(|a, b| a.key == b.key);
        let was_live = by_key().map(|rows| rows[0]).filter(|first| first.op != Op::Insert);
        let mut before: HashMap<u128, Option<Stored>> =
            was_live.map(|first| (first.key, None)).collect();
        trail.look_back(lens, after, &mut before, Sought::new(&leading)?)?;

        let mut links = Vec::new();
        for rows in by_key() {
            let mut old = before.get(&rows[0].key).and_then(|row| row.as_ref()?.live());
            for row in if linking == Linking::Net { &rows[rows.len() - 1..] } else { rows } {
                let link = Link { run: row.order.0.into(), old, new: row.live() };
                links.extend(old.or(link.new).map(|_| (row.place, link)));
                old = link.new;
            }
        }
        links.par_sort_unstable_by_key(|(place, link)| (link.run, *place));
        trail.links = links.into_iter().map(|(_, link)| link).collect();
        Ok(trail)
    }

    /// Finds the last row up to run `last` of each key in `found`.
    fn look_back(
        &mut self,
        lens: &Lens,
        mut last: u64,
        found: &mut HashMap<u128, Option<Stored>>,
        sought: Option<Sought>,
    ) -> Result<()> {
        let mut length = 1;
        while last > 0 && found.values().any(Option::is_none) {
            let earlier = last.saturating_sub(length);
            let may_hold = |bounds: Option<(&Column, Bounds)>| {
                sought.as_ref().zip(bounds).is_none_or(|(sought, (column, bounds))| {
                    sought.may_be_within(column, bounds).unwrap_or(true)
                })
            };
            let is_missing = |key| found.get(&key).is_some_and(Option::is_none);
            let (rows, _) = self.scan(lens, earlier + 1..=last, may_hold, is_missing)?;
            found.extend(rows.into_iter().map(|row| (row.key, Some(row))));
            (last, length) = (earlier, length * SPAN_GROWTH);
        }
        Ok(())
    }

    /// The `wanted` rows of a new span, by key and then by time. For the first span, also the
    /// leading key values of those rows that replaced another.
    fn scan(
        &mut self,
        lens: &Lens,
        runs: RangeInclusive<u64>,
        may_hold: impl Fn(Option<(&Column, Bounds)>) -> bool + Sync,
        wanted: impl Fn(u128) -> bool + Sync,
    ) -> Result<(Vec<Stored>, Vec<ArrayRef>)> {
        let (span, catalogue) = (self.spans.len() as u32, lens.catalogue());
        self.spans.push(runs.clone());
        let key = catalogue.key();
        let leader = key.first().map(|&id| &catalogue.columns()[id]);
        let groups = lens.table.groups(runs.clone())?.zip(0..).par_bridge();
        let scanned = groups.map(|(group, number)| {
            let group = group?;
            if !may_hold(leader.and_then(|column| Some((column, group.bounds(column)?)))) {
                return Ok((Vec::new(), None));
            }
            let outline = group.outline(catalogue, &key)?;
            let Some(batch) = &outline.rows else { return Ok((Vec::new(), None)) };
            let values = lens.values(&key, batch)?;
            let texts: Vec<_> = values.iter().map(|values| Some(canonical(values))).collect();
            let keys = Cells::join(&texts, batch.num_rows());
            let rows =
                keys.iter().zip(&outline.events).zip(0..).map(|((key, event), row)| Stored {
                    key: hash128(catalogue.seed, key),
                    order: event.order(),
                    op: event.op,
                    place: Place { span, group: number, row },
                });
            let rows = rows.filter(|row| runs.contains(&row.order.0.into()) && wanted(row.key));
            let rows: Vec<Stored> = rows.collect();
            let replacing = rows.iter().filter(|row| row.op != Op::Insert).map(|row| row.place.row);
            let leading = values.first().filter(|_| span == 0).map(|values| {
                arrow::compute::take(
                    values,
                    &arrow::array::UInt32Array::from_iter_values(replacing),
                    None,
                )
            });
            Ok((rows, leading.transpose()?))
        });
        let (mut rows, mut leading) = (Vec::new(), Vec::new());
        for (more, values) in scanned.collect::<Result<Vec<_>>>()? {
            rows.extend(more);
            leading.extend(values);
        }
        rows.par_sort_unstable_by_key(|row| (row.key, row.order));
        Ok((rows, leading))
    }
}

/// The sorted values that keys start with, by which whole groups are passed over.
struct Sought(ArrayRef);

impl Sought {
    /// `None` where bounds cannot tell, as they leave NULL out.
    fn new(values: &[ArrayRef]) -> Result<Option<Self>> {
        if values.is_empty() || values.iter().any(|values| values.null_count() > 0) {
            return Ok(None);
        }
        let all = concat(&values.iter().map(|values| &**values).collect::<Vec<_>>())?;
        Ok(Some(Self(sort(&all, None)?)))
    }

    fn may_be_within(&self, column: &Column, bounds: Bounds) -> Option<bool> {
        let ends: ArrayRef = Arc::new(StringArray::from_iter_values(<[_; 2]>::from(bounds.range?)));
        let ends = conform(&ends, &column.kind().into()).0;
        if ends.null_count() > 0 || ends.data_type() != self.0.data_type() {
            return None;
        }
        let order = make_comparator(&self.0, &ends, SortOptions::default()).ok()?;
        let (mut low, mut high) = (0, self.0.len());
        while low < high {
            let middle = low.midpoint(high);
            if order(middle, 0).is_lt() { low = middle + 1 } else { high = middle }
        }
        Some(low < self.0.len() && order(low, 1).is_le())
    }
}
