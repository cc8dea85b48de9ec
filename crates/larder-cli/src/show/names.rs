//! Functions and files, short enough to take in at a glance.

use std::path::Path;

/// C++ templates run to thousands of characters. The JSON has them whole.
const MOST_CHARS: usize = 160;
/// They hold brackets or spaces that mean something else.
const KEPT_WHOLE: [&str; 15] = [
    "(anonymous namespace)",
    "operator new",
    "operator delete",
    "operator()",
    "operator<<=",
    "operator>>=",
    "operator<=>",
    "operator<<",
    "operator>>",
    "operator<=",
    "operator>=",
    "operator->",
    "operator<",
    "operator>",
    "operator ",
];

pub fn capped(name: &str) -> String {
    match name.char_indices().nth(MOST_CHARS) {
        Some((end, _)) => format!("{}...", &name[..end]),
        None => name.to_owned(),
    }
}

/// A function's path, without return type, parameters or generic arguments.
pub fn function(name: &str) -> String {
    // A PDB puts the path of a Rust enumeration in brackets after this.
    let mut rest = name.trim_start_matches("enum2$");
    let (mut short, mut depth) = (String::new(), 0usize);
    // Of Rust's `<Type as Trait>::method`, the type is kept.
    let mut in_type = false;
    while let Some(character) = rest.chars().next() {
        let word = KEPT_WHOLE.iter().chain(&["->"]);
        let word = word.copied().find(|it| rest.starts_with(it));
        let len = word.map(str::len).or_else(|| microsoft_phrase(rest));
        let token;
        (token, rest) = rest.split_at(len.unwrap_or(character.len_utf8()));
        match token {
            "<" if depth == 0 && short.is_empty() => in_type = true,
            "<" | "(" => depth += 1,
            ">" | ")" if depth > 0 => depth -= 1,
            _ if depth > 0 => {}
            ">" => in_type = false,
            " " if in_type && rest.starts_with("as ") => (in_type, depth) = (false, 1),
            " " if in_type => short.push(' '),
            " " if rest.starts_with("const::") => rest = &rest["const".len()..],
            " " if rest.starts_with('<') => {}
            " " if is_suffix(rest) => break,
            " " => short.clear(),
            _ => short.push_str(token),
        }
    }
    let short = (short.replace("::__cxx11::", "::")).replace("(anonymous namespace)::", "");
    capped(match short.trim_end_matches("::") {
        "" => name,
        short => short,
    })
}

/// The length of what stands for a name in a PDB, such as `<lambda_1>`, if the text starts with one.
fn microsoft_phrase(text: &str) -> Option<usize> {
    let ends = [("`", '\''), ("<lambda_", '>')];
    let (_, end) = ends
        .into_iter()
        .find(|(start, _)| text.starts_with(start))?;
    Some(text.find(end)? + 1)
}

fn is_suffix(text: &str) -> bool {
    let is_qualifier = |word| matches!(word, "const" | "volatile" | "&" | "&&");
    text.starts_with('[') || text.split(' ').all(is_qualifier)
}

/// From `here` if it lies there, so that an editor can open it, and otherwise with one folder.
pub fn file<'a>(path: &'a str, here: &Path) -> &'a str {
    let inside = Path::new(path).strip_prefix(here).ok();
    inside.and_then(Path::to_str).unwrap_or_else(|| {
        let mut borders = path.rmatch_indices(['/', '\\']);
        borders.nth(1).map_or(path, |(at, _)| &path[at + 1..])
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn functions_keep_their_paths() {
        for (name, short) in [
            ("main", "main"),
            ("game+0x1f", "game+0x1f"),
            ("World::step(float, int) const", "World::step"),
            (
                "void std::vector<int, A<int> >::f<int>(int&&)",
                "std::vector::f",
            ),
            (
                "unsigned long (anonymous namespace)::f(int) [clone .isra.0]",
                "f",
            ),
            ("operator new[](unsigned long)", "operator new[]"),
            ("Log& operator<< <int>(Log&, int)", "operator<<"),
            ("A::operator bool() const", "A::operator bool"),
            (
                "A::f() const::{lambda(int)#1}::operator()(int) const",
                "A::f::{lambda#1}::operator()",
            ),
            (
                "<game::Level<T> as core::clone::Clone>::clone",
                "game::Level::clone",
            ),
            ("<alloc::vec::Vec<u8>>::push", "alloc::vec::Vec::push"),
            ("game::run::<fn(u8) -> u8>", "game::run"),
            (
                "A<int>::`scalar deleting destructor'",
                "A::`scalar deleting destructor'",
            ),
            (
                "A::f::<lambda_1>::operator()",
                "A::f::<lambda_1>::operator()",
            ),
            ("enum2$<game::State>::load", "game::State::load"),
            ("<<(", "<<("),
        ] {
            assert_eq!(function(name), short);
        }
    }

    #[test]
    fn files_are_short_and_can_be_found() {
        let here = Path::new("/game");
        assert_eq!(file("/game/src/ai/path.c", here), "src/ai/path.c");
        assert_eq!(file("/ci/src/ai/path.c", here), "ai/path.c");
        assert_eq!(file(r"C:\ci\ai\path.c", here), r"ai\path.c");
        assert_eq!(file("path.c", here), "path.c");
    }
}
