//! Names the code that several identical functions share, once a compiler or linker has folded them.
//!
//! Its address cannot tell which of them ran, and its lines are those of any one. Its caller can.

use std::collections::BTreeSet;

use super::demangle::demangle;
use crate::analysis::wrappers::Names;
use crate::{Location, names};

/// Thousands of trivial functions may share an address.
const MOST_READ: usize = 256;
const MOST_SHOWN: usize = 4;

/// What is the same for all the symbols of one function in the source: its aliases, the compiler's
/// copies, and the instances of a template.
fn source_name(name: &str) -> String {
    let path = names::function_path(name);
    let parameters = name.rfind('(').filter(|_| !name.contains('<'));
    let parameters = parameters.and_then(|at| name[at..].split_inclusive(')').next());
    let path = path.split(['.', '@']).next().unwrap_or_default();
    path.trim_end_matches("::{{closure}}").to_owned() + parameters.unwrap_or_default()
}

/// A name for the code that has these symbols, if they are of several of the program's functions.
pub(super) fn name<'a>(symbols: impl ExactSizeIterator<Item = &'a str>) -> Option<String> {
    if symbols.len() < 2 {
        return None;
    }
    let (mut seen, mut functions) = (BTreeSet::new(), BTreeSet::new());
    for name in symbols.take(MOST_READ).map(demangle) {
        let (names, function) = (Names::new(Some(&name), None, None), source_name(&name));
        if names.is_larders() {
            return None;
        }
        if !names.is_wrapper() && seen.insert(function.trim_matches('_').to_owned()) {
            functions.insert(function);
        }
    }
    // An export's plain name may stand beside the full one.
    let is_short_form = |it: &&String| {
        let is_full = |full: &String| full.strip_prefix(*it).is_some_and(|it| it.starts_with('('));
        functions.iter().any(is_full)
    };
    let mut shown = Vec::from_iter(functions.iter().filter(|it| !is_short_form(it)).cloned());
    if shown.len() > MOST_SHOWN {
        shown.splice(MOST_SHOWN.., ["...".to_owned()]);
    }
    (shown.len() > 1).then(|| names::FOLDED.to_owned() + &shown.join(", "))
}

/// Keeps only the inlined wrappers of what the debug information says, since all the functions have those.
pub(super) fn locations(mut known: Vec<Location>, name: String) -> Vec<Location> {
    known.pop();
    let own = (known.iter()).position(|it| !Names::of(it, None).is_wrapper());
    known.truncate(own.unwrap_or(known.len()));
    known.push(Location {
        function: Some(name),
        ..Location::default()
    });
    known
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn aliases_copies_and_instances_are_one_function() {
        let name = |symbols: &str| name(Vec::from_iter(symbols.split(' ')).into_iter());
        for symbols in [
            "spawn spawn __spawn spawn.localalias _spawn@4",
            "_ZN5EnemyC1Ev _ZN5EnemyC2Ev",
            "_Z5spawnv _Z5spawnv.constprop.0 spawn",
            "_ZN4PoolIiE3getEi _ZN4PoolIjE3getEj",
            "malloc engine_malloc",
        ] {
            assert_eq!(name(symbols), None, "{symbols}");
        }
        for (symbols, expected) in [
            ("spawn spawn_wave", "one of spawn, spawn_wave"),
            ("_Z3addP1A _Z3addP1B", "one of add(A*), add(B*)"),
            ("f e d c b a", "one of a, b, c, d, ..."),
        ] {
            assert_eq!(name(symbols).as_deref(), Some(expected));
        }
    }
}
