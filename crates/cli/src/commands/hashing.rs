//! The commands that work on a source alone.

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
