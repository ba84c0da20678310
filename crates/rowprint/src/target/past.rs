//! What changed between two runs, from the dates of the versions.

use std::collections::HashMap;

use rowprint_core::catalogue::{ColumnId, Role};
use rowprint_core::compare::Time;
use rowprint_core::hash::hash128;
use rowprint_core::{Error, Result, Runtime};

use super::DatabaseTable;
use super::write::OVERWRITTEN;
use crate::diff::{Paired, Pairing, Seat};
use crate::hashing::reading::usage;
use crate::track::Destination;

/// The pairs that are put together at a time.
const WAVE_ROWS: u64 = 32 << 10;

impl DatabaseTable {
    /// Fails unless the table can tell its rows after these runs, and counts those after the first.
    pub fn rows_to_follow(&self, after: u64, until: u64) -> Result<u64> {
        let layout = self.dated_layout("`changes`")?;
        let (start, _) = (self.time_after(after)?, self.time_after(until)?);
        let since = if after == 0 { until } else { after };
        let is_lost = |number: u64| self.record.overwritten_in != Some(number) || until != number;
        let mut later = self.runs().iter().filter(|run| run.number > since);
        if let Some(run) = later.find(|run| run.counts.overwritten > 0 && is_lost(run.number)) {
            return Err(Error::Usage(format!(
                "run {} overwrote Type 1 values, and a database keeps those of its last run only; \
                 ask for that run's changes, or for all rows with --after-run 0",
                run.number
            )));
        }
        start.map_or(Ok(0), |start| self.count_where(&layout.held_at(Some(start))?))
    }

    /// The old and the new rows of the keys whose versions differ after the runs `after` and `until`.
    pub fn pairs(
        &self,
        after: u64,
        until: u64,
        columns: &[ColumnId],
        runtime: &Runtime,
    ) -> Result<Paired> {
        let layout = self.dated_layout("`changes`")?;
        let then = layout.held_at(self.time_after(after)?)?;
        let now = layout.held_at(self.time_after(until)?)?;
        let mut sides = vec![
            (format!("WHERE {now} AND NOT {then}"), true, "t"),
            (format!("WHERE {then} AND NOT {now}"), false, "t"),
        ];
        if after < until && self.record.overwritten_in == Some(until) {
            let aside = self.beside(OVERWRITTEN).sql(self.dialect())?;
            let same_key = layout.merge.same_key().map_err(usage)?;
            let clauses = format!("JOIN {aside} AS s ON {same_key} WHERE {now} AND {then}");
            sides.extend([(clauses.clone(), true, "t"), (clauses, false, "s")]);
        }

        let (catalogue, all) = (&layout.catalogue, layout.catalogue.columns());
        let runs = self.runs().iter().filter(|run| (after + 1..=until).contains(&run.number));
        let waves = (runs.map(|run| run.counts.changes()).sum::<u64>() / WAVE_ROWS) as usize + 1;
        let shape = columns.iter().map(|&id| (all[id].kind(), all[id].role)).collect();
        let (pairing, mut places) = (Pairing::new(shape, None, waves, runtime)?, HashMap::new());
        for (clauses, is_new, type1) in sides {
            let alias = |id: ColumnId| if all[id].role == Role::Type1 { type1 } else { "t" };
            for read in self.read_from(
                &layout,
                &[columns, &catalogue.key()].concat(),
                &[],
                &clauses,
                &alias,
            )? {
                let rows = read?.rows;
                let seat = |(row, key): (usize, &[u8])| {
                    let next = places.len() as u64;
                    let place = *places.entry(hash128(catalogue.seed, key)).or_insert(next);
                    Seat::new(row, ((place / WAVE_ROWS) as usize).min(waves - 1), place, is_new)
                };
                let seats: Vec<_> = catalogue.keys(&rows)?.iter().enumerate().map(seat).collect();
                let values = columns.iter().map(|&id| all[id].values(&rows));
                pairing.deal(&values.collect::<Result<Vec<_>>>()?, &seats)?;
            }
        }
        Ok(pairing.close())
    }

    /// The time at which the rows were as `run` left them; none for no run.
    fn time_after(&self, run: u64) -> Result<Option<Time>> {
        let Some(time) = self.runs().iter().find(|other| other.number == run).map(|run| run.as_of)
        else {
            return Ok(None);
        };
        match self.runs().iter().rfind(|other| other.as_of == time && other.number > run) {
            None => Ok(Some(time)),
            Some(last) => Err(Error::Usage(format!(
                "runs {run} and {0} share an instant, so a database cannot tell their versions apart; \
                 start or end with run {0}, or with a run of an earlier time",
                last.number
            ))),
        }
    }
}
