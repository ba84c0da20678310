//! How the core compares rows for a database: as the table holds them, by their portable hash.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};

use arrow::array::{ArrayRef, AsArray, RecordBatch, StringArray};
use rowprint_core::catalogue::{Catalogue, Column, Role};
use rowprint_core::compare::Holder;
use rowprint_core::hash::hash64;
use rowprint_core::parallel::lock;
use rowprint_core::settings::{Meaning, Pair};
use rowprint_core::{Cause, Result};
use rowprint_lang::merge::{self, Kept, Part};
use rowprint_lang::{KeyPepper, Program};
use rowprint_values::{Misfit, fold, schema_of, sized_batch};

use super::fit::Fit;
use super::{DatabaseTable, Layout};

/// A column as the hashes know it, unless it is excluded. Its label is its first name.
pub(crate) fn kept(column: &Column, meaning: &Meaning) -> Option<Kept> {
    let part = match column.role {
        Role::Key => Part::Key,
        Role::Type2 => Part::Type2,
        Role::Type1 => Part::Type1,
        Role::Ignored => Part::Ignored,
        Role::Excluded => return None,
    };
    let (mut label, mut renames) = (fold(&column.name), meaning.rename.clone());
    while let Some(at) = renames.iter().rposition(|Pair(_, new)| fold(new) == label) {
        label = fold(&renames.remove(at).0);
    }
    let column = rowprint_lang::Column::declared(&column.name, &column.reading.declared);
    Some(Kept { column, part, label, may_be_null: true, cast: None })
}

/// The portable hashes of rows with these conformed columns: one, or with Type 1 columns two.
pub(super) fn hashes(
    catalogue: &Catalogue,
    columns: &[(&Column, &ArrayRef)],
    rows: usize,
) -> Result<Vec<ArrayRef>> {
    let known = |&(column, values): &(&Column, &ArrayRef)| {
        Some((kept(column, catalogue.meaning())?, values.clone()))
    };
    let (kept, values): (Vec<_>, Vec<_>) = columns.iter().filter_map(known).unzip();
    let inputs: Vec<_> = kept.iter().map(|kept| kept.column.clone()).collect();
    let batch =
        sized_batch(schema_of(inputs.iter().map(|input| (&input.name, input.ty))), values, rows)?;
    let additions = merge::hashes(&kept, catalogue.has_type1());
    let hashes =
        Program::bind(&additions, &inputs, KeyPepper::Without)?.evaluator(None)?.evaluate(&batch);
    let hashes = hashes.map_err(|error| Cause::Type.refuse(error.to_string()))?;
    Ok(hashes.into_iter().map(|hashes| Arc::new(hashes) as ArrayRef).collect())
}

/// What the index keeps of portable hashes.
pub(super) fn digests(catalogue: &Catalogue, hashes: &[ArrayRef]) -> [Vec<u64>; 2] {
    let digest = |hash: Option<&str>| hash64(catalogue.seed, hash.unwrap_or("").as_bytes());
    let digests = |hashes: &ArrayRef| hashes.as_string::<i32>().iter().map(digest).collect();
    [0, 1].map(|at| hashes.get(at).map(digests).unwrap_or_default())
}

/// Holds a source's rows as the table would.
pub(crate) struct Holding<'a> {
    table: &'a DatabaseTable,
    catalogue: &'a Catalogue,
    /// Those of the columns that the table has, by folded name.
    fits: HashMap<String, Fit>,
    /// By column, its type and how many values were rounded to that.
    rounded: Mutex<BTreeMap<String, (String, usize)>>,
}

impl<'a> Holding<'a> {
    pub fn new(table: &'a DatabaseTable, layout: &'a Layout) -> Self {
        Self { table, catalogue: &layout.catalogue, fits: layout.fits(), rounded: Mutex::default() }
    }

    /// What the user should know of the values that were read.
    pub fn notes(&self) -> Vec<String> {
        let note = |(name, (native, count)): (&String, &(String, usize))| {
            format!("column {name:?} is {native} in the table; values rounded to that: {count}")
        };
        lock(&self.rounded).iter().map(note).collect()
    }

    /// What the database makes of the expression `sql` where `x` is each of the `texts`.
    fn respell(&self, sql: &str, texts: &StringArray) -> Result<ArrayRef> {
        let row = |(row, text): (usize, Option<&str>)| {
            Ok(format!(
                "({row}, {})",
                text.map_or(Ok("NULL".into()), |text| self.table.dialect().literal(text))?
            ))
        };
        let rows = texts.iter().enumerate().map(row).collect::<rowprint_lang::Result<Vec<_>>>();
        let rows = rows?.join(",");
        let mut session = self.table.session();
        let spelled = session
            .query(&format!("WITH v (n, x) AS (VALUES {rows}) SELECT {sql} FROM v ORDER BY n"))?;
        Ok(Arc::new(rowprint_values::canonical(spelled.into_batch()?.column(0))))
    }
}

impl Holder for Holding<'_> {
    fn conform(&self, column: &Column, values: &ArrayRef) -> Result<(ArrayRef, Vec<Misfit>)> {
        if column.role == Role::Excluded {
            return Ok(rowprint_values::conform(values, &column.reading));
        }
        let fit = self.fits.get(&fold(&column.name)).cloned();
        let fit = fit.map_or_else(|| self.table.fit_of_new(column), Ok)?;
        let (values, misfits, rounded) =
            fit.hold(column, values, &|sql, texts| self.respell(sql, texts))?;
        if rounded > 0 {
            lock(&self.rounded).entry(column.name.clone()).or_insert((fit.native, 0)).1 += rounded;
        }
        Ok((values, misfits))
    }

    fn digests(
        &self,
        parsed: &RecordBatch,
        columns: &[(&Column, &ArrayRef)],
    ) -> Result<[Vec<u64>; 2]> {
        Ok(digests(self.catalogue, &hashes(self.catalogue, columns, parsed.num_rows())?))
    }
}
