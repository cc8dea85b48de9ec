//! Compares what `sampled` says of a program with what `full` says of another run of it.

use serde_json::Value;

/// Hundreds of figures are compared, so a few would pass their stated error by chance.
const ERRORS: f64 = 1.5;
/// Two runs of a program with threads do not allocate quite the same.
const RERUN_SHARE: f64 = 0.05;

/// The JSON of `report` and `advise`, with nothing cut from their lists.
pub struct Answers {
    pub report: Value,
    pub plan: Value,
}

fn rows(list: &Value) -> &[Value] {
    list.as_array().unwrap()
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or(0.0)
}

fn is_same_line(a: &Value, b: &Value) -> bool {
    (&a["caller"], &a["category"]) == (&b["caller"], &b["category"])
}

fn is_same_change(a: &Value, b: &Value) -> bool {
    let is_named = |line| rows(&b["origins"]).iter().any(|it| is_same_line(it, line));
    let kind = ["kind", "frames_in_flight", "size"];
    kind.iter().all(|&field| a[field] == b[field])
        && (a["kind"] == "pool" || rows(&a["origins"]).iter().all(is_named))
}

/// Code with no line numbers is known for a wrapper by how many callers it has, and samples show
/// fewer. Its blocks are then counted under its own name, and under `full` in its callers' names.
fn is_a_wrapper_in(full: &Answers, row: &Value) -> bool {
    let line = row.get("origins").map_or(row, |origins| &origins[0]);
    let name = line["caller"].as_str().unwrap();
    let mut wrappers = rows(&full.report["callers"])
        .iter()
        .map(|it| it["via"].as_str());
    line["stack"][0]["line"].is_null()
        && wrappers.any(|it| it.is_some_and(|it| name.starts_with(it)))
}

/// What `sampled`'s figure is multiplied by. A slower run has more time slices, with less in each.
fn scale(field: &str, sampled: &Answers, full: &Answers) -> f64 {
    match field.ends_with("_per_frame") {
        true => number(&sampled.plan["frames"]) / number(&full.plan["frames"]),
        false => 1.0,
    }
}

/// A caller's peak is known only to lie between two figures.
fn bounds(row: &Value, field: &str) -> (f64, f64) {
    let least = number(&row[field]);
    (least, least.max(number(&row[format!("{field}_at_most")])))
}

/// One sentence for each thing that `sampled` says and `full` denies.
pub fn contradictions(sampled: &Answers, full: &Answers) -> Vec<String> {
    let mut found = Vec::new();
    let mut compare = |list: fn(&Answers) -> &Value,
                       is_same: fn(&Value, &Value) -> bool,
                       fields: &[(&str, &str)]| {
        for row in rows(list(sampled))
            .iter()
            .filter(|it| !is_a_wrapper_in(full, it))
        {
            let name = format!("{} {}", row["action"], row["origins"][0]["caller"]);
            let name = row["caller"].as_str().unwrap_or(&name);
            let Some(truth) = rows(list(full)).iter().find(|it| is_same(row, it)) else {
                found.push(format!("{name} is not there at all, for {}", fields[0].0));
                continue;
            };
            for &(field, error) in fields {
                // How many blocks outlast a time slice depends on the run's speed.
                if field == "freed_in_frame" && full.plan["frame_kind"] == "slices" {
                    continue;
                }
                let ((said, said_most), (truth, most)) = (bounds(row, field), bounds(truth, field));
                let (scale, error) = (scale(field, sampled, full), row[error].as_f64().unwrap());
                let distance = (said * scale - most).max(truth - said_most * scale);
                if distance > error * scale * ERRORS + truth * RERUN_SHARE {
                    found.push(format!("{name}: {field} is {truth}, not {said} ± {error}"));
                }
            }
        }
    };
    compare(
        |it| &it.report["per_frame"]["callers"],
        is_same_line,
        &[
            ("allocations_per_frame", "allocations_per_frame_error"),
            ("bytes_per_frame", "bytes_per_frame_error"),
            ("freed_in_frame", "freed_in_frame_error"),
        ],
    );
    compare(
        |it| &it.report["callers"],
        is_same_line,
        &[
            ("allocations", "allocations_error"),
            ("allocated_bytes", "allocated_bytes_error"),
            ("live_bytes", "live_bytes_error"),
            ("peak_bytes", "peak_bytes_error"),
        ],
    );
    // Advice rests on how many slices a block outlasts, which depends on the run's speed.
    if full.plan["frame_kind"] == "slices" {
        return found;
    }
    compare(
        |it| &it.plan["advice"],
        is_same_change,
        &[
            ("saves_per_frame", "saves_per_frame_error"),
            ("bytes", "size_error"),
            ("blocks", "size_error"),
        ],
    );
    found
}
