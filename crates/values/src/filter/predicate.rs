//! A bound filter, run on the rows of a batch or on the bounds of a block.
//!
//! `NOT` is pushed down to the leaves, each of which is false for NULL whichever answer it wants.
//! What is left is only `AND` and `OR`, under which SQL's unknown behaves just as false does.

use std::collections::HashMap;

use arrow::array::{Array, ArrayRef, BooleanArray, StringArray};
use arrow::buffer::BooleanBuffer;
use arrow::compute::kernels::comparison::{ilike, like};

use super::tree::Comparison;
use crate::order::{Key, Keys, Place, compare_canonical};
use crate::{Bounds, Type, canonical, display};

/// A [`Filter`](super::Filter) bound to columns and a time.
#[derive(Debug, Clone)]
pub struct Predicate {
    root: Node,
}

impl Predicate {
    pub(super) fn new(root: Node) -> Self {
        Predicate { root }
    }

    /// Which of `rows` rows match; unknown counts as false, so the result has no NULLs.
    ///
    /// `column(i)` gives the conformed values of the `i`th column that was bound. It is called at
    /// most once for each, and only for those that the filter names.
    pub fn matches(&self, column: &dyn Fn(usize) -> ArrayRef, rows: usize) -> BooleanArray {
        let mut fetched = HashMap::new();
        let mut values = |index| fetched.entry(index).or_insert_with(|| column(index)).clone();
        BooleanArray::new(self.root.matches(&mut values, rows), None)
    }

