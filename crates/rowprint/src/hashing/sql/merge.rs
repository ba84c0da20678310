//! The whole of `track` as SQL, for rows that are in the database already.

use std::path::PathBuf;

use clap::Args;
use rowprint_core::catalogue::{Catalogue, OP};
use rowprint_core::settings::{Absence, Limit, Missing, Scope};
use rowprint_core::{Error, Result, Runtime};
use rowprint_lang::merge::{Job, Kept, Merge, MostDeleted};
use rowprint_lang::{Column, Dialect, PepperSql};
use rowprint_values::{Type, fold};

use super::super::additions::pepper;
use super::super::reading::usage;
use super::{HOW_TO_DECLARE, Shape, qualified};
use crate::settings::Settings;
use crate::target::{Keeping, kept};
use crate::time::When;
use crate::track::DELETE_LIMITS;

/// What [`merge`] does with the staged rows.
#[derive(Debug, Default, Clone, Args)]
#[group(skip)]
pub struct MergeOptions {
    /// The staged rows are a file of `track --changes`, with their _op
    #[arg(long)]
    pub from_changes: bool,
    /// When the snapshot was taken: a date, or an RFC 3339 time [default: when the SQL runs]
    #[arg(long, value_name = "TIME")]
    pub as_of: Option<When>,
    /// First make the table, unless it is there
    #[arg(long)]
    pub create: bool,
    /// Columns that only the table has, and that a new version takes from the one before
    #[arg(long, value_name = "COLS", value_delimiter = ',')]
    pub carry: Vec<String>,
    /// Only live rows that meet this condition, in the database's own SQL, can be deleted
    #[arg(long, value_name = "SQL", conflicts_with = "from_changes")]
    pub scope_sql: Option<String>,
    /// Write the pepper into the SQL, for anyone to read, rather than a parameter
    #[arg(long)]
    pub inline_pepper: bool,
    /// Take the columns and their types from this source [default: those of --type]
    #[arg(long, value_name = "SOURCE")]
    pub like: Option<String>,
    /// Take settings from this TOML file
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// These go over the file's.
    #[command(flatten)]
    pub settings: Settings,
}

