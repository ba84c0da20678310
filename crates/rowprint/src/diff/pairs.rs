//! Changed rows with their old and new values side by side.

use std::collections::HashMap;

use arrow::array::{Array, ArrayRef, BooleanArray, RecordBatch, new_null_array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::{filter, interleave, kernels::cast_utils::parse_decimal, kernels::zip::zip};
use arrow::datatypes::Decimal128Type;
use rowprint_core::Result;
use rowprint_core::catalogue::{Catalogue, ColumnId, Role};
use rowprint_core::cells::Cells;
use rowprint_core::compare::{Counts, Op};
use rowprint_values::{Type, canonical};

/// Some rows of the old or the new snapshot, in batches of the same columns.
#[derive(Default)]
pub(crate) struct Side(Vec<(Vec<ArrayRef>, Cells)>);

/// A [`Side`] whose rows can be found by key.
pub(crate) struct ByKey<'a> {
    side: &'a Side,
    places: HashMap<&'a [u8], (usize, usize)>,
}

impl Side {
    /// These columns of a batch of physical ones.
    pub fn values(
        catalogue: &Catalogue,
        columns: &[ColumnId],
        rows: &RecordBatch,
    ) -> Result<Vec<ArrayRef>> {
        columns.iter().map(|&id| catalogue.columns()[id].values(rows)).collect()
    }

    pub fn add(&mut self, values: Vec<ArrayRef>, keys: Cells) {
        self.0.push((values, keys));
    }

    pub fn by_key(&self) -> ByKey<'_> {
        let mut places = HashMap::with_capacity(self.0.iter().map(|(_, keys)| keys.len()).sum());
        for (batch, (_, keys)) in self.0.iter().enumerate() {
            places.extend(keys.iter().enumerate().map(|(row, key)| (key, (batch, row))));
        }
        ByKey { side: self, places }
    }
}

impl ByKey<'_> {
    /// The rows with these keys. One that the side lacks is all NULL.
    fn gather(&self, keys: &[(&[u8], Op)], types: &[Type]) -> Result<Vec<ArrayRef>> {
        let absent = (self.side.0.len(), 0);
        let places: Vec<_> =
            keys.iter().map(|(key, _)| self.places.get(key).copied().unwrap_or(absent)).collect();
        let column = |(at, kind): (usize, &Type)| {
            let null = new_null_array(&kind.arrow(), 1);
            let arrays: Vec<&dyn Array> =
                self.side.0.iter().map(|(values, _)| &*values[at]).chain([&*null]).collect();
            Ok(interleave(&arrays, &places)?)
        };
        types.iter().enumerate().map(column).collect()
    }
}

/// Changed rows. Each list of columns is in the order of [`Differences::columns`](super::Differences::columns).
#[derive(Debug, Clone)]
pub struct Pairs {
    /// What happened to each row.
    pub ops: Vec<Op>,
    /// Their old values; NULL for an insert.
    pub old: Vec<ArrayRef>,
    /// Their new values; NULL for a delete.
    pub new: Vec<ArrayRef>,
    /// Which cells of updated and overwritten rows differ.
    pub changed: Vec<BooleanBuffer>,
}

impl Pairs {
    /// Pairs up the rows with these keys. Numbers within `tolerance` of each other count as equal.
    pub(crate) fn of(
        catalogue: &Catalogue,
        columns: &[ColumnId],
        rows: &[(&[u8], Op)],
        old: &ByKey,
        new: &ByKey,
        tolerance: Option<f64>,
    ) -> Result<Self> {
        let types: Vec<Type> = columns.iter().map(|&id| catalogue.columns()[id].kind()).collect();
        let (old, new) = (old.gather(rows, &types)?, new.gather(rows, &types)?);
        let ops = rows.iter().map(|&(_, op)| op).collect();
        Ok(Self::compared(catalogue, columns, ops, [old, new], tolerance))
    }

    /// Finds the cells that differ between rows that are side by side already.
    pub(crate) fn compared(
        catalogue: &Catalogue,
        columns: &[ColumnId],
        ops: Vec<Op>,
        [old, new]: [Vec<ArrayRef>; 2],
        tolerance: Option<f64>,
    ) -> Self {
        Self::compared_in(
            &[Role::Type1, Role::Type2],
            catalogue,
            columns,
            ops,
            [old, new],
            tolerance,
        )
    }

