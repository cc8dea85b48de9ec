//! Which category a span gets. Names are never removed, so their number is bounded.

use std::collections::HashMap;
use std::fmt::{self, Write};
use std::iter;
use std::sync::{PoisonError, RwLock};

use tracing_core::field::{Field, Visit};
use tracing_core::span::Attributes;

use crate::track::{self, Category};

/// The field that gives a whole name.
const CATEGORY_FIELD: &str = "larder.category";
/// How many names a layer registers. Each level of a name is one.
const LIMIT: usize = 4096;

#[derive(Default)]
pub(super) struct Names(RwLock<HashMap<&'static str, Category>>);

impl Names {
    pub(super) fn of_span(
        &self,
        span: &Attributes<'_>,
        name_field: Option<&str>,
        parent: Category,
    ) -> Category {
        if let Some(whole) = Text::of_field(span, CATEGORY_FIELD) {
            let category = whole.get().and_then(|name| self.category(name));
            return category.unwrap_or(Category::OVERFLOW);
        }
        let value = name_field.and_then(|field| Text::of_field(span, field));
        let name = value
            .as_ref()
            .map_or(Some(span.metadata().name()), Text::get);
        let fallback = match parent {
            Category::NONE => Category::OVERFLOW,
            parent => parent,
        };
        name.and_then(|name| self.nested(parent, name))
            .unwrap_or(fallback)
    }

    fn nested(&self, parent: Category, name: &str) -> Option<Category> {
        match parent {
            Category::NONE => return self.category(name),
            Category::OVERFLOW => return None,
            _ => {}
        }
        // Recursion goes back to the level of the same name, however deep it is.
        let has_name = |level: &Category| {
            (level.name().strip_suffix(name)).is_some_and(|it| it.is_empty() || it.ends_with('/'))
        };
        let mut levels = iter::successors(Some(parent), |it| it.parent());
        levels.find(has_name).or_else(|| {
            let mut whole = Text::new();
            write!(whole, "{}/{name}", parent.name()).ok()?;
            self.category(whole.get()?)
        })
    }

    fn category(&self, name: &str) -> Option<Category> {
        let names = self.0.read().unwrap_or_else(PoisonError::into_inner);
        if let Some(&known) = names.get(name) {
            return Some(known);
        }
        let levels = || (name.match_indices('/').map(|(at, _)| &name[..at])).chain([name]);
        let has_room = |names: &HashMap<&str, Category>| {
            names.len() + levels().filter(|it| !names.contains_key(it)).count() <= LIMIT
        };
        if name.len() > Category::MAX_NAME_LEN || !has_room(&names) {
            return None;
        }
        drop(names);
        let mut names = self.0.write().unwrap_or_else(PoisonError::into_inner);
        let category = has_room(&names).then(|| Category::named(name))?;
        let levels = iter::successors(Some(category), |it| it.parent());
        track::uncounted(|| names.extend(levels.map(|it| (it.name(), it))));
        Some(category)
    }
}

/// A name that is put together on the stack.
struct Text {
    bytes: [u8; Category::MAX_NAME_LEN],
    /// It passes the buffer's length if the name is too long.
    len: usize,
}

impl Text {
    fn new() -> Self {
        Self {
            bytes: [0; _],
            len: 0,
        }
    }

    /// `None` if the span has no such field, or its value is empty.
    fn of_field(span: &Attributes<'_>, name: &str) -> Option<Self> {
        let mut value = Value(span.fields().field(name)?, Self::new());
        span.record(&mut value);
        Some(value.1).filter(|text| text.len > 0)
    }

    fn get(&self) -> Option<&str> {
        str::from_utf8(self.bytes.get(..self.len)?).ok()
    }
}

impl Write for Text {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let start = self.len;
        self.len = start.saturating_add(text.len());
        let room = self.bytes.get_mut(start..self.len).ok_or(fmt::Error)?;
        room.copy_from_slice(text.as_bytes());
        Ok(())
    }
}

/// Takes down the value of one field.
struct Value(Field, Text);

impl Visit for Value {
    fn record_str(&mut self, field: &Field, value: &str) {
        self.record_debug(field, &format_args!("{value}"));
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        if *field == self.0 {
            let _ = write!(self.1, "{value:?}");
        }
    }
}
