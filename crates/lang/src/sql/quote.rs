//! The ways in which databases write a name or a text.

use crate::expr::enclose;

/// One way to turn any text into a single SQL token, or a parenthesised sum of them.
#[derive(Clone, Copy, Debug)]
pub(super) enum Quoting {
    /// Between two marks, the closing one doubled inside.
    Doubled(char, char),
    /// Between two such marks, with backslash escapes.
    Backslash(char),
    /// `E'…'` where there is a backslash, whose meaning in `'…'` depends on a setting.
    Postgres,
    /// Hex digits unless the text is plain, since `sql_mode` and the connection's character set
    /// change how the rest is read.
    MySql,
    /// T-SQL drops a backslash before a line break, and its tools read `GO` lines and `$(…)`, so
    /// such characters are spelled by number. Holds `N` for Unicode types, or nothing.
    Transact(&'static str),
}

impl Quoting {
    pub(super) fn apply(self, text: &str) -> String {
        match self {
            Self::Doubled(open, close) => enclose(text, open, close),
            Self::Backslash(mark) => escaped(text, mark),
            Self::Postgres if text.contains('\\') => {
                format!("E{}", single(&text.replace('\\', r"\\")))
            }
            Self::Postgres => single(text),
            Self::MySql if text.chars().all(|c| matches!(c, ' '..='~') && c != '\\') => {
                format!("_utf8mb4{}", single(text))
            }
            Self::MySql => {
                let hex: String = text.bytes().map(|byte| format!("{byte:02x}")).collect();
                format!("_utf8mb4 X'{hex}'")
            }
            Self::Transact(n) => spelled(text, n),
        }
    }
}

fn single(text: &str) -> String {
    enclose(text, '\'', '\'')
}

fn escaped(text: &str, mark: char) -> String {
    let mut sql = String::from(mark);
    for c in text.chars() {
        match c {
            _ if c == mark || c == '\\' => sql.extend(['\\', c]),
            // Spark substitutes `${…}` before it parses, even between quotes.
            _ if c.is_control() || c == '$' => sql += &format!("\\u{:04x}", u32::from(c)),
            _ => sql.push(c),
        }
    }
    sql.push(mark);
    sql
}

fn spelled(text: &str, n: &str) -> String {
    let special = |c: char| c.is_ascii_control() || c == '$';
    if !text.contains(special) {
        return format!("{n}{}", single(text));
    }
    // Without a MAX operand, `+` cuts its result at 8,000 bytes.
    let mut sql = format!("(CAST('' AS {n}VARCHAR(MAX))");
    let mut marks = text.matches(special).flat_map(str::bytes);
    for plain in text.split(special) {
        if !plain.is_empty() {
            sql += &format!(" + {n}{}", single(plain));
        }
        if let Some(code) = marks.next() {
            sql += &format!(" + {n}CHAR({code})");
        }
    }
    sql + ")"
}
