//! What each limit catches, and whom it blames.

use super::*;

#[test]
fn each_limit_holds_at_its_figure_and_breaks_below_it() {
    let capture = game(|script, site, _| script.allocate(site, 1, 10)).capture();
    let growth = Report::new(&capture, Rank::LiveBytes, 1).growth_bytes;
    assert!(growth > 800);
    for (key, figure) in [
        ("peak_bytes", 101_100),
        ("categories.Render", 101_100),
        ("growth_bytes", growth),
        ("frames.allocations", 3),
        ("frames.median_allocations", 3),
        ("frames.bytes", 110),
    ] {
        let from = if key.starts_with("growth") {
            ""
        } else {
            "frames.from = 'play'"
        };
        let budget = |limit| format!("{key} = {limit}\n{from}");
        assert!(check(&budget(figure), &capture).unwrap().passed, "{key}");
        assert_eq!(breach(&budget(figure - 1), &capture).0, figure, "{key}");
    }
    assert_eq!(
        breach("growth_bytes = 0", &capture).1,
        [("extra".into(), growth)]
    );
}

#[test]
fn a_hitch_is_blamed_on_its_own_frame() {
    let hitch =
        |script: &mut Script, site, frame| script.allocate(site, 9 * u64::from(frame == 40), 8);
    let capture = game(hitch).capture();
    let budget = "[frames]\nfrom = 'play'\nallocations = 2";
    let blamed = vec![("extra".into(), 9), ("draw".into(), 2)];
    assert_eq!(breach(budget, &capture), (11, blamed));
    let evidence = check(budget, &capture).unwrap().breaches.remove(0).evidence;
    assert!(evidence.unwrap().contains("frame 42, the only one"));
    assert!(
        check(&format!("{budget}\nto = 41"), &capture)
            .unwrap()
            .passed
    );
    assert_eq!(breach("frames.allocations = 11", &capture).0, 100);
}

#[test]
fn a_peak_is_blamed_on_what_was_live_then_though_all_is_freed() {
    let spike = |frames: u64| {
        let script = game(|script, site, frame| {
            script.allocate(site, u64::from(frame == 40), 500_000);
            script.keep(site, usize::from(frame < 40 + frames));
        });
        breach("peak_bytes = '200K'", &script.capture()).1
    };
    let held = [("extra".into(), 500_000), ("load".into(), 100_000)];
    assert_eq!(spike(3), held);
    // No frame ends with this one live.
    assert_eq!(spike(0)[..2], held);
}

#[test]
fn without_stacks_categories_are_blamed() {
    let mut update = steady().update;
    (update.sites, update.symbols, update.finished) = (Sites::default(), Vec::new(), true);
    update.windows.iter_mut().for_each(|it| it.sites.clear());
    let verdict = check(
        "frames.from = 'play'\nframes.allocations = 0",
        &sum([update]),
    )
    .unwrap();
    let share = &verdict.breaches[0].origins[0];
    assert_eq!(
        (share.origin.category.as_str(), share.amount),
        ("Render", 200)
    );
}
