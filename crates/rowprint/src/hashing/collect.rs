//! Fetches the rows that a ticket stands for, once they are known to match it.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use arrow::array::{Array, BooleanArray, RecordBatch, StringArray};
use arrow::compute::filter_record_batch;
use clap::Args;
use rowprint_core::catalogue::Role;
use rowprint_core::cells::Cells;
use rowprint_core::scan::{Piece, Scan};
use rowprint_core::{Error, Result, Rows, Runtime};
use rowprint_lang::{Algorithm, Fingerprints};
use rowprint_values::{canonical, fold};

use super::reading::{Outlet, Use, columns, located, scan, stream, usage};
use super::ticket::{FINGERPRINT, Line, ROWS, TABLE, gather};
use super::{ReadOptions, in_database};
use crate::settings::Settings;
use crate::snapshot::Snapshot;
use crate::table::{Query, Run, Select, Table};
use crate::target::DatabaseTable;
use crate::time::When;
use crate::track::Destination;

/// How [`collect`] reads the rows. Give it the settings that the ticket was made with.
#[derive(Debug, Default, Clone, Args)]
#[allow(missing_docs, reason = "the settings are documented where they are defined")]
pub struct CollectOptions {
    /// In a tracked table, leave out later runs; a date is the end of that day
    #[arg(long, value_name = "TIME")]
    pub as_of: Option<When>,
    #[command(flatten)]
    pub read: ReadOptions,
}

/// What [`collect`] found.
pub enum Collected {
    /// The ticket's rows in the source's order, and for a tracked table the last run that had them.
    Matching(Rows, Option<Run>),
    /// How the source differs, a line for each group. For a tracked table, how its last run does.
    Different(Vec<String>),
}

/// Fetches from a snapshot, or from any version of a tracked table, the rows of `ticket`.
pub fn collect(
    ticket: Snapshot,
    from: Snapshot,
    options: &CollectOptions,
    runtime: &Runtime,
) -> Result<Collected> {
    let settings = options.read.for_all_rows()?;
    let (ticket, runtime) = (Ticket::read(ticket, runtime)?, runtime.clone());
    if let Some(table) = tracked(&from)? {
        return from_table(ticket, &table, settings, options.as_of, runtime);
    }
    let ticket = Arc::new(ticket);
    if let Some(location) = from.database()?.filter(|_| settings.layout.query.is_none())
        && let mut session = location.connect(&runtime.progress)?
        && let Some(table) = DatabaseTable::if_kept(&location, &mut *session, &runtime)?
    {
        return from_database(&ticket, from, &table, &settings, options.as_of, &runtime);
    }
    if options.as_of.is_some() {
        return Err(Error::Usage("--as-of needs a tracked table after --from".into()));
    }
    from_source(ticket, from, settings, runtime)
}

fn from_source(
    ticket: Arc<Ticket>,
    mut from: Snapshot,
    mut settings: Settings,
    runtime: Runtime,
) -> Result<Collected> {
    if let Some(mut relation) = from.relation(&settings.layout, &runtime)? {
        settings.layout.query = None;
        in_database::narrow(&mut relation, &ticket.columns, &ticket.claims, &settings, &runtime)?;
        from = relation.into_snapshot()?;
    }
    let (differences, rows) = stream(move |outlet| {
        scan(from, &settings, Use::Again, &runtime, |scan| match ticket.check(scan)? {
            Ok(groups) => ticket.fetch(scan, &groups, outlet),
            Err(differences) => outlet.start(differences, scan.schema()),
        })
    })?;
    if differences.is_empty() {
        return Ok(Collected::Matching(rows, None));
    }
    rows.into_batch().map(|_| Collected::Different(differences))
}

fn tracked(snapshot: &Snapshot) -> Result<Option<Table>> {
    let Snapshot::At(locations) = snapshot else { return Ok(None) };
    match &locations[..] {
        [only] if Path::new(only).join("_delta_log").is_dir() => Table::open(only).map(Some),
        // Any other failure shows again when the location is opened as a source.
        [only] if only.starts_with("s3://") => Ok(Table::open(only).ok()),
        _ => Ok(None),
    }
}

/// The last run of each version up to `as_of`, from the last one back.
fn versions(runs: &[Run], as_of: Option<When>) -> impl Iterator<Item = &Run> {
    let end = runs.partition_point(|run| as_of.is_none_or(|time| run.as_of <= time.end()));
    runs[..end].chunk_by(|_, next| next.counts.changes() == 0).rev().filter_map(<[Run]>::last)
}

