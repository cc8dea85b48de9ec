use std::fs;

use larder_capture::*;

/// A record with these fields, and defaults for the rest.
macro_rules! make {
    ($type:ty { $($field:ident: $value:expr),* $(,)? }) => {{
        let mut record = <$type>::default();
        $(record.$field = $value;)*
        record
    }};
}
pub(crate) use make;

pub const FRAME_US: u64 = 16_667;

/// The first update of a program with one category, one module and this many sites.
pub fn opening(sites: u32) -> Update {
    let stack = |id: u32| {
        let address = |depth| Address::new(Some(0), 0x40_0000 + u64::from(id % 5000) * 64 + depth);
        (0..16).map(address).collect()
    };
    make!(Update {
        level: "full".into(),
        category_totals: vec![make!(Category {
            name: "Render".into()
        })],
        modules: vec![make!(Module {
            path: "/no/such/game".into(),
            build_id: vec![1, 2, 3]
        })],
        sites: sites_of((0..sites).map(stack)),
    })
}

/// Sites of the first category with these stacks.
pub fn sites_of(stacks: impl IntoIterator<Item = Vec<Address>>) -> Sites {
    let mut sites = Sites::default();
    stacks.into_iter().for_each(|stack| sites.push(0, stack));
    sites
}

/// Adds frame `number`, in which each site allocates and frees so many blocks of 100 bytes.
pub fn add_frame(update: &mut Update, number: u64, sites: impl IntoIterator<Item = (u32, u64)>) {
    let row = |(id, blocks): (u32, u64)| {
        let counts = Counts::new(blocks, blocks, blocks * 100, blocks * 100);
        make!(Row {
            id: id,
            counts: counts,
            live_bytes: number,
            freed_in_frame: blocks
        })
    };
    let rows: Vec<_> = sites.into_iter().map(row).collect();
    let mut counts = Counts::default();
    rows.iter().for_each(|row| counts.add(&row.counts));
    let end_us = (number + 1) * FRAME_US;
    update.frames.push(make!(Frame {
        end_us: end_us,
        counts: counts
    }));
    update.windows.push(make!(Window {
        frames: number..number + 1,
        start_us: end_us - FRAME_US,
        end_us: end_us,
        categories: vec![make!(Row { counts: counts })],
        sites: rows,
    }));
}

/// Updates that use every kind of record.
pub fn short_run() -> Vec<Update> {
    let address = Address::new(Some(0), 0x40_0000);
    let mut first = opening(2);
    first.process = Some(make!(Process {
        pid: 77,
        command: vec!["game".into()],
        started_at: 9
    }));
    add_frame(&mut first, 0, [(0, 5), (1, 1)]);
    let stats = make!(SiteStats {
        counts: Counts::new(7, 6, 700, 600),
        sizes: Histogram::new(0, &[0, 6, 0, 1]),
        threads: 1
    });
    let location = make!(Location {
        function: Some("draw".into()),
        file: Some("draw.c".into()),
        line: Some(3)
    });
    let mut second = make!(Update {
        level: "sampled".into(),
        sample_interval: 4096,
        totals: make!(Totals {
            counts: Counts::new(8, 7, 800, 700),
            peak_bytes: 600,
            untracked: 2
        }),
        site_stats: vec![(0, stats)],
        marks: vec![make!(Mark {
            name: "level 2".into(),
            frame: 1,
            time_us: FRAME_US
        })],
        faults: vec![make!(Fault {
            kind: "double free".into(),
            stack: vec![address, Address::new(None, 5)]
        })],
        pools: vec![make!(Pool {
            name: "bullets".into(),
            overflows: 3,
            frame_overflows: 2,
            map: vec![make!(Run {
                len: 8,
                state: BlockState::Pinned
            })]
        })],
        samples: vec![make!(Sample {
            time_us: 5,
            resident_bytes: 1 << 20
        })],
        symbols: vec![make!(Symbol {
            address: address,
            locations: vec![location]
        })],
        dropped: make!(Dropped { marks: 1 }),
        finished: true,
    });
    add_frame(&mut second, 1, [(0, 2)]);
    vec![first, second]
}

pub fn sum(updates: impl IntoIterator<Item = Update>) -> Capture {
    let mut capture = Capture::default();
    updates
        .into_iter()
        .for_each(|update| capture.apply(update).unwrap());
    capture
}

pub fn file_bytes(updates: impl IntoIterator<Item = Update>) -> Vec<u8> {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut writer = Writer::create(&file).unwrap();
    updates
        .into_iter()
        .for_each(|update| writer.append(update).unwrap());
    fs::read(&file).unwrap()
}
