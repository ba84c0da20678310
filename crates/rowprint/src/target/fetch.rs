//! The index of the live rows, made from their keys and hashes.

use arrow::array::{ArrayRef, RecordBatch};
use rowprint_core::catalogue::{Catalogue, Column};
use rowprint_core::compare::{Deletes, Digests, Holder, Keep, Request, Time, compare};
use rowprint_core::index::Index;
use rowprint_core::settings::Leniency;
use rowprint_core::{Cause, Error, Result, Rows, Runtime};
use rowprint_formats::read::Batches;
use rowprint_lang::merge::HASHES;
use rowprint_values::{Misfit, Type, conform, schema_of};

use super::holder::{digests, hashes};
use super::read::Read;
use super::{DatabaseTable, Layout};

impl DatabaseTable {
    /// Whether a live row has no hash, as one that was put there by hand.
    pub fn lacks_hashes(&self, layout: &Layout) -> Result<bool> {
        let is_null =
            layout.merge.hash_names().map(|name| Ok(format!("{} IS NULL", layout.of(name)?)));
        let is_null = is_null.collect::<Result<Vec<_>>>()?.join(" OR ");
        Ok(layout.described.is_some()
            && self.has_row_where(&format!("{} AND ({is_null})", layout.is_open()?))?)
    }

    /// The index of the rows that were live at `time`, or are now. If it `rehashes`, whole rows are
    /// fetched in place of the stored hashes.
    pub fn fetch_index(
        &self,
        layout: &Layout,
        time: Option<Time>,
        rehashes: bool,
        runtime: &Runtime,
    ) -> Result<Index> {
        if layout.described.is_none() {
            return Ok(Index::empty());
        }
        let mut indexed = layout.stored();
        let (key, carried) = (layout.catalogue.key(), layout.catalogue.carried());
        indexed.retain(|id| key.contains(id) || carried.contains(id));
        let (columns, stored) = match rehashes {
            true => (layout.stored(), Vec::new()),
            false => (indexed.clone(), layout.stored_hashes()?),
        };
        let own =
            indexed.iter().map(|&id| &layout.catalogue.columns()[id]).map(|c| (&*c.name, c.kind()));
        let hashes =
            HASHES.into_iter().zip(layout.merge.hash_names()).map(|(name, _)| (name, Type::String));
        let schema = schema_of(own.chain(hashes));
        let shape = {
            let (layout, schema) = (layout.clone(), schema.clone());
            move |Read { rows, more }| {
                let own = indexed.iter().map(|&id| layout.catalogue.columns()[id].values(&rows));
                let hashes = if rehashes { layout.hashes_of(&rows)? } else { more };
                let hashes =
                    hashes.iter().map(|hashes| Ok(conform(hashes, &Type::String.into()).0));
                Ok(RecordBatch::try_new(schema.clone(), own.chain(hashes).collect::<Result<_>>()?)?)
            }
        };
        let batches =
            self.read(layout, &columns, &stored, &format!("WHERE {}", layout.held_at(time)?))?;
        let source = Batches::new(
            &self.to_string(),
            Rows::new(schema, batches.map(move |read| read.and_then(&shape))),
        );

        let (mut catalogue, mut meaning) =
            (layout.catalogue.clone(), layout.catalogue.meaning().clone());
        meaning.exclude.extend(HASHES.map(String::from));
        catalogue.revise(&meaning)?;
        let compared = compare(Request {
            source: &source,
            index: &Index::empty(),
            catalogue,
            leniency: &Leniency::default(),
            deletes: Deletes::All,
            as_of: crate::time::now(),
            keep: Keep::Nothing,
            checks_names: false,
            is_replay: true,
            is_suppressed: None,
            spellings: &[],
            digests: Digests::Held(&Hashed(&layout.catalogue)),
            // A fingerprint of a stored row would match no source's record.
            runtime: &Runtime { shortcut: false, ..runtime.clone() },
        });
        let damaged = |problem: &str| {
            Error::DamagedTable(format!(
                "{self} must have one live row a key, but {problem}; correct its rows, or the --key"
            ))
        };
        match compared {
            Err(Error::Refused(refusal)) if refusal.cause != Cause::Type => {
                let way_out = refusal.message.rfind("; ").unwrap_or(refusal.message.len());
                Err(damaged(&refusal.message[..way_out]))
            }
            Ok(rows) if rows.counts.repeated > 0 => {
                Err(damaged(&format!("it has {} more, which repeat others", rows.counts.repeated)))
            }
            rows => rows?.temporary_index(),
        }
    }
}

impl Layout {
    /// The hash columns of the row `t`, as SQL.
    pub(super) fn stored_hashes(&self) -> Result<Vec<String>> {
        self.merge.hash_names().map(|name| self.of(name)).collect()
    }

    /// The hashes of rows of physical columns.
    pub(super) fn hashes_of(&self, rows: &RecordBatch) -> Result<Vec<ArrayRef>> {
        let columns: Vec<_> =
            self.stored().into_iter().map(|id| &self.catalogue.columns()[id]).collect();
        let values =
            columns.iter().map(|column| column.values(rows)).collect::<Result<Vec<_>>>()?;
        hashes(
            &self.catalogue,
            &columns.into_iter().zip(&values).collect::<Vec<_>>(),
            rows.num_rows(),
        )
    }
}

/// Rows that are conformed already, and bring their hashes along.
struct Hashed<'a>(&'a Catalogue);

impl Holder for Hashed<'_> {
    fn conform(&self, _: &Column, values: &ArrayRef) -> Result<(ArrayRef, Vec<Misfit>)> {
        Ok((values.clone(), Vec::new()))
    }

    fn digests(&self, parsed: &RecordBatch, _: &[(&Column, &ArrayRef)]) -> Result<[Vec<u64>; 2]> {
        let hashes: Vec<_> =
            HASHES.iter().filter_map(|name| parsed.column_by_name(name)).cloned().collect();
        Ok(digests(self.0, &hashes))
    }
}
