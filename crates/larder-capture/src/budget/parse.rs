//! The keys of a budget file, and their values.

use toml::de::DeValue;

use super::syntax::{Entry, Source, excerpt};
use super::{Budget, BudgetError, Limit, Measure, OnLine};
use crate::analysis::suggest;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Table {
    Top,
    Frames,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Key {
    Limit(Measure),
    AllowTruncated,
    Frames,
    Categories,
    Threads,
    From,
    To,
    AtLeast,
}

/// Files in use have these keys: none may go, or change its meaning.
#[rustfmt::skip]
const KEYS: [(Table, &str, Key); 13] = [
    (Table::Top, "peak_bytes", Key::Limit(Measure::PeakBytes)),
    (Table::Top, "growth_bytes", Key::Limit(Measure::GrowthBytes)),
    (Table::Top, "resident_bytes", Key::Limit(Measure::ResidentBytes)),
    (Table::Top, "allow_truncated", Key::AllowTruncated),
    (Table::Top, "frames", Key::Frames),
    (Table::Top, "categories", Key::Categories),
    (Table::Top, "threads", Key::Threads),
    (Table::Frames, "from", Key::From),
    (Table::Frames, "to", Key::To),
    (Table::Frames, "at_least", Key::AtLeast),
    (Table::Frames, "allocations", Key::Limit(Measure::FrameAllocations)),
    (Table::Frames, "median_allocations", Key::Limit(Measure::MedianAllocations)),
    (Table::Frames, "bytes", Key::Limit(Measure::FrameBytes)),
];

/// `Peak-Bytes` and `peakBytes` are `peak_bytes`.
fn find(typed: &str) -> Option<(Table, &'static str, Key)> {
    let folded = |key: &str| key.replace(['_', '-', ' '], "").to_lowercase();
    let typed = folded(typed);
    KEYS.into_iter().find(|(_, name, _)| folded(name) == typed)
}

impl Table {
    fn place(self) -> &'static str {
        match self {
            Self::Top => "at the top of the file, above the first table",
            Self::Frames => "under [frames]",
        }
    }

    fn names(self) -> impl Iterator<Item = &'static str> {
        (KEYS.iter()).filter_map(move |&(table, name, _)| (table == self).then_some(name))
    }

    fn key(self, entry: &Entry) -> Result<Key, BudgetError> {
        let hint = match find(entry.key) {
            Some((table, _, key)) if table == self => return Ok(key),
            Some((table, ..)) => format!("it belongs {}", table.place()),
            None => self.suggest(entry.key),
        };
        let message = format!("unknown key {:?}; {hint}", excerpt(entry.key));
        Err(BudgetError::at(entry.line, message))
    }

    fn suggest(self, typed: &str) -> String {
        match suggest::nearest(typed, KEYS.map(|(_, name, _)| name)).and_then(find) {
            Some((table, name, _)) if table == self => format!("did you mean {name:?}?"),
            Some((table, name, _)) => format!("did you mean {name:?}, {}?", table.place()),
            None => {
                let names = Vec::from_iter(self.names());
                format!("the keys here are {}", names.join(", "))
            }
        }
    }
}

/// Where a key belongs that has slipped under `[categories]`.
pub(super) fn place_of(typed: &str) -> Option<&'static str> {
    find(typed).map(|(table, ..)| table.place())
}

impl Entry<'_> {
    fn error(&self, problem: impl std::fmt::Display) -> BudgetError {
        BudgetError::at(self.line, format!("{}: {problem}", excerpt(self.key)))
    }

    fn expected(&self, what: &str) -> BudgetError {
        let found = match self.value {
            DeValue::String(text) => format!("{:?}", excerpt(text)),
            DeValue::Integer(number) => excerpt(&number.to_string()),
            DeValue::Float(number) => excerpt(number.as_str()),
            DeValue::Boolean(flag) => flag.to_string(),
            DeValue::Array(_) => "a list".into(),
            other => format!("a {}", other.type_str()),
        };
        self.error(format!("expected {what}, not {found}"))
    }

    fn whole(&self) -> Option<u64> {
        match self.value {
            DeValue::Integer(number) => u64::from_str_radix(number.as_str(), number.radix()).ok(),
            DeValue::String(text) => text.trim().parse().ok(),
            _ => None,
        }
    }

    fn count(&self) -> Result<u64, BudgetError> {
        (self.whole()).ok_or_else(|| self.expected("a whole number from 0 up"))
    }

    fn size(&self) -> Result<u64, BudgetError> {
        match (self.whole(), self.value) {
            (Some(bytes), _) => Ok(bytes),
            (None, DeValue::String(text)) => larder_core::size::parse_u64(text)
                .map_err(|error| self.error(format!("cannot read {:?}: {error}", excerpt(text)))),
            _ => Err(self.expected("a size such as 4096 or \"1.5 MiB\"")),
        }
    }

    fn flag(&self) -> Result<bool, BudgetError> {
        let spelled = || self.value.as_str()?.trim().to_lowercase().parse().ok();
        (self.value.as_bool().or_else(spelled)).ok_or_else(|| self.expected("true or false"))
    }

    fn point(&self) -> Result<String, BudgetError> {
        (self.value.as_str().map(str::to_owned))
            .or_else(|| Some(self.whole()?.to_string()))
            .ok_or_else(|| self.expected("a mark's name or a frame's number"))
    }

    fn located<T>(&self, value: T) -> Option<OnLine<T>> {
        let line = self.line;
        Some(OnLine { value, line })
    }
}

