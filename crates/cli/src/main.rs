//! The `rowprint` program.

use std::process::ExitCode;
use std::sync::Mutex;

use clap::Parser;
use clap::error::{ContextKind, ContextValue};
use rowprint::{Error, Runtime};
use rowprint_cli::{Flags, Shell, run};

/// A run makes and drops many large buffers, which the system allocator would map anew each time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// What the last panic said.
static PANIC: Mutex<String> = Mutex::new(String::new());

fn main() -> ExitCode {
    let flags = Flags::try_parse().unwrap_or_else(|error| without_secrets(error).exit());
    let shell = Shell { json: flags.json };
    // A decoder that panics on a damaged file becomes a refusal, so only a panic that gets here is shown.
    std::panic::set_hook(Box::new(|panic| {
        _ = PANIC.lock().map(|mut last| *last = panic.to_string())
    }));
    let result = std::panic::catch_unwind(|| run(&flags, &shell, Runtime::default()));
    let result = result.unwrap_or_else(|_| {
        let panic = PANIC.lock().map(|last| last.clone()).unwrap_or_default();
        Err(Error::Io {
            doing: "a fault in rowprint, please report it".into(),
            source: panic.into(),
        })
    });
    ExitCode::from(result.unwrap_or_else(|error| shell.fail(&error)) as u8)
}

/// A misplaced argument is quoted back, and a location may hold a password.
fn without_secrets(mut error: clap::Error) -> clap::Error {
    for kind in [ContextKind::InvalidArg, ContextKind::InvalidValue, ContextKind::InvalidSubcommand]
    {
        if let Some(ContextValue::String(text)) = error.get(kind)
            && let Some((scheme, rest)) = text.split_once(':')
            && (rest.contains("//") || scheme.eq_ignore_ascii_case("adbc"))
        {
            let hidden = ContextValue::String(format!("{scheme}:…"));
            error.insert(kind, hidden);
        }
    }
    error
}
