//! Reads stored rows, as the types of the catalogue.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{
    ArrayRef, BooleanArray, RecordBatch, TimestampMicrosecondArray, new_null_array,
};
use arrow::compute::{and, filter_record_batch, is_null, kernels::zip::zip};
use arrow::datatypes::Schema;
use rowprint_core::catalogue::ColumnId;
use rowprint_core::cells::Cells;
use rowprint_core::compare::Time;
use rowprint_core::{Cause, Error, Result, Rows};
use rowprint_values::{Type, conform, schema_of, sized_batch};

use super::{DatabaseTable, Layout};
use crate::table::{INTERVAL, Query, Select};
use crate::time::{When, show};

/// Some stored rows.
pub(super) struct Read {
    /// The catalogue's physical columns.
    pub rows: RecordBatch,
    /// What else was asked for.
    pub more: Vec<ArrayRef>,
}

impl DatabaseTable {
    /// The rows as they stood.
    pub fn show(&self, query: &Query) -> Result<Rows> {
        let (state, layout) = (self.state(), self.layout(&self.state().catalogue)?);
        let time = query.as_of.map(When::end);
        if !layout.is_dated()
            && time.zip(self.state().runs.last()).is_some_and(|(time, last)| time < last.as_of)
        {
            return Err(self.has_no_past("`show --as-of` an earlier time"));
        }
        self.rows(&layout, state.show(query)?, time)
    }

    /// Every version of every row.
    pub fn history(&self, query: &Query) -> Result<Rows> {
        let layout = self.dated_layout("`history`")?;
        self.rows(&layout, self.state().history(query)?, query.as_of.map(When::end))
    }

    /// The table's layout, for something that needs its versions.
    pub(super) fn dated_layout(&self, what: &str) -> Result<Layout> {
        let layout = self.layout(&self.state().catalogue)?;
        if layout.is_dated() { Ok(layout) } else { Err(self.has_no_past(what)) }
    }

    fn has_no_past(&self, what: &str) -> Error {
        Error::Usage(format!(
            "{what} needs the past, and {self} is kept with --mode current; track into a table with --mode history"
        ))
    }

    /// What `select` asks for, leaving out what happened after `until`.
    pub(super) fn rows(
        &self,
        layout: &Layout,
        select: Select,
        until: Option<Time>,
    ) -> Result<Rows> {
        let Select { catalogue, columns, added, is_history, open_end, filter, keys, .. } = select;
        let typed =
            columns.iter().map(|&id| &catalogue.columns()[id]).map(|c| (c.name.clone(), c.kind()));
        let ours =
            added.iter().flat_map(|added| added.names()).map(|name| (name.clone(), Type::String));
        let interval =
            INTERVAL.iter().filter(|_| is_history).map(|(name, kind)| (name.to_string(), *kind));
        let typed: Vec<_> = typed.chain(ours).chain(interval).collect();
        let predicate = filter.map(|(filter, as_of)| filter.bind(&typed, as_of)).transpose();
        let predicate = predicate.map_err(|error| Error::Usage(format!("--where: {error}")))?;
        let schema = schema_of(typed);

        let (condition, interval) = match (is_history, until) {
            (false, _) => (layout.held_at(until)?, Vec::new()),
            (true, None) => ("1 = 1".into(), layout.dates(None)?),
            (true, Some(time)) => (layout.had_begun(time)?, layout.dates(until)?),
        };
        let keys: Option<HashSet<Vec<u8>>> =
            keys.map(|keys| keys.into_iter().map(Vec::from).collect());
        let key = catalogue.key().into_iter().filter(|_| keys.is_some());
        let read: Vec<_> = columns
            .iter()
            .copied()
            .chain(added.iter().flat_map(|a| a.inputs()))
            .chain(key)
            .collect();
        let (catalogue, fields) = (catalogue.clone(), schema.clone());
        let shape = move |Read { rows, more }| {
            let count = rows.num_rows();
            let mut interval: Vec<_> = more
                .iter()
                .zip(INTERVAL)
                .map(|(values, (_, kind))| conform(values, &kind.into()).0)
                .collect();
            if let (Some(end), Some(ends)) = (open_end, interval.get_mut(1)) {
                let end = TimestampMicrosecondArray::from_value(end.timestamp_micros(), count)
                    .with_timezone("UTC");
                *ends = zip(&is_null(ends)?, &end, ends)?;
            }
            let mut values = columns
                .iter()
                .map(|&id| catalogue.columns()[id].values(&rows))
                .collect::<Result<Vec<_>>>()?;
            values.extend(
                added
                    .as_ref()
                    .map(|added| added.values(&rows, &interval))
                    .transpose()?
                    .into_iter()
                    .flatten(),
            );
            values.extend(interval);
            let mut picked = BooleanArray::from(vec![true; count]);
            if let Some(keys) = &keys {
                picked =
                    catalogue.keys(&rows)?.iter().map(|key| Some(keys.contains(key))).collect();
            }
            if let Some(predicate) = &predicate {
                picked = and(&picked, &predicate.matches(&|at| values[at].clone(), count))?;
            }
            Ok(filter_record_batch(&sized_batch(fields.clone(), values, count)?, &picked)?)
        };
        let batches = self.read(layout, &read, &interval, &format!("WHERE {condition}"))?;
        Ok(Rows::new(schema, batches.map(move |read| read.and_then(&shape))))
    }

