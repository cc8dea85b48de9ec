//! Figures as people read them, for Larder's own tools. Not a stable interface.

use std::fmt;

const UNITS: [&str; 5] = ["B", "KiB", "MiB", "GiB", "TiB"];

/// Shows a number of bytes in the largest unit that leaves at least 1.
#[derive(Clone, Copy, Debug)]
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

/// Shows a number with its thousands set apart.
#[derive(Clone, Copy, Debug)]
pub struct Count(pub u64);

impl fmt::Display for Count {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.0 {
            0..1000 => write!(f, "{}", self.0),
            count => write!(f, "{},{:03}", Count(count / 1000), count % 1000),
        }
    }
}

/// Shows microseconds as milliseconds, or from ten seconds on as seconds.
#[derive(Clone, Copy, Debug)]
pub struct Time(pub u64);

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.0 {
            us @ ..10_000_000 => write!(f, "{} ms", Mean(us as f64 / 1e3)),
            us => write!(f, "{} s", Mean(us as f64 / 1e6)),
        }
    }
}

/// Shows a mean with as many places as tell something.
#[derive(Clone, Copy, Debug)]
pub struct Mean(pub f64);

impl fmt::Display for Mean {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.0 {
            mean @ 99.95.. => Count(mean.round() as u64).fmt(f),
            mean @ 0.995.. => write!(f, "{mean:.1}"),
            mean @ 0.005.. => write!(f, "{mean:.2}"),
            0.0 => f.write_str("0"),
            _ => f.write_str("<0.01"),
        }
    }
}

/// Shows an estimate's error after it, as in " ±5%". For an exact figure it shows nothing.
#[derive(Clone, Copy, Debug)]
pub struct Margin {
    /// The estimate.
    pub value: f64,
    /// How far the truth may be from it.
    pub error: f64,
}

impl Margin {
    /// The estimate and its error. With too few samples, only the most that it may be is known.
    pub fn show(self, unit: impl Fn(f64) -> String) -> String {
        match self.error <= self.value {
            true => format!("{}{self}", unit(self.value)),
            false => format!("<{}", unit(self.value + self.error).trim_start_matches('<')),
        }
    }
}

impl fmt::Display for Margin {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.error {
            0.0 => Ok(()),
            error => write!(f, " ±{}%", (error / self.value.abs() * 100.0).ceil()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_shown_in_the_nearest_unit() {
        let shown = [0, 1023, 1024, (1 << 20) - 1, 3 << 29].map(|bytes| Size(bytes).to_string());
        assert_eq!(shown, ["0 B", "1023 B", "1.0 KiB", "1.0 MiB", "1.5 GiB"]);
    }

    #[test]
    fn a_mean_is_never_rounded_to_nothing() {
        let shown = [0.0, 0.001, 0.25, 0.999, 99.99, 1234.5].map(|it| Mean(it).to_string());
        assert_eq!(shown, ["0", "<0.01", "0.25", "1.0", "100", "1,235"]);
    }
}