    /// As [`Self::compared`], in the columns that have one of these roles.
    pub(crate) fn compared_in(
        roles: &[Role],
        catalogue: &Catalogue,
        columns: &[ColumnId],
        ops: Vec<Op>,
        [old, new]: [Vec<ArrayRef>; 2],
        tolerance: Option<f64>,
    ) -> Self {
        let changed = |(at, &id): (usize, &ColumnId)| {
            let column = &catalogue.columns()[id];
            if !roles.contains(&column.role)
                || !ops.iter().any(|op| matches!(op, Op::Update | Op::Overwrite))
            {
                return BooleanBuffer::new_unset(ops.len());
            }
            let tolerance =
                tolerance.filter(|_| column.kind() == Type::String || column.kind().is_number());
            let (old, new) = (canonical(&old[at]), canonical(&new[at]));
            let differs = |((old, new), op): ((Option<&str>, Option<&str>), &Op)| {
                matches!(op, Op::Update | Op::Overwrite)
                    && old != new
                    && !old
                        .zip(new)
                        .zip(tolerance)
                        .is_some_and(|((old, new), tolerance)| is_near(old, new, tolerance))
            };
            old.iter().zip(&new).zip(&ops).map(differs).collect()
        };
        let changed = columns.iter().enumerate().map(changed).collect();
        Self { ops, old, new, changed }
    }

    /// Keeps the rows that differ and whose old or new values match, and adds them to `counts`,
    /// whose `unchanged` must have started as the number of old rows that match.
    pub(crate) fn narrow(
        &self,
        matches: impl Fn(&[ArrayRef]) -> Option<BooleanArray>,
        counts: &mut Counts,
    ) -> Result<Self> {
        let (old, new) = (matches(&self.old), matches(&self.new));
        let keep = |(row, &op): (usize, &Op)| {
            let holds = |side: &Option<BooleanArray>| side.as_ref().is_none_or(|s| s.value(row));
            let was_match = op != Op::Insert && holds(&old);
            let differs = matches!(op, Op::Insert | Op::Delete)
                || self.changed.iter().any(|cells| cells.value(row));
            let is_kept = differs && (was_match || (op != Op::Delete && holds(&new)));
            counts.unchanged = counts.unchanged.saturating_sub(u64::from(differs && was_match));
            *match op {
                Op::Insert => &mut counts.inserted,
                Op::Update => &mut counts.updated,
                Op::Overwrite => &mut counts.overwritten,
                Op::Delete => &mut counts.deleted,
            } += u64::from(is_kept);
            is_kept
        };
        self.filter(&self.ops.iter().enumerate().map(keep).collect::<Vec<_>>().into())
    }

    /// Adds to each column's count the rows that differ in it.
    pub(crate) fn count_cells(&self, counts: &mut [u64]) {
        for (count, cells) in counts.iter_mut().zip(&self.changed) {
            *count += cells.count_set_bits() as u64;
        }
    }

    /// The new values, or the old ones of a deleted row.
    pub(crate) fn latest(&self) -> Result<Vec<ArrayRef>> {
        if !self.ops.contains(&Op::Delete) {
            return Ok(self.new.clone());
        }
        let deletes = BooleanArray::from_iter(self.ops.iter().map(|&op| op == Op::Delete));
        self.old.iter().zip(&self.new).map(|(old, new)| Ok(zip(&deletes, old, new)?)).collect()
    }

    fn filter(&self, kept: &BooleanArray) -> Result<Self> {
        let columns = |columns: &[ArrayRef]| {
            columns.iter().map(|values| filter(values, kept)).collect::<Result<_, _>>()
        };
        let rows = || kept.values().set_indices();
        Ok(Self {
            ops: rows().map(|row| self.ops[row]).collect(),
            old: columns(&self.old)?,
            new: columns(&self.new)?,
            changed: self
                .changed
                .iter()
                .map(|cells| rows().map(|row| cells.value(row)).collect())
                .collect(),
        })
    }
}

/// In decimal where the digits allow, so that 1.01 is within 0.01 of 1.
fn is_near(old: &str, new: &str, tolerance: f64) -> bool {
    let (Ok(old_float), Ok(new_float)) = (old.parse::<f64>(), new.parse::<f64>()) else {
        return false;
    };
    let exact = |text: &str| parse_decimal::<Decimal128Type>(text, 38, 18).ok();
    match (exact(old), exact(new), exact(&tolerance.to_string())) {
        (Some(old), Some(new), Some(most)) if most > 0 => old.abs_diff(new) <= most.unsigned_abs(),
        // Where a float is coarser than the tolerance, it cannot vouch for it.
        _ => {
            (old_float - new_float).abs() <= tolerance
                && old_float.abs() * f64::EPSILON < tolerance.max(1e-9)
        }
    }
}
