//! Turns a symbol into the name that the source has.

use std::borrow::Cow;

/// A symbol's name is looked for within this many bytes, since each try parses them all.
const LONGEST_NAME: usize = 2048;

pub(super) fn demangle(symbol: &str) -> String {
    #[cfg(any(feature = "foreign-symbols", not(target_os = "linux")))]
    if let Some(name) = super::foreign::demangle(symbol) {
        return name;
    }
    // The demanglers would also take a C function called `i` for the type `int`.
    if !symbol.starts_with("_Z") && !symbol.starts_with("_R") {
        return symbol.to_owned();
    }
    match addr2line::demangle_auto(Cow::Borrowed(symbol), None) {
        Cow::Owned(name) => name,
        Cow::Borrowed(_) => without_signature(symbol).unwrap_or_else(|| symbol.to_owned()),
    }
}

/// The C++ demangler does not know all the expressions that a template's signature may hold. The
/// name comes before those, and is a valid symbol by itself.
fn without_signature(symbol: &str) -> Option<String> {
    let parse = |symbol: &str| addr2line::demangle(symbol, gimli::DW_LANG_C_plus_plus);
    // Each cut also drops the function's own template arguments, which may hold such an expression.
    let cuts = symbol.match_indices('I').map(|(at, _)| at);
    let mut names = cuts.take_while(|&at| at < LONGEST_NAME).filter_map(|at| {
        let start = &symbol[..at];
        parse(start).or_else(|| parse(&format!("{start}E")))
    });
    // A later cut has more of a nested name, but would reach into the signature of a plain one.
    match symbol.starts_with("_ZN") {
        true => names
            .take_while(|name| !name.trim_end_matches(" const").ends_with(')'))
            .last(),
        false => names.next(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_signature_that_cannot_be_read_leaves_the_name() {
        for (symbol, path) in [
            (
                "_ZSt11make_sharedI5EnemyJRifEESt10shared_ptrINSt9enable_ifIXntsrSt8is_arrayIT_E5valueES5_E4typeEEDpOT0_",
                "std::make_shared",
            ),
            (
                "_ZN4game4PoolI5EnemyE5spawnIiEENSt9enable_ifIXntsrSt8is_arrayIT_E5valueEvE4typeES6_",
                "game::Pool::spawn",
            ),
            // A constraint of C++20, as Clang 18 writes it.
            ("_ZN4game4ItemITk5SizediEEvT_", "game::Item"),
            ("_Z!I", "_Z!I"),
        ] {
            assert_eq!(crate::names::function_path(&demangle(symbol)), path);
        }
    }
}