/// Tries the present rows of `table`, which is at `from`, and then the versions that it has kept.
fn from_database(
    ticket: &Arc<Ticket>,
    from: Snapshot,
    table: &DatabaseTable,
    settings: &Settings,
    as_of: Option<When>,
    runtime: &Runtime,
) -> Result<Collected> {
    let (mut present, mut latest) = (Some(from), None);
    let has_past = table.settings()?.keeping.is_history() || as_of.is_some();
    let runs = versions(table.runs(), as_of).take(if has_past { usize::MAX } else { 1 });
    // A ticket of the table has the columns that only it has, and one of a run does not.
    let has_own = !table.own_columns()?.is_empty();
    let tries = |run: &Run| 1 + usize::from(has_own && run.number == table.last_run());
    for run in runs.flat_map(|run| std::iter::repeat_n(run, tries(run))) {
        let rows = match present.take().filter(|_| run.number == table.last_run()) {
            Some(present) => present,
            None => {
                let query = Query { as_of: Some(When::Instant(run.as_of)), ..Query::default() };
                Snapshot::Rows(format!("{table} after run {}", run.number), table.show(&query)?)
            }
        };
        match from_source(ticket.clone(), rows, settings.clone(), runtime.clone())? {
            Collected::Matching(rows, _) => {
                return Ok(Collected::Matching(rows, Some(run.clone())));
            }
            different => _ = latest.get_or_insert(different),
        }
    }
    Ok(latest.unwrap_or_else(|| no_such_run(table)))
}

fn no_such_run(table: &impl std::fmt::Display) -> Collected {
    Collected::Different(vec![format!("{table} has no such run")])
}

/// Tries the versions from the last one back.
fn from_table(
    ticket: Ticket,
    table: &Table,
    settings: Settings,
    as_of: Option<When>,
    runtime: Runtime,
) -> Result<Collected> {
    let version = |run: &Run| {
        let (catalogue, columns) =
            (&table.state().catalogue, table.state().live_columns(run.number));
        let rows = Select::live(catalogue, run.number, columns).run(table, &runtime)?;
        Ok::<_, Error>(Snapshot::Rows(format!("{table} after run {}", run.number), rows))
    };
    let mut latest = None;
    for run in versions(table.runs(), as_of) {
        match scan(version(run)?, &settings, Use::Stored, &runtime, |scan| ticket.check(scan))? {
            Err(differences) => _ = latest.get_or_insert(differences),
            Ok(groups) => {
                let (rows, runtime) = (version(run)?, runtime.clone());
                let (_, rows) = stream(move |outlet| {
                    let fetch = |scan: &Scan| ticket.fetch(scan, &groups, outlet);
                    scan(rows, &settings, Use::Stored, &runtime, fetch)
                })?;
                return Ok(Collected::Matching(rows, Some(run.clone())));
            }
        }
    }
    Ok(latest.map_or_else(|| no_such_run(table), Collected::Different))
}

/// A ticket that has been read.
struct Ticket {
    /// The constant and the group columns.
    columns: Vec<String>,
    algorithm: Algorithm,
    claims: Vec<Line>,
}

/// Groups, each as its values [joined](join).
type Groups = HashSet<Vec<u8>>;

/// A ticket that was saved as text cannot tell `''` from NULL, so at first neither do we. The
/// fingerprints then show which was meant.
#[derive(Clone, Copy, PartialEq)]
enum Empty {
    IsNull,
    IsText,
}

fn push<'a>(cells: &mut Cells, values: impl Iterator<Item = Option<&'a str>>, empty: Empty) {
    let is_kept = |text: &&str| empty == Empty::IsText || !text.is_empty();
    cells.push_joined(values.map(|value| value.filter(is_kept).map(str::as_bytes)));
}

fn join(values: &[Option<String>], empty: Empty) -> Vec<u8> {
    let mut cells = Cells::default();
    push(&mut cells, values.iter().map(Option::as_deref), empty);
    cells.get(0).to_vec()
}

fn value(text: &StringArray, row: usize) -> Option<&str> {
    text.is_valid(row).then(|| text.value(row))
}

