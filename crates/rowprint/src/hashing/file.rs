//! A settings file that has the keys of these commands beside those of [`Settings`].

use std::io::Write;
use std::path::Path;

use rowprint_core::{Context, Error, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Additions, Grouping};
use crate::settings::Settings;

#[derive(Default)]
pub(crate) struct SettingsFile {
    pub settings: Settings,
    pub additions: Additions,
    pub grouping: Grouping,
}

impl SettingsFile {
    pub fn read(path: Option<&Path>) -> Result<Self> {
        let Some(path) = path else { return Ok(Self::default()) };
        let name = path.display().to_string();
        let text = std::fs::read_to_string(path).doing(|| format!("reading {name}"))?;
        let usage = |error: toml::de::Error| Error::Usage(format!("{name}: {error}"));
        let mut table: toml::Table = text.parse().map_err(usage)?;
        let additions = take(&mut table).map_err(usage)?;
        let grouping = take(&mut table).map_err(usage)?;

        // `Settings` reads only files, and refuses the keys that were just taken out.
        let write = || {
            let mut rest = tempfile::NamedTempFile::new()?;
            write!(rest, "{table}").map(|()| rest)
        };
        let rest = write().doing(|| "writing a temporary file".into())?;
        let settings = Settings::default().with_file(Some(rest.path())).map_err(|error| {
            Error::Usage(error.to_string().replace(&rest.path().display().to_string(), &name))
        })?;
        Ok(Self { settings, additions, grouping })
    }
}

/// Moves the keys that `T` has out of `table`. A list of one may be written without brackets.
fn take<T: Default + Serialize + DeserializeOwned>(
    table: &mut toml::Table,
) -> Result<T, toml::de::Error> {
    let (unset, mut own) = (serde_json::json!(T::default()), toml::Table::new());
    for (name, value) in std::mem::take(table) {
        let proper = name.replace('_', "-");
        match unset.get(&proper) {
            Some(unset) if unset.is_array() && value.is_str() => {
                own.insert(proper, vec![value].into())
            }
            Some(_) => own.insert(proper, value),
            None => table.insert(name, value),
        };
    }
    own.try_into()
}
