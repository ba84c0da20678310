//! Parquet, with row groups encoded apart from the file so that every core can make one.

mod dictionary;
mod pages;

use std::io::Write;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch};
use arrow::datatypes::{DataType, Int64Type, SchemaRef, TimeUnit};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::{
    ArrowColumnChunk, ArrowColumnWriter, ArrowWriterOptions, compute_leaves,
};
use parquet::basic::{Compression, ZstdLevel};
use parquet::errors::Result;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use rayon::prelude::*;

/// A row group is full at this many rows, or at this many bytes in memory.
pub const GROUP_ROWS: usize = 64 << 10;
/// See [`GROUP_ROWS`].
pub const GROUP_BYTES: usize = 24 << 20;

/// Encoded and compressed columns.
pub struct RowGroup(Vec<Column>);

enum Column {
    Ours(pages::Chunk),
    Library(ArrowColumnChunk),
}

impl RowGroup {
    /// Encodes `batches`, which have `schema`. Text columns get statistics only if they are
    /// `searched`, as comparing every value costs more than it saves.
    pub fn encode(
        schema: &SchemaRef,
        batches: &[RecordBatch],
        searched: &[String],
    ) -> Result<Self> {
        let properties = WriterProperties::builder()
            .set_compression(Compression::ZSTD(ZstdLevel::try_new(pages::ZSTD_LEVEL)?))
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_offset_index_disabled(true)
            .set_write_batch_size(8192)
            .set_dictionary_page_size_limit(64 << 10)
            .set_data_page_row_count_limit(GROUP_ROWS);
        let (file, factory) =
            writer(std::io::sink(), schema, properties.build())?.into_serialized_writer()?;
        let (layout, rows) = (file.schema_descr(), batches.iter().map(RecordBatch::num_rows).sum());
        let encode = |(at, mut library): (usize, ArrowColumnWriter)| {
            let (field, arrays) = (schema.field(at), batches.iter().map(|batch| batch.column(at)));
            if rows > 0 && field.is_nullable() {
                if *field.data_type() == DataType::Utf8 {
                    let is_searched =
                        searched.iter().any(|name| name.eq_ignore_ascii_case(field.name()));
                    let texts: Vec<_> = arrays.map(|array| array.as_string()).collect();
                    return pages::text(layout.column(at), &texts, is_searched).map(Column::Ours);
                }
                if let Some(value) = only_number(arrays.clone()) {
                    return pages::constant(layout.column(at), value, rows).map(Column::Ours);
                }
            }
            for array in arrays {
                compute_leaves(field, array)?.iter().try_for_each(|leaf| library.write(leaf))?;
            }
            library.close().map(Column::Library)
        };
        factory
            .create_column_writers(0)?
            .into_par_iter()
            .enumerate()
            .map(encode)
            .collect::<Result<_>>()
            .map(Self)
    }
}

/// The integer or timestamp that every row has, as a run's number and time are.
fn only_number<'a>(arrays: impl Iterator<Item = &'a ArrayRef>) -> Option<i64> {
    let mut only = None;
    for array in arrays {
        if array.null_count() > 0
            || !matches!(
                array.data_type(),
                DataType::Int64 | DataType::Timestamp(TimeUnit::Microsecond, _)
            )
        {
            return None;
        }
        let numbers = arrow::compute::cast(array, &DataType::Int64).ok()?;
        let numbers = numbers.as_primitive::<Int64Type>().values();
        only = only.or(numbers.first().copied());
        if numbers.iter().fold(0, |any, number| any | (number ^ only.unwrap_or(0))) != 0 {
            return None;
        }
    }
    only
}

fn writer<W: Write + Send>(
    out: W,
    schema: &SchemaRef,
    properties: WriterProperties,
) -> Result<ArrowWriter<W>> {
    let options =
        ArrowWriterOptions::new().with_properties(properties).with_skip_arrow_metadata(true);
    ArrowWriter::try_new_with_options(out, Arc::clone(schema), options)
}

/// A file of row groups that have one flat schema.
pub struct ParquetFile<W: Write>(SerializedFileWriter<W>);

impl<W: Write + Send> ParquetFile<W> {
    /// Starts a file.
    pub fn new(out: W, schema: &SchemaRef) -> Result<Self> {
        Ok(Self(writer(out, schema, WriterProperties::new())?.into_serialized_writer()?.0))
    }

    /// Adds a row group.
    pub fn append(&mut self, group: RowGroup) -> Result<()> {
        let mut writer = self.0.next_row_group()?;
        group.0.into_iter().try_for_each(|column| match column {
            Column::Ours(pages::Chunk(bytes, closed)) => writer.append_column(&bytes, closed),
            Column::Library(chunk) => chunk.append_to_row_group(&mut writer),
        })?;
        writer.close().map(drop)
    }

    /// The bytes so far.
    pub fn size(&self) -> usize {
        self.0.bytes_written()
    }

    /// Writes the footer.
    pub fn finish(self) -> Result<W> {
        self.0.into_inner()
    }
}

#[cfg(test)]
mod tests {
    use arrow::array::{BooleanArray, Int64Array, StringArray};
    use arrow::compute::{concat_batches, nullif};
    use parquet::arrow::arrow_reader::ParquetRecordBatchReader;
    use rand::prelude::*;

    use super::*;

    #[test]
    fn the_library_reads_back_what_our_pages_hold() {
        let mut random = StdRng::seed_from_u64(1);
        for _ in 0..150 {
            let distinct = *[1, 2, 3, 17, 300, 5000, u32::MAX].choose(&mut random).unwrap();
            let padding = *[0, 1, 29, 33, 300].choose(&mut random).unwrap();
            let start = *["", "", "a", "SKU-", "a longer start"].choose(&mut random).unwrap();
            let null_share = *[0.0, 0.0, 0.3, 1.0].choose(&mut random).unwrap();
            let batch = |_| {
                let rows = *[1, 7, 33, 129, 130, 2500].choose(&mut random).unwrap();
                let numbers: Vec<u32> =
                    (0..rows + 3).map(|_| random.random_range(0..distinct)).collect();
                let word = |n: &u32| {
                    format!(
                        "{start}{}{}",
                        "é\0".repeat(padding * (*n as usize % 3) / 3),
                        n.to_string().repeat(*n as usize % 4)
                    )
                };
                let text = StringArray::from_iter_values(numbers.iter().map(word));
                let is_null: BooleanArray =
                    numbers.iter().map(|_| Some(random.random_bool(null_share))).collect();
                let number =
                    Int64Array::from_iter_values(numbers.iter().map(|&n| i64::from(n) - 7));
                let columns = [
                    ("text", nullif(&text, &is_null).unwrap(), true),
                    ("number", Arc::new(number), true),
                ];
                RecordBatch::try_from_iter_with_nullable(columns).unwrap().slice(3, rows)
            };
            let batches: Vec<_> = (0..3).map(batch).collect();
            let schema = batches[0].schema();
            let mut file = ParquetFile::new(Vec::new(), &schema).unwrap();
            for group in [&batches[..1], &batches[1..]] {
                file.append(RowGroup::encode(&schema, group, &["text".into()]).unwrap()).unwrap();
            }
            let reader =
                ParquetRecordBatchReader::try_new(bytes::Bytes::from(file.finish().unwrap()), 1000)
                    .unwrap();
            let read: Vec<_> = reader.map(Result::unwrap).collect();
            assert_eq!(
                concat_batches(&schema, &read).unwrap(),
                concat_batches(&schema, &batches).unwrap()
            );
        }
    }
}
