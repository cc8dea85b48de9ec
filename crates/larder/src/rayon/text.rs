//! Parallel iterators over strings.

use rayon::iter::ParallelIterator;
use rayon::str::{self, ParallelString as Rayon};

use super::Carried;

macro_rules! parallel_string {
    ($($plain:ident -> $result:ident,)* ; $($name:ident -> $item:ty,)*) => {
        /// Stands in for [rayon's](Rayon).
        pub trait ParallelString {
            /// The string that the other methods work on.
            fn as_parallel_string(&self) -> &str;

            $(
                #[doc = concat!("Rayon's [`", stringify!($plain), "`](Rayon::", stringify!($plain), ").")]
                fn $plain(&self) -> Carried<str::$result<'_>> {
                    Carried::new(Rayon::$plain(self.as_parallel_string()))
                }
            )*
            $(
                #[doc = concat!("Rayon's [`", stringify!($name), "`](Rayon::", stringify!($name), ").")]
                fn $name<P: Pattern>(&self, pattern: P) -> Carried<impl ParallelIterator<Item = $item>> {
                    let matches = move |it| pattern.matches(it);
                    Carried::new(Rayon::$name(self.as_parallel_string(), matches))
                }
            )*
        }
    };
}

parallel_string! {
    par_chars -> Chars,
    par_char_indices -> CharIndices,
    par_bytes -> Bytes,
    par_encode_utf16 -> EncodeUtf16,
    par_lines -> Lines,
    par_split_whitespace -> SplitWhitespace,
    par_split_ascii_whitespace -> SplitAsciiWhitespace,
    ;
    par_split -> &str,
    par_split_inclusive -> &str,
    par_split_terminator -> &str,
    par_matches -> &str,
    par_match_indices -> (usize, &str),
}

impl ParallelString for str {
    fn as_parallel_string(&self) -> &str {
        self
    }
}

/// The kinds of pattern that rayon takes. Its own trait for them is private.
pub trait Pattern: Sync + Send {
    fn matches(&self, character: char) -> bool;
}

impl Pattern for char {
    fn matches(&self, character: char) -> bool {
        *self == character
    }
}

impl Pattern for &[char] {
    fn matches(&self, character: char) -> bool {
        self.contains(&character)
    }
}

impl<const N: usize> Pattern for [char; N] {
    fn matches(&self, character: char) -> bool {
        self.contains(&character)
    }
}

impl<const N: usize> Pattern for &[char; N] {
    fn matches(&self, character: char) -> bool {
        self.contains(&character)
    }
}

impl<F: Fn(char) -> bool + Sync + Send> Pattern for F {
    fn matches(&self, character: char) -> bool {
        self(character)
    }
}
