//! A run that is spread over many workers, for a table that is too large for one machine.
//!
//! The snapshot comes in *partitions*, and the index is kept in *shards*, by key. An engine such
//! as Spark runs the tasks and moves their [`Parcel`]s; it decides nothing. One [`Run`] drives them:
//! while it has a [`Step`], the engine does that with the [`Plan`], and hands in the reports.
//!
//! Whole rows never leave their partition. A task writes only files with new names, which count
//! only if its report names them, so any task may be run twice or killed. A partition that gives
//! other rows when it is computed again is noticed, and the run starts anew.

mod events;
mod files;
mod parcel;
mod partition;
mod picks;
mod plan;
mod report;
mod run;
mod shard;

pub use events::Events;
pub use files::Piece;
pub use parcel::Parcel;
pub use partition::Slimming;
pub use plan::Plan;
pub use run::{Frame, Run, Size};

/// What the engine is to do next. Each step ends with reports, for [`Run::advance`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Step {
    /// One task calls [`Plan::rebuild`].
    Rebuild,
    /// Reads the snapshot anew, and finds what changed:
    ///
    /// 1. Each partition goes through a [`Slimming`], and its rows are kept for [`Self::Store`].
    ///    Beside that, [`Plan::dealers`] tasks call [`Plan::deal`].
    /// 2. Each of the [`Plan::shards`] calls [`Plan::settle`] with the parcels to it, if any.
    /// 3. Any number of tasks call [`Plan::gather`]. Parcels with one address go to one of them.
    Compare,
    /// Each partition calls [`Plan::store`] with the rows that were kept.
    Store,
}
