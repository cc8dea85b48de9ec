//! Compares a run with the figures that an earlier one printed with `--json`.

use crate::results::Row;
use anyhow::{Context, Result, ensure};
use serde_json::Value;

/// Housekeeping that goes by the clock moves a mean count by a few tenths.
const TOLERANCE: f64 = 0.5;

/// Fails if a figure has risen, or if none is recorded for it.
pub fn check(rows: &[Row], recorded: &str) -> Result<()> {
    let recorded = recorded.lines().map(serde_json::from_str);
    let recorded: Vec<Value> = recorded.collect::<Result<_, _>>()?;
    let mut risen = Vec::new();
    for row in rows {
        for (subject, value) in row.medians() {
            let name = format!("{} of {} on {subject}", row.metric, row.case);
            let is_this = |line: &&Value| {
                line["case"] == row.case
                    && line["subject"] == subject
                    && line["metric"] == row.metric
            };
            let line = recorded.iter().find(is_this);
            let ceiling = line.and_then(|line| line["value"].as_f64());
            let ceiling = ceiling.with_context(|| format!("{name} is not recorded"))?;
            if value > ceiling + TOLERANCE {
                risen.push(format!("{name} rose from {ceiling} to {value}"));
            }
        }
    }
    ensure!(risen.is_empty(), "{}", risen.join("; "));
    Ok(())
}

#[cfg(test)]
mod tests {
    use crate::{report::json, results::Row};

    #[test]
    fn a_rise_or_a_missing_record_fails_and_a_fall_passes() {
        let rows = |subject, value| [Row::new("pair", "instructions".into(), subject, value)];
        let recorded = json(&rows("larder", 40.0));
        let check = |subject, value| {
            super::check(&rows(subject, value), &recorded).map_err(|error| error.to_string())
        };
        assert_eq!(check("larder", 30.0), Ok(()));
        assert_eq!(check("larder", 40.3), Ok(()));
        assert!(check("larder", 41.0).unwrap_err().ends_with("40 to 41"));
        assert!(check("other", 1.0).unwrap_err().ends_with("not recorded"));
    }
}
