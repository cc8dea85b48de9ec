//! Captures with something to find, for the browser tests' jobs.

use larder_capture::*;
use serde_json::{Value, json};

use crate::script::Script;
use crate::support::*;

const MIB: u64 = 1 << 20;

/// Frames 1 to 5,000 are alike, but that `explode` allocates 900 blocks in frame 3,456, on the audio thread, and `unpack`
/// holds 64 MiB within frame 1,234. `label` has a busy stack and one that leaks. Every thousandth
/// frame has the mark `level`, and frame 4,000 takes three times as long, most of it in the heap.
pub fn long_game() -> Capture {
    let mut script = Script::new();
    let cull = script.site(&["cull@20", "draw@4", "main@2"]);
    let busy = script.site(&["label@50", "hud@7", "main@2"]);
    let leaking = script.site(&["label@50", "chat@8", "main@2"]);
    let unnamed = script.site(&["?inner", "?outer", "main@2"]);
    let explode = script.site(&["explode@60", "think@3", "main@1"]);
    let unpack = script.site(&["unpack@70", "stream@9", "main@1"]);
    let load = script.site(&["load@40", "main@6"]);
    script.update.modules[0].path = "/no/such/libgame_engine_renderer_vulkan.so.1.2.3".into();
    script.play(5_000, |script, index| {
        let frame = index + 1;
        if frame % 1_000 == 1 {
            script.keep(load, 0);
            script.allocate(load, 1 + frame / 1_000, 1 << 20);
            script.mark("level");
        }
        for (site, blocks, size) in [
            (cull, 12, 64),
            (busy, 7, 32),
            (unnamed, 2, 16),
            (explode, if frame == 3_456 { 900 } else { 0 }, 48),
            (unpack, u64::from(frame == 1_234), 64 << 20),
        ] {
            script.allocate(site, blocks, size);
            script.keep(site, 0);
        }
        script.allocate(leaking, 1, 256);
    });
    add_times_and_threads(&mut script.update);
    script.now_us += 2 * FRAME_US;

    let peak_bytes = script.update.totals.peak_bytes;
    script.update.frames[1_234].peak_bytes = peak_bytes;
    let held = |id, blocks, bytes| {
        make!(Held {
            id: id,
            serial: 1,
            blocks: blocks,
            bytes: bytes
        })
    };
    script.update.at_peak = make!(PeakUpdate {
        peak: Some(make!(Peak {
            serial: 1,
            bytes: peak_bytes,
            frames: 1_234..1_235,
            time_us: 1_235 * FRAME_US,
            is_exact: true,
        })),
        sites: vec![
            held(leaking, 1_233, 1_233 * 256),
            held(unpack, 1, 64 * MIB),
            held(load, 2, 2 * MIB)
        ],
        categories: vec![held(0, 1_236, peak_bytes)],
    });
    script.capture()
}

fn add_times_and_threads(update: &mut Update) {
    let delay = |us: &mut u64| {
        *us += if *us > 4_000 * FRAME_US {
            2 * FRAME_US
        } else {
            0
        }
    };
    for (number, frame) in update.frames.iter_mut().enumerate() {
        delay(&mut frame.end_us);
        frame.time.is_measured = true;
        frame.time.heap_us = if number == 4_000 { 30_000 } else { 100 };
    }
    update
        .marks
        .iter_mut()
        .for_each(|it| delay(&mut it.time_us));
    let mut threads = ["main", "audio"].map(|name| {
        make!(NamedThread {
            name: name.into(),
            count: 1
        })
    });
    for window in &mut update.windows {
        delay(&mut window.start_us);
        delay(&mut window.end_us);
        let audio = if window.frames.start == 3_456 { 900 } else { 0 };
        let main = window.categories[0].counts.allocations - audio;
        for (id, allocations) in [(0, main), (1, audio)] {
            threads[id as usize].allocations += allocations;
            window.threads.push(make!(ThreadRow {
                id: id,
                allocations: allocations
            }));
        }
    }
    update.named_threads = (0..).zip(threads).collect();
}

/// So many frames that their windows merge. The second site allocates only in frame 12,345.
pub fn merged_game() -> Capture {
    let mut update = opening(2);
    for frame in 0..70_000 {
        let burst = (frame == 12_345).then_some((1, 900));
        add_frame(&mut update, frame, [(0, 2)].into_iter().chain(burst));
    }
    update.finished = true;
    sum([update])
}

