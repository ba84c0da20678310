//! Whole data files, read in order to be written again.

use arrow::array::{RecordBatch, new_null_array};
use arrow::compute::cast;
use arrow::datatypes::Field;
use rayon::prelude::*;
use rowprint_core::compare::batch_of;
use rowprint_core::parallel::in_order;
use rowprint_core::{Error, Result, Runtime};

use super::Table;
use super::draft::{bookkeeping, user_fields};
use super::stored::Group;

impl Table {
    /// All rows of these files, as [`Appender::push_stored`](super::Appender::push_stored) takes them.
    pub(crate) fn stored_rows(
        &self,
        paths: &[String],
        runtime: &Runtime,
    ) -> Result<impl Iterator<Item = Result<RecordBatch>> + use<>> {
        self.check_checksums(paths)?;
        // With the same columns in every batch, rows of different runs can share a file.
        let usual: Vec<Field> = user_fields(&self.state).into_iter().chain(bookkeeping()).collect();
        let physical = self.state.catalogue.columns().iter().flat_map(|column| &column.stored);
        let undone: Vec<Field> =
            physical.map(|physical| physical.field()).filter(|f| !usual.contains(f)).collect();
        let progress = runtime.progress.clone();
        let read = move |group: Result<Group>,
                         emit: &mut dyn FnMut(Result<RecordBatch>) -> bool| {
            for batch in progress.check().and(group)?.read(|_| true, None)? {
                let batch = batch?;
                let has = |field: &&Field| batch.column_by_name(field.name()).is_some();
                if !emit(shaped(&batch, undone.iter().filter(has).chain(&usual))) {
                    break;
                }
            }
            Ok(())
        };
        Ok(in_order(self.groups_in(paths.to_vec()), runtime.readers(), move |group, emit| {
            read(group, emit).unwrap_or_else(|error| _ = emit(Err(error)));
        }))
    }

    /// A copy gets a checksum of its own, which would hide the damage of its original.
    fn check_checksums(&self, paths: &[String]) -> Result<()> {
        let ours = self.state.files.iter().chain(self.state.kept_files());
        let copied: Vec<_> = ours.filter(|file| paths.contains(&file.path)).collect();
        copied.par_iter().try_for_each(|file| match self.damage_of(&file.path, file.checksum)? {
            Some(damage) => Err(Error::DamagedTable(format!(
                "{self} is damaged: {damage}; restore it from a backup"
            ))),
            None => Ok(()),
        })
    }
}

/// Another engine may have written the same values as other Arrow types.
fn shaped<'a>(batch: &RecordBatch, fields: impl Iterator<Item = &'a Field>) -> Result<RecordBatch> {
    let column = |field: &Field| {
        let values = match batch.column_by_name(field.name()) {
            Some(values) => cast(values, field.data_type())?,
            None => new_null_array(field.data_type(), batch.num_rows()),
        };
        Ok((field.clone(), values))
    };
    batch_of(fields.map(column).collect::<Result<_>>()?)
}
