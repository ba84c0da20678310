//! What users ask of a table: its rows at a time, every version, and a run's changes.

use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, RecordBatch};
use arrow::datatypes::{Field, Schema, SchemaRef};
use rowprint_core::catalogue::{Catalogue, ColumnId, OP};
use rowprint_core::compare::Op;
use rowprint_core::{Result, Rows, Runtime};
use rowprint_values::Filter;

use super::added::text_field;
use super::select::{INTERVAL, Select};
use super::{Added, Run, State, Table};
use crate::hashing::Additions;
use crate::time::{When, now};

/// Names that rowprint adds to the user's columns in its output.
pub(crate) const RESERVED: [&str; 4] = [OP, INTERVAL[0].0, INTERVAL[1].0, INTERVAL[2].0];

/// Which rows to read.
#[derive(Debug, Default, Clone)]
pub struct Query {
    /// Leave out the runs after this time. A day is its end.
    pub as_of: Option<When>,
    /// Only the rows that match.
    pub filter: Option<Filter>,
    /// In a history, the `_valid_to` of open versions, in place of NULL.
    pub open_end: Option<When>,
    /// With any, even empty ones, the table's added hashes and then these follow the user's
    /// columns. Without, the rows are as a source had them, and need no pepper.
    pub additions: Option<Additions>,
}

impl State {
    /// The request for the rows as they stood.
    pub fn show<'a>(&'a self, query: &'a Query) -> Result<Select<'a>> {
        let until = self.run_at(query.as_of);
        // Before the first run there are no rows, but a reader still wants columns.
        let columns = self.live_columns(until.max(self.runs.first().map_or(0, |run| run.number)));
        self.select(query, until, columns, false)
    }

    /// The request for every version of every row.
    pub fn history<'a>(&'a self, query: &'a Query) -> Result<Select<'a>> {
        self.select(query, self.run_at(query.as_of), self.columns_in(&self.runs), true)
    }

    fn select<'a>(
        &'a self,
        query: &'a Query,
        until: u64,
        columns: Vec<ColumnId>,
        is_history: bool,
    ) -> Result<Select<'a>> {
        let filter =
            query.filter.as_ref().map(|filter| (filter, query.as_of.map_or_else(now, When::end)));
        let added = query.additions.as_ref().map(|more| self.added_with(more, is_history));
        let (added, open_end) = (added.transpose()?, query.open_end.map(When::start));
        let live = Select::live(&self.catalogue, until, columns);
        Ok(Select { filter, added, is_history, open_end, ..live })
    }
}

impl Table {
    /// The rows as they stood.
    pub fn show(&self, query: &Query, runtime: &Runtime) -> Result<Rows> {
        let table = self.split_at(query.as_of, runtime)?;
        table.state.show(query)?.run(&table, runtime)
    }

    /// Every version of every row, followed by `_valid_from`, `_valid_to` and `_end_reason`.
    pub fn history(&self, query: &Query, runtime: &Runtime) -> Result<Rows> {
        let table = self.split_at(query.as_of, runtime)?;
        table.state.history(query)?.run(&table, runtime)
    }

    /// The rows that `run` stored, as `track --changes` wrote them.
    pub(crate) fn changes_of(&self, run: &Run, added: Added) -> Result<Rows> {
        let (state, number) = (self.state.clone(), run.number);
        let (schema, shape) = with_op(&state.catalogue, state.columns_of(run), added);
        let read = move |group: Result<super::stored::Group>| {
            let group = group?;
            let events = group.outline(&state.catalogue, &[])?.events;
            let is_own: Vec<bool> =
                events.iter().map(|event| u64::from(event.run) == number).collect();
            let mut ops = events
                .iter()
                .zip(&is_own)
                .filter(|(_, is_own)| **is_own)
                .map(|(event, _)| event.op);
            let batches = group.read(|_| true, Some(&BooleanArray::from(is_own.clone())))?;
            let shaped = |batch: RecordBatch| {
                shape(&batch, &ops.by_ref().take(batch.num_rows()).collect::<Vec<_>>())
            };
            batches.collect::<Result<Vec<_>>>()?.into_iter().map(shaped).collect::<Result<Vec<_>>>()
        };
        let flat = |batches: Result<Vec<_>>| {
            batches.map_or_else(|e| vec![Err(e)], |all| all.into_iter().map(Ok).collect())
        };
        Ok(Rows::new(schema, self.groups(number..=number)?.map(read).flat_map(flat)))
    }
}

/// The schema of changed rows, and a function that makes them from physical columns.
pub(crate) fn with_op(
    catalogue: &Catalogue,
    columns: &[ColumnId],
    added: Added,
) -> (SchemaRef, impl Fn(&RecordBatch, &[Op]) -> Result<RecordBatch> + Send + Sync + use<>) {
    let columns: Vec<_> = columns.iter().map(|&id| catalogue.columns()[id].clone()).collect();
    let fields = columns.iter().map(|column| Field::new(&column.name, column.kind().arrow(), true));
    let ours = added.names().map(String::as_str).chain([OP]).map(text_field);
    let schema = Arc::new(Schema::new(fields.chain(ours).collect::<Vec<_>>()));
    let shape = {
        let schema = schema.clone();
        move |rows: &RecordBatch, ops: &[Op]| {
            let values = columns
                .iter()
                .map(|column| column.values(rows))
                .chain(added.of_changes(rows, ops)?.into_iter().map(Ok))
                .chain([Ok(Op::column(ops.iter().copied()))]);
            Ok(RecordBatch::try_new(schema.clone(), values.collect::<Result<Vec<ArrayRef>>>()?)?)
        }
    };
    (schema, shape)
}