    /// These columns and `more` expressions of the rows `t` that `clauses`, which follow `FROM`, pick.
    /// A column that the table lacks is left out.
    pub(super) fn read(
        &self,
        layout: &Layout,
        columns: &[ColumnId],
        more: &[String],
        clauses: &str,
    ) -> Result<impl Iterator<Item = Result<Read>> + Send + use<>> {
        self.read_from(layout, columns, more, clauses, &|_| "t")
    }

    /// As [`Self::read`], with each column from the rows that `alias` names.
    pub(super) fn read_from(
        &self,
        layout: &Layout,
        columns: &[ColumnId],
        more: &[String],
        clauses: &str,
        alias: &dyn Fn(ColumnId) -> &'static str,
    ) -> Result<impl Iterator<Item = Result<Read>> + Send + use<>> {
        let (mut wanted, mut list) = (Vec::new(), Vec::new());
        for (id, (name, fit)) in layout.places.iter().filter(|(id, _)| columns.contains(id)) {
            let column = &layout.catalogue.columns()[*id];
            let Some(field) = column.field() else { continue };
            let name = self.dialect().identifier(name)?;
            list.push(fit.reading(&format!("{}.{name}", alias(*id))));
            wanted.push((column.clone(), fit.clone(), field));
        }
        list.extend_from_slice(more);
        list.extend(list.is_empty().then(|| "1".into()));
        let list = layout.named(&list)?;
        let sql = format!(
            "SELECT {} FROM {} AS t {clauses}",
            list.join(", "),
            self.name.sql(self.dialect())?
        );
        let batches = layout.described.as_ref().map(|_| self.session().query(&sql)).transpose()?;
        let schema = Arc::new(Schema::new(
            wanted.iter().map(|(.., field)| field.clone()).collect::<Vec<_>>(),
        ));
        let extra = more.len();
        Ok(batches.into_iter().flatten().map(move |batch| {
            let batch = batch?;
            let values = wanted.iter().zip(batch.columns()).map(
                |((column, fit, field), values)| match values.logical_null_count() == values.len() {
                    true => Ok(new_null_array(field.data_type(), values.len())),
                    false => fit.received(column, values),
                },
            );
            let rows =
                sized_batch(schema.clone(), values.collect::<Result<_>>()?, batch.num_rows())?;
            Ok(Read { rows, more: batch.columns()[wanted.len()..][..extra].to_vec() })
        }))
    }

    /// One of `keys` whose open version began at `time`.
    pub(super) fn opened_at(
        &self,
        layout: &Layout,
        time: Time,
        keys: &mut dyn Iterator<Item = Result<Cells>>,
    ) -> Result<Option<Vec<u8>>> {
        if !layout.is_dated() {
            return Ok(None);
        }
        let [from, _] = layout.interval()?;
        let began = format!("{} AND {from} = {}", layout.is_open()?, layout.instant(time)?);
        // Only where runs share an instant do the keys have to be gathered.
        if !self.has_row_where(&began)? {
            return Ok(None);
        }
        for keys in keys {
            let (keys, clauses) = (keys?, format!("WHERE {began}"));
            let keys: HashSet<&[u8]> = keys.iter().collect();
            for read in self.read(layout, &layout.catalogue.key(), &[], &clauses)? {
                if let Some(key) =
                    layout.catalogue.keys(&read?.rows)?.iter().find(|key| keys.contains(key))
                {
                    return Ok(Some(key.into()));
                }
            }
        }
        Ok(None)
    }

    /// Refuses a snapshot as of `time` if others have dated a version later, as `sql merge` can.
    pub fn check_nothing_follows(&self, layout: &Layout, time: Time) -> Result<()> {
        if self.is_untouched || !layout.is_dated() || !self.has_version_after(layout, time)? {
            return Ok(());
        }
        Err(Cause::OutOfOrder.refuse(format!(
            "{self} has versions that begin or end after {}; give a later --as-of, \
             or --open-end if a far date or infinity marks its open versions",
            show(time)
        )))
    }

    pub(super) fn has_version_after(&self, layout: &Layout, time: Time) -> Result<bool> {
        let ([from, to], time) = (layout.interval()?, layout.instant(time)?);
        self.has_row_where(&format!("{from} > {time} OR {to} > {time}"))
    }
}

impl Layout {
    /// Each value of a `SELECT`, named after the column that it reads, for the message if it does not fit.
    fn named(&self, values: &[String]) -> Result<Vec<String>> {
        let columns = self.described.iter().flat_map(|table| &table.columns);
        let names = columns.map(|column| self.merge.dialect.identifier(&column.name));
        let mut names = names.collect::<Result<Vec<_>, _>>()?;
        let named = |(at, value): (usize, &String)| {
            let read = names.iter().position(|name| value.contains(name));
            format!("{value} AS {}", read.map_or(format!("rowprint_{at}"), |at| names.remove(at)))
        };
        Ok(values.iter().enumerate().map(named).collect())
    }
}