struct Reader<'a> {
    source: &'a Source,
    budget: Budget,
    /// TOML itself finds only those repeats that are spelled alike.
    seen: Vec<(Key, usize)>,
}

impl<'a> Reader<'a> {
    fn inside(&self, entry: &Entry<'a>) -> Result<Vec<Entry<'a>>, BudgetError> {
        match entry.value {
            DeValue::Table(table) => Ok(self.source.entries(table)),
            _ => Err(entry.expected(&format!("a table, begun by [{}]", entry.key))),
        }
    }

    fn read(&mut self, table: Table, entries: Vec<Entry<'a>>) -> Result<(), BudgetError> {
        for entry in entries {
            let key = table.key(&entry)?;
            if let Some((_, line)) = self.seen.iter().find(|(seen, _)| *seen == key) {
                return Err(entry.error(format!("it is already set on line {line}")));
            }
            self.seen.push((key, entry.line));
            match key {
                Key::Limit(measure) => self.add_limit(measure, None, &entry)?,
                Key::AllowTruncated => self.budget.allows_truncated = entry.flag()?,
                Key::Frames => self.read(Table::Frames, self.inside(&entry)?)?,
                Key::Categories => self.read_categories("", self.inside(&entry)?)?,
                Key::Threads => {
                    for thread in self.inside(&entry)? {
                        self.add_limit(Measure::ThreadAllocations, None, &thread)?;
                    }
                }
                Key::From => self.budget.from = entry.located(entry.point()?),
                Key::To => self.budget.to = entry.located(entry.point()?),
                Key::AtLeast => self.budget.least_frames = entry.located(entry.count()?),
            }
        }
        Ok(())
    }

    /// To TOML, an unquoted `Render.Meshes` is a table. The parser limits their depth.
    fn read_categories(&mut self, outer: &str, entries: Vec<Entry<'a>>) -> Result<(), BudgetError> {
        for entry in entries {
            let name = format!("{outer}{}", entry.key);
            if name.len() > crate::limits::TEXT_BYTES {
                return Err(entry.error("no category has so long a name"));
            }
            match self.inside(&entry) {
                Ok(inner) if !inner.is_empty() => self.read_categories(&(name + "."), inner)?,
                _ => self.add_limit(Measure::CategoryBytes, Some(name), &entry)?,
            }
        }
        Ok(())
    }

    fn add_limit(
        &mut self,
        measure: Measure,
        category: Option<String>,
        entry: &Entry,
    ) -> Result<(), BudgetError> {
        if self.budget.limits.len() == crate::limits::CATEGORIES + KEYS.len() {
            return Err(entry.error("there are more limits than a capture can have categories"));
        }
        let most = match measure.is_bytes() {
            true => entry.size()?,
            false => entry.count()?,
        };
        self.budget.limits.push(Limit {
            measure,
            category,
            thread: (measure == Measure::ThreadAllocations).then(|| entry.key.into()),
            most,
            line: entry.line,
        });
        Ok(())
    }
}

pub(super) fn budget(file: &[u8]) -> Result<Budget, BudgetError> {
    let source = Source::decode(file)?;
    let table = source.table()?;
    let mut reader = Reader {
        source: &source,
        budget: Budget {
            limits: Vec::new(),
            from: None,
            to: None,
            least_frames: None,
            allows_truncated: false,
        },
        seen: Vec::new(),
    };
    reader.read(Table::Top, source.entries(&table))?;
    let mut budget = reader.budget;
    if budget.limits.is_empty() {
        return Err(BudgetError::new(
            "the budget sets no limit, so nothing could break it; add one such as \
             peak_bytes = \"64 MiB\"",
        ));
    }
    budget.limits.sort_by_key(|limit| limit.line);
    Ok(budget)
}
