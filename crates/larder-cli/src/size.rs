//! Sizes as people type and read them. Every flag and file goes through here.

use std::fmt;

const UNITS: [&str; 5] = ["B", "KiB", "MiB", "GiB", "TiB"];

/// Decimal places beyond this cannot add up to a byte.
const MAX_PLACES: usize = 20;

#[derive(Debug, PartialEq)]
pub enum SizeError {
    NotANumber,
    UnknownUnit(String),
    PartOfAByte,
    TooLarge,
}

impl fmt::Display for SizeError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::NotANumber => write!(f, "expected a size such as 4096, 64M or 1.5GiB"),
            Self::UnknownUnit(unit) => {
                write!(f, "unknown unit {unit:?}; use B, KiB, MiB, GiB or TiB")
            }
            Self::PartOfAByte => write!(f, "a fraction needs a unit, as in 1.5GiB"),
            Self::TooLarge => write!(f, "larger than this machine can address"),
        }
    }
}

impl std::error::Error for SizeError {}

/// Reads a size in bytes, rounded down. `M`, `MB` and `MiB` all mean 2^20, in any case.
pub fn parse(text: &str) -> Result<usize, SizeError> {
    let text = text.trim();
    let unit_start = text.find(char::is_alphabetic).unwrap_or(text.len());
    let (number, unit) = text.split_at(unit_start);
    let number = number.trim_end().replace('_', "");
    let (whole, fraction) = number.split_once('.').unwrap_or((&number, ""));
    let mut digits = whole.bytes().chain(fraction.bytes()).peekable();
    if digits.peek().is_none() || !digits.all(|digit| digit.is_ascii_digit()) {
        return Err(SizeError::NotANumber);
    }
    let scale = unit_scale(unit).ok_or_else(|| SizeError::UnknownUnit(unit.to_owned()))?;
    let fraction = fraction.trim_end_matches('0');
    if scale == 1 && !fraction.is_empty() {
        return Err(SizeError::PartOfAByte);
    }

    let value = |digits: &str| {
        format!("0{digits}")
            .parse::<u128>()
            .map_err(|_| SizeError::TooLarge)
    };
    let fraction = &fraction[..fraction.len().min(MAX_PLACES)];
    let part = value(fraction)? * scale / 10u128.pow(fraction.len() as u32);
    let bytes = value(whole)?.saturating_mul(scale).saturating_add(part);
    bytes.try_into().map_err(|_| SizeError::TooLarge)
}

fn unit_scale(unit: &str) -> Option<u128> {
    let unit = unit.to_ascii_lowercase();
    if matches!(unit.as_str(), "" | "b" | "byte" | "bytes") {
        return Some(1);
    }
    let (prefix, rest) = unit.split_at_checked(1)?;
    let power = "kmgt".find(prefix)? + 1;
    matches!(rest, "" | "b" | "i" | "ib").then_some(1 << (10 * power))
}

/// Shows a number of bytes in the largest unit that leaves at least 1.
pub struct Size(pub u64);

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (mut value, mut unit) = (self.0 as f64, 0);
        // From here on, one decimal place would round to 1024.0.
        while value >= 1023.95 && unit + 1 < UNITS.len() {
            value /= 1024.0;
            unit += 1;
        }
        let places = usize::from(unit > 0);
        write!(f, "{value:.places$} {}", UNITS[unit])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_read_as_typed() {
        for text in [
            "64M", "64m", "64 mib", "64MB", " 64 MiB ", "64Mi", "65_536k", ".0625G", "64.M",
        ] {
            assert_eq!(parse(text), Ok(64 << 20), "{text}");
        }
        assert_eq!(parse("1.5GiB"), Ok(3 << 29));
        assert_eq!(parse("0.1K"), Ok(102));
        assert_eq!(parse("0"), Ok(0));
        assert_eq!(parse("12.0 bytes"), Ok(12));
        assert_eq!(parse(&format!("1.{}K", "9".repeat(500))), Ok(2047));
        assert_eq!(parse(&usize::MAX.to_string()), Ok(usize::MAX));
    }

    #[test]
    fn bad_sizes_are_refused_by_cause() {
        for text in ["", "M", ".", "-1M", "+1", "1.2.3M", "1,5G", "1 2", "lots"] {
            assert_eq!(parse(text), Err(SizeError::NotANumber), "{text}");
        }
        for unit in ["x", "é", "e9", "MiBs", "M 4"] {
            assert_eq!(
                parse(&format!("1{unit}")),
                Err(SizeError::UnknownUnit(unit.into()))
            );
        }
        assert_eq!(parse("1.5"), Err(SizeError::PartOfAByte));
        for text in [
            "16777216T",
            "18446744073709551616",
            &"9".repeat(38),
            &"9".repeat(500),
        ] {
            assert_eq!(parse(text), Err(SizeError::TooLarge), "{text}");
        }
    }

    #[test]
    fn sizes_are_shown_in_the_nearest_unit() {
        let shown = [0, 1023, 1024, (1 << 20) - 1, 3 << 29].map(|bytes| Size(bytes).to_string());
        assert_eq!(shown, ["0 B", "1023 B", "1.0 KiB", "1.0 MiB", "1.5 GiB"]);
    }
}
