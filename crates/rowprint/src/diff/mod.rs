//! Compares two snapshots: as `track` does, with the index built from the old one.

mod pairs;

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::{Field, Schema};
use clap::Args;
use rayon::prelude::*;
use rowprint_core::catalogue::{Catalogue, ColumnId, OP, Role};
use rowprint_core::compare::{
    Changes, Comparison, Counts, Deletes, Keep, Op, Request, Time, compare,
};
use rowprint_core::index::Index;
use rowprint_core::settings::{Layout, Leniency, Meaning};
use rowprint_core::source::Source;
use rowprint_core::{Error, Result, Rows, Runtime};
use rowprint_formats::write::Staged;
use rowprint_values::{Filter, Predicate, Type, fold};

pub use pairs::Pairs;
pub(crate) use pairs::Side;

use crate::quarantine::stage_quarantine;
use crate::settings::Settings;
use crate::snapshot::Snapshot;
use crate::table::State;

const BATCH_ROWS: usize = 8192;

/// How [`diff`] compares.
#[derive(Debug, Default, Clone, Args)]
#[allow(missing_docs, reason = "the settings are documented where they are defined")]
#[group(skip)]
pub struct Diff {
    /// Compare only these columns
    #[arg(long, value_name = "COLS", value_delimiter = ',')]
    pub only: Vec<String>,
    /// Numbers that differ by at most this much are equal
    #[arg(long, value_name = "NUMBER")]
    pub tolerance: Option<f64>,
    /// Only the rows whose old or new values match
    #[arg(long = "where", value_name = "FILTER")]
    pub filter: Option<Filter>,
    /// Take settings from this TOML file
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    #[command(flatten)]
    pub meaning: Meaning,
    #[command(flatten)]
    pub layout: Layout,
    #[command(flatten)]
    pub leniency: Leniency,
}

/// How two snapshots differ.
#[derive(Debug, Clone)]
pub struct Differences {
    /// What became of the rows.
    pub counts: Counts,
    /// The new snapshot's columns, then those that only the old one has.
    pub columns: Vec<(String, Type)>,
    /// The places of the key's columns among them.
    pub key: Vec<usize>,
    /// Columns that only the new snapshot has.
    pub columns_added: Vec<String>,
    /// Columns that only the old one has.
    pub columns_dropped: Vec<String>,
    /// The changed rows in the new snapshot's order, then the deleted ones in the old one's.
    pub pairs: Vec<Pairs>,
    /// What the user should know beside.
    pub notes: Vec<String>,
    /// For each column, the number of rows that differ in it.
    pub changed_cells: Vec<u64>,
}

impl Differences {
    /// The columns in which rows differ, each with how many do, most first.
    pub fn changes_by_column(&self) -> Vec<(&str, u64)> {
        let names = self.columns.iter().map(|(name, _)| &**name);
        let mut counts: Vec<_> = names.zip(self.changed_cells.iter().copied()).collect();
        counts.retain(|&(_, count)| count > 0);
        counts.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
        counts
    }

    /// The changed rows with their `_op`: new values, or the old ones of a deleted row.
    pub fn into_rows(self) -> Result<Rows> {
        if self.columns.iter().any(|(name, _)| fold(name) == OP) {
            return Err(Error::Usage(format!(
                "the output has a column {OP} of its own; add --rename {OP}=source{OP}"
            )));
        }
        let fields =
            self.columns.iter().map(|(name, kind)| (&**name, *kind)).chain([(OP, Type::String)]);
        let schema = Arc::new(Schema::new(
            fields.map(|(name, kind)| Field::new(name, kind.arrow(), true)).collect::<Vec<_>>(),
        ));
        let batch_schema = schema.clone();
        let batch = move |pairs: Pairs| {
            let mut columns = pairs.latest()?;
            columns.push(Op::column(pairs.ops));
            Ok(RecordBatch::try_new(batch_schema.clone(), columns)?)
        };
        Ok(Rows::new(schema, self.pairs.into_iter().map(batch)))
    }
}

