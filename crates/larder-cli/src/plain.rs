//! Keeps names from a capture from steering the terminal.

use std::fmt::Write;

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

/// The same JSON, with escapes for the steering characters that JSON allows in strings.
pub fn plain_json(json: &str) -> String {
    let mut shown = String::new();
    for character in json.chars() {
        if steers(character) && character != '\n' {
            let _ = write!(shown, "\\u{:04x}", u32::from(character));
        } else {
            shown.push(character);
        }
    }
    shown
}
