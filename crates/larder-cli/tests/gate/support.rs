use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use larder_capture::*;
use tempfile::TempDir;

/// A record with these fields, and defaults for the rest.
macro_rules! make {
    ($type:ty { $($field:ident: $value:expr),* $(,)? }) => {{
        let mut record = <$type>::default();
        $(record.$field = $value;)*
        record
    }};
}

fn symbol(offset: u64, calls: &[(&str, u32)]) -> Symbol {
    let location = |&(function, line): &(&str, u32)| {
        make!(Location {
            function: Some(function.into()),
            file: Some("game.rs".into()),
            line: Some(line)
        })
    };
    make!(Symbol {
        address: Address::new(Some(1), offset),
        locations: calls.iter().map(location).collect()
    })
}

/// In frame 0 unnamed code of a library loads 4 blocks of 1,000 bytes under the category `loader`. In each of
/// the next 20 `draw` allocates and frees 3 of 100 under `Render`. After them the loader frees one.
pub fn game(loader: &str, mark: &str) -> Update {
    let module = |path: &str| {
        make!(Module {
            path: path.into(),
            build_id: vec![0xab, path.len() as u8]
        })
    };
    let mut update = make!(Update {
        level: "full".into(),
        finished: true,
        process: Some(make!(Process {
            command: vec!["./link-to-game".into()]
        })),
        modules: vec![module("/no/such/libload.so"), module("/no/such/game")],
        marks: vec![make!(Mark {
            name: mark.into(),
            frame: 0,
            time_us: 500
        })],
        symbols: vec![
            symbol(
                0x10,
                &[
                    ("alloc::vec::Vec<T>::push", 1),
                    ("<Mesh as Draw>::draw", 12),
                    ("render", 34)
                ]
            ),
            symbol(0x20, &[("main", 56)]),
        ],
    });
    let (load, draw, unload) = (
        Counts::new(4, 0, 4000, 0),
        Counts::new(3, 3, 300, 300),
        Counts::new(0, 1, 0, 1000),
    );
    let mut sums = [Counts::default(); 2];
    for (number, (id, counts)) in
        (0..).zip([vec![(0, load)], vec![(1, draw); 20], vec![(0, unload)]].concat())
    {
        sums[id].add(&counts);
        let row = make!(Row {
            id: id as u32,
            counts: counts,
            live_bytes: sums[id].live_bytes()
        });
        let end_us = (number + 1) * 1500;
        update.windows.push(make!(Window {
            frames: number..number + 1,
            start_us: end_us - 1500,
            end_us: end_us,
            categories: vec![row],
            sites: vec![row],
        }));
        update.frames.push(make!(Frame {
            end_us: end_us,
            counts: counts,
            live_bytes: 4000
        }));
        update.totals.counts.add(&counts);
        update.totals.time_us = end_us;
    }
    update.frames.pop();
    update.totals.peak_bytes = 4300;
    for (id, name, peak_bytes, module) in [(0, loader, 4000, 0), (1, "Render", 300, 1)] {
        let counts = sums[id as usize];
        update.sites.push(
            id,
            [
                Address::new(Some(module), 0x10),
                Address::new(Some(1), 0x20),
            ],
        );
        update.site_stats.push((
            id,
            make!(SiteStats {
                counts: counts,
                peak_bytes: peak_bytes
            }),
        ));
        update.category_totals.push(make!(Category {
            name: name.into(),
            counts: counts,
            peak_bytes: peak_bytes
        }));
    }
    update
}

#[derive(Debug)]
pub struct Ran {
    pub status: i32,
    pub out: String,
    pub errors: String,
}

/// A folder that holds `game.larder`.
pub struct Folder(TempDir);

impl Folder {
    pub fn with(update: Update) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        let mut writer = Writer::create(folder.path("game.larder")).unwrap();
        writer.append(update).unwrap();
        folder
    }

    pub fn plain() -> Self {
        Self::with(game("Assets", "play"))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// The arguments are separated by spaces.
    pub fn run(&self, program: &str, arguments: &str) -> Ran {
        self.run_command(Command::new(program), arguments)
    }

    fn run_command(&self, mut command: Command, arguments: &str) -> Ran {
        command.args(arguments.split(' ')).current_dir(&self.0);
        let output = (command.output()).unwrap_or_else(|error| panic!("{command:?}: {error}"));
        Ran {
            status: output.status.code().unwrap(),
            out: String::from_utf8(output.stdout).unwrap(),
            errors: String::from_utf8(output.stderr).unwrap(),
        }
    }

    #[track_caller]
    pub fn larder(&self, arguments: &str, status: i32) -> Ran {
        let larder = larder_testkit::launcher(env!("CARGO_BIN_EXE_larder").as_ref());
        let ran = self.run_command(larder, arguments);
        assert_eq!(ran.status, status, "{arguments}: {ran:?}");
        ran
    }
}

/// Runs of spaces count as one.
#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    let squeezed = Vec::from_iter(text.split(' ').filter(|it| !it.is_empty())).join(" ");
    for part in parts {
        assert!(squeezed.contains(part), "no {part:?} in:\n{text}");
    }
}
