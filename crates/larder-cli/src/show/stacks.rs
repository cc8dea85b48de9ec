//! Where allocations come from, in words.

use std::env;
use std::path::Path;

use larder_capture::{Origin, StackFrame, names};

use super::counted;
use crate::plain::plain;

/// How many calls beyond the real caller the short form names.
const OUTER_CALLS: usize = 2;
const NO_CATEGORY: &str = "(none)";

/// The flag that chooses between an origin's short and long forms.
#[derive(Clone, Copy, Default, clap::Args)]
pub struct Stacks {
    /// Show each caller's whole stack, with full names and paths
    #[arg(long = "stacks")]
    whole: bool,
}

impl Stacks {
    /// A line for the real caller, and further lines on how it was reached.
    pub fn describe(self, origin: &Origin) -> (String, Vec<String>) {
        let Some((caller, outer)) = origin.stack.split_first() else {
            return (plain(format_args!("[{}]", origin.category)), Vec::new());
        };
        let category = match origin.category.as_str() {
            NO_CATEGORY => String::new(),
            name => format!("  [{}]", plain(name)),
        };
        let stacks = (origin.site_count > 1).then(|| counted(origin.site_count as u64, "stack"));
        if self.whole {
            let via = origin.via.as_deref().map(names::capped);
            let notes = (via.map(|name| format!("via {}", plain(name))).into_iter())
                .chain(outer.iter().map(|call| format!("from {}", in_full(call))))
                .chain(stacks.map(|count| format!("(1 of {count})")));
            return (in_full(caller) + &category, notes.collect());
        }
        // A wrapper's bare offset tells nothing.
        let via = origin.via.as_deref().filter(|name| !name.contains("+0x"));
        let via = via.map(names::function);
        // What calls `main` is the same for everyone.
        let main = (origin.stack.iter()).position(|it| it.function.as_deref() == Some("main"));
        // Rust calls a closure or a system through these.
        let is_shim = |call: &&StackFrame| call.name().starts_with("core::ops::function::");
        let inside = outer[..main.unwrap_or(outer.len())].iter();
        let inside = Vec::from_iter(inside.filter(|call| !is_shim(call)));
        let (near, far) = inside.split_at(OUTER_CALLS.min(inside.len()));
        let mut outer = Vec::from_iter(near.iter().map(|call| names::function(&call.name())));
        // In a dependency, the line that the user can change is further out.
        let is_line = |call: &&StackFrame| call.is_users() && call.line.is_some();
        if !caller.is_users() {
            match near.iter().position(is_line) {
                Some(index) => outer[index] = in_short(near[index]),
                None => outer.extend(
                    far.iter()
                        .find(|it| is_line(it))
                        .map(|it| format!("... {}", in_short(it))),
                ),
            }
        }
        let parts = [
            via.map(|name| format!("via {name}")),
            (!outer.is_empty()).then(|| format!("from {}", outer.join(" < "))),
            stacks.map(|count| format!("1 of {count}")),
        ];
        let note = plain(Vec::from_iter(parts.into_iter().flatten()).join("; "));
        let notes = Some(note).filter(|note| !note.is_empty());
        (in_short(caller) + &category, Vec::from_iter(notes))
    }
}

fn in_short(call: &StackFrame) -> String {
    // From here if it lies here, so that an editor can open it.
    let here = env::current_dir().unwrap_or_default();
    let inside = |path: &str| {
        Some(
            Path::new(path)
                .strip_prefix(&here)
                .ok()?
                .to_str()?
                .to_owned(),
        )
    };
    let file = call.file.as_deref().and_then(inside);
    let mut call = call.clone();
    call.file = file.or(call.short_file.take());
    call.function = call.function.map(|name| names::function(&name));
    plain(call)
}

fn in_full(call: &StackFrame) -> String {
    let mut call = call.clone();
    call.function = call.function.map(|name| names::capped(&name));
    plain(&call) + if call.inlined { " (inlined)" } else { "" }
}

/// A line for each call, innermost first.
pub fn whole_stack(calls: &[StackFrame]) -> Vec<String> {
    match calls {
        [] => vec!["(no stack was recorded)".into()],
        _ => calls.iter().map(in_full).collect(),
    }
}
