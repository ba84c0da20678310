//! The `rowprint` command: flags in, a call to the library, and its result shown.

mod commands;
mod flags;
mod output;
mod progress;
mod terminal;

use std::process::ExitCode;
use std::sync::Mutex;

use clap::Parser;
use rowprint::Error;

/// A run makes and drops many large buffers, which the system allocator would map anew each time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// How a command ended.
#[derive(Clone, Copy)]
enum Status {
    Done = 0,
    Differences = 1,
    Failed = 2,
    Refused = 3,
}

/// What the last panic said.
static PANIC: Mutex<String> = Mutex::new(String::new());

fn main() -> ExitCode {
    let flags = flags::Flags::parse();
    // A decoder that panics on a damaged file becomes a refusal, so only a panic that gets here is shown.
    std::panic::set_hook(Box::new(|panic| {
        _ = PANIC.lock().map(|mut last| *last = panic.to_string())
    }));
    let result = std::panic::catch_unwind(|| commands::run(&flags)).unwrap_or_else(|_| {
        let panic = PANIC.lock().map(|last| last.clone()).unwrap_or_default();
        Err(Error::Io {
            doing: "a fault in rowprint, please report it".into(),
            source: panic.into(),
        })
    });
    let status = result.unwrap_or_else(|error| {
        if output::is_closed_pipe(&error) {
            return Status::Done;
        }
        output::failure(&error, flags.json);
        if matches!(error, Error::Refused(_)) { Status::Refused } else { Status::Failed }
    });
    ExitCode::from(status as u8)
}
