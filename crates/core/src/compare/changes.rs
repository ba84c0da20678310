//! What a comparison yields: the changed rows, and the next index.

use std::io::Write;
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, RecordBatch, StringArray};
use arrow::compute::{filter_record_batch, kernels::zip::zip};
use arrow::datatypes::Field;
use rayon::prelude::*;

use super::Comparison;
use super::block::{Block, Fate};
use super::held::Payload;
use crate::Result;
use crate::catalogue::Role;
use crate::cells::Cells;
use crate::index::{Bits, Edit, Fresh, Index, Root};

/// What a changed row does.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Op {
    /// Opens the first version of a key, or the first since it was deleted.
    Insert,
    /// Closes the open version and opens another.
    Update,
    /// Replaces the open version's values.
    Overwrite,
    /// Closes the open version.
    Delete,
}

impl Op {
    /// Every one, each at the place of its number.
    pub const ALL: [Self; 4] = [Self::Insert, Self::Update, Self::Overwrite, Self::Delete];

    /// Its value in an `_op` column.
    pub fn name(self) -> &'static str {
        ["insert", "update", "overwrite", "delete"][self as usize]
    }

    /// The reverse of [`Self::name`].
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|op| op.name() == name)
    }

    /// An `_op` column.
    pub fn column(ops: impl IntoIterator<Item = Self>) -> ArrayRef {
        let ops: Vec<Self> = ops.into_iter().collect();
        Arc::new(match ops.first().filter(|first| ops.iter().all(|op| op == *first)) {
            Some(only) => StringArray::new_repeated(only.name(), ops.len()),
            None => StringArray::from_iter_values(ops.iter().map(|op| op.name())),
        })
    }
}

/// Some changed rows.
pub struct Changes {
    /// Their physical columns; for deletes, only the key's.
    pub rows: RecordBatch,
    /// What each does.
    pub ops: Vec<Op>,
    /// The key of each.
    pub keys: Cells,
    /// Numbers that rise through the source. Deletes have the greatest.
    pub positions: Vec<u64>,
}

impl Comparison {
    /// The number of pieces in which [`Self::changes`] gives the changed rows.
    pub fn pieces(&self) -> usize {
        self.blocks.blocks.len() + self.deleted.len()
    }

    /// The changed rows of one piece whose key and operation are `wanted`, if there are any and
    /// they were kept. Pieces are roughly in the order of the source, with deletes last.
    pub fn changes(
        &self,
        piece: usize,
        wanted: &dyn Fn(&[u8], Op) -> bool,
    ) -> Result<Option<Changes>> {
        let Some(block) = self.blocks.blocks.get(piece) else {
            return self.deletes(&self.deleted[piece - self.blocks.blocks.len()], wanted);
        };
        if matches!(block.payload, Payload::Dropped | Payload::Early(_)) {
            return Ok(None);
        }
        let slots = block.slots.once()?;
        let op = |row| block.fate(row).op().filter(|&op| wanted(slots.keys.get(row), op));
        let ops: Vec<Option<Op>> = (0..block.len()).map(op).collect();
        let picked: BooleanArray = ops.iter().map(Option::is_some).collect::<Vec<_>>().into();
        if picked.true_count() == 0 {
            return Ok(None);
        }
        let Some(mut rows) = block.payload.load()? else { return Ok(None) };
        if ops.contains(&Some(Op::Overwrite)) {
            rows = self.with_ignored_values_kept(block, rows)?;
        }
        let mut keys = Cells::default();
        picked.values().set_indices().for_each(|row| keys.push(slots.keys.get(row)));
        Ok(Some(Changes {
            rows: filter_record_batch(&rows, &picked)?,
            ops: ops.into_iter().flatten().collect(),
            keys,
            positions: picked.values().set_indices().map(|row| block.positions.get(row)).collect(),
        }))
    }

    fn deletes(
        &self,
        deleted: &Cells,
        wanted: &dyn Fn(&[u8], Op) -> bool,
    ) -> Result<Option<Changes>> {
        let mut keys = Cells::default();
        deleted.iter().filter(|key| wanted(key, Op::Delete)).for_each(|key| keys.push(key));
        if keys.is_empty() {
            return Ok(None);
        }
        let key = self.catalogue.key();
        let fields = key.iter().map(|&id| self.catalogue.columns()[id].field());
        let columns = fields
            .zip(self.catalogue.split(&keys, &key))
            .filter_map(|(field, values)| Some((field?, values)));
        let rows = batch_of(columns.collect())?;
        Ok(Some(Changes {
            rows,
            ops: vec![Op::Delete; keys.len()],
            positions: vec![u64::MAX; keys.len()],
            keys,
        }))
    }

    /// An overwrite leaves ignored columns as they were when the version opened.
    fn with_ignored_values_kept(&self, block: &Block, rows: RecordBatch) -> Result<RecordBatch> {
        let carried = self.catalogue.carried();
        let overwrites: Vec<bool> =
            (0..rows.num_rows()).map(|row| block.fate(row) == Fate::Overwritten).collect();
        let overwrites = BooleanArray::from(overwrites);
        let fields = rows.schema_ref().fields().iter().map(|field| (**field).clone());
        let mut columns: Vec<(Field, ArrayRef)> =
            fields.zip(rows.columns().iter().cloned()).collect();
        for (&id, kept) in
            carried.iter().zip(self.catalogue.split(&block.slots.get()?.carried, carried))
        {
            let column = &self.catalogue.columns()[id];
            let Some(field) = column.field().filter(|_| column.role == Role::Ignored) else {
                continue;
            };
            match columns.iter_mut().find(|(other, _)| *other == field) {
                Some((_, values)) => *values = zip(&overwrites, &kept, values)?,
                None => columns.push((field, kept)),
            }
        }
        batch_of(columns)
    }

    /// The numbers of the rows that were handed over by [`Keep::Early`](super::Keep::Early) and
    /// turned out not to be inserts, in rising order.
    pub fn retractions(&self) -> Vec<u64> {
        let mut numbers = Vec::new();
        for block in &self.blocks.blocks {
            if let Payload::Early(first) = block.payload {
                numbers.extend(block.dropped().map(|row| first + row as u64));
            }
        }
        numbers.sort_unstable();
        numbers
    }

    /// Writes the index that follows `index`, with which the snapshot was compared, to `file` as
    /// the pack `name`. Returns its root, and the packs that it needs.
    pub fn write_index(
        &self,
        index: &Index,
        name: &str,
        file: &mut (dyn Write + Send),
    ) -> Result<(Root, Vec<String>)> {
        let (root, next) = index.advance(&self.edit(), name, file)?;
        Ok((root, next.packs().map(String::from).collect()))
    }

    /// The index of a snapshot that was compared with an empty one, in a temporary file.
    pub fn temporary_index(&self) -> Result<Index> {
        Index::temporary(&self.edit())
    }

    fn edit(&self) -> Edit<'_> {
        let fresh = self.blocks.blocks.par_iter().map(|block| {
            let mut dropped = Bits::new(block.len());
            block.dropped().for_each(|row| dropped.set(row));
            Fresh { slots: &block.slots, positions: &block.positions, homes: &block.homes, dropped }
        });
        Edit { segments: &self.edits, fresh: fresh.collect(), segment_rows: self.segment_rows }
    }
}

/// A batch of these columns, of which there must be at least one.
pub fn batch_of(columns: Vec<(Field, ArrayRef)>) -> Result<RecordBatch> {
    let (fields, columns): (Vec<Field>, _) = columns.into_iter().unzip();
    Ok(RecordBatch::try_new(Arc::new(arrow::datatypes::Schema::new(fields)), columns)?)
}
