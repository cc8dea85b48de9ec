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

/// Whether `full` gives the same line another kind of arena that ends with the frame.
fn fits_another(advice: &Value, full: &Answers) -> bool {
    rows(&full.plan["advice"]).iter().any(|it| {
        is_same_line(&it["origins"][0], &advice["origins"][0])
            && (it["kind"] == "scratch" || it["frames_in_flight"] == 1)
            && advice["frames_in_flight"] != 2
    })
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

/// Growth rests on exact counters, so only which callers are named, and by how much, may differ.
fn of_growth(sampled: &Answers, full: &Answers) -> Vec<String> {
    let named = rows(&sampled.report["growth"]).iter();
    let named = named.filter(|it| it["site_count"] != 0 && !is_a_wrapper_in(full, it));
    let all = number(&full.report["growth_bytes"]);
    // Where the two runs themselves grew unlike each other, their rows say nothing of sampling.
    if (number(&sampled.report["growth_bytes"]) - all).abs() > all / 4.0 {
        return Vec::new();
    }
    let denial = |row: &Value| {
        let mut same = rows(&full.report["growth"]).iter();
        let truth = same.find(|it| is_same_line(row, it));
        let (said, truth) = (number(&row["bytes"]), truth.map(|it| number(&it["bytes"])));
        // Two runs may find the rise over somewhat different frames.
        let leeway = number(&row["bytes_error"]) * ERRORS + all / 3.0;
        let is_denied = (said - truth.unwrap_or(0.0)).abs() > leeway;
        is_denied.then(|| format!("{} grows by {truth:?}, not {said}", row["caller"]))
    };
    Vec::from_iter(named.filter_map(denial))
}

/// What does not depend on the run's speed: that a line allocates as often as the advice says, and
/// that blocks which are to end with their frame mostly do.
fn of_habit(advice: &Value, sampled: &Answers, full: &Answers) -> Option<String> {
    let is_advised =
        |line: &&Value| (rows(&advice["origins"]).iter()).any(|it| is_same_line(it, line));
    let lines = rows(&full.report["per_frame"]["callers"]).iter();
    let is_brief = advice["kind"] == "scratch" || advice["frames_in_flight"] == 1;
    let fitting = |line: &Value| {
        let share = if is_brief {
            number(&line["freed_in_frame"])
        } else {
            1.0
        };
        number(&line["allocations_per_frame"]) * share
    };
    let most: f64 = lines.filter(is_advised).map(fitting).sum();
    let least =
        number(&advice["saves_per_frame"]) - number(&advice["saves_per_frame_error"]) * ERRORS;
    let least = least * scale("saves_per_frame", sampled, full);
    // A pool names only its first few callers.
    let is_whole = rows(&advice["origins"]).len() < 3;
    (is_whole && least > most * (1.0 + 2.0 * RERUN_SHARE))
        .then(|| format!("{} saves at most {most}, not {least}", advice["action"]))
}

/// One sentence for each thing that `sampled` says and `full` denies.
pub fn contradictions(sampled: &Answers, full: &Answers) -> Vec<String> {
    let mut found = of_growth(sampled, full);
    let advice = rows(&sampled.plan["advice"]).iter();
    let advice = advice.filter(|it| it["kind"] != "zone_budget" && !is_a_wrapper_in(full, it));
    found.extend(advice.filter_map(|it| of_habit(it, sampled, full)));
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
                // One block in thousands rules an arena out, and samples may miss it. They say so.
                if !(row["kind"] == "scratch" || row["kind"] == "frame_arena")
                    || fits_another(row, full)
                {
                    found.push(format!("{name} is not there at all, for {}", fields[0].0));
                }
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
    // Which arena or pool fits rests on how many slices a block outlasts, and so on the run's speed.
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
