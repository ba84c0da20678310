//! What a schema must keep to, and its columns apart from how they are laid out.

use arrow::datatypes::{DataType, Field, Schema};
use rowprint_core::source::{MAX_COLUMNS, MAX_DEPTH, repeated_name};
use rowprint_core::{Cause, Error, Result};
use rowprint_values::Type;

/// The columns that bring a type.
pub(super) fn types(name: &str, schema: &Schema) -> Result<Vec<(String, Type)>> {
    check(name, schema)?;
    let fields = schema.fields().iter();
    Ok(fields.filter_map(|f| Some((f.name().clone(), Type::of(f.data_type())?))).collect())
}

/// Refuses names that do not tell columns apart, and whatever is past a limit.
pub(super) fn check(name: &str, schema: &Schema) -> Result<()> {
    let refuse = |problem: String| Err(Cause::Malformed.refuse(format!("{name}: {problem}")));
    let fields = schema.fields();
    let names = || fields.iter().map(|field| field.name().as_str());
    if fields.len() > MAX_COLUMNS {
        return refuse(format!("it has {} columns; the limit is {MAX_COLUMNS}", fields.len()));
    }
    if let Some(at) = names().position(|name| name.trim().is_empty()) {
        return refuse(format!("column {} has no name; give it one at the source", at + 1));
    }
    if let Some(problem) = repeated_name(names()) {
        return refuse(format!("{problem}; rename one of them at the source"));
    }
    let deep = fields.iter().find(|field| nests_deeper(field.data_type(), MAX_DEPTH));
    deep.map_or(Ok(()), |field| Err(too_deep(name, field.name())))
}

pub(super) fn too_deep(name: &str, column: &str) -> Error {
    Cause::Malformed
        .refuse(format!("{name}: column {column:?} is nested deeper than the limit of {MAX_DEPTH}"))
}

fn nests_deeper(kind: &DataType, limit: usize) -> bool {
    use DataType::*;
    let deeper = |field: &Field| limit == 0 || nests_deeper(field.data_type(), limit - 1);
    match decoded(kind) {
        List(item) | LargeList(item) | ListView(item) | LargeListView(item) => deeper(item),
        FixedSizeList(item, _) => deeper(item),
        Map(entries, _) => nests_deeper(entries.data_type(), limit),
        Struct(fields) => fields.iter().any(|field| deeper(field)),
        Union(fields, _) => fields.iter().any(|(_, field)| deeper(field)),
        _ => false,
    }
}

/// The type of the values under any dictionary or run-end encoding.
pub(super) fn decoded(kind: &DataType) -> &DataType {
    match kind {
        DataType::Dictionary(_, values) => decoded(values),
        DataType::RunEndEncoded(_, values) => decoded(values.data_type()),
        _ => kind,
    }
}

/// One type for all layouts of the same values. Nested values count as their JSON text.
pub(super) fn plain_type(kind: &DataType) -> DataType {
    use DataType::*;
    match decoded(kind) {
        LargeBinary | BinaryView | FixedSizeBinary(_) => Binary,
        kind if kind.is_string() || kind.is_nested() => Utf8,
        kind => kind.clone(),
    }
}
