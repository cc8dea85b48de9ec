//! Reads sizes as people type them, for every flag, variable and file. It does not allocate, since
//! the heap reads its variables inside an allocation.

use core::fmt;

/// Decimal places beyond this cannot add up to a byte.
const MAX_PLACES: usize = 20;

/// The names of 2^10, 2^20, 2^30 and 2^40. Any of [`BYTE`] may follow.
const PREFIXES: [&[&str]; 4] = [
    &["k", "ki", "kilo", "kibi"],
    &["m", "mi", "mega", "mebi", "meg", "megs"],
    &["g", "gi", "giga", "gibi", "gig", "gigs"],
    &["t", "ti", "tera", "tebi"],
];
const BYTE: [&str; 4] = ["", "b", "byte", "bytes"];

/// Why a text is not a size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SizeError {
    /// It does not start with a number.
    NotANumber,
    /// A comma may mark thousands or a fraction.
    Comma,
    /// What follows the number is no unit.
    UnknownUnit,
    /// It has a fraction and no unit.
    PartOfAByte,
    /// It is more than the result can hold.
    TooLarge,
}

impl fmt::Display for SizeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NotANumber => "expected a size such as 4096, 64M or 1.5GiB",
            Self::Comma => "a comma is ambiguous; write a size such as 1500M or 1.5GiB",
            Self::UnknownUnit => "unknown unit; use B, KiB, MiB, GiB or TiB",
            Self::PartOfAByte => "a fraction needs a unit, as in 1.5GiB",
            Self::TooLarge => "larger than this machine can address",
        })
    }
}

impl core::error::Error for SizeError {}

/// Reads a size in bytes, rounded down. `M`, `MB` and `MiB` all mean 2^20, in any case.
pub fn parse(text: &str) -> Result<usize, SizeError> {
    (parse_u64(text)?.try_into()).map_err(|_| SizeError::TooLarge)
}

/// The same for a size that may be of another machine.
pub fn parse_u64(text: &str) -> Result<u64, SizeError> {
    let text = text.trim();
    let bytes = match text.split_at_checked(2) {
        Some(("0x" | "0X", hex)) if has_digits(hex) => value(hex, 16)?,
        _ => decimal(text)?,
    };
    bytes.try_into().map_err(|_| SizeError::TooLarge)
}

fn decimal(text: &str) -> Result<u128, SizeError> {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let number = number.trim_end();
    if !has_digits(number) {
        return Err(SizeError::NotANumber);
    } else if number.contains(',') {
        return Err(SizeError::Comma);
    }
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let (whole, has_fraction) = (value(whole, 10)?, value(fraction, 10)? > 0);
    let scale = unit_scale(unit).ok_or(SizeError::UnknownUnit)?;
    if scale == 1 && has_fraction {
        return Err(SizeError::PartOfAByte);
    }
    let fraction = &fraction[..fraction.len().min(MAX_PLACES)];
    let places = fraction.bytes().filter(u8::is_ascii_digit).count();
    let part = value(fraction, 10)? * scale / 10u128.pow(places as u32);
    Ok(whole.saturating_mul(scale).saturating_add(part))
}

fn has_digits(text: &str) -> bool {
    text.bytes().any(|byte| byte.is_ascii_hexdigit())
}

/// Passes over underscores, and saturates.
fn value(digits: &str, radix: u32) -> Result<u128, SizeError> {
    let mut digits = digits.chars().filter(|&digit| digit != '_');
    digits.try_fold(0u128, |sum, digit| {
        let digit = digit.to_digit(radix).ok_or(SizeError::NotANumber)?;
        Ok((sum.saturating_mul(radix.into())).saturating_add(digit.into()))
    })
}

fn unit_scale(unit: &str) -> Option<u128> {
    let has_prefix = |prefix: &&str| {
        unit.split_at_checked(prefix.len())
            .is_some_and(|(start, rest)| {
                start.eq_ignore_ascii_case(prefix)
                    && BYTE.iter().any(|byte| rest.eq_ignore_ascii_case(byte))
            })
    };
    if has_prefix(&"") {
        return Some(1);
    }
    let index = (PREFIXES.iter()).position(|names| names.iter().any(has_prefix))?;
    Some(1024 << (10 * index))
}

#[cfg(test)]
mod tests {
    extern crate std;

    use std::format;

    use super::*;

    #[test]
    fn sizes_are_read_as_typed() {
        let texts = "64M|64m|64 mib|64MB| 64 MiB |64Mi|65_536k|.0625G|64.M|64\u{a0}MB|64 Megabytes\
                     |64 mebibytes|64MByte|64 megs|0x400_0000|67108864 B|64M\r\n";
        for text in texts.split('|') {
            assert_eq!(parse(text), Ok(64 << 20), "{text}");
        }
        assert_eq!(parse("1.5GiB"), Ok(3 << 29));
        assert_eq!(parse("0.1K"), Ok(102));
        assert_eq!(parse("0"), Ok(0));
        assert_eq!(parse("0x1B"), Ok(27));
        assert_eq!(parse("12.0 bytes"), Ok(12));
        assert_eq!(parse(&format!("1.{}K", "9".repeat(500))), Ok(2047));
        assert_eq!(parse(&format!("{}", usize::MAX)), Ok(usize::MAX));
    }

    #[test]
    fn bad_sizes_are_refused_by_cause() {
        for text in "|M|.|_|-1M|+1|1.2.3M|1 2|lots|0x4M|1.€M".split('|') {
            assert_eq!(parse(text), Err(SizeError::NotANumber), "{text}");
        }
        for unit in ["x", "é", "e9", "MiBs", "M 4", "Mbit"] {
            assert_eq!(parse(&format!("1{unit}")), Err(SizeError::UnknownUnit));
        }
        for text in ["1,5G", "1,024K"] {
            assert_eq!(parse(text), Err(SizeError::Comma));
        }
        assert_eq!(parse("1.5"), Err(SizeError::PartOfAByte));
        for text in ["16777216T", "18446744073709551616", &"9".repeat(500)] {
            assert_eq!(parse(text), Err(SizeError::TooLarge), "{text}");
        }
    }
}
