//! Heap budgets.

use larder_vulkan::Usage::{Device, Readback, Upload};
use larder_vulkan::{Config, Error};

use crate::mock::{Card, Mock};
use crate::{KIB, MIB, assert_refused};

fn with_extension(config: Config) -> Mock {
    Mock::with(
        Card {
            has_memory_budget: true,
            ..Card::integrated()
        },
        config,
    )
    .unwrap()
}

fn strict() -> Config {
    Config::new().with_strict_budget(true)
}

#[test]
fn by_default_the_driver_is_asked_whatever_the_budget_says() {
    for has_memory_budget in [false, true] {
        let mock = Mock::new(Card {
            has_memory_budget,
            ..Card::discrete()
        });
        mock.driver().budgets[0] = MIB;
        for size in [900 * MIB, 100, MIB] {
            assert_eq!(mock.alloc(size, Device).unwrap().1.memory_type(), 1);
        }
        let heap = mock.heaps()[0];
        assert!(heap.held > heap.budget);
    }
}

#[test]
fn the_drivers_refusal_or_the_heaps_size_leads_to_the_next_type() {
    let mock = Mock::new(Card::discrete());
    let memory_type = |size| mock.alloc(size, Device).unwrap().1.memory_type();
    assert_eq!(memory_type(1001 * MIB), 0);
    mock.driver().exhausted_types = 1 << 1;
    assert_eq!(memory_type(100 * MIB), 4);
}

#[test]
fn a_users_limit_holds_without_a_strict_budget() {
    let mock = with_extension(Config::new().with_heap_limit(0, 500 * MIB));
    mock.driver().budgets[0] = MIB;
    mock.alloc(500 * MIB, Device).unwrap();
    assert_refused!(mock.alloc(1, Device), Error::OverBudget { .. });
}

#[test]
fn without_the_extension_a_strict_budget_is_four_fifths_of_a_heap() {
    let mock = Mock::with(Card::integrated(), strict()).unwrap();
    let (all, _) = mock.alloc(800 * MIB, Device).unwrap();
    let error = mock.alloc(100, Upload).unwrap_err();
    assert_eq!(
        error.to_string(),
        "cannot take 100 bytes more from heap 0: 838860800 are held, of a budget of 838860800"
    );
    mock.free(all).unwrap();
    let heap = mock.heaps()[0];
    assert_eq!(
        (heap.size, heap.held, heap.peak),
        (1000 * MIB, 0, 800 * MIB)
    );
    assert_eq!(mock.stats().failures, 1);
}

#[test]
fn full_video_memory_spills_to_the_window_and_then_to_system_memory() {
    for (config, expected) in [
        (Config::new(), [1, 1, 1, 1, 1, 4, 0]),
        (strict(), [1, 1, 1, 1, 4, 0, 0]),
    ] {
        let mock = Mock::with(Card::discrete(), config).unwrap();
        let types = [(); 7].map(|()| mock.alloc(200 * MIB, Device).unwrap().1.memory_type());
        assert_eq!(types, expected);
    }
}

#[test]
fn a_strict_budget_follows_the_drivers_as_it_changes() {
    let mock = with_extension(strict());
    mock.driver().budgets[0] = 950 * MIB;
    mock.alloc(900 * MIB, Device).unwrap();
    mock.driver().used_by_others[0] = 30 * MIB;
    assert_eq!(mock.heaps()[0].budget, 920 * MIB);
    assert_refused!(
        mock.alloc(21 * MIB, Device),
        Error::OverBudget { heap: 0, .. }
    );
    mock.alloc(20 * MIB, Device).unwrap();

    mock.driver().budgets[0] = 10 * MIB;
    assert_refused!(mock.alloc(1, Device), Error::OverBudget { budget: 0, .. });
}

#[test]
fn a_senseless_budget_from_the_driver_is_not_believed() {
    let mock = with_extension(Config::new());
    assert_eq!(mock.heaps()[0].budget, 800 * MIB);
    mock.driver().budgets[0] = u64::MAX;
    assert_eq!(mock.heaps()[0].budget, 1000 * MIB);
}

#[test]
fn a_users_limit_replaces_the_share_but_not_the_drivers_budget() {
    let limited = |bytes| Config::new().with_heap_limit(0, bytes);
    let budget = |bytes| {
        Mock::with(Card::integrated(), limited(bytes))
            .unwrap()
            .heaps()[0]
            .budget
    };
    assert_eq!(
        [0, 900 * MIB, u64::MAX].map(budget),
        [0, 900 * MIB, 1000 * MIB]
    );

    let mock = with_extension(limited(500 * MIB));
    for (reported, expected) in [(400 * MIB, 400 * MIB), (600 * MIB, 500 * MIB)] {
        mock.driver().budgets[0] = reported;
        assert_eq!(mock.heaps()[0].budget, expected);
    }
}

#[test]
fn the_end_of_a_heap_is_used_though_no_chunk_fits_there() {
    let mock = Mock::new(Card::integrated());
    mock.alloc(999 * MIB, Device).unwrap();
    let served = (0..20).take_while(|_| mock.alloc(128 * KIB, Device).is_ok());
    assert_eq!(served.count(), 8);
}

#[test]
fn empty_chunks_give_way_before_a_refusal() {
    let mock = Mock::new(Card::integrated());
    mock.free(mock.alloc(MIB, Readback).unwrap().0).unwrap();
    assert_eq!(mock.objects(), 1);
    assert_eq!(mock.alloc(1000 * MIB, Device).unwrap().1.memory_type(), 2);
}
