//! What must hold of rowprint's parsers on any input.
//!
//! Each module's `check` takes any bytes, and panics if a parser does or gives a wrong answer.
//! `fuzz/run` searches for such bytes; the tests go through those in `fuzz/seeds`.

pub mod expression;
pub mod filter;
pub mod index;
mod reading;
pub mod records;
pub mod text;
pub mod values;

use std::sync::Arc;

use arrow::array::{ArrayRef, StringArray};

fn column<'a>(texts: impl IntoIterator<Item = Option<&'a str>>) -> ArrayRef {
    Arc::new(StringArray::from_iter(texts))
}

#[test]
fn every_seed_passes() -> std::io::Result<()> {
    let run = |target: &str, check: fn(&[u8])| {
        let seeds = std::fs::read_dir(format!("{}/seeds/{target}", env!("CARGO_MANIFEST_DIR")))?;
        seeds.into_iter().try_for_each(|seed| std::fs::read(seed?.path()).map(|seed| check(&seed)))
    };
    run("expression", expression::check)?;
    run("filter", filter::check)?;
    run("index", index::check)?;
    run("records", records::check)?;
    run("text", text::check)?;
    run("values", values::check)
}
