//! The commands that work on a source alone: portable hashes, their SQL, tickets and dedup.

pub(crate) mod additions;
pub(crate) mod cells;
mod claims;
mod collect;
mod dedup;
mod hash;
mod in_database;
mod outlet;
pub(crate) mod reading;
mod seen;
pub mod sql;
mod ticket;

pub use additions::Additions;
pub use collect::{CollectOptions, Collected, collect};
pub use dedup::dedup;
pub use hash::{HashOptions, hash};
pub use reading::ReadOptions;
pub use rowprint_lang::{Addition, Algorithm, Dialect, Evaluator, Expr};
pub(crate) use ticket::name_of;
pub use ticket::{Grouping, TicketOptions, ticket};
