//! Samples, their medians, and the ratios that targets are stated in.

use bench_kit::clock::quantile;

pub const LARDER: &str = "larder";
/// A physical limit, shown beside the peers but not one of them.
pub const FLOOR: &str = "floor";

/// Every subject's samples of one metric on one case.
pub struct Row {
    pub case: &'static str,
    pub metric: String,
    samples: Vec<(&'static str, Vec<f64>)>,
}

impl Row {
    pub fn new(case: &'static str, metric: String, subject: &'static str, value: f64) -> Self {
        let samples = vec![(subject, vec![value])];
        Self {
            case,
            metric,
            samples,
        }
    }

    pub fn is(&self, case: &str, metric: &str) -> bool {
        self.case == case && self.metric == metric
    }

    pub fn add(&mut self, subject: &'static str, value: f64) {
        match self.samples.iter_mut().find(|(name, _)| *name == subject) {
            Some((_, values)) => values.push(value),
            None => self.samples.push((subject, vec![value])),
        }
    }

    pub fn medians(&self) -> impl Iterator<Item = (&'static str, f64)> {
        let samples = self.samples.iter();
        samples.map(|(subject, values)| (*subject, quantile(&mut values.clone(), 0.5)))
    }

    pub fn median(&self, subject: &str) -> Option<f64> {
        Some(self.medians().find(|(name, _)| *name == subject)?.1)
    }

    /// The interquartile range of a subject's samples, as a share of their median.
    pub fn spread(&self, subject: &str) -> Option<f64> {
        let (_, values) = self.samples.iter().find(|(name, _)| *name == subject)?;
        let at = |share| quantile(&mut values.clone(), share);
        (values.len() > 1).then(|| (at(0.75) - at(0.25)) / at(0.5))
    }

    /// Larder's median over a subject's.
    pub fn larder_over(&self, subject: &str) -> Option<f64> {
        Some(self.median(LARDER)? / self.median(subject)?)
    }

    /// How many times better Larder is than the best peer; below 1, it is worse.
    pub fn lead(&self) -> Option<f64> {
        let cost = |value: f64| {
            if ["fill", "fps"].contains(&&*self.metric) {
                value.recip()
            } else {
                value
            }
        };
        let peers = self
            .medians()
            .filter(|(name, _)| !name.starts_with(LARDER) && *name != FLOOR);
        let best = peers.map(|(_, value)| cost(value)).reduce(f64::min)?;
        Some(best / cost(self.median(LARDER)?))
    }
}

pub enum Bound {
    AtLeast(f64),
    AtMost(f64),
}

/// A ratio that Larder aims for, and what this run measured, if it had the figures.
pub struct Target {
    pub what: String,
    pub bound: Bound,
    pub measured: Option<f64>,
    /// What follows each figure.
    pub unit: &'static str,
}

impl Target {
    pub fn new(what: &str, bound: Bound, measured: Option<f64>) -> Self {
        Self {
            what: what.into(),
            bound,
            measured,
            unit: "×",
        }
    }

    /// For a target that is not a ratio.
    pub fn in_unit(self, unit: &'static str) -> Self {
        Self { unit, ..self }
    }

    /// A target that each of the named ratios must meet; it shows the worst.
    pub fn for_each<'a>(
        what: &str,
        bound: Bound,
        ratios: impl Iterator<Item = (&'a str, f64)>,
    ) -> Self {
        let worst = match bound {
            Bound::AtLeast(_) => ratios.min_by(|a, b| a.1.total_cmp(&b.1)),
            Bound::AtMost(_) => ratios.max_by(|a, b| a.1.total_cmp(&b.1)),
        };
        match worst {
            Some((name, ratio)) => Self::new(&format!("{what} ({name})"), bound, Some(ratio)),
            None => Self::new(what, bound, None),
        }
    }

    pub fn is_met(&self) -> Option<bool> {
        self.measured.map(|ratio| match self.bound {
            Bound::AtLeast(bound) => ratio >= bound,
            Bound::AtMost(bound) => ratio <= bound,
        })
    }
}

pub fn with_metric<'a>(rows: &'a [Row], metric: &'a str) -> impl Iterator<Item = &'a Row> {
    rows.iter().filter(move |row| row.metric == metric)
}

pub fn geometric_mean(ratios: impl Iterator<Item = f64>) -> Option<f64> {
    let logs: Vec<f64> = ratios.map(f64::ln).collect();
    (!logs.is_empty()).then(|| (logs.iter().sum::<f64>() / logs.len() as f64).exp())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn row(metric: &str) -> Row {
        let mut row = Row::new("case", metric.into(), LARDER, 4.0);
        for (subject, value) in [
            ("a", 8.0),
            ("b", 16.0),
            (FLOOR, 1.0),
            ("larder-tiers", 32.0),
            ("larder-off", 2.0),
        ] {
            row.add(subject, value);
        }
        row
    }

    #[test]
    fn lead_is_over_the_best_peer_in_the_metrics_direction() {
        assert_eq!(row("ns").lead(), Some(2.0));
        assert_eq!(row("fill").lead(), Some(0.25));
        assert_eq!(Row::new("case", "ns".into(), LARDER, 4.0).lead(), None);
    }

    #[test]
    fn one_bad_ratio_misses_a_target_and_none_leaves_it_open() {
        let ratios = [("low", 0.5), ("high", 2.0)];
        let met = |bound| Target::for_each("", bound, ratios.into_iter()).is_met();
        assert_eq!(met(Bound::AtLeast(1.0)), Some(false));
        assert_eq!(met(Bound::AtMost(1.0)), Some(false));
        assert_eq!(met(Bound::AtMost(2.0)), Some(true));
        assert_eq!(
            Target::for_each("", Bound::AtMost(1.0), [].into_iter()).is_met(),
            None
        );
    }
}
