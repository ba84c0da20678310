//! From the tree to a predicate: names become positions and literals take their column's type.

use std::collections::HashMap;

use chrono::{DateTime, Months, NaiveDateTime, TimeDelta, Utc};

use super::error::{Flaw, Problem};
use super::predicate::{Column, Node, Pattern, Predicate, Test};
use super::tree::{Comparison, Condition, Interval, Operand, Term};
use crate::number::Position;
use crate::order::{Place, compare_canonical};
use crate::{Type, fold, nearest};

pub fn bind(
    tree: &Condition,
    columns: &[(String, Type)],
    as_of: DateTime<Utc>,
) -> Result<Predicate, Flaw> {
    let positions =
        columns.iter().enumerate().rev().map(|(i, (name, _))| (fold(name), i)).collect();
    Binder { columns, positions, as_of: as_of.naive_utc() }.condition(tree).map(Predicate::new)
}

struct Binder<'a> {
    columns: &'a [(String, Type)],
    positions: HashMap<String, usize>,
    as_of: NaiveDateTime,
}

impl Binder<'_> {
    fn condition(&self, condition: &Condition) -> Result<Node, Flaw> {
        let each = |parts: &[Condition]| -> Result<Vec<Node>, Flaw> {
            parts.iter().map(|part| self.condition(part)).collect()
        };
        match condition {
            Condition::All(parts) => each(parts).map(Node::All),
            Condition::Any(parts) => each(parts).map(Node::Any),
            Condition::Not(inner) => self.condition(inner).map(Node::negated),
            Condition::Compare(left, comparison, right) => self.compare(left, *comparison, right),
            Condition::In(subject, list) => self.among(subject, list),
            Condition::IsNull(subject) => Ok(Test::Null.of(self.column(subject)?)),
            Condition::Like { subject, pattern, ignore_case } => {
                self.like(subject, pattern, *ignore_case)
            }
            Condition::Holds(subject) => self.holds(subject),
        }
    }

    fn column(&self, operand: &Operand) -> Result<Column, Flaw> {
        let name = operand.column().ok_or(Problem::Expected("a column").at(operand.at))?;
        match self.positions.get(&fold(name)) {
            Some(&index) => Ok(Column { index, kind: self.columns[index].1 }),
            None => {
                let names = self.columns.iter().map(|(name, _)| name.as_str());
                let nearest = nearest(name, names).map(str::to_owned);
                Err(Problem::UnknownColumn { name: name.to_owned(), nearest }.at(operand.at))
            }
        }
    }

    fn name(&self, column: Column) -> String {
        self.columns[column.index].0.clone()
    }

    fn untyped(&self, column: Column, why: &'static str, wanted: &'static str) -> Problem {
        Problem::Untyped { column: self.name(column), why, wanted }
    }

    fn holds(&self, subject: &Operand) -> Result<Node, Flaw> {
        if let Term::Bool(truth) = subject.term {
            return Ok(Node::constant(truth));
        }
        let column = self.column(subject)?;
        match column.kind {
            Type::Bool => Ok(Test::among([Position::on(1).into()]).of(column)),
            Type::String => Err(self.untyped(column, "is not true or false by itself", "bool")),
            _ => Err(Problem::Expected("a comparison, as this is not a bool column")),
        }
        .map_err(|problem| problem.at(subject.at))
    }

    fn like(&self, subject: &Operand, pattern: &str, ignore_case: bool) -> Result<Node, Flaw> {
        let pattern = Pattern::new(pattern, ignore_case)
            .ok_or(Problem::Expected("a shorter pattern").at(subject.at))?;
        Ok(Test::Like(pattern).of(self.column(subject)?))
    }

    /// The plain literals of a list become one sorted set, however many they are.
    fn among(&self, subject: &Operand, list: &[Operand]) -> Result<Node, Flaw> {
        let column = subject.column().map(|_| self.column(subject)).transpose()?;
        let (mut places, mut parts) = (Vec::new(), Vec::new());
        for item in list {
            match (column, &item.term) {
                (None, _) | (_, Term::Column(_) | Term::Bool(_)) => {
                    parts.push(self.compare(subject, Comparison::Equal, item)?);
                }
                (Some(column), _) => places.push(self.place(item, column)?),
            }
        }
        parts.extend(column.map(|column| Test::among(places).of(column)));
        Ok(Node::Any(parts))
    }

    fn compare(&self, left: &Operand, how: Comparison, right: &Operand) -> Result<Node, Flaw> {
        match (left.column(), right.column()) {
            (Some(_), Some(_)) => self.compare_columns(left, how, right),
            (Some(_), None) => self.compare_with_literal(left, how, right),
            (None, Some(_)) => self.compare_with_literal(right, how.mirrored(), left),
            (None, None) => self.compare_literals(left, how, right),
        }
    }

    fn compare_with_literal(
        &self,
        subject: &Operand,
        how: Comparison,
        literal: &Operand,
    ) -> Result<Node, Flaw> {
        let column = self.column(subject)?;
        if column.kind == Type::String && how.needs_order() {
            let wanted = match &literal.term {
                Term::Number(text) | Term::Text(text) if text.parse::<i64>().is_ok() => "int",
                Term::Number(text) | Term::Text(text) if text.parse::<f64>().is_ok() => "float",
                _ => "date",
            };
            return Err(self.untyped(column, "has no order", wanted).at(subject.at));
        }
        let node = if let (Type::String, Term::Bool(truth)) = (column.kind, &literal.term) {
            self.like(subject, &truth.to_string(), true)?
        } else {
            let place = self.place(literal, column)?;
            match how {
                Comparison::Equal | Comparison::NotEqual => Test::among([place]),
                Comparison::Less | Comparison::GreaterOrEqual if place.exact => {
                    Test::Below(place.floor)
                }
                _ => Test::UpTo(place.floor),
            }
            .of(column)
        };
        Ok(match how {
            Comparison::Equal | Comparison::Less | Comparison::LessOrEqual => node,
            _ => node.negated(),
        })
    }

    fn compare_columns(
        &self,
        left: &Operand,
        how: Comparison,
        right: &Operand,
    ) -> Result<Node, Flaw> {
        let (at, left, right) = (left.at, self.column(left)?, self.column(right)?);
        let describe = |column| format!("`{}` ({})", self.name(column), column.kind);
        let wanted = |other: Column| if other.kind.is_number() { "float" } else { "date" };
        match (left.kind, right.kind) {
            (Type::String, _) if how.needs_order() => {
                Err(self.untyped(left, "has no order", wanted(right)))
            }
            (_, Type::String) if how.needs_order() => {
                Err(self.untyped(right, "has no order", wanted(left)))
            }
            (a, b) if a == b || a.is_number() && b.is_number() || a.is_time() && b.is_time() => {
                Ok(Node::Columns { left, how, right, wanted: true })
            }
            _ => Err(Problem::Incomparable { left: describe(left), right: describe(right) }),
        }
        .map_err(|problem| problem.at(at))
    }

    fn compare_literals(
        &self,
        left: &Operand,
        how: Comparison,
        right: &Operand,
    ) -> Result<Node, Flaw> {
        let order = match (&left.term, &right.term) {
            (Term::Number(a), Term::Number(b)) => compare_canonical(a, b, Type::Float),
            (Term::Text(a), Term::Text(b)) if !how.needs_order() => a.cmp(b),
            (Term::Bool(a), Term::Bool(b)) => a.cmp(b),
            (Term::Time(a, a_moves), Term::Time(b, b_moves)) => {
                self.time(*a, a_moves, left.at)?.cmp(&self.time(*b, b_moves, right.at)?)
            }
            _ => {
                let expected = "a column on one side; its name goes bare or in \"double quotes\"";
                return Err(Problem::Expected(expected).at(left.at));
            }
        };
        Ok(Node::constant(how.accepts(order)))
    }

    /// Where a literal lies among the values of `column`.
    fn place(&self, literal: &Operand, column: Column) -> Result<Place, Flaw> {
        let kind = column.kind;
        let place = match (&literal.term, kind) {
            (Term::Time(..), Type::String) => {
                return Err(self.untyped(column, "is not a time", "date").at(literal.at));
            }
            (Term::Time(start, moves), _) if kind.is_time() => {
                Some(self.time(*start, moves, literal.at)?.into())
            }
            (Term::Bool(truth), Type::Bool) => Some(Position::on((*truth).into()).into()),
            (Term::Number(_), Type::Binary) => None,
            (Term::Text(text) | Term::Number(text), _) => Place::of(text, kind).ok(),
            _ => None,
        };
        let wanted = match kind {
            Type::Bool => "TRUE or FALSE",
            Type::Binary => "hexadecimal digits in quotes, such as '00ff'",
            _ if kind.is_time() => "a time such as '2026-01-31', '2026-01-31 08:30:00' or AS_OF",
            _ => "a number such as 1234.5",
        };
        place.ok_or_else(|| {
            Problem::Literal { column: self.name(column), kind, wanted }.at(literal.at)
        })
    }

    /// A month after January 31 is the last day of February.
    fn time(
        &self,
        start: Option<NaiveDateTime>,
        moves: &[Interval],
        at: usize,
    ) -> Result<NaiveDateTime, Flaw> {
        let add = |time: NaiveDateTime, interval: &Interval| {
            let months = Months::new(interval.months.unsigned_abs().try_into().ok()?);
            let time = match interval.months {
                ..0 => time.checked_sub_months(months),
                _ => time.checked_add_months(months),
            };
            time?.checked_add_signed(TimeDelta::try_seconds(interval.seconds)?)
        };
        moves.iter().try_fold(start.unwrap_or(self.as_of), add).ok_or(Problem::OutOfRange.at(at))
    }
}
