//! One transaction's writing: the table's definition, new hashes, the changes, and the record.

use std::io::Seek;
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, RecordBatch};
use arrow::compute::{filter_record_batch, kernels::cmp::distinct, or};
use arrow::datatypes::{Field, Schema, SchemaRef};
use arrow::ipc::{reader::StreamReader, writer::StreamWriter};
use rowprint_core::catalogue::{Catalogue, ColumnId, OP};
use rowprint_core::compare::{Comparison, Op, Time};
use rowprint_core::index::{Index, Root};
use rowprint_core::parallel::in_order;
use rowprint_core::spill::temporary_file;
use rowprint_core::{Context, Error, Result, Rows, Runtime};
use rowprint_database::{Fault, TableName};
use rowprint_lang::merge::{Merge, PARTIAL, Part};
use rowprint_values::{Type, conform};

use super::read::Read;
use super::record::Record;
use super::{DatabaseTable, Layout, with_remark};
use crate::hashing::reading::usage;
use crate::table::{Added, State};
use crate::track::Destination;

/// What the table of the last run's overwritten values is for, as its name says.
pub(super) const OVERWRITTEN: &str = "overwritten";

/// By default Postgres would scan a whole table, once for each statement, to find a few rows in it.
/// A small sample of the staged rows tells it enough.
const POSTGRES_PLANNING: &str = "SET LOCAL random_page_cost = 1.1; SET LOCAL jit = off; \
    SET LOCAL default_statistics_target = 5";

/// A table that has the columns of a catalogue, and is being written.
pub(crate) struct Writer<'a> {
    pub(super) table: &'a DatabaseTable,
    pub(super) layout: Layout,
    added: Added,
    pub(super) record: Record,
    /// Whether the driver says how many rows a statement wrote.
    counts_rows: bool,
    /// Tables to drop afterwards.
    scratch: Vec<String>,
    /// The index that was put in the cache, and the packs that it needs.
    cached: Option<(Root, Vec<String>)>,
    runtime: &'a Runtime,
}

/// Rows in a table of their own, and the statements for them.
struct Staged {
    name: String,
    merge: Merge,
}

impl DatabaseTable {
    /// The statements that prepare the table for `catalogue`. `order` is that of a new one's columns.
    pub fn definition(
        &self,
        catalogue: &Catalogue,
        added: &Added,
        order: &[ColumnId],
    ) -> Result<Vec<String>> {
        let layout = self.layout(catalogue)?.with_added(added)?;
        let mut statements = layout.definition(&self.settings()?.keeping, order)?;
        statements.extend(self.record_definition()?);
        Ok(statements)
    }

    /// The statements that follow the rows: an index is built faster then.
    pub fn finishing(&self, catalogue: &Catalogue) -> Result<[Vec<String>; 2]> {
        // Whole rows can be too long for an index.
        let is_indexed = self.described.is_none() && !catalogue.meaning().key.is_empty();
        let index =
            is_indexed.then(|| self.layout(catalogue)?.merge.create_index(1).map_err(usage));
        let watch = self.cache().map(|_| self.watch_definition()).transpose()?;
        Ok([index.transpose()?.flatten().into_iter().collect(), watch.unwrap_or_default()])
    }

