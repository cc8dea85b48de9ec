//! Prints a crate's public API from rustdoc's JSON, one item a line.

use std::collections::HashSet;
use std::env;
use std::error::Error;

use public_api::{Builder, PublicItem};

/// Stable Rust cannot name these.
const UNSTABLE_TRAITS: [&str; 3] = ["::Freeze ", "::StructuralPartialEq ", "::UnsafeUnpin "];

fn is_trait_impl(line: &str) -> bool {
    line.starts_with("impl") && line.contains(" for ")
}

/// Whether a program could depend on it. It cannot on a trait's absence.
fn is_promise(line: &str) -> bool {
    let is_unstable = UNSTABLE_TRAITS.iter().any(|name| line.contains(name));
    !(is_trait_impl(line) && (is_unstable || line.contains(" !core::")))
}

fn main() -> Result<(), Box<dyn Error>> {
    let json = env::args_os().nth(1).ok_or("give rustdoc's JSON file")?;
    let api = Builder::from_rustdoc_json(json)
        .omit_blanket_impls(true)
        .build()?;
    let trait_impls: HashSet<_> = (api.items())
        .filter(|item| is_trait_impl(&item.to_string()))
        .map(PublicItem::id)
        .collect();

    let mut seen = HashSet::new();
    for item in api.items() {
        let line = item.to_string();
        // An implementation's functions follow from its trait, but its associated types do not.
        let is_in_impl = item.parent_id().is_some_and(|id| trait_impls.contains(&id));
        let is_implied = is_in_impl && !line.starts_with("pub type ");
        if !is_implied && is_promise(&line) && seen.insert(line.clone()) {
            println!("{line}");
        }
    }
    Ok(())
}
