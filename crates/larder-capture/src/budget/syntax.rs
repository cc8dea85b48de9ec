//! From a budget file's bytes to its TOML entries, each with its line.

use toml::de::{DeTable, DeValue};

use super::{Budget, BudgetError};
use crate::units::Size;

/// A message quotes no more of the file than this.
const QUOTED_CHARS: usize = 80;

/// A key and its value.
pub(super) struct Entry<'a> {
    pub(super) key: &'a str,
    pub(super) value: &'a DeValue<'a>,
    pub(super) line: usize,
}

/// A file's text, with every line ended by `\n`.
pub(super) struct Source {
    text: String,
    line_ends: Vec<usize>,
}

pub(super) fn excerpt(text: &str) -> String {
    match text.char_indices().nth(QUOTED_CHARS) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

impl Source {
    pub(super) fn decode(file: &[u8]) -> Result<Self, BudgetError> {
        if file.len() > Budget::MAX_FILE_BYTES {
            let most = Size(Budget::MAX_FILE_BYTES as u64);
            return Err(BudgetError::new(format!(
                "a budget file can have at most {most}"
            )));
        }
        // Another encoding does no harm in a comment, and in a name it matches nothing.
        let (text, ..) = encoding_rs::UTF_8.decode(file);
        if text.contains('\0') {
            return Err(BudgetError::new(
                "the budget is not text in UTF-8, or in UTF-16 with a byte order mark",
            ));
        }
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let line_ends = text.match_indices('\n').map(|(at, _)| at).collect();
        Ok(Self { text, line_ends })
    }

    fn line_at(&self, offset: usize) -> usize {
        self.line_ends.partition_point(|&end| end < offset) + 1
    }

    pub(super) fn table(&self) -> Result<DeTable<'_>, BudgetError> {
        let table = DeTable::parse(&self.text).map_err(|error| {
            let Some(span) = error.span() else {
                return BudgetError::new(error.message());
            };
            let line = self.line_at(span.start);
            let typed = self.text.lines().nth(line - 1).unwrap_or_default();
            BudgetError::at(line, explain(typed, error.message()))
        })?;
        Ok(table.into_inner())
    }

    /// In the file's order.
    pub(super) fn entries<'a>(&self, table: &'a DeTable<'a>) -> Vec<Entry<'a>> {
        let mut entries = Vec::from_iter(table.iter().map(|(key, value)| Entry {
            key: key.get_ref(),
            value: value.get_ref(),
            line: self.line_at(key.span().start),
        }));
        entries.sort_by_key(|entry| entry.line);
        entries
    }
}

/// Shows the line as it should be, if only its quotes, spaces or `=` are amiss.
fn explain(typed: &str, message: &str) -> String {
    let is_valid = |line: &str| DeTable::parse(line).is_ok();
    let shown = excerpt(typed.trim());
    if is_valid(typed) {
        return format!("{message} in `{shown}`");
    }
    if let Some(space) = typed
        .chars()
        .find(|it| it.is_whitespace() && !it.is_ascii())
    {
        let code = u32::from(space);
        return format!("`{shown}` has the character U+{code:04X}; type a plain space instead");
    }
    let quoted = |text: &str| {
        let bare = text
            .trim()
            .trim_matches(['"', '\'', '“', '”', '„', '‘', '’']);
        format!("\"{bare}\"")
    };
    let setting = typed.split('#').next().unwrap_or_default();
    let mended = (setting.split_once('=').or_else(|| setting.split_once(':')))
        .filter(|(_, value)| !value.trim().is_empty())
        .and_then(|(key, value)| {
            let keys = [key.trim().to_owned(), quoted(key)];
            let values = [value.trim().to_owned(), quoted(value)];
            (keys.iter())
                .flat_map(|key| values.iter().map(move |value| format!("{key} = {value}")))
                .find(|line| is_valid(line))
        });
    match mended {
        Some(line) => format!("`{shown}` is not TOML; write `{}`", excerpt(&line)),
        None => format!("`{shown}` is not TOML: {message}"),
    }
}
