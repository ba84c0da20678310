//! Column chunks of text, and of one repeated number, made a page at a time.
//!
//! A first load is mostly Parquet encoding, and nearly all of its columns are text. The library's
//! writer takes text one value at a time; here a dictionary is built without a branch on length,
//! and other text is copied whole. Page headers, the footer and zstd remain the libraries'.

use arrow::array::{Array, BooleanBufferBuilder, StringArray};
use bytes::Bytes;
use parquet::basic::{Compression, Encoding, ZstdLevel};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::Result;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::statistics::Statistics;
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;

use super::dictionary::Dictionary;

pub(super) const ZSTD_LEVEL: i32 = 1;
/// Longer values would make statistics a burden to every reader of the footer.
const LONGEST_STATISTIC: usize = 256;
/// A value up to this long is moved with whatever follows it, which is faster than measuring.
const STRIDE: usize = 16;

/// An encoded column of one row group.
pub(super) struct Chunk(pub Bytes, pub ColumnCloseResult);

/// A nullable column of text.
pub(super) fn text(
    column: ColumnDescPtr,
    arrays: &[&StringArray],
    has_statistics: bool,
) -> Result<Chunk> {
    let rows = arrays.iter().map(|array| array.len()).sum();
    let nulls: usize = arrays.iter().map(|array| array.null_count()).sum();
    let mut page = levels(arrays, rows, nulls);
    let dictionary = Dictionary::of(arrays, rows - nulls);
    let encoding = match &dictionary {
        Some(dictionary) => put_indices(&mut page, &dictionary.indices, dictionary.len()),
        None => put_values(&mut page, arrays),
    };
    let range = match &dictionary {
        _ if !has_statistics => None,
        Some(dictionary) => range_of(dictionary.values()),
        None => range_of(arrays.iter().flat_map(|array| array.iter().flatten()).map(str::as_bytes)),
    };
    let (min, max) = range.map(|(min, max)| (min.into(), max.into())).unzip();
    let statistics = Statistics::byte_array(min, max, None, Some(nulls as u64), false);
    let dictionary = dictionary.as_ref().map(|dictionary| (&dictionary.page[..], dictionary.len()));
    assemble(column, rows, dictionary, (&page, encoding), statistics)
}

/// A nullable column of 64-bit integers that is `value` in each row.
pub(super) fn constant(column: ColumnDescPtr, value: i64, rows: usize) -> Result<Chunk> {
    let mut page = levels(&[], rows, 0);
    page.push(1);
    put_run(&mut page, rows, 0);
    let statistics = Statistics::int64(Some(value), Some(value), None, Some(0), false);
    assemble(
        column,
        rows,
        Some((&value.to_le_bytes(), 1)),
        (&page, Encoding::RLE_DICTIONARY),
        statistics,
    )
}

fn range_of<'a>(mut values: impl Iterator<Item = &'a [u8]>) -> Option<(&'a [u8], &'a [u8])> {
    let first = values.next()?;
    let range = values.fold((first, first), |(min, max), value| (min.min(value), max.max(value)));
    Some(range).filter(|(min, max)| min.len().max(max.len()) <= LONGEST_STATISTIC)
}

/// The start of a data page: which rows are not NULL.
fn levels(arrays: &[&StringArray], rows: usize, nulls: usize) -> Vec<u8> {
    let mut levels = Vec::new();
    if nulls == 0 {
        put_run(&mut levels, rows, 1);
    } else {
        let mut present = BooleanBufferBuilder::new(rows);
        for array in arrays {
            match array.nulls() {
                Some(nulls) => present.append_buffer(nulls.inner()),
                None => present.append_n(array.len(), true),
            }
        }
        put_varint(&mut levels, (rows.div_ceil(8) as u64) << 1 | 1);
        levels.extend_from_slice(present.as_slice());
    }
    [&(levels.len() as u32).to_le_bytes()[..], &levels].concat()
}

/// The width in bits, then one run.
fn put_indices(page: &mut Vec<u8>, indices: &[u32], distinct: usize) -> Encoding {
    let (width, groups) = (bits_for(distinct as u32 - 1).max(1), indices.len().div_ceil(8));
    page.push(width as u8);
    if distinct == 1 {
        put_run(page, indices.len(), 0);
    } else {
        put_varint(page, (groups as u64) << 1 | 1);
        put_packed(page, indices, width, groups * 8);
    }
    Encoding::RLE_DICTIONARY
}

