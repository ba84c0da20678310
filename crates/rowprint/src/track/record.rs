//! What a table remembers of a run.

use rowprint_core::compare::Comparison;

use super::{Destination, Job};
use crate::table::{Added, Run, Setup, State};
use crate::time::now;

impl<T: Destination> Job<'_, T> {
    pub(super) fn record(&self, comparison: &Comparison, added: Added, state: &mut State) {
        let parts = self.source.parts();
        let more =
            if parts.len() > 1 { format!(" and {} more", parts.len() - 1) } else { String::new() };
        let columns = self.columns(comparison);
        let types = columns.iter().map(|&id| comparison.catalogue.columns()[id].kind()).collect();
        let setup = Setup {
            columns,
            types,
            added: added.ledger.physical_names(),
            settings: self.settings.given(),
        };
        let run = Run {
            number: state.next_run,
            earlier: 0,
            is_imported: false,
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