    /// False only if no row within the bounds can match. `bounds(i)` is `None` where not known.
    pub fn may_match(&self, bounds: &dyn Fn(usize) -> Option<Bounds>) -> bool {
        self.root.may_match(bounds)
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Column {
    pub index: usize,
    pub kind: Type,
}

/// A leaf holds where its test gives the `wanted` answer.
#[derive(Debug, Clone)]
pub enum Node {
    All(Vec<Node>),
    Any(Vec<Node>),
    Value { column: Column, test: Test, wanted: bool },
    Columns { left: Column, how: Comparison, right: Column, wanted: bool },
}

#[derive(Debug, Clone)]
pub enum Test {
    Null,
    Below(Key<Vec<u8>>),
    UpTo(Key<Vec<u8>>),
    /// Sorted.
    Among(Vec<Key<Vec<u8>>>),
    Like(Pattern),
}

impl Node {
    pub fn constant(truth: bool) -> Node {
        if truth { Node::All(Vec::new()) } else { Node::Any(Vec::new()) }
    }

    pub fn negated(mut self) -> Node {
        let each = |parts: Vec<Node>| parts.into_iter().map(Node::negated).collect();
        match self {
            Node::All(parts) => Node::Any(each(parts)),
            Node::Any(parts) => Node::All(each(parts)),
            Node::Value { ref mut wanted, .. } | Node::Columns { ref mut wanted, .. } => {
                *wanted = !*wanted;
                self
            }
        }
    }

    fn matches(&self, values: &mut dyn FnMut(usize) -> ArrayRef, rows: usize) -> BooleanBuffer {
        match self {
            Node::All(parts) => parts
                .iter()
                .fold(BooleanBuffer::new_set(rows), |all, part| &all & &part.matches(values, rows)),
            Node::Any(parts) => parts.iter().fold(BooleanBuffer::new_unset(rows), |any, part| {
                &any | &part.matches(values, rows)
            }),
            Node::Value { column, test, wanted } => test.matches(&values(column.index), *wanted),
            Node::Columns { left, how, right, wanted } => {
                let (a, b) = (values(left.index), values(right.index));
                let holds = |order| how.accepts(order) == *wanted;
                // Numbers of different types have no common ranks.
                let answers = if left.kind.is_number() && left.kind != right.kind {
                    let (a, b) = (canonical(&a), canonical(&b));
                    BooleanBuffer::collect_bool(rows, |row| {
                        holds(compare_canonical(a.value(row), b.value(row), left.kind))
                    })
                } else {
                    let (a, b) = (Keys::of(&a), Keys::of(&b));
                    BooleanBuffer::collect_bool(rows, |row| holds(a.get(row).cmp(&b.get(row))))
                };
                &(&answers & &present(&a)) & &present(&b)
            }
        }
    }

    fn may_match(&self, bounds: &dyn Fn(usize) -> Option<Bounds>) -> bool {
        match self {
            Node::All(parts) => parts.iter().all(|part| part.may_match(bounds)),
            Node::Any(parts) => parts.iter().any(|part| part.may_match(bounds)),
            Node::Value { column, test, wanted } => bounds(column.index)
                .is_none_or(|bounds| test.may_match(&bounds, column.kind, *wanted)),
            Node::Columns { left, right, .. } => [left, right]
                .iter()
                .all(|column| bounds(column.index).is_none_or(|bounds| bounds.range.is_some())),
        }
    }
}

fn present(values: &ArrayRef) -> BooleanBuffer {
    values
        .logical_nulls()
        .map_or_else(|| BooleanBuffer::new_set(values.len()), |nulls| nulls.into_inner())
}

impl Test {
    /// A literal that the column's type cannot hold equals none of its values.
    pub fn among(places: impl IntoIterator<Item = Place>) -> Test {
        let mut keys: Vec<_> = places.into_iter().filter(|p| p.exact).map(|p| p.floor).collect();
        keys.sort_unstable();
        Test::Among(keys)
    }

    pub fn of(self, column: Column) -> Node {
        Node::Value { column, test: self, wanted: true }
    }

    fn matches(&self, values: &ArrayRef, wanted: bool) -> BooleanBuffer {
        fn each(values: &ArrayRef, test: impl Fn(Key<&[u8]>) -> bool) -> BooleanBuffer {
            let keys = Keys::of(values);
            BooleanBuffer::collect_bool(values.len(), |row| test(keys.get(row)))
        }
        let present = present(values);
        let answers = match self {
            Test::Null => return if wanted { !&present } else { present },
            Test::Below(limit) => each(values, |key| key < limit.borrowed()),
            Test::UpTo(limit) => each(values, |key| key <= limit.borrowed()),
            Test::Among(keys) => {
                each(values, |key| keys.binary_search_by(|k| k.borrowed().cmp(&key)).is_ok())
            }
            Test::Like(pattern) => pattern.matches(&display(values)),
        };
        &present & &if wanted { answers } else { !&answers }
    }

    fn may_match(&self, bounds: &Bounds, kind: Type, wanted: bool) -> bool {
        if let (Test::Null, true) = (self, wanted) {
            return bounds.has_null;
        }
        let Some((least, greatest)) = &bounds.range else { return false };
        let key = |text| Place::of(text, kind).ok().filter(|p| p.exact).map(|p| p.floor);
        let (Some(least), Some(greatest)) = (key(least), key(greatest)) else { return true };
        match (self, wanted) {
            (Test::Below(limit), true) => least < *limit,
            (Test::Below(limit), false) => greatest >= *limit,
            (Test::UpTo(limit), true) => least <= *limit,
            (Test::UpTo(limit), false) => greatest > *limit,
            (Test::Among(keys), true) => {
                keys.get(keys.partition_point(|key| *key < least)).is_some_and(|k| *k <= greatest)
            }
            (Test::Among(keys), false) => least != greatest || keys.binary_search(&least).is_err(),
            (Test::Null | Test::Like(_), _) => true,
        }
    }
}

/// A `LIKE` pattern that is known to compile.
#[derive(Debug, Clone)]
pub struct Pattern {
    text: String,
    ignore_case: bool,
}

impl Pattern {
    /// `None` if it is too large.
    pub fn new(text: &str, ignore_case: bool) -> Option<Pattern> {
        let pattern = Pattern { text: text.to_owned(), ignore_case };
        // Arrow compiles every pattern in full only for text beyond ASCII.
        pattern.run(&StringArray::from(vec!["é"])).map(|_| pattern)
    }

    fn run(&self, text: &StringArray) -> Option<BooleanArray> {
        let kernel = if self.ignore_case { ilike } else { like };
        kernel(text, &StringArray::new_scalar(&self.text)).ok()
    }

    fn matches(&self, text: &StringArray) -> BooleanBuffer {
        self.run(text).expect("the pattern compiled when it was bound").into_parts().0
    }
}
