//! What a table tells `sql merge`, so that its script hashes and writes as `track` would.

use rowprint_core::{Error, Result, Runtime};
use rowprint_database::Location;
use rowprint_lang::Column;
use rowprint_lang::merge::Merge;
use rowprint_values::Type;

use super::{Access, DatabaseTable, Layout};
use crate::settings::Settings;

impl DatabaseTable {
    /// The table at `location`, if there is one.
    pub fn find(location: &Location, runtime: &Runtime) -> Result<Option<Self>> {
        let table = Self::begin(location, location.connect(&runtime.progress)?, Access::Read)?;
        Ok(table.described.is_some().then_some(table))
    }

    /// The terms on which `track` keeps it, if it does.
    pub fn terms(&self) -> Option<Vec<String>> {
        self.is_kept.then(|| self.record.terms.clone())
    }

    /// How to write rows that have the `staged` columns, beside those that sources have had.
    pub fn merge_for(&mut self, settings: &Settings, staged: &[Column]) -> Result<Merge> {
        if self.is_kept {
            settings.keeping.check_continues(&self.keeping()?)?;
        }
        self.keep_as(&settings.keeping);
        let brought: Vec<_> =
            staged.iter().map(|column| (column.name.clone(), column.ty)).collect();
        let mut catalogue = self.catalogue_for(settings, &brought)?;
        staged.iter().try_for_each(|column| catalogue.admit(&column.name).map(drop))?;
        catalogue
            .meaning()
            .key
            .iter()
            .try_for_each(|name| catalogue.known("--key", name).map(drop))?;
        let layout = self.layout(&catalogue)?;
        if self.is_kept && self.has_stale_hashes(&layout) {
            return Err(Error::Usage(format!(
                "{self} was hashed with other columns or settings, so a script would take its rows \
                 for changed; run `track` with these once, and then make the script"
            )));
        }
        Ok(layout.scripted())
    }
}

impl Layout {
    /// Its statements for staged rows that are as they came, and that the database hashes.
    pub(super) fn scripted(&self) -> Merge {
        let mut merge = self.merge.clone();
        let casts = ["postgres", "duckdb"].contains(&merge.dialect.name());
        for (id, kept) in self.stored().into_iter().zip(&mut merge.columns) {
            let column = &self.catalogue.columns()[id];
            kept.column = Column::declared(&kept.column.name, &column.reading.declared);
            let Some((_, fit)) = self.places.get(&id) else { continue };
            if fit.is_free_number() && column.kind() == Type::String {
                // Postgres spells a decimal without its last zeros, whatever its sizes.
                kept.column.ty = Type::Decimal { precision: 38, scale: 18 };
            } else if casts && fit.held != Type::String {
                // A value is hashed as the table will hold it.
                kept.cast = Some(fit.native.clone());
            }
        }
        merge
    }
}
