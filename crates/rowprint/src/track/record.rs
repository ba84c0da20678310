//! What a run leaves in its table: its rows, the next index, and its own record.

use rowprint_core::Result;
use rowprint_core::compare::Comparison;
use rowprint_core::index::Index;
use rowprint_delta::DataFile;

use super::Job;
use crate::table::{Added, Appender, Draft, Run, Setup, Stamp, State};
use crate::time::now;

impl Job<'_> {
    pub(super) fn stamp(&self) -> Stamp {
        (self.table.state().next_run, self.moment.time)
    }

    /// Writes the changed rows and the next index, and returns what the commit is to name.
    pub(super) fn store(
        &self,
        comparison: &Comparison,
        added: Added,
        index: &Index,
        draft: &Draft,
        appender: Appender,
    ) -> Result<(State, Vec<DataFile>)> {
        let mut state = self.table.state().clone();
        let append = || {
            appender.retract(&comparison.retractions())?;
            appender.push_changes(comparison, &added, self.stamp())?;
            appender.finish(&mut state)
        };
        let (add, next_index) = rayon::join(append, || draft.write_index(comparison, index));
        let add = add?;
        next_index?.store_in(&mut state);
        self.record(comparison, added, &mut state);
        Ok((state, add))
    }

    pub(super) fn record(&self, comparison: &Comparison, added: Added, state: &mut State) {
        let parts = self.source.parts();
        let more =
            if parts.len() > 1 { format!(" and {} more", parts.len() - 1) } else { String::new() };
        let columns = self.columns(comparison);
        let types = columns.iter().map(|&id| comparison.catalogue.columns()[id].kind()).collect();
        let setup = Setup { columns, types, settings: self.settings.given() };
        let run = Run {
            number: state.next_run,
            as_of: self.moment.time,
            recorded_at: now(),
            source: format!("{}{more}", parts.first().map_or("", String::as_str)),
            scope: self.extent.scope.as_ref().map(ToString::to_string),
            keeps_missing: self.extent.keeps_missing,
            counts: comparison.counts,
            setup: state.place_of(setup),
        };
        state.record(run);
        state.catalogue = comparison.catalogue.clone();
        state.ledger = added.ledger;
        state.remember(&self.lasting);
        // Records that stayed live without being seen may still have the earlier spellings.
        state.spellings.extend(comparison.spellings.iter().cloned());
        state.spellings.sort_unstable();
        state.spellings.dedup();
    }
}
