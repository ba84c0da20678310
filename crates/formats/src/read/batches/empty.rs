//! Columns that hold nothing but NULL, marked as such in a schema.

use std::sync::Arc;

use arrow::array::Array;
use arrow::datatypes::{FieldRef, Fields, Schema};
use rowprint_core::{Result, Rows};

const MARK: &str = "rowprint:empty";
/// How far a stream is read ahead.
const AHEAD_BYTES: usize = 64 << 20;

/// The same rows, with their empty columns marked so that these retype no column of a table.
///
/// It reads ahead until each column has had a value, which is mostly one batch. Unless the rows
/// are `in_memory` anyway, it gives up at 64 MiB and marks none.
pub fn find_empty_columns(mut rows: Rows, in_memory: bool) -> Result<Rows> {
    let schema = rows.schema();
    let (mut ahead, mut bytes, mut has_ended) = (Vec::new(), 0, false);
    let mut empty: Vec<bool> = schema.fields().iter().map(|f| !f.data_type().is_null()).collect();
    while !has_ended && empty.contains(&true) && bytes < AHEAD_BYTES {
        let Some(batch) = rows.next().transpose()? else {
            has_ended = true;
            continue;
        };
        for (is_empty, values) in empty.iter_mut().zip(batch.columns()) {
            *is_empty = *is_empty && values.logical_null_count() == values.len();
        }
        bytes += if in_memory { 0 } else { batch.get_array_memory_size() };
        ahead.push(Ok(batch));
    }
    let schema = Schema::new(marked(schema.fields(), |at| has_ended && empty[at]));
    let rest = (!has_ended).then_some(rows).into_iter().flatten();
    Ok(Rows::new(Arc::new(schema), ahead.into_iter().chain(rest)))
}

/// `fields`, with the mark on just those that are empty.
pub(super) fn marked(fields: &Fields, is_empty: impl Fn(usize) -> bool) -> Fields {
    let mark = |(at, field): (usize, &FieldRef)| {
        let mut field = field.as_ref().clone();
        field.metadata_mut().insert(MARK.to_owned(), is_empty(at).to_string());
        field
    };
    fields.iter().enumerate().map(mark).collect()
}

/// Whether `field` has the mark.
pub(in crate::read) fn is_empty(field: &FieldRef) -> bool {
    field.metadata().get(MARK).is_some_and(|mark| mark == "true")
}
