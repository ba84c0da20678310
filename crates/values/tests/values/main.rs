//! The crate through its public interface.

mod conforming;
mod declaring;
mod filtering;
mod inspecting;
mod properties;

use std::sync::Arc;

use arrow::array::{ArrayRef, StringArray};
use rowprint_values::{Declared, Reading, conform};

fn reading(declared: &str) -> Reading {
    declared.parse::<Declared>().unwrap().into()
}

fn text(values: &[&str]) -> ArrayRef {
    Arc::new(StringArray::from(values.to_vec()))
}

/// A conformed column, with `~` for NULL.
fn column(declared: &str, values: &[&str]) -> ArrayRef {
    let reading = Reading { nulls: vec!["~".into()], ..reading(declared) };
    let (column, misfits) = conform(&text(values), &reading);
    assert_eq!(misfits, []);
    column
}

fn strings(values: &StringArray) -> Vec<&str> {
    values.iter().map(|value| value.unwrap_or("~")).collect()
}
