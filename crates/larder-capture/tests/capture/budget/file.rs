//! How a budget file is read, and how its mistakes are told.

use super::*;

const FIRST: &str = include_str!("../budgets/first.toml");

#[test]
fn a_file_of_the_first_format_means_what_it_did() {
    let capture = with_categories(&["Audio / Music"]);
    let category = |name: &str, bytes| (Measure::CategoryBytes, Some(name.to_owned()), bytes);
    let expected = [
        (Measure::PeakBytes, None, 3 << 19),
        (Measure::GrowthBytes, None, 0),
        (Measure::FrameAllocations, None, 3),
        (Measure::MedianAllocations, None, 2),
        (Measure::FrameBytes, None, 4096),
        category("Render", 1 << 20),
        category("Audio / Music", 512 << 10),
    ];
    assert_eq!(limits(FIRST.as_bytes(), &capture), expected);
    assert_eq!(check(FIRST, &capture).unwrap().frames, 89);
}

#[test]
fn a_file_reads_the_same_however_it_is_typed_or_saved() {
    let capture = with_categories(&["Audio / Music"]);
    let text = FIRST.replace("\r\n", "\n");
    let utf16 = |order: fn(u16) -> [u8; 2]| {
        Vec::from_iter(format!("\u{feff}{text}").encode_utf16().flat_map(order))
    };
    let retyped = [
        format!("\u{feff}{text}"),
        text.replace('\n', "\r\n"),
        text.replace('\n', "\r"),
        text.replace("peak_bytes", "Peak-Bytes")
            .replace("[frames]", "[FRAMES]"),
        text.replace("growth_bytes", "growthBytes"),
        text.replace("Render", "RENDER")
            .replace("Audio / Music", "audio / music"),
        text.replace("1.5 MiB", "1536kb").replace("4_096", "'4 K'"),
        text.replace("4_096", "0x1000").replace("= 3", "= \"3\""),
        text.replace("false", "\"False\"")
            .replace("= 90", "= \"90\""),
    ];
    let saved = [
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
        [b"# Gr\xf6\xdfe\n", text.as_bytes()].concat(),
    ];
    for file in retyped.map(String::into_bytes).into_iter().chain(saved) {
        assert_eq!(limits(&file, &capture), limits(text.as_bytes(), &capture));
    }
}

#[test]
fn mistakes_are_told_with_their_line_and_their_cure() {
    let capture = with_categories(&["Audio", "UI", "ui"]);
    for (budget, line, words) in [
        ("peek_bytes = 1", 1, "did you mean \"peak_bytes\"?"),
        ("\r\n\r\n[catagories]", 3, "did you mean \"categories\"?"),
        (
            "[frames]\nalocations = 1",
            2,
            "did you mean \"allocations\"?",
        ),
        ("zzz = 1", 1, "the keys here are peak_bytes, growth_bytes"),
        ("allocations = 1", 1, "it belongs under [frames]"),
        ("[frames]\npeak_bytes = 1", 2, "it belongs at the top"),
        ("[categories]\npeak_bytes = 1", 2, "belongs at the top"),
        ("[categories]\nAudo = 1", 2, "did you mean \"Audio\"?"),
        ("[categories]\nzzz = 1", 2, "it has [\"Render\", \"Audio\""),
        ("[categories]\nUi = 1", 2, "\"UI\" or \"ui\""),
        ("[categories]\nAudio = 1\naudio = 2", 3, "limit on line 2"),
        ("[categories]\n[categories.Audio]", 2, "not a table"),
        ("peak_bytes = 1\nPEAK_BYTES = 2", 2, "already set on line 1"),
        ("peak_bytes = 1\npeak_bytes = 2", 2, "duplicate key"),
        (
            "\npeak_bytes = 64 MiB # all",
            2,
            "write `peak_bytes = \"64 MiB\"`",
        ),
        ("peak_bytes = 64M", 1, "write `peak_bytes = \"64M\"`"),
        ("peak_bytes = “64M”", 1, "write `peak_bytes = \"64M\"`"),
        ("peak_bytes: 64", 1, "write `peak_bytes = 64`"),
        ("peak_bytes\u{a0}= 64", 1, "U+00A0"),
        ("[categories]\nMy UI = 1", 2, "write `\"My UI\" = 1`"),
        ("peak_bytes = '1,5 GB'", 1, "a comma is ambiguous"),
        ("peak_bytes = '64 Mbit'", 1, "unknown unit"),
        ("peak_bytes = -1", 1, "not -1"),
        ("peak_bytes = 1.500", 1, "not 1.500"),
        ("peak_bytes = inf", 1, "not inf"),
        ("frames = 0", 1, "begun by [frames]"),
        ("[frames]\nallocations = '1K'", 2, "a whole number"),
        (
            "[frames]\nbytes = 0\nfrom = 'Play'",
            3,
            "did you mean \"play\"?",
        ),
        (
            "[frames]\nbytes = 0\nfrom = 'play'\nto = 900",
            4,
            "no frame 900",
        ),
    ] {
        let error = check(budget, &capture).unwrap_err();
        assert_eq!(error.line(), Some(line), "{budget}: {error}");
        assert!(error.message().contains(words), "{budget}: {error}");
    }
}

#[test]
fn files_that_are_no_budget_are_refused() {
    let capture = steady().capture();
    for empty in [
        "",
        "# peak_bytes = 1",
        "[frames]\nfrom = 'play'\n[categories]",
    ] {
        assert_refused(empty, &capture, "sets no limit");
    }
    assert_refused("p\0e\0a\0k\0", &capture, "not text");
    let padded = |length| format!("peak_bytes = '1G'{}", "\n".repeat(length - 17));
    assert!(check(&padded(Budget::MAX_FILE_BYTES), &capture).is_ok());
    assert_refused(&padded(Budget::MAX_FILE_BYTES + 1), &capture, "1.0 MiB");
    for deep in [
        format!("peak_bytes = {}", "[".repeat(100_000)),
        format!("categories{} = 1", ".a".repeat(100_000)),
    ] {
        assert!(refusal(&deep, &capture).len() < 300);
    }
    let many = String::from_iter((0..66_000).map(|it| format!("c{it}=1\n")));
    assert_refused(&format!("[categories]\n{many}"), &capture, "more limits");
}

#[test]
fn a_dot_in_a_category_needs_no_quotes() {
    let capture = with_categories(&["Render.Meshes"]);
    let found = limits(b"[categories]\nrender.meshes = 1000", &capture);
    assert_eq!(found[0].1.as_deref(), Some("Render.Meshes"));
}

#[test]
fn a_limit_may_be_more_than_this_machine_can_address() {
    let large = changed(|it| it.totals.peak_bytes = 6 << 30);
    assert!(check("peak_bytes = '8 GiB'", &large).unwrap().passed);
    assert_eq!(
        check("peak_bytes = '5 GiB'", &large).unwrap().breaches[0].limit,
        5 << 30
    );
}
