//! Guesses what a mistyped name was meant to be.

/// Longer names are compared by their beginnings.
const COMPARED_CHARS: usize = 64;

/// The candidate that is most like `typed`, if any is near.
pub(crate) fn nearest<'a>(
    typed: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let folded = |name: &str| -> String {
        let letters = name.chars().take(COMPARED_CHARS);
        letters.flat_map(char::to_lowercase).collect()
    };
    let typed = folded(typed);
    let scored = (candidates.into_iter())
        .map(|name| (strsim::jaro_winkler(&typed, &folded(name)), name))
        .filter(|&(likeness, _)| likeness > 0.7);
    let best = scored.reduce(|best, next| if next.0 > best.0 { next } else { best });
    best.map(|(_, name)| name)
}