/// Compares two snapshots. Nothing is stored.
pub fn diff(
    old: Snapshot,
    new: Snapshot,
    options: &Diff,
    runtime: &Runtime,
) -> Result<Differences> {
    let Diff { meaning, layout, leniency, only, tolerance, .. } = options.clone();
    if tolerance.is_some_and(|tolerance| !(0.0..f64::INFINITY).contains(&tolerance)) {
        return Err(Error::Usage("--tolerance must be a number of 0 or more".into()));
    }
    if matches!((&old, &new), (Snapshot::At(old), Snapshot::At(new)) if *old == ["-"] && old == new)
    {
        return Err(Error::Usage("only one of the two snapshots can be standard input".into()));
    }
    let flags =
        Settings { meaning: Meaning { only, ..meaning }, layout, leniency, ..Settings::default() };
    let settings = Settings::default().with_file(options.config.as_deref())?.with_flags(&flags)?;
    if tolerance.is_some() && settings.meaning.key.is_empty() {
        return Err(Error::Usage("--tolerance needs a --key to tell which rows to compare".into()));
    }
    [&old, &new]
        .iter()
        .try_for_each(|side| side.check_outputs(settings.leniency.quarantine.iter()))?;
    let (old, new) = (old.open(&settings.layout, runtime)?, new.open(&settings.layout, runtime)?);
    let job = Job { options, settings: &settings, as_of: crate::time::now(), runtime };
    runtime.run(|| job.run(&*old, &*new))
}

struct Job<'a> {
    options: &'a Diff,
    settings: &'a Settings,
    as_of: Time,
    runtime: &'a Runtime,
}