/// `Assets` has 16 packs of 1,000 categories. Each holds 16 B, but for one with 5 MiB.
fn nested_categories() -> Vec<CategoryRecord> {
    let mut records = Vec::new();
    let mut add = |name: String, parent: Option<u32>, own: u64, peak: u64| {
        let id = records.len() as u32 + 1;
        records.push(CategoryRecord {
            id,
            category: make!(Category {
                name: name,
                counts: Counts::new(own.min(1), 0, own, 0),
                peak_bytes: peak,
            }),
            threads: Threads::default(),
            details: make!(CategoryDetails { parent: parent }),
        });
        Some(id)
    };
    let assets = add("Assets".into(), None, 0, 5 * MIB + 15_999 * 16);
    for pack in 0..16 {
        let bytes = |asset| {
            if (pack, asset) == (7, 77) {
                5 * MIB
            } else {
                16
            }
        };
        let name = format!("Assets/Pack {pack}");
        let parent = add(name.clone(), assets, 0, (0..1000).map(bytes).sum());
        for asset in 0..1000 {
            add(
                format!("{name}/asset {asset}"),
                parent,
                bytes(asset),
                bytes(asset),
            );
        }
    }
    records
}

/// 35 MiB outside the heap, and 512 MiB on a graphics device. `mapper` and `uploader` ask for them.
fn areas([mapper, uploader]: [Address; 2]) -> Areas {
    let list = [
        (AreaKind::Mapping, "", Some(mapper), 20 * MIB),
        (AreaKind::Stacks, "", None, 2 * MIB),
        (AreaKind::Code, "/no/such/game", None, 8 * MIB),
        (AreaKind::Data, "/no/such/game", None, MIB),
        (AreaKind::File, "/no/such/music.pak", None, 4 * MIB),
        (AreaKind::DeviceHeap, "Device heap 0", None, 512 * MIB),
        (AreaKind::Device, "Device heap 0", Some(uploader), 512 * MIB),
    ];
    let holdings = |ids: &[u32]| {
        let row = |&area: &u32| {
            let bytes = list[area as usize].3;
            make!(AreaRow {
                area: area,
                bytes: bytes,
                count: 1,
                peak_bytes: bytes
            })
        };
        vec![make!(AreaRecord {
            time_us: FRAME_US,
            rows: ids.iter().map(row).collect()
        })]
    };
    let area = |&(kind, name, call, _): &(AreaKind, &str, Option<Address>, u64)| {
        make!(Area {
            kind: kind,
            name: name.into(),
            stack: Vec::from_iter(call)
        })
    };
    make!(Areas {
        list: list.iter().map(area).collect(),
        held: holdings(&[0, 5, 6]),
        resident: holdings(&[0, 1, 2, 3, 4]),
        watched: Some(make!(Watched {
            mappings: true,
            device_memory: true
        })),
    })
}

/// Has nested categories, memory outside the heap, waste, and a pool with bookkeeping.
pub fn engine() -> Capture {
    let mut script = Script::new();
    let [staging, atlas] = ["staging@1", "atlas@2"].map(|call| script.site(&[call]));
    script.site(&["map_heap@3", "upload@4"]);
    script.allocate(staging, 1, 2 * MIB);
    script.allocate(atlas, 2, MIB / 2);
    script.play(3, |_, _| {});
    let calls = [2, 3].map(|index| script.update.symbols[index].address);
    let waste = |site, bytes| {
        vec![make!(Waste {
            site: site,
            blocks: 1,
            block_bytes: bytes,
            bytes: bytes
        })]
    };
    let run = |start, len, state| {
        make!(Run {
            start: start,
            len: len,
            state: state
        })
    };
    let mut capture = script.capture();
    let later = make!(Update {
        category_records: nested_categories(),
        areas: areas(calls),
        samples: vec![make!(Sample {
            time_us: FRAME_US,
            resident_bytes: 40 * MIB,
            heap_bytes: 5 * MIB,
            live_bytes: 3 * MIB,
        })],
        scan: Some(make!(Scan {
            untouched: waste(staging, 2 * MIB),
            duplicate: waste(atlas, MIB / 2)
        })),
        pools: vec![make!(Pool {
            name: "level".into(),
            capacity: 3072,
            used: 1280,
            map: vec![
                run(512, 1280, BlockState::Used),
                run(2048, 1792, BlockState::Free)
            ],
        })],
    });
    capture.apply(later).unwrap();
    capture
}

/// Figures that are hard to round, each with the command's words for it.
pub fn roundings() -> Value {
    let quarters = (4..400)
        .map(|it| it * 256)
        .chain([0, 1023, MIB - 52, MIB - 51, 5 * MIB / 4]);
    let means = (0..2000)
        .map(|it| f64::from(it) / 800.0)
        .chain([99.94, 99.95, 1234.5]);
    let times = [0, 4, 250, 16_250, 16_667, 99_950, 9_999_999, 12_250_000];
    json!({
        "size": Vec::from_iter(quarters.map(|it| (it, units::Size(it).to_string()))),
        "rate": Vec::from_iter(means.map(|it| (it, units::Mean(it).to_string()))),
        "duration": times.map(|it| (it, units::Time(it).to_string())),
    })
}
