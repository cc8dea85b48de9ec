//! Functions and files, short enough to take in at a glance.

/// C++ templates run to thousands of characters. The JSON has them whole.
const MOST_CHARS: usize = 160;
/// A `src` that is further from its file than this is not the file's project's.
const SHOWN_FOLDERS: usize = 4;
/// It begins the name of code that several functions share, which a list of them follows.
pub(crate) const FOLDED: &str = "one of ";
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

/// A name, cut if it is very long.
pub fn capped(name: &str) -> String {
    match name.char_indices().nth(MOST_CHARS) {
        Some((end, _)) => format!("{}...", &name[..end]),
        None => name.to_owned(),
    }
}

/// A function's path, without return type, parameters or generic arguments, and not too long.
pub fn function(name: &str) -> String {
    capped(&function_path(name))
}

/// Whether a path is a lambda's or a closure's, or may be one whose class is left out.
pub(crate) fn is_anonymous(path: &str) -> bool {
    let mut parts = path.rsplit("::");
    let is_unnamed = |part: &str| {
        part.starts_with(['{', '$']) || part.starts_with("<lambda") || part.starts_with("closure$")
    };
    match parts.next() {
        Some("operator()") => parts.next().is_none_or(is_unnamed),
        name => name.is_some_and(is_unnamed),
    }
}

pub(crate) fn function_path(name: &str) -> String {
    if name.starts_with(FOLDED) {
        return name.to_owned();
    }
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
    // Nothing is left of Rust's `<impl Trait for Type>` in the middle of a path.
    let short = short.replace("::::", "::");
    match short.trim_end_matches("::") {
        "" => name.to_owned(),
        short => short.to_owned(),
    }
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

/// Whether a folder's name says nothing of the project that it is in.
fn is_common(folder: &str) -> bool {
    let common = [
        "src", "source", "sources", "include", "lib", "private", "public", ".", "..",
    ];
    common.iter().any(|it| it.eq_ignore_ascii_case(folder))
}

/// The end of a path: from the folder of its crate or library, or else with one folder.
pub(crate) fn file(path: &str) -> &str {
    let parts = Vec::from_iter(path.split(['/', '\\']));
    let folders = &parts[..parts.len() - 1];
    let after = |outer, inner, skipped| {
        let found = folders.windows(2).rposition(|pair| pair == [outer, inner]);
        found
            .map(|at| at + skipped)
            .filter(|&at| at < folders.len())
    };
    // Cargo keeps a package in `registry/src/INDEX/NAME` or in `git/checkouts/NAME/COMMIT`.
    let package = after("registry", "src", 3).or_else(|| after("git", "checkouts", 2));
    let project = || {
        let inner = folders
            .iter()
            .rposition(|it| is_common(it) && !it.starts_with('.'));
        let outer = &folders[..inner
            .filter(|&at| folders.len() - at <= SHOWN_FOLDERS)
            .unwrap_or(folders.len())];
        outer.iter().rposition(|it| !is_common(it))
    };
    let first = package.or_else(project).unwrap_or(0);
    let path = &path[parts[..first].iter().map(|it| it.len() + 1).sum()..];
    path.trim_start_matches("./")
}

/// Whether a path that [`file`] has shortened begins inside its project, as `src/lib.rs` does.
pub(crate) fn lacks_project(short: &str) -> bool {
    (short.split_once(['/', '\\'])).is_some_and(|(folder, _)| is_common(folder))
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
            ("alloc::slice::<impl [T]>::to_vec", "alloc::slice::to_vec"),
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
        for (hidden, shown) in [
            ("/ci/", "game/src/ai/path.c"),
            ("/ci/game/", "ai/path.c"),
            (r"C:\ci\", r"ai\path.c"),
            ("", "path.c"),
            (
                "/home/me/.cargo/registry/src/index-1/",
                "glam-0.30.1/src/lib.rs",
            ),
            (
                "/home/me/.cargo/registry/src/index-1/",
                "wgpu-25.0.0/src/a/b/c/d/mod.rs",
            ),
            (
                "/home/me/.cargo/git/checkouts/",
                "bevy-f7ff/1a2b/crates/bevy_ecs/src/lib.rs",
            ),
            ("/rustc/5980/library/", "alloc/src/vec/mod.rs"),
            ("/ci/third_party/", "box2d/include/box2d/b2_body.h"),
            ("/ci/Engine/Source/Runtime/", "Core/Private/Misc/Paths.cpp"),
            ("./", "src/lib.rs"),
        ] {
            assert_eq!(file(&format!("{hidden}{shown}")), shown);
        }
    }
}
