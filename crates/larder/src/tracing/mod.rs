//! A layer for [`tracing`](https://docs.rs/tracing) that gives each span a category.
//!
//! ```
//! use larder::track::Category;
//! use tracing_subscriber::prelude::*;
//!
//! let subscriber = tracing_subscriber::registry().with(larder::tracing::CategoryLayer::new());
//! tracing::subscriber::set_global_default(subscriber)?;
//!
//! let _physics = tracing::info_span!("physics").entered();
//! let _contacts = tracing::info_span!("contacts").entered();
//! assert_eq!(Category::current().name(), "physics/contacts");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod entered;
mod names;

use std::collections::HashMap;
use std::fmt;
use std::sync::{Mutex, MutexGuard, PoisonError};

use tracing_core::Subscriber;
use tracing_core::span::{Attributes, Id};
use tracing_subscriber::layer::{Context, Layer};
use tracing_subscriber::registry::LookupSpan;

use crate::track::{self, Category};
use names::Names;

const SHARDS: usize = 16;

/// Makes a span's category the thread's while the span is entered.
///
/// The category is named after the span. It is nested in that of the span's explicit parent, or else
/// in the one that was current where the span was made. A field `larder.category` gives the whole
/// name instead.
#[derive(Default)]
pub struct CategoryLayer {
    name_field: Option<&'static str>,
    names: Names,
    /// The open spans. A span's extensions would allocate for each of them.
    spans: [Mutex<HashMap<u64, Category>>; SHARDS],
}

impl CategoryLayer {
    /// Makes the layer.
    pub fn new() -> Self {
        Self::default()
    }

    /// Names a span after the value of this field, if it has one. That tells apart the jobs of a
    /// framework that gives them all one span, such as `job{name="cull"}`.
    #[must_use]
    pub fn with_name_field(mut self, field: &'static str) -> Self {
        self.name_field = Some(field);
        self
    }

    fn shard(&self, id: &Id) -> MutexGuard<'_, HashMap<u64, Category>> {
        // An id has its thread in the middle bits, which the multiplication moves to the top.
        let hash = id.into_u64().wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let shard = &self.spans[(hash >> (u64::BITS - SHARDS.ilog2())) as usize];
        shard.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn category(&self, id: &Id) -> Option<Category> {
        self.shard(id).get(&id.into_u64()).copied()
    }
}

impl fmt::Debug for CategoryLayer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CategoryLayer").finish_non_exhaustive()
    }
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for CategoryLayer {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        // This passes over the ancestors that a filter hides from the layer.
        let of_ancestor = || self.category(&context.span(id)?.parent()?.id());
        let parent = match attributes.is_contextual() {
            true => Category::current(),
            false => of_ancestor().unwrap_or(Category::NONE),
        };
        let category = self.names.of_span(attributes, self.name_field, parent);
        let mut spans = self.shard(id);
        if spans.len() == spans.capacity() {
            track::uncounted(|| spans.reserve(1));
        }
        spans.insert(id.into_u64(), category);
    }

    fn on_enter(&self, id: &Id, _: Context<'_, S>) {
        if let Some(category) = self.category(id) {
            entered::enter(id.into_u64(), category);
        }
    }

    fn on_exit(&self, id: &Id, _: Context<'_, S>) {
        entered::exit(id.into_u64());
    }

    fn on_close(&self, id: Id, _: Context<'_, S>) {
        self.shard(&id).remove(&id.into_u64());
    }
}
