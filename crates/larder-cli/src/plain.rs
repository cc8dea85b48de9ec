//! Keeps names from a capture from steering the terminal.

use std::io::{self, Write};

/// Control characters, and those that reorder or break the text around them.
fn steers(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// The text on one line, with every steering character spelled out.
pub fn plain(text: impl ToString) -> String {
    let mut shown = String::new();
    for character in text.to_string().chars() {
        if steers(character) {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

/// Passes JSON on, with escapes for the steering characters that JSON allows in strings. Each write
/// must be of whole characters, as those of `serde_json` are.
pub struct PlainJson<W>(pub W);

impl<W: Write> Write for PlainJson<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if bytes.iter().all(|&it| it < 0x7f) {
            return self.0.write(bytes);
        }
        for character in str::from_utf8(bytes).map_err(io::Error::other)?.chars() {
            match steers(character) {
                true => write!(self.0, "\\u{:04x}", u32::from(character))?,
                false => write!(self.0, "{character}")?,
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
