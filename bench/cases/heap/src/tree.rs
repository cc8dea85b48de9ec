//! A document as a JSON parser holds it: built, copied and dropped. The figure is per record.

use bench_kit::clock::time;
use bench_kit::memory::peak_resident_mib;
use bench_kit::{requests::Rng, worker::Figures};
use std::{collections::BTreeMap, hint::black_box};

const RECORDS: usize = 15_000;
const KEYS: [&str; 8] = [
    "id",
    "name",
    "transform",
    "components",
    "material",
    "tags",
    "children",
    "editor_settings",
];
const TEXT: &str = "assets/levels/harbour/props/crates/wooden_crate_large_damaged_03.mesh";

#[derive(Clone)]
#[expect(dead_code, reason = "only its memory matters")]
enum Value {
    Number(f64),
    Text(String),
    Array(Vec<Value>),
    Object(BTreeMap<String, Value>),
}

/// There is no warm-up: a program parses its first file on a cold heap.
pub fn run(scale: usize) -> Figures {
    let rounds = 3 * scale;
    let ns = time(|| {
        for _ in 0..rounds {
            let rng = &mut Rng::with_seed(1);
            let document = array(RECORDS, || object(rng, 2));
            let copy = black_box(&document).clone();
            drop(document);
            drop(black_box(copy));
        }
    });
    vec![
        ("ns", ns / (rounds * RECORDS) as f64),
        ("rss_mib", peak_resident_mib()),
    ]
}

fn value(rng: &mut Rng, depth: u32) -> Value {
    match rng.u32(..if depth == 0 { 7 } else { 10 }) {
        0..3 => Value::Number(rng.f64()),
        3..7 => Value::Text(TEXT[..rng.usize(1..TEXT.len())].into()),
        7..9 => array(rng.usize(..10), || value(rng, depth - 1)),
        _ => object(rng, depth - 1),
    }
}

/// A parser does not know the length ahead.
fn array(length: usize, mut item: impl FnMut() -> Value) -> Value {
    let mut items = Vec::new();
    for _ in 0..length {
        items.push(item());
    }
    Value::Array(items)
}

fn object(rng: &mut Rng, depth: u32) -> Value {
    let mut members = BTreeMap::new();
    for &key in &KEYS[..rng.usize(2..=KEYS.len())] {
        members.insert(key.into(), value(rng, depth));
    }
    Value::Object(members)
}
