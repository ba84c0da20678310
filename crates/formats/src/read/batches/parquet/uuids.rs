//! UUID columns as their usual text, which is what the same table has as CSV.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, StringArray};
use arrow::datatypes::{DataType, Field, Schema};
use arrow::error::ArrowError;
use parquet::basic::LogicalType;
use parquet::file::metadata::ParquetMetaData;

fn is_uuid(metadata: &ParquetMetaData, column: usize) -> bool {
    let columns = metadata.file_metadata().schema_descr().root_schema().get_fields();
    columns.get(column).is_some_and(|column| {
        column.get_basic_info().logical_type_ref() == Some(&LogicalType::Uuid)
    })
}

/// The schema of what [`spell`] makes.
pub(super) fn as_text(schema: &Schema, metadata: &ParquetMetaData) -> Schema {
    let field = |(at, field): (usize, &Arc<Field>)| match field.data_type() {
        DataType::FixedSizeBinary(16) if is_uuid(metadata, at) => {
            Field::new(field.name(), DataType::Utf8, true)
        }
        _ => Field::clone(field),
    };
    Schema::new(schema.fields().iter().enumerate().map(field).collect::<Vec<_>>())
}

pub(super) fn spell(
    batch: RecordBatch,
    metadata: &ParquetMetaData,
) -> Result<RecordBatch, ArrowError> {
    if !(0..batch.num_columns()).any(|at| is_uuid(metadata, at)) {
        return Ok(batch);
    }
    let column = |(at, values): (usize, &ArrayRef)| match values.data_type() {
        DataType::FixedSizeBinary(16) if is_uuid(metadata, at) => {
            let text = |bytes| Some(uuid::Uuid::from_slice(bytes?).ok()?.to_string());
            Arc::new(values.as_fixed_size_binary().iter().map(text).collect::<StringArray>())
                as ArrayRef
        }
        _ => values.clone(),
    };
    let columns = batch.columns().iter().enumerate().map(column).collect();
    RecordBatch::try_new(Arc::new(as_text(batch.schema_ref(), metadata)), columns)
}
