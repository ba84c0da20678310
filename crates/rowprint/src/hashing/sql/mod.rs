//! SQL that does in a database what rowprint does.

mod merge;
mod stored;
mod view;

use std::collections::BTreeMap;

use clap::Args;
use rowprint_core::catalogue::Role;
use rowprint_core::settings::Pair;
use rowprint_core::{Error, Result, Runtime};
use rowprint_database::TableName;
use rowprint_lang::{Addition, Column, Dialect, Expr, PepperSql};
use rowprint_values::fold;

pub use merge::{MergeOptions, merge};
pub use view::{ViewSql, Views, view};

use super::additions::pepper_for;
use super::reading::{Use, columns, scan};
use super::{Additions, Grouping, ReadOptions};
use crate::settings::Settings;
use crate::snapshot::Snapshot;

/// The columns of a table in a database.
#[derive(Debug, Default, Clone, Args)]
#[allow(missing_docs, reason = "the settings are documented where they are defined")]
pub struct Shape {
    /// Take the columns and their types from this source [default: those of --type]
    #[arg(long, value_name = "SOURCE")]
    pub like: Option<String>,
    #[command(flatten)]
    pub read: ReadOptions,
}

impl Shape {
    fn columns(
        &self,
        settings: &Settings,
        wanted: fn(Role) -> bool,
        runtime: &Runtime,
    ) -> Result<Vec<Column>> {
        if let Some(like) = &self.like {
            let like = Snapshot::from(like.as_str());
            return scan(like, settings, Use::Once, runtime, |scan| Ok(columns(scan, wanted)));
        }
        let meaning = &settings.meaning;
        let is_in = |names: &[String], name: &str| names.iter().any(|n| fold(n) == fold(name));
        // The last word on a column counts, and the first gives its place.
        let mut places = BTreeMap::new();
        let mut all = Vec::new();
        for Pair(name, kind) in &meaning.types {
            let is_left_out = is_in(&meaning.exclude, name)
                || (is_in(&meaning.ignore, name) && !wanted(Role::Ignored));
            if !is_left_out {
                let at = *places.entry(fold(name)).or_insert(all.len());
                all.splice(at..all.len().min(at + 1), [Column::declared(name, kind)]);
            }
        }
        Ok(all)
    }
}

/// What [`expr`] knows beside the expression.
#[derive(Debug, Default, Clone, Args)]
#[allow(missing_docs, reason = "the settings are documented where they are defined")]
pub struct ExprOptions {
    /// Write the pepper into the SQL, for anyone to read, rather than a parameter
    #[arg(long)]
    pub inline_pepper: bool,
    #[command(flatten)]
    pub shape: Shape,
    #[command(flatten)]
    pub additions: Additions,
}

const HOW_TO_DECLARE: &str = "the columns are those of --type COL=TYPE, or of --like SOURCE";

/// One SQL expression that gives what `expr` does. It can name the additions of `options`.
pub fn expr(
    expr: &Expr,
    dialect: &Dialect,
    options: &ExprOptions,
    runtime: &Runtime,
) -> Result<String> {
    let settings = options.shape.read.adding(&options.additions)?;
    let columns = options.shape.columns(&settings, |_| true, runtime)?;
    let mut additions = settings.additions;
    // No column or addition can have the empty name.
    additions.add.push(Addition { name: String::new(), expr: expr.clone() });
    let program = additions.program(&columns).map_err(|error| match error {
        rowprint_lang::Error::UnknownColumn { name, .. } if name.ends_with("_history_key") => {
            Error::Usage(format!("{name} reads _valid_from; add --type _valid_from=timestamptz"))
        }
        rowprint_lang::Error::UnknownColumn { .. } => {
            Error::Usage(format!("{error} ({HOW_TO_DECLARE})"))
        }
        other => other.into(),
    })?;
    if columns.is_empty() && additions.add.iter().any(|addition| addition.expr.has_star()) {
        return Err(Error::Usage(format!("* stands for no column: {HOW_TO_DECLARE}")));
    }
    let secret = pepper_for(&program, options.inline_pepper)?;
    let pepper = secret.as_ref().map_or(PepperSql::Parameter, PepperSql::Inline);
    Ok(program.sql(dialect, pepper)?.pop().unwrap_or_default())
}

/// One query that needs no table, and says for each golden value whether the database agrees.
pub fn selftest(dialect: &Dialect) -> Result<String> {
    Ok(dialect.selftest()?)
}

/// The query that gives the group columns, `_rows` and `_fingerprint` of a ticket of `table`.
pub fn ticket(
    table: &str,
    dialect: &Dialect,
    grouping: &Grouping,
    shape: &Shape,
    runtime: &Runtime,
) -> Result<String> {
    let settings = shape.read.for_all_rows()?;
    let columns = shape.columns(&settings, Role::is_compared, runtime)?;
    if columns.is_empty() {
        return Err(Error::Usage(format!("there is nothing to hash: {HOW_TO_DECLARE}")));
    }
    let (_, fingerprints) = settings.grouping.with_flags(grouping).start(&columns)?;
    Ok(fingerprints.sql(dialect, &qualified(dialect, table)?)?)
}

/// `schema.table` as SQL.
fn qualified(dialect: &Dialect, name: &str) -> Result<String> {
    TableName::parse(name, dialect)?.sql(dialect)
}
