//! What happened to the columns: how often their values changed, and when they came and went.

use rayon::prelude::*;
use rowprint_core::Result;
use rowprint_core::catalogue::{Column, Role};
use serde::Serialize;

use super::chart::percent;
use super::day;
use crate::insight::changes::BATCH_ROWS;
use crate::insight::lens::Lens;
use crate::insight::trail::{Link, Trail};
use crate::table::{Run, State};

const MOST_COLUMNS: usize = 10;
/// Columns are read a few at a time, so that about this many pairs of cells are in memory.
const HELD_CELLS: usize = 8 << 20;

/// The columns that changed most.
#[derive(Serialize)]
pub(super) struct Ranking {
    /// Each with its changes, and those in per cent of the first's.
    columns: Vec<(String, u64, f64)>,
    /// How many others changed at all.
    more: usize,
}

/// Columns that came, went or changed at one time.
#[derive(Serialize, Default, PartialEq)]
pub(super) struct SchemaChange {
    /// `None` for a change of type, whose run is not recorded.
    pub run: Option<u64>,
    day: String,
    added: Vec<String>,
    dropped: Vec<String>,
    /// Each old name with the new.
    renamed: Vec<(String, String)>,
    /// Each name with the types that it has had.
    retyped: Vec<(String, Vec<String>)>,
}

/// Counts every cell that an update or an overwrite changed.
pub(super) fn rank(lens: &Lens, trail: &Trail) -> Result<Ranking> {
    let is_replacement = |link: &&Link| link.old.is_some() && link.new.is_some();
    let links: Vec<Link> = trail.links.iter().filter(is_replacement).copied().collect();
    let compared = [Role::Type2, Role::Type1].map(|role| lens.catalogue().with_role(role));
    let compared: Vec<_> = compared.into_iter().flatten().collect();
    let mut counts = Vec::new();
    for columns in compared.chunks((HELD_CELLS / links.len().max(1)).max(1)) {
        let rows = lens.fetch(trail, &links, columns)?;
        let count = |mut cells: Vec<u64>, links: &[Link]| -> Result<_> {
            rows.pairs(links)?.count_cells(&mut cells);
            Ok(cells)
        };
        let shares = links.par_chunks(BATCH_ROWS).try_fold(|| vec![0; columns.len()], count);
        let shares = shares.collect::<Result<Vec<_>>>()?;
        let total = |at: usize| shares.iter().map(|cells| cells[at]).sum::<u64>();
        counts.extend(columns.iter().enumerate().map(|(at, &id)| (id, total(at))));
    }
    counts.retain(|&(_, count)| count > 0);
    counts.sort_by_key(|&(id, count)| (std::cmp::Reverse(count), id));
    let entry =
        |&(id, count): &(usize, u64)| (lens.describe(id).0, count, percent(count, counts[0].1));
    Ok(Ranking {
        columns: counts.iter().take(MOST_COLUMNS).map(entry).collect(),
        more: counts.len().saturating_sub(MOST_COLUMNS),
    })
}

/// The changes since the first run, the latest first.
pub(super) fn schema_changes(state: &State) -> Vec<SchemaChange> {
    let beyond = |new: &Run, old: &Run| {
        State::names_beyond(&state.catalogue, state.columns_of(new), state.columns_of(old))
    };
    let renames = |run: &Run| -> Vec<(String, String)> {
        let given = state.setups[run.setup].settings.get("rename").and_then(|all| all.as_array());
        let pairs = given.into_iter().flatten().filter_map(|pair| pair.as_str()?.rsplit_once('='));
        pairs.map(|(old, new)| (old.into(), new.into())).collect()
    };
    let dated = state.runs.array_windows().rev().filter(|[old, new]| old.setup != new.setup);
    let dated = dated.filter_map(|[old, new]| {
        let (mut renamed, before) = (renames(new), renames(old));
        renamed.retain(|pair| !before.contains(pair));
        let (added, dropped) = (beyond(new, old), beyond(old, new));
        let change = SchemaChange { added, dropped, renamed, ..SchemaChange::default() };
        (change != SchemaChange::default()).then(|| SchemaChange {
            run: Some(new.number),
            day: day(new.as_of),
            ..change
        })
    });
    let types = |column: &Column| {
        let stored = column.stored.iter().map(|physical| physical.reading.declared.kind);
        let mut types: Vec<_> =
            stored.chain([column.kind()]).map(|kind| kind.to_string()).collect();
        types.dedup();
        (types.len() > 1).then(|| (column.name.clone(), types))
    };
    let retyped: Vec<_> = state.catalogue.columns().iter().filter_map(types).collect();
    let undated =
        (!retyped.is_empty()).then(|| SchemaChange { retyped, ..SchemaChange::default() });
    dated.chain(undated).collect()
}
