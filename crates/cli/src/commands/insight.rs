//! The commands that load many snapshots and tell what changed.

use clap::Subcommand;
use rowprint::{Result, Runtime};

use crate::Status;

#[derive(Subcommand)]
pub enum Command {}

impl Command {
    pub fn run(&self, _json: bool, _runtime: &Runtime) -> Result<Status> {
        match *self {}
    }
}