impl Job<'_> {
    fn run(&self, old: &dyn Source, new: &dyn Source) -> Result<Differences> {
        let mut catalogue = Catalogue::new(rand::random());
        catalogue.revise(&self.settings.meaning)?;
        [old.types()?, new.types()?]
            .concat()
            .iter()
            .try_for_each(|(name, kind)| catalogue.meet(name, *kind))?;
        self.options.filter.iter().try_for_each(|filter| catalogue.carry_columns_of(filter))?;
        let old = self.compare(old, &Index::empty(), catalogue, None)?;
        let index = old.temporary_index()?;
        let new = self.compare(new, &index, old.catalogue.clone(), Some(&old))?;

        let catalogue = &new.catalogue;
        let mut columns = new.columns.clone();
        columns.extend(old.columns.iter().filter(|id| !new.columns.contains(id)));
        let mut pairs = self.pair_up(&old, &new, &columns)?;
        let mut counts =
            Counts { quarantined: old.counts.quarantined + new.counts.quarantined, ..new.counts };
        if self.options.filter.is_some() || self.options.tolerance.is_some() {
            self.narrow(&mut pairs, &mut counts, &index, catalogue, &columns)?;
        }
        let quarantined = [&old.quarantined[..], &new.quarantined].concat();
        stage_quarantine(&self.settings.leniency, &quarantined, self.runtime)?
            .map(Staged::publish)
            .transpose()?;
        let unreadable = |place| {
            format!(
                "no row is shown as deleted, because the key of a quarantined row ({place}) cannot be read"
            )
        };
        let mut changed_cells = vec![0; columns.len()];
        pairs.iter().for_each(|pairs| pairs.count_cells(&mut changed_cells));
        Ok(Differences {
            counts,
            changed_cells,
            key: (0..columns.len())
                .filter(|&at| catalogue.columns()[columns[at]].role == Role::Key)
                .collect(),
            columns: columns
                .iter()
                .map(|&id| &catalogue.columns()[id])
                .map(|c| (c.name.clone(), c.kind()))
                .collect(),
            columns_added: State::names_beyond(catalogue, &new.columns, &old.columns),
            columns_dropped: State::names_beyond(catalogue, &old.columns, &new.columns),
            pairs,
            notes: new.unreadable_key.iter().map(unreadable).collect(),
        })
    }

    fn compare(
        &self,
        source: &dyn Source,
        index: &Index,
        catalogue: Catalogue,
        old: Option<&Comparison>,
    ) -> Result<Comparison> {
        compare(Request {
            source,
            index,
            catalogue,
            leniency: &self.settings.leniency,
            deletes: Deletes::All,
            as_of: self.as_of,
            keep: Keep::Rows,
            // A name may be in the new snapshot alone.
            checks_names: old.is_some(),
            is_replay: false,
            is_suppressed: None,
            holder: None,
            spellings: old.map_or(&[], |old| &old.spellings),
            runtime: self.runtime,
        })
    }

    /// The filter, with the places among `columns` of those that it reads.
    fn bind(
        &self,
        filter: &Filter,
        catalogue: &Catalogue,
        columns: &[ColumnId],
    ) -> Result<(Predicate, Vec<usize>)> {
        let place = |name: &str| {
            let id = catalogue.known("--where", name)?;
            let place = columns.iter().position(|&other| other == id);
            place.ok_or_else(|| Error::Usage(format!("--where: column {name:?} is excluded")))
        };
        let places = filter.columns().into_iter().map(place).collect::<Result<_>>()?;
        Ok((catalogue.bind(filter, "--where", self.as_of)?.predicate, places))
    }

    fn pair_up(
        &self,
        old: &Comparison,
        new: &Comparison,
        columns: &[ColumnId],
    ) -> Result<Vec<Pairs>> {
        let catalogue = &new.catalogue;
        let changes = |of: &Comparison,
                       wanted: &(dyn Fn(&[u8], Op) -> bool + Sync)|
         -> Result<Vec<Changes>> {
            (0..of.pieces())
                .into_par_iter()
                .filter_map(|piece| of.changes(piece, wanted).transpose())
                .collect()
        };
        let changed = changes(new, &|_, _| true)?;
        let keys_of = |wanted: fn(Op) -> bool| -> HashSet<&[u8]> {
            let all = changed.iter().flat_map(|changes| changes.keys.iter().zip(&changes.ops));
            all.filter(|(_, op)| wanted(**op)).map(|(key, _)| key).collect()
        };
        let (replaced, deleted) = (keys_of(|op| op != Op::Insert), keys_of(|op| op == Op::Delete));
        let before = changes(old, &|key, _| replaced.contains(key))?;

        let (mut rows, mut sides) = (Vec::new(), [Side::default(), Side::default()]);
        for (is_old, pieces) in [(false, &changed), (true, &before)] {
            // The deletes of the new snapshot have only keys; the old one has their rows.
            for Changes { rows: batch, ops, keys, positions } in
                pieces.iter().filter(|piece| piece.ops[0] != Op::Delete)
            {
                let listed = keys
                    .iter()
                    .zip(ops)
                    .zip(positions)
                    .filter(|((key, _), _)| !is_old || deleted.contains(key));
                rows.extend(listed.map(|((key, &op), position)| {
                    ((is_old, position), (key, if is_old { Op::Delete } else { op }))
                }));
                sides[usize::from(is_old)]
                    .add(Side::values(catalogue, columns, batch)?, keys.clone());
            }
        }
        rows.par_sort_unstable_by_key(|&(place, _)| place);
        let rows: Vec<_> = rows.into_iter().map(|(_, row)| row).collect();
        let (new, old) = rayon::join(|| sides[0].by_key(), || sides[1].by_key());
        rows.par_chunks(BATCH_ROWS)
            .map(|rows| Pairs::of(catalogue, columns, rows, &old, &new, self.options.tolerance))
            .collect()
    }

    /// Applies `--where` and `--tolerance`, and counts again.
    fn narrow(
        &self,
        all: &mut [Pairs],
        counts: &mut Counts,
        old: &Index,
        catalogue: &Catalogue,
        columns: &[ColumnId],
    ) -> Result<()> {
        let (mut test, mut unchanged) = (None, old.rows());
        if let Some(filter) = &self.options.filter {
            test = Some(self.bind(filter, catalogue, columns)?);
            unchanged = old.count_within(catalogue, filter, self.as_of, |_| false)?;
        }
        let matches = |side: &[ArrayRef]| {
            let (predicate, places) = test.as_ref()?;
            Some(predicate.matches(&|at| side[places[at]].clone(), side[0].len()))
        };
        *counts =
            Counts { inserted: 0, updated: 0, overwritten: 0, deleted: 0, unchanged, ..*counts };
        for pairs in all {
            *pairs = pairs.narrow(matches, counts)?;
        }
        Ok(())
    }
}