    /// Gives the table the columns of `catalogue` and `added`.
    pub fn write<'a>(
        &'a self,
        catalogue: &Catalogue,
        added: Added,
        order: &[ColumnId],
        runtime: &'a Runtime,
    ) -> Result<Writer<'a>> {
        let (before, mut record) = (self.layout(catalogue)?, self.record.clone());
        record
            .made
            .extend(before.stored().into_iter().filter(|id| !before.places.contains_key(id)));
        let statements = self.definition(catalogue, &added, order)?;
        statements.iter().try_for_each(|sql| self.session().execute(sql).map(drop))?;
        let layout = match statements.is_empty() {
            true => before,
            false => {
                let described = self.session().describe(&self.name)?;
                self.layout_of(described, catalogue)?
            }
        };
        let (layout, counts_rows) = (layout.with_added(&added)?, self.claim()?);
        Ok(Writer {
            table: self,
            layout,
            added,
            record,
            counts_rows,
            scratch: Vec::new(),
            cached: None,
            runtime,
        })
    }

    /// The live rows whose hashes or `added` columns are not those of their values: their key, and
    /// then what those should be.
    pub(super) fn stale_rows(
        &self,
        layout: &Layout,
        added: Option<&Added>,
    ) -> Result<(Merge, Rows)> {
        let mut merge = layout.merge.clone();
        merge.columns.retain(|kept| matches!(kept.part, Part::Key | Part::Added));
        let names = added.iter().flat_map(|added| added.names());
        let mut stored = names.map(|name| layout.of(name)).collect::<Result<Vec<_>>>()?;
        stored.extend(layout.stored_hashes()?);
        let batches =
            self.read(layout, &layout.stored(), &stored, &format!("WHERE {}", layout.is_open()?))?;

        let (schema, layout, added) = (schema_of(&merge, false), layout.clone(), added.cloned());
        let mut key = layout.stored();
        key.retain(|id| layout.catalogue.key().contains(id));
        let fields = schema.clone();
        let stale = move |Read { rows, more }| {
            let mut right = added
                .as_ref()
                .map(|added| added.values(&rows, &[]))
                .transpose()?
                .unwrap_or_default();
            right.extend(layout.hashes_of(&rows)?);
            let mut differs = BooleanArray::from(vec![false; rows.num_rows()]);
            for (right, stored) in right.iter().zip(&more) {
                differs =
                    or(&differs, &distinct(right, &conform(stored, &Type::String.into()).0)?)?;
            }
            let columns = [layout.sent(&key, &rows)?, right].concat();
            Ok(filter_record_batch(&RecordBatch::try_new(fields.clone(), columns)?, &differs)?)
        };
        Ok((merge, Rows::new(schema, batches.map(move |read| read.and_then(&stale)))))
    }
}

