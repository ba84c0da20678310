//! The rows of a source without their repeats.

use std::collections::HashSet;
use std::sync::Arc;

use arrow::array::{BooleanArray, RecordBatch, UInt32Array};
use arrow::compute::{concat_batches, filter_record_batch, take_record_batch};
use arrow::datatypes::{Field, Schema};
use rowprint_core::catalogue::Catalogue;
use rowprint_core::compare::{Comparison, Deletes, Keep, Request, compare};
use rowprint_core::hash::hash128;
use rowprint_core::index::Index;
use rowprint_core::scan::{Piece, Scan, empty};
use rowprint_core::{Error, Result, Rows, Runtime};

use super::ReadOptions;
use super::cells::hashes;
use super::reading::{Outlet, Use, scan, stream, write_quarantine};
use crate::settings::Settings;
use crate::snapshot::Snapshot;

/// The rows of a snapshot in its order, with one for each key.
///
/// With no key, the first of equal rows stays, and the source is read as rows are asked for.
/// With one, rows that share it and differ are settled as `track` settles them.
pub fn dedup(snapshot: Snapshot, options: &ReadOptions, runtime: &Runtime) -> Result<Rows> {
    let (mut settings, runtime) = (options.settings()?, runtime.clone());
    let mut others = options.clone();
    others.leniency.on_duplicate.take_if(|_| !settings.meaning.key.is_empty());
    others.check_nothing_is_compared()?;
    settings.meaning.deleted_when = None;
    let ((), rows) = stream(move |outlet| match settings.meaning.key[..] {
        [] => scan(snapshot, &settings, Use::Once, &runtime, |scan| by_row(scan, outlet)),
        _ => by_key(snapshot, &settings, &runtime, outlet),
    })?;
    Ok(rows)
}

fn by_row(scan: &Scan, outlet: &Outlet<()>) -> Result<()> {
    outlet.start((), scan.schema())?;
    let seeds: Vec<u64> = scan.columns().iter().map(|_| rand::random()).collect();
    let hash = |Piece { batch, .. }| {
        let mut rows = vec![0u128; batch.num_rows()];
        for at in (0..seeds.len()).filter(|&at| scan.columns()[at].role.is_compared()) {
            let cells = hashes(batch.column(at), |text| hash128(seeds[at], text));
            rows.iter_mut().zip(cells).for_each(|(row, cell)| *row = row.wrapping_add(cell));
        }
        Ok((batch, rows))
    };
    let mut seen = HashSet::new();
    scan.in_order(hash, |(batch, rows)| {
        let is_new: Vec<bool> = rows.into_iter().map(|row| seen.insert(row)).collect();
        outlet.send(filter_record_batch(&batch, &BooleanArray::from(is_new))?)
    })
}

/// Against an empty index, the rows that count are exactly the inserts.
fn by_key(
    snapshot: Snapshot,
    settings: &Settings,
    runtime: &Runtime,
    outlet: &Outlet<()>,
) -> Result<()> {
    let source = snapshot.open(&settings.layout, runtime)?;
    let mut catalogue = Catalogue::new(rand::random());
    catalogue.revise(&settings.meaning)?;
    source.types()?.iter().try_for_each(|(name, kind)| catalogue.meet(name, *kind))?;
    let source = &*source;
    let comparison = runtime.run(|| {
        compare(Request {
            source,
            index: &Index::empty(),
            catalogue,
            leniency: &settings.leniency,
            deletes: Deletes::None,
            as_of: crate::time::now(),
            keep: Keep::Rows,
            checks_names: true,
            is_replay: false,
            is_suppressed: None,
            holder: None,
            spellings: &[],
            runtime,
        })
    })?;
    if comparison.empty_part.is_some() || comparison.columns.is_empty() {
        return Err(empty(comparison.empty_part.as_deref().unwrap_or("the source")));
    }
    send_inserts(&comparison, outlet)?;
    write_quarantine(settings, &comparison.quarantined, runtime)
}

/// The pieces of a comparison can overlap, so the rows of one that lie beyond the start of the
/// next wait for it.
fn send_inserts(comparison: &Comparison, outlet: &Outlet<()>) -> Result<()> {
    let columns = || comparison.columns.iter().map(|&id| &comparison.catalogue.columns()[id]);
    let fields = columns().map(|column| Field::new(&column.name, column.kind().arrow(), true));
    let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
    outlet.start((), schema.clone())?;

    let load = |piece| comparison.changes(piece, &|_, _| true);
    let mut starts = Vec::new();
    for piece in 0..comparison.pieces() {
        starts.extend(load(piece)?.map(|changes| (changes.positions[0], piece)));
    }
    starts.sort_unstable();
    let (mut rows, mut positions) = (RecordBatch::new_empty(schema.clone()), Vec::new());
    for (at, &(_, piece)) in starts.iter().enumerate() {
        let Some(changes) = load(piece)? else { continue };
        let values = columns().map(|column| column.values(&changes.rows));
        let more = RecordBatch::try_new(schema.clone(), values.collect::<Result<_, Error>>()?)?;
        rows = if positions.is_empty() { more } else { concat_batches(&schema, [&rows, &more])? };
        positions.extend(changes.positions);
        if !positions.is_sorted() {
            let mut order: Vec<u32> = (0..positions.len() as u32).collect();
            order.sort_unstable_by_key(|&row| positions[row as usize]);
            rows = take_record_batch(&rows, &UInt32Array::from(order))?;
            positions.sort_unstable();
        }
        let next = starts.get(at + 1).map_or(u64::MAX, |(start, _)| *start);
        let ready = positions.partition_point(|&position| position < next);
        outlet.send(rows.slice(0, ready))?;
        positions.drain(..ready);
        rows = rows.slice(ready, positions.len());
    }
    Ok(())
}