/// The lengths, then the bytes. A start that all values share (`SKU-`, `2026-`) is written once,
/// which is smaller than what zstd makes of it, and much faster.
fn put_values(page: &mut Vec<u8>, arrays: &[&StringArray]) -> Encoding {
    let mut lengths: Vec<i32> = Vec::with_capacity(arrays.iter().map(|array| array.len()).sum());
    for array in arrays {
        let offsets = array.value_offsets();
        match array.nulls() {
            Some(nulls) => {
                lengths.extend(nulls.valid_indices().map(|row| offsets[row + 1] - offsets[row]))
            }
            None => {
                lengths.extend(offsets.iter().zip(&offsets[1..]).map(|(start, end)| end - start))
            }
        }
    }
    let size: usize = lengths.iter().map(|&length| length as usize).sum();
    let all_bytes = |array: &&'_ StringArray| {
        array.value_offsets()[0] as usize..array.value_offsets()[array.len()] as usize
    };
    // Arrow allows a NULL to cover bytes, though few do.
    let bytes: Vec<&[u8]> =
        match arrays.iter().map(|array| all_bytes(array).len()).sum::<usize>() == size {
            true => arrays.iter().map(|array| &array.value_data()[all_bytes(array)]).collect(),
            false => {
                arrays.iter().flat_map(|array| array.iter().flatten()).map(str::as_bytes).collect()
            }
        };
    let shared = shared_start(arrays);
    if shared > 0 {
        let mut starts = vec![shared as i32; lengths.len()];
        starts[0] = 0;
        put_differences(page, &starts);
        put_differences(
            page,
            &Vec::from_iter(lengths.iter().zip(starts).map(|(length, start)| length - start)),
        );
    } else {
        put_differences(page, &lengths);
    }
    let mut end = page.len();
    page.reserve(size + STRIDE);
    bytes.iter().for_each(|bytes| page.extend_from_slice(bytes));
    if shared == 0 {
        return Encoding::DELTA_LENGTH_BYTE_ARRAY;
    }
    // Closes the gaps. A whole stride may be moved once the gap is wider than one.
    page.extend([0; STRIDE]);
    end += lengths[0] as usize;
    let mut start = end;
    for length in lengths[1..].iter().map(|&length| length as usize - shared) {
        start += shared;
        match length <= STRIDE && start - end >= STRIDE {
            true => page.copy_within(start..start + STRIDE, end),
            false => page.copy_within(start..start + length, end),
        }
        (start, end) = (start + length, end + length);
    }
    page.truncate(end);
    Encoding::DELTA_BYTE_ARRAY
}

/// How many first bytes all values share, up to 8, or 0 if they share under 2.
fn shared_start(arrays: &[&StringArray]) -> usize {
    let (mut first, mut differences, mut shortest) = (None, 0, 8);
    for array in arrays {
        let (bytes, offsets) = (array.value_data(), array.value_offsets());
        for row in (0..array.len()).filter(|&row| array.is_valid(row)) {
            let value = &bytes[offsets[row] as usize..];
            let short = || value.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
            let word = value.first_chunk().map_or_else(short, |&word| u64::from_le_bytes(word));
            differences |= word ^ *first.get_or_insert(word);
            shortest = shortest.min(offsets[row + 1] - offsets[row]);
            if differences as u16 != 0 || shortest < 2 {
                return 0;
            }
        }
    }
    first.map_or(0, |_| (differences.trailing_zeros() as usize / 8).min(shortest as usize))
}

/// `DELTA_BINARY_PACKED`, for numbers that are not negative.
fn put_differences(page: &mut Vec<u8>, numbers: &[i32]) {
    const BLOCK: usize = 128;
    const MINIBLOCKS: usize = 4;
    let zigzag = |number: i32| u64::from(((number << 1) ^ (number >> 31)) as u32);
    for number in [
        BLOCK as u64,
        MINIBLOCKS as u64,
        numbers.len() as u64,
        zigzag(numbers.first().copied().unwrap_or(0)),
    ] {
        put_varint(page, number);
    }
    let mut deltas: Vec<u32> = numbers.windows(2).map(|pair| (pair[1] - pair[0]) as u32).collect();
    for block in deltas.chunks_mut(BLOCK) {
        let least = block.iter().map(|&delta| delta as i32).min().unwrap_or(0);
        block.iter_mut().for_each(|delta| *delta = delta.wrapping_sub(least as u32));
        let width = bits_for(block.iter().fold(0, |all, delta| all | delta));
        let miniblocks = block.len().div_ceil(BLOCK / MINIBLOCKS);
        put_varint(page, zigzag(least));
        page.extend((0..MINIBLOCKS).map(|at| if at < miniblocks { width as u8 } else { 0 }));
        if width > 0 {
            put_packed(page, block, width, miniblocks * BLOCK / MINIBLOCKS);
        }
    }
}

