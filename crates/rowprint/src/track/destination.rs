//! What the rules of a run ask of the table, wherever that is kept.

use std::fmt::Display;

use rowprint_core::catalogue::Catalogue;
use rowprint_core::cells::Cells;
use rowprint_core::compare::Time;
use rowprint_core::{Result, Rows, Runtime};
use rowprint_values::Type;

use crate::settings::Settings;
use crate::table::{Added, Run, Select, State};

/// A table that snapshots are recorded in, as it was when it was opened.
pub(crate) trait Destination: Display + Sync {
    /// Whether a late snapshot can be put in its place.
    const CAN_RESTATE: bool = true;

    fn state(&self) -> &State;

    /// The catalogue for a run with these settings, whose source brings these types.
    fn revised(
        &self,
        settings: &Settings,
        brought: &[(String, Type)],
        runtime: &Runtime,
    ) -> Result<Catalogue>;

    fn select(&self, select: Select, runtime: &Runtime) -> Result<Rows>;

    /// One of `keys` whose open version began at `time`, and a name for the run that opened it.
    fn first_opened_at(
        &self,
        time: Time,
        catalogue: &Catalogue,
        keys: &mut dyn Iterator<Item = Result<Cells>>,
    ) -> Result<Option<(String, Vec<u8>)>>;

    /// The rows that `run` stored, as `track --changes` wrote them.
    fn changes_of(&self, run: &Run, added: Added) -> Result<Rows>;

    /// Makes `settings` the table's, and returns them as it now has them.
    fn configure(&self, settings: &Settings, runtime: &Runtime) -> Result<Settings>;
}
