//! The `schema.table` after a location's `#`.

use rowprint_lang::Dialect;

use crate::TableName;

/// Characters that a name holds only in quotes. The last two are how a stray password would show.
const RESERVED: [char; 4] = ['.', '"', '#', '@'];

pub(crate) fn parse(text: &str, dialect: &Dialect) -> Result<TableName, String> {
    let wrong = || {
        "what follows # must be TABLE or SCHEMA.TABLE, with double quotes around a name that \
         holds . \" # or @; in a password, write # as %23"
            .to_owned()
    };
    let (mut parts, mut rest) = (Vec::new(), text);
    loop {
        let (part, after) = match rest.strip_prefix('"') {
            Some(quoted) => unquote(quoted).ok_or_else(wrong)?,
            None => {
                let (bare, after) = rest.split_at(rest.find(RESERVED).unwrap_or(rest.len()));
                (folded(bare, dialect), after)
            }
        };
        if part.is_empty() || parts.len() > 2 {
            return Err(wrong());
        }
        if after.is_empty() {
            return Ok(TableName { qualifiers: parts, name: part, is_temporary: false });
        }
        parts.push(part);
        rest = after.strip_prefix('.').ok_or_else(wrong)?;
    }
}

/// The text that [`parse`] reads as `table`.
pub(super) fn spell(table: &TableName, dialect: &Dialect) -> String {
    let spell = |part: &str| match part.contains(RESERVED) || folded(part, dialect) != part {
        true => format!("\"{}\"", part.replace('"', "\"\"")),
        false => part.to_owned(),
    };
    table.parts().into_iter().map(spell).collect::<Vec<_>>().join(".")
}

/// The name up to its closing quote, and what follows that.
fn unquote(mut text: &str) -> Option<(String, &str)> {
    let mut name = String::new();
    loop {
        let (plain, after) = text.split_once('"')?;
        name += plain;
        let Some(more) = after.strip_prefix('"') else { return Some((name, after)) };
        name.push('"');
        text = more;
    }
}

/// What a name without quotes means. One that SQL would need quotes for is taken as written.
fn folded(name: &str, dialect: &Dialect) -> String {
    let is_word = name.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '$');
    match dialect.name() {
        "postgres" if is_word => name.to_ascii_lowercase(),
        "snowflake" if is_word => name.to_ascii_uppercase(),
        _ => name.to_owned(),
    }
}
