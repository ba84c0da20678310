//! Changing what a table remembers, without a snapshot.

use std::path::PathBuf;

use clap::Args;
use rowprint_core::settings::{OnDuplicate, Scope};
use rowprint_core::{Result, Runtime};

use crate::settings::Settings;
use crate::table::{Draft, Table};

/// What [`configure`] changes.
#[derive(Debug, Default, Clone, PartialEq, Args)]
#[group(skip)]
pub struct Configure {
    /// Forget these settings
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    pub unset: Vec<String>,
    /// Store the settings of this TOML file
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Settings to store.
    #[command(flatten)]
    pub settings: Settings,
}

/// Changes the settings of the table at `location`, and returns all that it now has.
///
/// No version opens or closes. Where stored rows now mean something else, they are hashed again.
pub fn configure(location: &str, changes: &Configure, runtime: &Runtime) -> Result<Settings> {
    let table = Table::open(location)?;
    let stored = table.settings()?;
    let settings =
        changes.unset.iter().try_fold(stored.clone(), |settings, name| settings.without(name))?;
    let settings = settings.with_file(changes.config.as_deref())?.with_flags(&changes.settings)?;
    if settings == stored {
        return Ok(stored);
    }
    runtime.run(|| store(&table, &settings, runtime))
}

/// Makes `settings` the table's, and returns them as it now has them.
pub(crate) fn store(table: &Table, settings: &Settings, runtime: &Runtime) -> Result<Settings> {
    let mut state = table.state().clone();
    let catalogue = table.revised(settings, &[], runtime)?;
    catalogue.check_names()?;
    let settings = &Settings { meaning: catalogue.meaning().clone(), ..settings.clone() };
    if *settings == table.settings()? {
        return Ok(settings.clone());
    }
    if let Some(Scope::Where(filter)) = &settings.absence.scope {
        filter.columns().iter().try_for_each(|name| catalogue.known("--scope", name).map(drop))?;
        catalogue.bind(filter, "--scope", crate::time::now())?;
    }
    if let Some(OnDuplicate::Max(name)) = &settings.leniency.on_duplicate {
        catalogue.known("--on-duplicate", name)?;
    }
    state.ledger = state.adding(&catalogue, &settings.additions)?.ledger;
    let draft = Draft::new(table);
    if !catalogue.hashes_like(&state.catalogue) {
        let live = table.replay(&catalogue, table.last_run(), runtime)?;
        draft.write_index(&live, &rowprint_core::index::Index::empty())?.store_in(&mut state);
    }
    state.catalogue = catalogue;
    state.remember(settings);
    let settings = state.settings()?;
    draft.commit("config", state, Vec::new())?;
    Ok(settings)
}
