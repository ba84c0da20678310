//! The 96-bit timestamps of Spark, Hive and Impala, which no Arrow type holds in full.
//!
//! As nanoseconds the year 9999 silently wraps around, and as microseconds digits are silently
//! dropped, so the values have to choose.

use std::sync::Arc;

use arrow::datatypes::TimeUnit;
use parquet::column::reader::ColumnReaderImpl;
use parquet::data_type::Int96Type;
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::ParquetMetaData;
use parquet::file::serialized_reader::SerializedPageReader;

use crate::read::batches::file::SharedFile;
use crate::read::batches::part::BATCH_ROWS;

/// The unit in which the column `leaf` loses nothing.
pub(super) fn unit(file: &SharedFile, metadata: &ParquetMetaData, leaf: usize) -> Result<TimeUnit> {
    let column = metadata.file_metadata().schema_descr().column(leaf);
    let (mut has_nanos, mut is_far) = (false, false);
    let (mut defined, mut repeated, mut values) = (Vec::new(), Vec::new(), Vec::new());
    for group in metadata.row_groups() {
        let (file, rows) = (Arc::new(file.clone()), group.num_rows() as usize);
        let pages = SerializedPageReader::new(file, group.column(leaf), rows, None)?;
        let mut reader = ColumnReaderImpl::<Int96Type>::new(Arc::clone(&column), Box::new(pages));
        while reader
            .read_records(BATCH_ROWS, Some(&mut defined), Some(&mut repeated), &mut values)?
            .2
            > 0
        {
            for value in values.drain(..) {
                let nanos_of_day = u64::from(value.data()[1]) << 32 | u64::from(value.data()[0]);
                has_nanos |= !nanos_of_day.is_multiple_of(1000);
                is_far |= value.to_seconds().abs() >= i64::MAX / 1_000_000_000;
            }
            defined.clear();
            repeated.clear();
        }
    }
    match (has_nanos, is_far) {
        (false, _) => Ok(TimeUnit::Microsecond),
        (true, false) => Ok(TimeUnit::Nanosecond),
        (true, true) => Err(ParquetError::General(format!(
            "column {} has both nanoseconds and years outside 1678 to 2261, so write it in \
             microseconds or as text",
            column.path()
        ))),
    }
}