impl Writer<'_> {
    /// Whether stored rows lack an added column as it is now defined.
    pub fn has_new_additions(&self) -> bool {
        let (old, new) = (&self.table.state().ledger.in_force, &self.added.ledger.in_force);
        let is_filled = |name: &String| {
            self.table
                .described
                .iter()
                .flat_map(|table| &table.columns)
                .any(|column| column.name.eq_ignore_ascii_case(name))
        };
        let is_new = |one: &crate::table::Definition| {
            !is_filled(&one.name) || old.iter().all(|old| old.stored != one.stored)
        };
        self.table.described.is_some() && new.iter().any(is_new)
    }

    /// Gives each live row the hashes and added columns of its values.
    pub fn rehash(&mut self) -> Result<()> {
        // Versions that have ended keep their hashes, but must stay readable.
        let reread = self.layout.catalogue.reread_since(&self.table.state().catalogue);
        if !reread.is_empty() && self.layout.is_dated() {
            self.table.read(&self.layout, &reread, &[], "")?.try_for_each(|read| read.map(drop))?;
        }
        let (merge, rows) = self.table.stale_rows(&self.layout, Some(&self.added))?;
        let (rows, count) = spooled(rows)?;
        if count == 0 {
            return Ok(());
        }
        let Staged { name, merge } = self.stage("hashes", merge, rows)?;
        let rehash = merge.rehash(&name).map_err(usage)?;
        self.proving(&merge, &name, false, || self.execute(&rehash, count))
    }

    /// Applies the changes of `comparison`, and caches the index that follows `index`.
    pub fn apply(&mut self, comparison: &Arc<Comparison>, index: &Index, time: Time) -> Result<()> {
        let cache = self.table.cache().filter(|_| self.table.dialect().name() == "postgres");
        let (applied, cached) =
            rayon::join(|| self.send(comparison, time), || cache?.write(comparison, index));
        self.cached = cached;
        applied
    }

    fn send(&mut self, comparison: &Arc<Comparison>, time: Time) -> Result<()> {
        let counts = comparison.counts;
        self.forget_overwritten()?;
        if counts.changes() == 0 {
            return Ok(());
        }
        let Staged { name, merge } =
            self.stage("changes", self.layout.merge.clone(), self.changed_rows(comparison))?;
        if counts.overwritten > 0 && self.layout.is_dated() {
            let aside = self.table.beside(OVERWRITTEN).sql(merge.dialect)?;
            let [create, fill] = merge.set_aside(&name, &aside).map_err(usage)?;
            self.table.session().execute(&format!("DROP TABLE IF EXISTS {aside}"))?;
            self.table.session().execute(&create)?;
            self.execute(&fill, counts.overwritten)?;
            self.record.overwritten_in = Some(self.record.state.next_run);
        }
        let count = |op: &&str| match Op::named(op) {
            Some(Op::Insert) => counts.inserted,
            Some(Op::Update) => counts.updated,
            Some(Op::Overwrite) => counts.overwritten,
            _ => counts.deleted,
        };
        self.proving(&merge, &name, true, || {
            if self.table.holds(merge.refers_to_itself().map_err(usage)?)? {
                let statements = merge.apply_among_references(&name).map_err(usage)?;
                return statements
                    .iter()
                    .try_for_each(|sql| self.table.session().execute(sql).map(drop));
            }
            for step in merge.apply(&name, &self.layout.instant(time)?).map_err(usage)? {
                match step.ops.iter().map(count).sum() {
                    0 => {}
                    rows => self.execute(&step.sql, rows)?,
                }
            }
            Ok(())
        })
    }

    /// Drops the values that an earlier run overwrote.
    pub(super) fn forget_overwritten(&mut self) -> Result<()> {
        if self.record.overwritten_in.take().is_some() {
            self.scratch.push(self.table.beside(OVERWRITTEN).sql(self.table.dialect())?);
        }
        Ok(())
    }

    /// Makes `state` the table's, with all that was written.
    pub fn commit(mut self, state: State) -> Result<()> {
        let table = self.table;
        let [index, watch] = table.finishing(&self.layout.catalogue)?;
        if !index.is_empty() {
            self.create_index()?;
        }
        table.attempt(&watch)?;
        let (root, packs) = self.cached.take().unzip();
        let seal = root.as_ref().map(|_| table.seal()).transpose()?.flatten();
        let packs = packs.filter(|_| seal.is_some()).unwrap_or_default();
        let mut terms = self.layout.scripted().terms();
        let is_partial =
            state.runs.last().is_some_and(|run| run.scope.is_some() || run.keeps_missing);
        terms.extend(is_partial.then(|| PARTIAL.into()));
        let record = Record {
            state,
            terms,
            recipes: self.layout.recipes(),
            cached: root.zip(seal),
            ..self.record
        };
        table.store_record(&record)?;
        self.runtime.progress.check()?;
        table.session().commit().map_err(|error| match Fault::of(&error) {
            Some(Fault::Lost) => {
                with_remark(error, "it may have committed, and then whole: `rowprint log` tells")
            }
            _ => error,
        })?;
        // What is left now, a later run clears away.
        let aside = table.beside(OVERWRITTEN).sql(table.dialect())?;
        for name in
            self.scratch.iter().filter(|name| record.overwritten_in.is_none() || **name != aside)
        {
            table.session().execute(&format!("DROP TABLE IF EXISTS {name}")).ok();
        }
        table.cache().inspect(|cache| cache.sweep(&packs));
        Ok(())
    }

    /// Gives a new table its index, under the first name that is free.
    fn create_index(&self) -> Result<()> {
        let Self { table, layout: Layout { merge, .. }, .. } = self;
        for attempt in 1..=u8::MAX {
            if !table.holds(merge.lacks_index().map_err(usage)?)? {
                return Ok(());
            }
            let create = merge.create_index(attempt).map_err(usage)?;
            create.map(|sql| table.session().execute(&sql)).transpose()?;
        }
        Err(Error::Usage(format!(
            "tables that were once {table} have all names for its index; drop one"
        )))
    }

    /// Runs a statement that must write exactly `rows` rows.
    pub(super) fn execute(&self, sql: &str, rows: u64) -> Result<()> {
        self.runtime.progress.check()?;
        let written = self.table.session().execute(sql)?;
        if written == rows || !self.counts_rows {
            return Ok(());
        }
        Err(Error::DamagedTable(format!(
            "a statement on {} wrote {written} rows where {rows} were due, so nothing was changed; \
             its keys may be spelled otherwise than --type, --trim and --null read them, \
             or a trigger or a policy may stand in the way",
            self.table
        )))
    }

    fn changed_rows(&self, comparison: &Arc<Comparison>) -> Rows {
        let (layout, added, comparison) =
            (self.layout.clone(), self.added.clone(), Arc::clone(comparison));
        let (schema, pieces) = (schema_of(&layout.merge, true), 0..comparison.pieces());
        let (fields, stored) = (schema.clone(), layout.stored());
        let staged = move |piece| {
            let Some(changes) = comparison.changes(piece, &|_, _| true)? else { return Ok(None) };
            let columns = [
                layout.sent(&stored, &changes.rows)?,
                added.of_changes(&changes.rows, &changes.ops)?,
                layout.hashes_of(&changes.rows)?,
                vec![Op::column(changes.ops)],
            ];
            Ok(Some(RecordBatch::try_new(fields.clone(), columns.concat())?))
        };
        let batches = in_order(pieces, self.runtime.threads, move |piece, emit| {
            staged(piece).transpose().map(emit);
        });
        Rows::new(schema, batches)
    }

    /// Loads `rows`, which have the columns of `merge`, into a table of their own.
    fn stage(&mut self, purpose: &str, mut merge: Merge, rows: Rows) -> Result<Staged> {
        let (table, dialect) = (self.table, merge.dialect);
        let mut columns = merge.staged_columns();
        let has_op = rows.schema().index_of(OP).is_ok();
        columns.extend(has_op.then(|| (OP.into(), dialect.type_name(Type::String))));
        let mut place = table.beside(purpose);
        let create = match dialect.create_temporary(&place.name, &columns).map_err(usage)? {
            Some(create) => {
                place = TableName::temporary(place.name);
                create
            }
            None => {
                let name = place.sql(dialect)?;
                table.session().execute(&format!("DROP TABLE IF EXISTS {name}"))?;
                self.scratch.push(name.clone());
                dialect.create_table(&name, &columns).map_err(usage)?
            }
        };
        let (name, mut session) = (place.sql(dialect)?, table.session());
        session.execute(&create)?;
        if dialect.name() == "postgres" {
            session.execute(POSTGRES_PLANNING)?;
        }
        session.load(&place, rows)?;
        merge
            .prepare_staged(&place.name, has_op)
            .map_err(usage)?
            .map(|sql| session.execute(&sql))
            .transpose()?;
        drop(session);
        for kept in merge.columns.iter_mut().filter(|kept| kept.part == Part::Key) {
            let column = dialect.identifier(&kept.column.name).map_err(usage)?;
            kept.may_be_null =
                self.layout.column(&kept.column.name).is_none_or(|column| column.is_nullable)
                    && table
                        .number(&format!("SELECT COUNT(*) FROM {name} WHERE {column} IS NULL"))?
                        > 0;
        }
        Ok(Staged { name, merge })
    }
}

