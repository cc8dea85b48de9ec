//! What the commands' texts share.

mod stacks;
mod table;

use std::io::{Result, Write};

use larder_capture::units::{Count, Mean};

use crate::plain::plain;
pub use stacks::{Stacks, whole_stack};
pub use table::{table, table_with_notes};

pub fn warnings(warnings: &[String], out: &mut impl Write) -> Result<()> {
    (warnings.iter()).try_for_each(|warning| writeln!(out, "warning: {}", plain(warning)))
}

pub fn seconds(time_us: u64) -> String {
    format!("{:.2} s", time_us as f64 / 1e6)
}

pub fn mean(value: f64) -> String {
    Mean(value).to_string()
}

/// Only none is 0%, and only all is 100%.
pub fn percent(share: f64) -> String {
    match share * 100.0 {
        0.0 => "0%".into(),
        ..0.5 => "<1%".into(),
        99.5..99.999_999 => ">99%".into(),
        percent => format!("{percent:.0}%"),
    }
}

/// "1 block" or "2,000 blocks".
pub fn counted(count: u64, noun: &str) -> String {
    let ending = if count == 1 { "" } else { "s" };
    format!("{} {noun}{ending}", Count(count))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_hides_nothing() {
        let shares = [0.0, 0.001, 0.5, 0.999, 1.0].map(percent);
        assert_eq!(shares, ["0%", "<1%", "50%", ">99%", "100%"]);
    }
}
