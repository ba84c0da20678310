//! Erased values in the texts that a table remembers: filters and file names.

use std::collections::{BTreeSet, HashSet};
use std::sync::Mutex;

use arrow::array::{AsArray, BooleanArray};
use arrow::compute::not;
use rowprint_core::catalogue::ColumnId;
use rowprint_core::parallel::lock;
use rowprint_core::{Error, Result, Runtime};
use rowprint_values::Filter;

use super::matches::{Matches, each_group};
use crate::settings::Given;
use crate::table::{State, Table, redacted};

/// The settings that are free text.
const SETTINGS: [&str; 3] = ["scope", "deleted-when", "quarantine"];

/// How long a value may be that is not quoted as a whole.
const LONGEST_PHRASE: usize = 256;

type Values = BTreeSet<(ColumnId, String)>;

pub(super) struct Mentions<'a> {
    table: &'a Table,
    /// Values that a text holds, and that only erased rows have in their column. One that others
    /// have too, such as a region, tells nothing of those erased.
    values: Values,
}

impl<'a> Mentions<'a> {
    pub fn find(table: &'a Table, matches: &Matches, runtime: &Runtime) -> Result<Self> {
        let (state, in_force) = (table.state(), table.settings()?.given());
        let kept = state.rewrites.iter().flat_map(|rewrite| &rewrite.kept_runs);
        let sources = state.runs.iter().chain(kept).map(|run| run.source.as_str());
        let settings = state.setups.iter().map(|setup| &setup.settings).chain([&in_force]);
        let texts: HashSet<&str> = sources.chain(settings.flat_map(texts).map(|t| t.1)).collect();
        let phrases = texts.into_iter().flat_map(phrases).collect();

        let all = Vec::from_iter(0..state.catalogue.columns().len());
        let search = |columns: &[ColumnId], erased| {
            values_among(table, matches, &phrases, columns, erased, runtime)
        };
        let erased = search(&all, true)?;
        let columns: BTreeSet<ColumnId> = erased.iter().map(|(id, _)| *id).collect();
        let values = &erased - &search(&Vec::from_iter(columns), false)?;
        Ok(Self { table, values })
    }

    /// A setting in force cannot be redacted without changing what the next run does.
    pub fn check_settings_in_force(&self) -> Result<()> {
        let in_force = self.table.settings()?.given();
        let Some((name, _)) = texts(&in_force).find(|(_, text)| self.are_in(text)) else {
            return Ok(());
        };
        Err(Error::Usage(format!(
            "the table's setting {name} names a value that is to be erased; \
             change it first, or drop it with `rowprint config {} --unset {name}`",
            self.table
        )))
    }

    pub fn redact(&self, state: &mut State) {
        let catalogue = &self.table.state().catalogue;
        let mut used = HashSet::new();
        let kept = state.rewrites.iter_mut().flat_map(|rewrite| &mut rewrite.kept_runs);
        for run in state.runs.iter_mut().chain(kept) {
            used.insert(run.setup);
            for text in run.scope.iter_mut().chain([&mut run.source]).filter(|t| self.are_in(t)) {
                *text = redacted(catalogue, text);
            }
        }
        for (place, setup) in state.setups.iter_mut().enumerate() {
            // The rows of a run that is gone cannot tell what its texts give away.
            setup.settings.retain(|name, value| {
                let is_telling = SETTINGS.contains(&&**name)
                    && value.as_str().is_some_and(|text| self.are_in(text));
                used.contains(&place) && !is_telling
            });
        }
    }

    /// In a filter, only the values of the columns that it names count.
    fn are_in(&self, text: &str) -> bool {
        if self.values.is_empty() {
            return false;
        }
        let catalogue = &self.table.state().catalogue;
        let named: Option<Vec<ColumnId>> = text
            .parse::<Filter>()
            .ok()
            .and_then(|filter| filter.columns().iter().map(|name| catalogue.find(name)).collect());
        let phrases = phrases(text);
        self.values.iter().any(|(id, value)| {
            named.as_ref().is_none_or(|named| named.contains(id)) && phrases.contains(value)
        })
    }
}

fn texts(settings: &Given) -> impl Iterator<Item = (&'static str, &str)> {
    SETTINGS.into_iter().filter_map(|name| Some((name, settings.get(name)?.as_str()?)))
}

/// Every part of `text` that may be a value: one that cuts no word or number, or stands between
/// quotes. A number may be stored without its leading zeros.
fn phrases(text: &str) -> HashSet<String> {
    let mut borders = vec![0, text.len()];
    for (at, c) in text.char_indices().filter(|(_, c)| !c.is_alphanumeric()) {
        borders.extend([at, at + c.len_utf8()]);
    }
    let pairs = text.char_indices().skip(1).zip(text.chars());
    borders.extend(
        pairs
            .filter(|((_, c), before)| c.is_numeric() != before.is_numeric())
            .map(|((at, _), _)| at),
    );
    borders.sort_unstable();
    borders.dedup();
    let from = |(at, &start): (usize, &usize)| {
        let ends = borders[at + 1..].iter().take_while(move |&&end| end - start <= LONGEST_PHRASE);
        ends.map(move |&end| &text[start..end])
    };
    let all = borders.iter().enumerate().flat_map(from).chain(text.split('\''));
    all.filter(|phrase| !phrase.is_empty())
        .flat_map(|phrase| {
            [phrase.into(), phrase.replace("''", "'"), phrase.trim_start_matches('0').into()]
        })
        .collect()
}

/// Those of the `phrases` that the rows which are `erased`, or else the others, have in `columns`.
fn values_among(
    table: &Table,
    matches: &Matches,
    phrases: &HashSet<String>,
    columns: &[ColumnId],
    erased: bool,
    runtime: &Runtime,
) -> Result<Values> {
    if columns.is_empty() || matches.keys.is_empty() {
        return Ok(Values::new());
    }
    let (catalogue, found) = (&table.state().catalogue, Mutex::new(Values::new()));
    let stored = crate::table::stored_names(catalogue, columns);
    each_group(table, runtime, |group, _| {
        let Some(keys) = group.outline(catalogue, &catalogue.key())?.rows else { return Ok(()) };
        let picked: BooleanArray = matches.among(&keys)?;
        let picked = if erased { picked } else { not(&picked)? };
        if picked.true_count() == 0 {
            return Ok(());
        }
        for batch in group.read(|name| stored.contains(name), Some(&picked))? {
            let batch = batch?;
            for &id in columns {
                let text = catalogue.columns()[id].text(&batch)?;
                let values = text.as_string::<i32>().iter().flatten();
                let named: HashSet<&str> = values.filter(|v| phrases.contains(*v)).collect();
                lock(&found).extend(named.into_iter().map(|value| (id, value.into())));
            }
        }
        Ok(())
    })?;
    Ok(std::mem::take(&mut *lock(&found)))
}
