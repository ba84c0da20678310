//! Nested values as compact JSON with sorted keys, the spelling that JSON sources get too.

use std::ops::Range;

use arrow::array::{
    Array, AsArray, GenericListArray, GenericListViewArray, MapArray, OffsetSizeTrait, StructArray,
    UnionArray,
};
use arrow::datatypes::{ArrowNativeType, DataType, UnionFields};

use super::{Speller, Style, decode, scalars};

/// Spells every row of `values` as JSON, NULL included.
pub fn speller(values: &dyn Array) -> Speller<'_> {
    use DataType::*;
    let mut speller: Speller = match values.data_type() {
        List(_) => list(values.as_list::<i32>()),
        LargeList(_) => list(values.as_list::<i64>()),
        ListView(_) => list_view(values.as_list_view::<i32>()),
        LargeListView(_) => list_view(values.as_list_view::<i64>()),
        FixedSizeList(_, length) => {
            let length = length.as_usize();
            array(values.as_fixed_size_list().values(), move |row| row * length..(row + 1) * length)
        }
        Struct(_) => record(values.as_struct()),
        Map(..) => map(values.as_map()),
        Union(fields, _) => union(values.as_union(), fields),
        Dictionary(..) | RunEndEncoded(..) => decode(values, speller),
        _ => scalar(values),
    };
    let nulls = values.logical_nulls();
    Box::new(move |row, out| match &nulls {
        Some(nulls) if nulls.is_null(row) => out.push_str("null"),
        _ => speller(row, out),
    })
}

fn scalar(values: &dyn Array) -> Speller<'_> {
    let kind = values.data_type();
    let (mut speller, mut text) = (super::speller(values, Style::Display), String::new());
    Box::new(move |row, out| {
        text.clear();
        speller(row, &mut text);
        // JSON has no NaN or infinity.
        let is_number = kind.is_numeric() && text.ends_with(|c: char| c.is_ascii_digit());
        if !is_number && *kind != DataType::Boolean {
            return quote(&text, out);
        }
        out.push_str(&text);
        // Most JSON writers keep a float looking like one.
        if kind.is_floating() && !text.contains('.') {
            out.push_str(".0");
        }
    })
}

fn quote(text: &str, out: &mut String) {
    out.push('"');
    for c in text.chars() {
        match c {
            '"' => out.push_str("\\\""),
            '\\' => out.push_str("\\\\"),
            '\u{8}' => out.push_str("\\b"),
            '\u{c}' => out.push_str("\\f"),
            '\n' => out.push_str("\\n"),
            '\r' => out.push_str("\\r"),
            '\t' => out.push_str("\\t"),
            ..' ' => {
                out.push_str("\\u00");
                scalars::hex(&[c as u8], out);
            }
            _ => out.push(c),
        }
    }
    out.push('"');
}

/// Writes `items` between brackets, with commas.
fn join<T>(
    [open, close]: [char; 2],
    items: impl IntoIterator<Item = T>,
    out: &mut String,
    mut write: impl FnMut(T, &mut String),
) {
    out.push(open);
    for (index, item) in items.into_iter().enumerate() {
        if index > 0 {
            out.push(',');
        }
        write(item, out);
    }
    out.push(close);
}

fn array<'a>(items: &'a dyn Array, span: impl Fn(usize) -> Range<usize> + 'a) -> Speller<'a> {
    let mut item = speller(items);
    Box::new(move |row, out| join(['[', ']'], span(row), out, &mut item))
}

fn list<O: OffsetSizeTrait>(lists: &GenericListArray<O>) -> Speller<'_> {
    let offsets = lists.value_offsets();
    array(lists.values(), |row| offsets[row].as_usize()..offsets[row + 1].as_usize())
}

fn list_view<O: OffsetSizeTrait>(lists: &GenericListViewArray<O>) -> Speller<'_> {
    array(lists.values(), |row| {
        let start = lists.value_offset(row).as_usize();
        start..start + lists.value_size(row).as_usize()
    })
}

fn record(records: &StructArray) -> Speller<'_> {
    let names = records.fields().iter().map(|field| field.name());
    let mut fields: Vec<_> = names.zip(records.columns().iter().map(|c| speller(c))).collect();
    fields.sort_by_key(|(name, _)| *name);
    Box::new(move |row, out| {
        join(['{', '}'], &mut fields, out, |(name, value), out| {
            quote(name, out);
            out.push(':');
            value(row, out);
        })
    })
}

fn map(maps: &MapArray) -> Speller<'_> {
    let (mut key, mut value) =
        (super::speller(maps.keys(), Style::Display), speller(maps.values()));
    let (mut keys, mut entries) = (String::new(), Vec::new());
    Box::new(move |row, out| {
        keys.clear();
        let offsets = maps.value_offsets();
        for entry in offsets[row].as_usize()..offsets[row + 1].as_usize() {
            let start = keys.len();
            key(entry, &mut keys);
            entries.push((start..keys.len(), entry));
        }
        entries.sort_by_key(|(name, _)| &keys[name.clone()]);
        join(['{', '}'], entries.drain(..), out, |(name, entry), out| {
            quote(&keys[name], out);
            out.push(':');
            value(entry, out);
        })
    })
}

/// An object of one member, whose name tells the variants apart.
fn union<'a>(unions: &'a UnionArray, fields: &'a UnionFields) -> Speller<'a> {
    let mut variants: Vec<_> =
        fields.iter().map(|(id, field)| (id, field.name(), speller(unions.child(id)))).collect();
    Box::new(move |row, out| {
        let chosen = variants.iter_mut().filter(|(id, ..)| *id == unions.type_id(row));
        join(['{', '}'], chosen, out, |(_, name, variant), out| {
            quote(name, out);
            out.push(':');
            variant(unions.value_offset(row), out);
        })
    })
}
