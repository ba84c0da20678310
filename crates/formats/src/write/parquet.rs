//! Parquet, with row groups encoded apart from the file so that every core can make one.

use std::collections::HashSet;
use std::io::Write;
use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch, StringArray};
use arrow::datatypes::{DataType, SchemaRef};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::{
    ArrowColumnChunk, ArrowColumnWriter, ArrowWriterOptions, compute_leaves,
};
use parquet::basic::{Compression, Encoding, ZstdLevel};
use parquet::errors::Result;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::ColumnPath;
use rayon::prelude::*;

/// A row group is full at this many rows, or at this many bytes in memory.
pub const GROUP_ROWS: usize = 128 << 10;
/// See [`GROUP_ROWS`].
pub const GROUP_BYTES: usize = 32 << 20;

/// Encoded and compressed columns.
pub struct RowGroup(Vec<ArrowColumnChunk>);

impl RowGroup {
    /// Encodes `batches`, which have `schema`. Text columns get statistics only if they are
    /// `searched`, as comparing every value costs more than it saves.
    pub fn encode(
        schema: &SchemaRef,
        batches: &[RecordBatch],
        searched: &[String],
    ) -> Result<Self> {
        let mut properties = WriterProperties::builder()
            .set_compression(Compression::ZSTD(ZstdLevel::try_new(1)?))
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_offset_index_disabled(true)
            .set_write_batch_size(8192)
            .set_data_page_row_count_limit(GROUP_ROWS);
        for (at, field) in
            schema.fields().iter().enumerate().filter(|(_, f)| *f.data_type() == DataType::Utf8)
        {
            let path = || ColumnPath::new(vec![field.name().clone()]);
            if !searched.iter().any(|name| name.eq_ignore_ascii_case(field.name())) {
                properties =
                    properties.set_column_statistics_enabled(path(), EnabledStatistics::None);
            }
            if !repeats(batches.iter().map(|batch| batch.column(at).as_string())) {
                properties = properties
                    .set_column_dictionary_enabled(path(), false)
                    .set_column_encoding(path(), Encoding::DELTA_LENGTH_BYTE_ARRAY);
            }
        }
        let (_, factory) =
            writer(std::io::sink(), schema, properties.build())?.into_serialized_writer()?;
        let encode = |(at, mut column): (usize, ArrowColumnWriter)| {
            for batch in batches {
                compute_leaves(schema.field(at), batch.column(at))?
                    .iter()
                    .try_for_each(|leaf| column.write(leaf))?;
            }
            column.close()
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

/// Whether a column's first values repeat enough for a dictionary to pay.
fn repeats<'a>(column: impl Iterator<Item = &'a StringArray>) -> bool {
    let sample: Vec<&str> = column.flat_map(|text| text.iter().flatten()).take(512).collect();
    sample.iter().collect::<HashSet<_>>().len() * 100 < sample.len() * 99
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
        group.0.into_iter().try_for_each(|column| column.append_to_row_group(&mut writer))?;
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
