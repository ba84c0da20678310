//! Changing what a table remembers, without a snapshot.

use std::path::PathBuf;

use clap::Args;
use rowprint_core::settings::{OnDuplicate, Scope};
use rowprint_core::{Result, Runtime};

use crate::settings::Settings;
use crate::table::{Draft, State, Table};
use crate::target::{Access, DatabaseTable};
use crate::track::Destination;
use crate::tracked::database;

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
    let Some(location) = database(location)? else {
        return change(&Table::open(location)?, changes, runtime);
    };
    let access = if *changes == Configure::default() { Access::Read } else { Access::Write };
    let table = DatabaseTable::open(&location, access, &runtime.progress)?;
    change(&table, changes, runtime).map_err(|error| table.explain(error))
}

fn change(table: &impl Destination, changes: &Configure, runtime: &Runtime) -> Result<Settings> {
    let stored = table.state().settings()?;
    let settings =
        changes.unset.iter().try_fold(stored.clone(), |settings, name| settings.without(name))?;
    let settings = settings.with_file(changes.config.as_deref())?.with_flags(&changes.settings)?;
    if settings == stored {
        return Ok(stored);
    }
    runtime.run(|| table.configure(&settings, runtime))
}

/// The state of `table` under `settings`, unless it has those already.
pub(crate) fn revised(
    table: &impl Destination,
    settings: &Settings,
    runtime: &Runtime,
) -> Result<Option<State>> {
    let mut state = table.state().clone();
    let catalogue = table.revised(settings, &[], runtime)?;
    catalogue.check_names()?;
    let settings = &Settings { meaning: catalogue.meaning().clone(), ..settings.clone() };
    if *settings == table.state().settings()? {
        return Ok(None);
    }
    if let Some(Scope::Where(filter)) = &settings.absence.scope {
        filter.columns().iter().try_for_each(|name| catalogue.known("--scope", name).map(drop))?;
        catalogue.bind(filter, "--scope", crate::time::now())?;
    }
    if let Some(OnDuplicate::Max(name)) = &settings.leniency.on_duplicate {
        catalogue.known("--on-duplicate", name)?;
    }
    state.ledger = state.adding(&catalogue, &settings.additions)?.ledger;
    state.catalogue = catalogue;
    state.remember(settings);
    Ok(Some(state))
}

/// Makes `settings` a Delta table's, and returns them as it now has them.
pub(crate) fn store(table: &Table, settings: &Settings, runtime: &Runtime) -> Result<Settings> {
    let Some(mut state) = revised(table, settings, runtime)? else {
        return table.state().settings();
    };
    let draft = Draft::new(table);
    if !state.catalogue.hashes_like(&table.state().catalogue) {
        let live = table.replay(&state.catalogue, table.state().last_run(), runtime)?;
        draft.write_index(&live, &rowprint_core::index::Index::empty())?.store_in(&mut state);
    }
    let settings = state.settings()?;
    draft.commit("config", state, Vec::new())?;
    Ok(settings)
}