/// The statements that bring the table `into` up to date with the table `staging`, as `track` would.
pub fn merge(
    staging: &str,
    into: &str,
    dialect: &'static Dialect,
    options: &MergeOptions,
    runtime: &Runtime,
) -> Result<Vec<String>> {
    let settings =
        Settings::default().with_file(options.config.as_deref())?.with_flags(&options.settings)?;
    check_expressible(&settings, options)?;
    let Settings { meaning, keeping, additions, absence, .. } = &settings;
    let shape = Shape { like: options.like.clone(), ..Shape::default() };
    let mut columns = shape.columns(&settings, |_| true, runtime)?;

    // The type of a bookkeeping column can be declared too.
    let declared = |name: &str| {
        let declared = meaning.types.iter().rfind(|pair| fold(&pair.0) == fold(name));
        declared.map(|pair| Column::new(name, pair.1.kind))
    };
    let versions = keeping.versions(dialect, &declared)?;
    let added = additions.listed(false).map_err(usage)?;
    let is_ours = |name: &str| {
        keeping.has_column(name)
            || fold(name) == OP
            || added.iter().any(|one| fold(&one.name) == fold(name))
    };
    columns.retain(|column| !is_ours(&column.name));
    if columns.is_empty() {
        return Err(Error::Usage(format!("there is nothing to merge: {HOW_TO_DECLARE}")));
    }

    let (mut catalogue, mut meaning) = (Catalogue::new(0), meaning.clone());
    meaning.types.retain(|pair| !is_ours(&pair.0));
    catalogue.revise(&meaning)?;
    let mut merged = Vec::new();
    for column in &columns {
        let id = catalogue.admit(&column.name)?;
        merged.extend(
            kept(&catalogue.columns()[id], catalogue.meaning())
                .map(|kept| Kept { column: column.clone(), ..kept }),
        );
    }
    let named = [("--key", &meaning.key), ("--scd1", &meaning.scd1), ("--scd2", &meaning.scd2)];
    for (flag, name) in
        named.iter().flat_map(|(flag, names)| names.iter().map(move |name| (flag, name)))
    {
        catalogue
            .known(flag, name)
            .map_err(|error| Error::Usage(format!("{error} ({HOW_TO_DECLARE})")))?;
    }
    let column_of = |name: &str| Ok(format!("s.{}", dialect.identifier(name)?));
    let added_sql = match options.from_changes {
        true => added.iter().map(|one| column_of(&one.name)).collect(),
        false => {
            let program = additions.program(&columns).map_err(usage)?;
            let secret =
                (options.inline_pepper && program.uses_pepper()).then(pepper).transpose()?;
            let pepper = secret.as_ref().map_or(PepperSql::Parameter, PepperSql::Inline);
            program.sql_over(dialect, pepper, &|column| column_of(&column.name))
        }
    };
    merged.extend(added.iter().map(|one| Kept::added(&one.name)));

    let as_of = match (&versions, options.as_of) {
        (Some(versions), Some(time))
            if versions.time != Type::Date || matches!(time, When::Day(_)) =>
        {
            Some(Keeping::instant(dialect, versions, time.start())?)
        }
        (Some(versions), _) if versions.time != Type::TimestampTz => {
            return Err(Error::Usage(format!(
                "versions are dated by a {}, so give --as-of as one",
                versions.time
            )));
        }
        _ => None,
    };
    let deletes_absent = !options.from_changes && absence.missing != Some(Missing::Keep);
    let job = Job {
        staging: qualified(dialect, staging)?,
        holds_changes: options.from_changes,
        added: added_sql.map_err(usage)?,
        as_of,
        scope: deletes_absent.then(|| options.scope_sql.clone().unwrap_or("1 = 1".into())),
        may_be_empty: absence.force || !deletes_absent,
        most_deleted: most_deleted(absence, deletes_absent),
        creates: options.create,
        is_indexed: !meaning.key.is_empty(),
    };
    let merge = Merge {
        dialect,
        table: into.split('.').map(String::from).collect(),
        columns: merged,
        carried: options.carry.clone(),
        row_hash: keeping.row_hash().into(),
        type1_hash: catalogue.has_type1().then(|| keeping.type1_hash().into()),
        versions,
    };
    merge.script(&job).map_err(usage)
}

/// Changes have passed the default limits when they were found.
fn most_deleted(absence: &Absence, has_defaults: bool) -> Vec<MostDeleted> {
    match absence.max_deleted {
        _ if absence.force => Vec::new(),
        Some(Limit::Rows(rows)) => vec![MostDeleted::Rows(rows)],
        Some(Limit::Percent(share)) => vec![MostDeleted::Percent(share, 0)],
        None if has_defaults => {
            DELETE_LIMITS.map(|(live, share)| MostDeleted::Percent(share, live)).into()
        }
        None => Vec::new(),
    }
}

/// Fails for a setting that the SQL would not follow. Changes have had all of them applied.
fn check_expressible(settings: &Settings, options: &MergeOptions) -> Result<()> {
    let Settings { meaning, leniency, absence, .. } = settings;
    let clean = "do that as the rows are staged, and leave it out";
    let has_scope = matches!(absence.scope, Some(Scope::Where(_)));
    let unfollowed = [
        (
            "--scope",
            has_scope && options.scope_sql.is_none(),
            "give the condition with --scope-sql",
        ),
        ("--null", !meaning.null.is_empty(), clean),
        ("--trim", meaning.trim, clean),
        ("--deleted-when", meaning.deleted_when.is_some(), clean),
        ("--on-duplicate", leniency.on_duplicate.is_some(), clean),
        ("--quarantine", leniency.quarantine.is_some(), clean),
    ];
    match unfollowed.iter().find(|(_, is_given, _)| *is_given && !options.from_changes) {
        Some((flag, _, way_out)) => {
            Err(Error::Usage(format!("`sql merge` cannot follow {flag}; {way_out}")))
        }
        None => Ok(()),
    }
}
