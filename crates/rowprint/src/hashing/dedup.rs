//! The rows of a source without their repeats.

use arrow::array::{BooleanArray, RecordBatch, UInt32Array};
use arrow::compute::{concat_batches, filter_record_batch, take_record_batch};
use bytemuck::{Pod, Zeroable};
use rowprint_core::catalogue::Catalogue;
use rowprint_core::compare::{Comparison, Deletes, Digests, Keep, Request, compare};
use rowprint_core::hash::hash128;
use rowprint_core::index::Index;
use rowprint_core::scan::{Piece, Scan, empty};
use rowprint_core::spill::{Join, Kept, KeyHash, Keyed, Spool};
use rowprint_core::{Error, Result, Rows, Runtime, Share};
use rowprint_values::schema_of;

use super::ReadOptions;
use super::cells::hashes;
use super::outlet::{Outlet, stream};
use super::reading::{Use, scan, write_quarantine};
use super::seen::Seen;
use crate::settings::Settings;
use crate::snapshot::Snapshot;

/// The rows of a snapshot in its order, with one for each key.
///
/// With no key, the first of equal rows stays, and the source is read as rows are asked for.
/// With one, rows that share it and differ are settled as `track` settles them.
pub fn dedup(snapshot: Snapshot, options: &ReadOptions, runtime: &Runtime) -> Result<Rows> {
    let (mut settings, runtime) = (options.settings()?, runtime.clone());
    let mut others = options.clone();
    if others.leniency.on_duplicate.take().is_some() && settings.meaning.key.is_empty() {
        return Err(Error::Usage(
            "--on-duplicate chooses among rows with one key; add --key".into(),
        ));
    }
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
    let (runtime, mut seen, mut late) = (scan.runtime(), Seen::default(), None);
    scan.in_order(hash, |(batch, rows)| {
        if late.is_some() || !seen.reserve(rows.len(), 2 * runtime.bytes_for(Share::Table)) {
            return late.get_or_insert_with(|| Late::new(runtime)).add(batch, rows, &seen);
        }
        outlet.send(filter_record_batch(&batch, &BooleanArray::from(seen.add(&rows)))?)
    })?;
    drop(seen);
    late.map_or(Ok(()), |late| late.send(outlet))
}

/// The rows that came once no more hashes fitted in memory.
struct Late<'a> {
    join: Join<'a, Sighting>,
    spool: Spool,
    batches: Vec<Kept<RecordBatch>>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(C)]
struct Sighting {
    hash: KeyHash,
    batch: u32,
    row: u32,
}

impl Keyed for Sighting {
    fn key(&self) -> KeyHash {
        self.hash
    }
}

impl<'a> Late<'a> {
    fn new(runtime: &'a Runtime) -> Self {
        Self { join: Join::new(u64::MAX, runtime), spool: Spool::new(0), batches: Vec::new() }
    }

    fn add(&mut self, batch: RecordBatch, rows: Vec<u128>, seen: &Seen) -> Result<()> {
        let (mut own, number) = (Seen::default(), self.batches.len() as u32);
        own.reserve(rows.len(), 0);
        let (is_first, is_new) = (own.add(&rows), seen.lacks(&rows));
        let rows = rows
            .into_iter()
            .zip(0..)
            .filter(|&(_, row)| is_first[row as usize] && is_new[row as usize]);
        self.join.add(rows.map(|(hash, row)| Sighting {
            hash: bytemuck::cast(hash),
            batch: number,
            row,
        }))?;
        self.spool.keep(batch).map(|kept| self.batches.push(kept))
    }

    fn send(self, outlet: &Outlet<()>) -> Result<()> {
        let firsts = self.join.resolve(self.batches.len(), |alike, firsts| {
            firsts.push(alike[0].batch as usize, alike[0].row)
        })?;
        self.batches.iter().enumerate().try_for_each(|(number, batch)| {
            let mut rows = firsts.get(number)?;
            rows.sort_unstable();
            outlet.send(take_record_batch(&*batch.get()?, &UInt32Array::from(rows))?)
        })
    }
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
            digests: Digests::OfValues,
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
    let schema = schema_of(columns().map(|column| (&column.name, column.kind())));
    outlet.start((), schema.clone())?;

    let (mut rows, mut positions) = (RecordBatch::new_empty(schema.clone()), Vec::new());
    for piece in 0..comparison.pieces() {
        if let Some(changes) = comparison.changes(piece, &|_, _| true)? {
            let values = columns().map(|column| column.values(&changes.rows));
            let more = RecordBatch::try_new(schema.clone(), values.collect::<Result<_, Error>>()?)?;
            rows =
                if positions.is_empty() { more } else { concat_batches(&schema, [&rows, &more])? };
            positions.extend(changes.positions);
        }
        if !positions.is_sorted() {
            let mut order: Vec<u32> = (0..positions.len() as u32).collect();
            order.sort_unstable_by_key(|&row| positions[row as usize]);
            rows = take_record_batch(&rows, &UInt32Array::from(order))?;
            positions.sort_unstable();
        }
        let next = comparison.start_of(piece + 1);
        let ready = positions.partition_point(|&position| position < next);
        outlet.send(rows.slice(0, ready))?;
        positions.drain(..ready);
        rows = rows.slice(ready, positions.len());
    }
    Ok(())
}