fn bits_for(number: u32) -> usize {
    (u32::BITS - number.leading_zeros()) as usize
}

/// `numbers` in `width` bits each, followed by zeros up to `count` of them, a multiple of 8.
fn put_packed(page: &mut Vec<u8>, numbers: &[u32], width: usize, count: usize) {
    let (mut at, end) = (page.len(), page.len() + count * width / 8);
    page.resize(end + 8, 0);
    // Two at a time: with up to 7 bits left over, 28 bits each still fit the word.
    let (mut word, mut bits) = (0u64, 0);
    let mut put = |number: u64, width: usize| {
        word |= number << bits;
        bits += width;
        page[at..at + 8].copy_from_slice(&word.to_le_bytes());
        (at, word, bits) = (at + bits / 8, word >> (bits & !7), bits % 8);
    };
    let (pairs, rest) = numbers.split_at(if width <= 28 { numbers.len() & !1 } else { 0 });
    pairs
        .chunks_exact(2)
        .for_each(|pair| put(u64::from(pair[0]) | u64::from(pair[1]) << width, 2 * width));
    rest.iter().for_each(|&number| put(number.into(), width));
    page.truncate(end);
}

/// One value of up to 8 bits, `count` times.
fn put_run(page: &mut Vec<u8>, count: usize, value: u8) {
    put_varint(page, (count as u64) << 1);
    page.push(value);
}

fn put_varint(page: &mut Vec<u8>, number: u64) {
    rowprint_core::cells::put_varint(page, number as usize);
}

/// Compresses a data page, and the dictionary page that it may need, into a chunk.
fn assemble(
    column: ColumnDescPtr,
    rows: usize,
    dictionary: Option<(&[u8], usize)>,
    (data, encoding): (&[u8], Encoding),
    statistics: Statistics,
) -> Result<Chunk> {
    let (mut sink, mut zstd) =
        (TrackedWrite::new(Vec::new()), zstd::bulk::Compressor::new(ZSTD_LEVEL)?);
    if encoding == Encoding::DELTA_BYTE_ARRAY && data.len() < rows * 20 {
        // What is left of codes and times has few long matches, and looking for them doubles the time.
        zstd.set_parameter(zstd::zstd_safe::CParameter::HashLog(6))?;
    }
    let mut writer = SerializedPageWriter::new(&mut sink);
    let (mut encodings, mut size) = (vec![Encoding::RLE], 0);
    if let Some((values, count)) = dictionary {
        let buf = zstd.compress(values)?.into();
        let page = Page::DictionaryPage {
            buf,
            num_values: count as u32,
            encoding: Encoding::PLAIN,
            is_sorted: false,
        };
        size += writer.write_page(CompressedPage::new(page, values.len()))?.uncompressed_size;
        encodings.push(Encoding::PLAIN);
    }
    encodings.push(encoding);
    let page = Page::DataPage {
        buf: zstd.compress(data)?.into(),
        num_values: rows as u32,
        encoding,
        def_level_encoding: Encoding::RLE,
        rep_level_encoding: Encoding::RLE,
        statistics: None,
    };
    let written = writer.write_page(CompressedPage::new(page, data.len()))?;
    writer.close()?;
    let bytes = Bytes::from(sink.into_inner()?);
    let metadata = ColumnChunkMetaData::builder(column)
        .set_compression(Compression::ZSTD(ZstdLevel::default()))
        .set_encodings(encodings)
        .set_num_values(rows as i64)
        .set_total_compressed_size(bytes.len() as i64)
        .set_total_uncompressed_size((size + written.uncompressed_size) as i64)
        .set_dictionary_page_offset(dictionary.map(|_| 0))
        .set_data_page_offset(written.offset as i64)
        .set_statistics(statistics)
        .build()?;
    let (bytes_written, rows_written) = (bytes.len() as u64, rows as u64);
    Ok(Chunk(
        bytes,
        ColumnCloseResult {
            bytes_written,
            rows_written,
            metadata,
            bloom_filter: None,
            column_index: None,
            offset_index: None,
        },
    ))
}
