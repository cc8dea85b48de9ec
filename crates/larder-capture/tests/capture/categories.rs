//! Nested categories and charges, from the file to the report and the verdict.

use larder_capture::*;

use crate::support::{add_frame, file_bytes, make, opening, sum};

fn record(id: u32, name: &str, parent: Option<u32>, live: u64, peak: u64) -> CategoryRecord {
    CategoryRecord {
        id,
        category: make!(Category {
            name: name.into(),
            counts: Counts::new(live.min(1), 0, live, 0),
            peak_bytes: peak
        }),
        threads: make!(Threads { count: id.into() }),
        details: make!(CategoryDetails { parent: parent }),
    }
}

/// 700 of the arenas' 1,000 bytes are charged to `Render`. Its two children peaked at different times.
fn engine(overflow: u64) -> Update {
    let mut records = vec![
        record(0, "(none)", None, 1, 1),
        record(1, "(overflow)", None, overflow, overflow),
        record(2, "Arenas", None, 1000, 1000),
        record(3, "Render", None, 10, 2000),
        record(4, "Render/Meshes", Some(3), 20, 1100),
        record(5, "Render/Textures", Some(3), 0, 1200),
        record(6, "Render/Textures/Sky", Some(5), 40, 1200),
    ];
    (
        records[2].details.lent_bytes,
        records[3].details.charged_bytes,
    ) = (700, 700);
    let mut update = opening(0);
    (update.category_records, update.finished) = (records, true);
    update.totals.counts.allocations = 5;
    update
}

#[test]
fn a_report_adds_up_each_level_and_counts_backing_once() {
    let report = Report::new(&sum([engine(0)]), Rank::LiveBytes, 10);
    let rows = report.categories.iter().map(|it| {
        let (live, peak) = (it.usage.live_bytes, it.usage.peak_bytes);
        (&*it.name, it.depth, live, it.own.live_bytes, peak)
    });
    let expected = [
        ("Render", 0, 770, 710, 2000),
        ("Render/Textures", 1, 40, 0, 1200),
        ("Render/Textures/Sky", 2, 40, 40, 1200),
        ("Render/Meshes", 1, 20, 20, 1100),
        ("Arenas", 0, 300, 300, 1000),
        ("(none)", 0, 1, 1, 1),
    ];
    assert_eq!(Vec::from_iter(rows), expected);
    assert!(report.warnings.is_empty(), "{:?}", report.warnings);
    let report = Report::new(&sum([engine(64)]), Rank::LiveBytes, 10);
    assert!(report.warnings[0].contains("up to 64 B count under (overflow)"));
}

#[test]
#[cfg(feature = "budget")]
fn a_limit_covers_nested_categories_and_is_not_kept_if_the_overflow_may_break_it() {
    let check = |most: u64, overflow| {
        let text = format!("[categories]\nRender = {most}\n\"Render/Textures\" = 1500");
        let verdict = Budget::parse(text.as_bytes())?.check(&sum([engine(overflow)]), 5)?;
        let origins = verdict.breaches.iter().flat_map(|it| &it.origins);
        Ok::<_, BudgetError>(Vec::from_iter(origins.map(|it| it.origin.category.clone())))
    };
    assert!(check(2000, 0).unwrap().is_empty());
    assert!(check(2064, 64).unwrap().is_empty());
    let blamed = ["Render", "Render/Textures/Sky", "Render/Meshes"];
    assert_eq!(check(1999, 0).unwrap(), blamed);
    assert!(
        check(2063, 64)
            .unwrap_err()
            .to_string()
            .contains("(overflow)")
    );
}

#[test]
fn many_categories_are_updated_singly_and_survive_a_rewrite() {
    let asset = |id: u32, live| record(id, &format!("Render/{id:0200}"), Some(0), live, live);
    let mut first = opening(0);
    first.category_records = Vec::from_iter((1..=6000).map(|id| asset(id, 1)));
    add_frame(&mut first, 0, []);
    let second = make!(Update {
        category_records: vec![asset(5000, 9)],
        threads: vec![make!(Threads { count: 3 })]
    });
    let capture = Capture::read(&file_bytes([first, second])[..]).unwrap();
    assert_eq!(capture.categories()[5000].counts.live_bytes(), 9);
    assert_eq!(capture.threads(Some(5999)).count, 5999);
    let mut bytes = Vec::new();
    capture.clone().write(&mut bytes).unwrap();
    assert!(Capture::read(&bytes[..]).unwrap() == capture);
    let report = Report::new(&capture, Rank::LiveBytes, 10);
    assert_eq!(report.categories[0].usage.live_bytes, 6008);
    #[cfg(feature = "export")]
    {
        let mut csv = Vec::new();
        Analysis::new(&capture)
            .write_csv(Extent::Whole, &mut csv)
            .unwrap();
        let csv = String::from_utf8(csv).unwrap();
        assert_eq!(csv.matches("live_bytes: ").count(), 257);
        assert!(
            csv.trim_end().ends_with(",5744"),
            "{}",
            &csv[csv.len() - 40..]
        );
    }

    for (bad, words) in [
        (record(6002, "Gap", None, 0, 0), "category 6001 is missing"),
        (record(7, "Loop", Some(7), 0, 0), "before its parent"),
    ] {
        let update = make!(Update {
            category_records: vec![bad]
        });
        let error = capture.clone().apply(update).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn categories_are_ranked_by_what_they_allocate_in_a_frame() {
    let mut update = engine(0);
    for number in 0..11 {
        add_frame(&mut update, number, []);
        let row = |id, blocks| {
            make!(Row {
                id: id,
                counts: Counts::new(blocks, 1, blocks * 16, 16)
            })
        };
        // Start-up is left out.
        update.windows[number as usize].categories = match number {
            0 => vec![row(2, 1000)],
            _ => vec![row(4, 2), row(6, 5 + number % 2)],
        };
    }
    let per_frame = Report::new(&sum([update]), Rank::LiveBytes, 10)
        .per_frame
        .unwrap();
    let rows = (per_frame.categories.iter())
        .map(|it| (&*it.name, it.allocations_per_frame, it.bytes_per_frame));
    let expected = [
        ("Render/Textures/Sky", 5.5, 88.0),
        ("Render/Meshes", 2.0, 32.0),
    ];
    assert_eq!(Vec::from_iter(rows), expected);
}