impl Layout {
    /// These columns of a batch of physical ones, as the table's types.
    fn sent(&self, columns: &[ColumnId], rows: &RecordBatch) -> Result<Vec<ArrayRef>> {
        let sent = |id: &ColumnId| {
            let column = &self.catalogue.columns()[*id];
            let values = column.values(rows)?;
            let Some((_, fit)) = self.places.get(id) else { return Ok(values) };
            match fit.sent(&values) {
                (_, misfits) if !misfits.is_empty() => {
                    Err(rowprint_core::Cause::Type.refuse(format!(
                        "column {:?} is {} in the table, which cannot hold {:?}",
                        column.name, fit.native, misfits[0].value
                    )))
                }
                (values, _) => Ok(values),
            }
        };
        columns.iter().map(sent).collect()
    }
}

/// That of staged rows.
fn schema_of(merge: &Merge, has_op: bool) -> SchemaRef {
    let own = merge.columns.iter().map(|kept| (&*kept.column.name, kept.column.ty));
    let ours = merge.hash_names().map(String::as_str).chain(has_op.then_some(OP));
    let fields = own.chain(ours.map(|name| (name, Type::String)));
    Arc::new(Schema::new(
        fields.map(|(name, kind)| Field::new(name, kind.arrow(), true)).collect::<Vec<_>>(),
    ))
}

/// The same rows from a temporary file, and their number. A session cannot load while it reads.
fn spooled(rows: Rows) -> Result<(Rows, u64)> {
    let doing = || "keeping rows in a temporary file".to_owned();
    let (schema, mut file, mut count) = (rows.schema(), temporary_file()?, 0);
    let mut writer = StreamWriter::try_new_buffered(&mut file, &schema)?;
    for batch in rows {
        let batch = batch?;
        count += batch.num_rows() as u64;
        writer.write(&batch)?;
    }
    writer.into_inner()?.into_inner().map_err(|error| error.into_error()).doing(doing)?;
    file.rewind().doing(doing)?;
    let batches = StreamReader::try_new_buffered(file, None)?;
    Ok((Rows::new(schema, batches.map(|batch| Ok(batch?))), count))
}
