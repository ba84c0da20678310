//! Changed rows with their old and new values side by side.

use std::collections::HashMap;

use arrow::array::{Array, ArrayRef, BooleanArray, RecordBatch, new_null_array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::{filter, interleave, kernels::cast_utils::parse_decimal};
use arrow::datatypes::Decimal128Type;
use rowprint_core::Result;
use rowprint_core::catalogue::{Catalogue, ColumnId, Role};
use rowprint_core::cells::Cells;
use rowprint_core::compare::Op;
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
        let changed = |(at, &id): (usize, &ColumnId)| {
            if !matches!(catalogue.columns()[id].role, Role::Type1 | Role::Type2) {
                return BooleanBuffer::new_unset(rows.len());
            }
            let tolerance =
                tolerance.filter(|_| types[at] == Type::String || types[at].is_number());
            let (old, new) = (canonical(&old[at]), canonical(&new[at]));
            let differs = |((old, new), (_, op)): ((Option<&str>, Option<&str>), &(_, Op))| {
                matches!(op, Op::Update | Op::Overwrite)
                    && old != new
                    && !old
                        .zip(new)
                        .zip(tolerance)
                        .is_some_and(|((old, new), tolerance)| is_near(old, new, tolerance))
            };
            old.iter().zip(&new).zip(rows).map(differs).collect()
        };
        let changed = columns.iter().enumerate().map(changed).collect();
        Ok(Self { ops: rows.iter().map(|&(_, op)| op).collect(), old, new, changed })
    }

    pub(crate) fn filter(&self, kept: &BooleanArray) -> Result<Self> {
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