impl Ticket {
    fn read(snapshot: Snapshot, runtime: &Runtime) -> Result<Self> {
        scan(snapshot, &Settings::default(), Use::Once, runtime, |scan| {
            let [Some(table), Some(rows), Some(hex)] =
                [TABLE, ROWS, FINGERPRINT].map(|n| scan.find(n))
            else {
                return Err(Error::Usage(format!(
                    "this is no ticket: `rowprint ticket` makes one, with the columns {TABLE}, \
                     {ROWS} and {FINGERPRINT}"
                )));
            };
            let own: Vec<_> =
                (0..scan.columns().len()).filter(|at| ![table, rows, hex].contains(at)).collect();
            let (mut claims, mut first) = (Vec::new(), None);
            scan.in_order(Ok, |Piece { batch, positions }| {
                let texts: Vec<_> = batch.columns().iter().map(canonical).collect();
                for (row, &position) in positions.iter().enumerate() {
                    let cell = |at: usize| value(&texts[at], row).map(String::from);
                    let fail = |why| Error::Usage(format!("{}: {why}", scan.describe(position)));
                    let fingerprint = cell(hex).unwrap_or_default();
                    let algorithm = Algorithm::of_hex(&fingerprint);
                    let (algorithm, rows) = algorithm
                        .zip(cell(rows).and_then(|count| count.parse().ok()))
                        .ok_or_else(|| fail("the row count or the fingerprint is damaged"))?;
                    let kind = (cell(table), algorithm);
                    if *first.get_or_insert_with(|| kind.clone()) != kind {
                        return Err(fail("another ticket starts here; collect each by itself"));
                    }
                    claims.push(Line {
                        values: own.iter().map(|&at| cell(at)).collect(),
                        rows,
                        fingerprint,
                    });
                }
                Ok(())
            })?;
            Ok(Self {
                columns: own.iter().map(|&at| scan.columns()[at].name.clone()).collect(),
                algorithm: first.map(|(_, algorithm)| algorithm).unwrap_or_default(),
                claims,
            })
        })
    }

    fn fingerprints(&self, scan: &Scan) -> Result<Fingerprints> {
        let columns = columns(scan, Role::is_compared);
        Fingerprints::new(&columns, &self.columns, self.algorithm).map_err(usage)
    }

    /// The groups of `scan` that the ticket stands for, or how they differ from it.
    fn check(&self, scan: &Scan) -> Result<Result<Groups, Vec<String>>> {
        let has = |name: &&String| scan.columns().iter().any(|c| fold(&c.name) == fold(name));
        if let Some(name) = self.columns.iter().find(|name| !has(name)) {
            return Ok(Err(vec![format!("there is no column {name:?}")]));
        }
        let empty = self.fingerprints(scan)?;
        let wanted = self.claims.iter().map(|claim| join(&claim.values, Empty::IsNull)).collect();
        let all = gather(scan, &empty, |piece| pick(scan, piece, &empty, &wanted, Empty::IsNull))?;
        let mut found: HashMap<_, Vec<_>> = HashMap::new();
        for group in all.finish() {
            found.entry(join(&group.values, Empty::IsNull)).or_default().push(group);
        }

        let (mut groups, mut differences) = (Groups::new(), Vec::new());
        for Line { values, rows, fingerprint } in &self.claims {
            let alike = found.get(&join(values, Empty::IsNull)).map_or(&[][..], Vec::as_slice);
            let same = alike.iter().find(|group| {
                group.fingerprint.rows == *rows
                    && group.fingerprint.hex(self.algorithm) == *fingerprint
            });
            if let Some(group) = same {
                groups.insert(join(&group.values, Empty::IsText));
                continue;
            }
            let problem = match alike.iter().map(|group| group.fingerprint.rows).sum::<u64>() {
                count if count == *rows => "the values differ".into(),
                count => format!("the row count is {count}, not {rows}"),
            };
            differences.push(format!("{}: {problem}", self.describe(values)));
        }
        Ok(if differences.is_empty() { Ok(groups) } else { Err(differences) })
    }

    fn fetch(&self, scan: &Scan, groups: &Groups, outlet: &Outlet<Vec<String>>) -> Result<()> {
        let grouping = self.fingerprints(scan)?;
        outlet.start(Vec::new(), scan.schema())?;
        let rows = |piece| Ok(pick(scan, piece, &grouping, groups, Empty::IsText)?.batch);
        scan.in_order(rows, |batch: RecordBatch| outlet.send(batch))
    }

    fn describe(&self, values: &[Option<String>]) -> String {
        let part = |(name, value): (&String, &Option<String>)| match value {
            Some(text) => format!("{name} = {text:?}"),
            None => format!("{name} = NULL"),
        };
        let parts: Vec<_> = self.columns.iter().zip(values).map(part).collect();
        if parts.is_empty() { "all rows".into() } else { parts.join(", ") }
    }
}

/// The rows of a piece that are in the `wanted` groups.
fn pick(
    scan: &Scan,
    Piece { batch, positions }: Piece,
    grouping: &Fingerprints,
    wanted: &Groups,
    empty: Empty,
) -> Result<Piece> {
    let texts = grouping.groups_of(&batch).map_err(|error| located(error, scan, &positions))?;
    let mut cells = Cells::default();
    for row in 0..batch.num_rows() {
        push(&mut cells, texts.iter().map(|text| value(text, row)), empty);
    }
    let kept: Vec<bool> = cells.iter().map(|group| wanted.contains(group)).collect();
    let positions = positions.iter().zip(&kept).filter(|(_, is)| **is).map(|(at, _)| *at).collect();
    Ok(Piece { batch: filter_record_batch(&batch, &BooleanArray::from(kept))?, positions })
}
