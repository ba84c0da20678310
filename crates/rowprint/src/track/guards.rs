//! The refusals that protect a history from a snapshot that is well formed but wrong.

use arrow::array::{Array, ArrayRef};
use rowprint_core::catalogue::{Catalogue, ColumnId};
use rowprint_core::compare::{Comparison, Op};
use rowprint_core::index::Index;
use rowprint_core::settings::Limit;
use rowprint_core::{Cause, Error, Result};
use rowprint_values::{fold, nearest, shell_word};

use super::{Destination, Job};
use crate::table::{RESERVED, Select, State};
use crate::time::{now, show};

/// From how many live keys on, what percentage of them a run may delete.
pub(crate) const DELETE_LIMITS: [(u64, f64); 2] = [(10_000, 5.0), (20, 50.0)];

/// Says whether a count may stop at this number.
type Enough<'a> = &'a dyn Fn(u64) -> bool;

impl<T: Destination> Job<'_, T> {
    pub(super) fn guard(&self, comparison: &Comparison, index: &Index) -> Result<()> {
        let live = |enough: Enough| self.live_in_scope(comparison, index, enough);
        self.guard_totals(comparison, || self.guard_rows(comparison), live)
    }

    /// The guards that need only columns and counts, and in their place those that read `rows`.
    pub(super) fn guard_totals(
        &self,
        comparison: &Comparison,
        rows: impl FnOnce() -> Result<()>,
        live: impl FnOnce(Enough) -> Result<u64>,
    ) -> Result<()> {
        check_reserved_names(&comparison.catalogue, &comparison.columns)?;
        self.check_not_empty(comparison)?;
        self.check_in_order(comparison)?;
        if self.moment.is_new() {
            rows()?;
            self.check_deletes(comparison, live)?;
        }
        Ok(())
    }

    pub(super) fn guard_rows(&self, comparison: &Comparison) -> Result<()> {
        self.check_no_version_is_empty(comparison)?;
        self.check_erased_keys_show(comparison)?;
        self.check_no_column_is_dropped(comparison)
    }

    /// The number of live keys that the snapshot speaks for.
    pub(super) fn live_in_scope(
        &self,
        comparison: &Comparison,
        index: &Index,
        enough: Enough,
    ) -> Result<u64> {
        let Some(scope) = &self.extent.scope else { return Ok(index.rows()) };
        index.count_within(&comparison.catalogue, scope, self.moment.time, enough)
    }

    fn name(&self) -> String {
        match &self.source.parts()[..] {
            [one] => one.clone(),
            _ => "the snapshot".into(),
        }
    }

    fn check_not_empty(&self, comparison: &Comparison) -> Result<()> {
        let problem = match &comparison.empty_part {
            _ if self.settings.absence.force => return Ok(()),
            Some(part) => format!("{part} is empty"),
            None if comparison.has_rows || self.extent.keeps_missing => return Ok(()),
            None => format!("{} has no rows", self.name()),
        };
        Err(Cause::Empty.refuse(format!("{problem}; if that is really so, add --force")))
    }

    fn check_in_order(&self, comparison: &Comparison) -> Result<()> {
        let (name, time) = (self.name(), show(self.moment.time));
        let problem = match (self.moment.repeats, self.moment.precedes) {
            (Some(run), _) if comparison.counts.changes() > 0 => {
                format!("run {} is as of {time} too, and {name} differs from it", run.number)
            }
            (None, Some(last)) if last.as_of > now() => {
                return Err(Cause::OutOfOrder.refuse(format!(
                    "{name} is as of {time}, before run {}, which is dated in the future, at {}; \
                     if that was a slip, `rowprint undo` it, and else give a later --as-of",
                    last.number,
                    show(last.as_of)
                )));
            }
            (None, Some(last)) => format!(
                "{name} is as of {time}, before run {} at {}",
                last.number,
                show(last.as_of)
            ),
            _ => return Ok(()),
        };
        let restate = if T::CAN_RESTATE { "add --restate to put it in its place, or " } else { "" };
        Err(Cause::OutOfOrder.refuse(format!("{problem}; {restate}give it a later --as-of")))
    }

    /// With no `--key`, an erased row that lacks one of its values is another key.
    fn check_erased_keys_show(&self, comparison: &Comparison) -> Result<()> {
        let (state, present) = (self.table.state(), self.columns(comparison));
        let before = state.runs.last().map_or(&[][..], |run| state.columns_of(run));
        let mut needed = state.forgotten.columns();
        let Some(id) = needed.find(|id| before.contains(id) && !present.contains(id)) else {
            return Ok(());
        };
        Err(Cause::DroppedColumn.refuse(format!(
            "{} lacks column {:?}, without which rows that `forget` has erased could return; \
             if it was renamed, add --rename, and if it is really gone, track into a new table",
            self.name(),
            comparison.catalogue.columns()[id].name,
        )))
    }

    fn check_no_column_is_dropped(&self, comparison: &Comparison) -> Result<()> {
        let (state, catalogue, present) =
            (self.table.state(), &comparison.catalogue, &comparison.columns);
        if self.settings.absence.allow_drop || present.is_empty() {
            return Ok(());
        }
        if let Some((part, id)) = &comparison.lacking_part {
            return Err(Cause::DroppedColumn.refuse(format!(
                "{part} lacks column {:?}, which other parts have or --deleted-when reads; \
                 if it was renamed, add --rename, and if it is NULL there, --allow-drop",
                catalogue.columns()[*id].name
            )));
        }
        let live = state.live_columns(state.last_run());
        // Rows that have aged out of a window keep a column that it was allowed to drop long ago.
        let expected = state
            .runs
            .last()
            .filter(|run| run.scope.is_some() && self.extent.is_that_of(run))
            .map_or(&live[..], |run| state.columns_of(run));
        let is_gone =
            |id: &ColumnId| !present.contains(id) && catalogue.columns()[*id].role.is_compared();
        let gone: Vec<ColumnId> = expected.iter().copied().filter(is_gone).collect();
        let Some(lost) = self.first_with_live_values(comparison, &gone)? else { return Ok(()) };
        let lost = &catalogue.columns()[lost].name;
        let added = State::names_beyond(catalogue, present, &live);
        let successor =
            nearest(lost, added.iter().map(String::as_str)).or(added.first().map(String::as_str));
        Err(Cause::DroppedColumn.refuse(format!(
            "{} lacks column {lost:?}, which has values in live rows; if it was renamed, add --rename {}, \
             and if it is really gone, --allow-drop",
            self.name(),
            shell_word(&format!("{lost}={}", successor.unwrap_or("NEW"))),
        )))
    }

    fn first_with_live_values(
        &self,
        comparison: &Comparison,
        columns: &[ColumnId],
    ) -> Result<Option<ColumnId>> {
        if columns.is_empty() {
            return Ok(None);
        }
        // A whole snapshot replaces every row that has a value; a partial one only those that it changes.
        let is_partial = self.extent.is_partial();
        let lots = is_partial.then(|| comparison.changed_keys(|op| op != Op::Insert)).into_iter();
        let lots =
            lots.flatten().map(|keys| keys.map(Some)).chain((!is_partial).then_some(Ok(None)));
        for replaced in lots {
            let (replaced, last) = (replaced?, self.table.state().last_run());
            let keys = replaced.as_ref().map(|keys| keys.iter().collect());
            let live =
                Select { keys, ..Select::live(&comparison.catalogue, last, columns.to_vec()) };
            for batch in self.table.select(live, self.runtime)? {
                let has_values = |values: &ArrayRef| values.null_count() < values.len();
                if let Some(at) = batch?.columns().iter().position(has_values) {
                    return Ok(Some(columns[at]));
                }
            }
        }
        Ok(None)
    }

    /// Runs may share an instant, but a version that ends as it begins was never true.
    fn check_no_version_is_empty(&self, comparison: &Comparison) -> Result<()> {
        let (time, catalogue) = (self.moment.time, &comparison.catalogue);
        let mut closed = comparison.changed_keys(|op| matches!(op, Op::Update | Op::Delete));
        let Some((run, key)) = self.table.first_opened_at(time, catalogue, &mut closed)? else {
            return Ok(());
        };
        Err(Cause::OutOfOrder.refuse(format!(
            "{run} is as of {} too, and {} differs from it in the row with {}; give it a later --as-of",
            show(time), self.name(), catalogue.describe_key(&key),
        )))
    }

    fn check_deletes(
        &self,
        comparison: &Comparison,
        live: impl FnOnce(Enough) -> Result<u64>,
    ) -> Result<()> {
        let (absence, deleted) = (&self.settings.absence, comparison.counts.deleted);
        if absence.force || deleted == 0 {
            return Ok(());
        }
        let limit = |live: u64| {
            let usual = DELETE_LIMITS.iter().find(|(least, _)| live >= *least);
            let usual = usual.map_or(Limit::Rows(u64::MAX), |&(_, share)| Limit::Percent(share));
            absence.max_deleted.unwrap_or(usual)
        };
        // Within the strictest limit, more live rows cannot change the answer.
        let live = live(&|live| limit(u64::MAX).allows(deleted, live))?;
        if limit(live).allows(deleted, live) {
            return Ok(());
        }
        let within = if self.extent.scope.is_some() { " in scope" } else { "" };
        let respelled = match comparison.counts.inserted {
            inserted if inserted * 2 > deleted => format!(
                " It also has {inserted} new keys: if they are the old ones spelled differently, see --type and --trim."
            ),
            _ => String::new(),
        };
        Err(Cause::MassDelete.refuse(format!(
            "{} would delete {deleted} of the {live} live keys{within}, over the limit of {}; if it is not cut short, \
             raise --max-deleted or add --force, and if it holds only some rows, see --scope and --missing keep.{respelled}",
            self.name(),
            limit(live),
        )))
    }
}

pub(crate) fn check_reserved_names(catalogue: &Catalogue, columns: &[ColumnId]) -> Result<()> {
    let mut names = columns.iter().map(|&id| &catalogue.columns()[id].name);
    match names.find(|name| RESERVED.contains(&&*fold(name))) {
        Some(name) => Err(Error::Usage(format!(
            "rowprint's output has a column {name:?} of its own; add --rename {name}=source{name} or --exclude {name}"
        ))),
        None => Ok(()),
    }
}
