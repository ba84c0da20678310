//! Reads stored rows of different times so that they can be compared.

use std::collections::{HashMap, HashSet};

use arrow::array::{Array, ArrayRef, BooleanArray, RecordBatch, new_null_array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::{interleave, kernels::zip::zip};
use rayon::prelude::*;
use rowprint_core::Result;
use rowprint_core::catalogue::{Catalogue, ColumnId, RUN, Role};
use rowprint_core::compare::Op;
use rowprint_values::{Type, conform};

use super::trail::{Link, Place, Trail};
use crate::diff::Pairs;
use crate::table::Table;

/// A table's columns, as they suit all rows that were live from some run on.
#[derive(Clone)]
pub(super) struct Lens {
    pub table: Table,
    since: u64,
}

/// Stored rows in memory.
pub(super) struct Fetched {
    lens: Lens,
    columns: Vec<ColumnId>,
    /// The first has one row, all NULL, which stands for a row that does not exist.
    batches: Vec<Vec<ArrayRef>>,
    /// The places of the other batches' rows, rising.
    places: Vec<Place>,
    /// Where each of those batches starts among them.
    starts: Vec<usize>,
}

impl Lens {
    pub fn new(table: &Table, since: u64) -> Self {
        Self { table: table.clone(), since }
    }

    pub fn catalogue(&self) -> &Catalogue {
        &self.table.state().catalogue
    }

    /// Whether a column is read as text, because old values do not fit its type.
    fn is_text(&self, id: ColumnId) -> bool {
        self.since < self.catalogue().columns()[id].fits_since
    }

    pub fn describe(&self, id: ColumnId) -> (String, Type) {
        let column = &self.catalogue().columns()[id];
        (column.name.clone(), if self.is_text(id) { Type::String } else { column.kind() })
    }

    /// These columns of a batch of physical ones.
    pub fn values(&self, columns: &[ColumnId], batch: &RecordBatch) -> Result<Vec<ArrayRef>> {
        let read = |&id: &ColumnId| {
            let column = &self.catalogue().columns()[id];
            let (values, misfits) = column.convert(batch)?;
            if !self.is_text(id) {
                return Ok(values);
            }
            // Those that fit are spelled alike, or `34.0` would differ from `34`.
            let mut is_misfit = vec![false; batch.num_rows()];
            misfits.iter().for_each(|misfit| is_misfit[misfit.row] = true);
            let spelled = conform(&values, &Type::String.into()).0;
            Ok(zip(&BooleanArray::from(is_misfit), &column.text(batch)?, &spelled)?)
        };
        columns.iter().map(read).collect()
    }

    /// Reads these columns of the rows that `links`, which are of `trail`, lead to.
    pub fn fetch(&self, trail: &Trail, links: &[Link], columns: &[ColumnId]) -> Result<Fetched> {
        let mut places: Vec<Place> =
            links.iter().flat_map(|link| [link.old, link.new]).flatten().collect();
        places.par_sort_unstable();
        places.dedup();
        let stored = columns.iter().flat_map(|&id| &self.catalogue().columns()[id].stored);
        let stored: HashSet<&str> = stored.map(|physical| &*physical.name).chain([RUN]).collect();

        let null = |&id: &ColumnId| new_null_array(&self.describe(id).1.arrow(), 1);
        let (mut batches, mut starts) = (vec![columns.iter().map(null).collect()], vec![0]);
        for span in places.chunk_by(|a, b| a.span == b.span) {
            let wanted: HashMap<u32, &[Place]> = span
                .chunk_by(|a, b| a.group == b.group)
                .map(|rows| (rows[0].group, rows))
                .collect();
            let groups = self.table.groups(trail.spans[span[0].span as usize].clone())?;
            let groups = groups.zip(0..=span[span.len() - 1].group).par_bridge();
            let read = groups.map(|(group, number)| {
                let group = group?;
                let Some(rows) = wanted.get(&number) else { return Ok((number, Vec::new())) };
                let mut picked = vec![false; rows[rows.len() - 1].row as usize + 1];
                rows.iter().for_each(|place| picked[place.row as usize] = true);
                // A selection of nothing but `true` would stand for the whole group.
                picked.push(false);
                let batches = group.read(|name| stored.contains(name), Some(&picked.into()))?;
                let sized =
                    |batch: RecordBatch| Ok((batch.num_rows(), self.values(columns, &batch)?));
                Ok((number, batches.map(|batch| sized(batch?)).collect::<Result<Vec<_>>>()?))
            });
            let mut read = read.collect::<Result<Vec<_>>>()?;
            read.sort_unstable_by_key(|(number, _)| *number);
            for (rows, values) in read.into_iter().flat_map(|(_, batches)| batches) {
                starts.push(starts[starts.len() - 1] + rows);
                batches.push(values);
            }
        }
        Ok(Fetched { lens: self.clone(), columns: columns.into(), batches, places, starts })
    }
}

impl Fetched {
    /// The rows of these links. One that has both sides is an update if a Type 2 column differs,
    /// and else an overwrite, perhaps of nothing.
    pub fn pairs(&self, links: &[Link]) -> Result<Pairs> {
        let op = |link: &Link| match (link.old, link.new) {
            (None, _) => Op::Insert,
            (_, None) => Op::Delete,
            _ => Op::Overwrite,
        };
        let sides = [
            self.side(links.iter().map(|link| link.old))?,
            self.side(links.iter().map(|link| link.new))?,
        ];
        let catalogue = self.lens.catalogue();
        let ops = links.iter().map(op).collect();
        let roles = [Role::Type1, Role::Type2, Role::Ignored];
        let mut pairs = Pairs::compared_in(&roles, catalogue, &self.columns, ops, sides, None);
        // A copy must follow an ignored value too, where nothing else takes it along (A→B→A).
        let is_ignored = |id: &ColumnId| catalogue.columns()[*id].role == Role::Ignored;
        let compared = pairs.changed.iter().zip(&self.columns).filter(|(_, id)| !is_ignored(id));
        let is_quiet = compared
            .fold(BooleanBuffer::new_set(links.len()), |quiet, (cells, _)| &quiet & &!cells);
        for (cells, _) in
            pairs.changed.iter_mut().zip(&self.columns).filter(|(_, id)| is_ignored(id))
        {
            *cells = &*cells & &is_quiet;
        }
        for (cells, &id) in pairs.changed.iter().zip(&self.columns) {
            if catalogue.columns()[id].role == Role::Type2 {
                cells.set_indices().for_each(|row| pairs.ops[row] = Op::Update);
            }
        }
        Ok(pairs)
    }

    fn side(&self, places: impl Iterator<Item = Option<Place>>) -> Result<Vec<ArrayRef>> {
        let locate = |place: Place| {
            let at = self.places.partition_point(|other| *other < place);
            let batch = self.starts.partition_point(|&start| start <= at);
            (batch, at - self.starts[batch - 1])
        };
        let rows: Vec<_> = places.map(|place| place.map_or((0, 0), locate)).collect();
        let column = |at: usize| {
            let arrays: Vec<&dyn Array> = self.batches.iter().map(|values| &*values[at]).collect();
            Ok(interleave(&arrays, &rows)?)
        };
        (0..self.columns.len()).map(column).collect()
    }
}
