//! Measures what a page costs to write, from opening the capture on, as captures grow tenfold.
//!
//! `cargo run --release -p larder-capture --features page --example page_cost -- DIRECTORY`
//! leaves the captures and their pages there.

use std::error::Error;
use std::path::Path;
use std::process::Command;
use std::time::Instant;
use std::{env, fs};

use larder_capture::units::Size;
use larder_capture::*;

type Outcome<T = ()> = Result<T, Box<dyn Error>>;

/// Minutes and sites.
const SIZES: [(u64, u32); 3] = [(6, 5_000), (60, 50_000), (60, 500_000)];
const MOST_FOR_TEN_TIMES: f64 = 12.0;
const FRAME_US: u64 = 16_667;
/// The active sites change this often.
const WINDOW_FRAMES: u64 = 30;
const ACTIVE_SITES: u32 = 300;
const CATEGORIES: u32 = 12;

fn made<T: Default>(fill: impl FnOnce(&mut T)) -> T {
    let mut record = T::default();
    fill(&mut record);
    record
}

/// Stacks of 16 named calls that fan out from `main`, to a caller for every five sites.
fn opening(sites: u32) -> Update {
    let mut update = Update::default();
    update.level = "full".into();
    update.modules = vec![made(|it: &mut Module| it.path = "game".into())];
    update.category_totals = Vec::from_iter((0..CATEGORIES).map(|id| {
        made(|it: &mut Category| (it.name, it.peak_bytes) = (format!("System {id}"), 1 << 20))
    }));
    for site in 0..sites {
        let outer = (1..16).map(|depth| (depth << 24) + (u64::from(site) >> (depth + depth / 2)));
        let offsets = [u64::from(site % (sites / 5))].into_iter().chain(outer);
        let stack = offsets.map(|offset| Address::new(Some(0), offset));
        update.sites.push(site % (sites / 5) % CATEGORIES, stack);
    }
    update.symbols = Vec::from_iter(update.sites.addresses().iter().map(|&address| {
        let location = made(|it: &mut Location| {
            it.function = Some(format!("game::world::Entity::update_{:x}", address.offset));
            it.file = Some(format!("src/world/part_{}.rs", address.offset % 300));
            it.line = Some(address.offset as u32 % 900 + 1);
        });
        made(|it: &mut Symbol| (it.address, it.locations) = (address, vec![location]))
    }));
    update
}

fn temporaries(blocks: u64) -> Counts {
    Counts::new(blocks, blocks, blocks * 100, blocks * 100)
}

fn row(id: u32, counts: Counts, live_bytes: u64) -> Row {
    made(|it: &mut Row| {
        (it.id, it.counts, it.live_bytes) = (id, counts, live_bytes);
        it.freed_in_frame = counts.frees;
    })
}

/// Plays at 60 frames a second. Each minute has a mark, and its own share of the sites.
fn simulate(minutes: u64, sites: u32, file: &Path) -> Outcome {
    let mut writer = Writer::create(file)?;
    writer.append(opening(sites))?;
    let mut random = fastrand::Rng::with_seed(2);
    let mut stats = vec![SiteStats::default(); sites as usize];
    let mut totals = Totals::default();
    let share = sites / minutes as u32;
    for minute in 0..minutes {
        let (mut update, first) = (Update::default(), minute as u32 * share);
        update.marks = vec![made(|it: &mut Mark| {
            (it.name, it.frame) = (format!("level {minute}"), minute * 3600);
            it.time_us = it.frame * FRAME_US;
        })];
        for start in (minute * 3600..(minute + 1) * 3600).step_by(WINDOW_FRAMES as usize) {
            let (mut in_frame, mut window) = (Counts::default(), Window::default());
            for _ in 0..ACTIVE_SITES {
                let (id, blocks) = (first + random.u32(..share), random.u64(1..50));
                in_frame.add(&temporaries(blocks));
                let (site, counts) = (&mut stats[id as usize], temporaries(blocks * WINDOW_FRAMES));
                site.counts.add(&counts);
                (site.min_size, site.max_size, site.peak_bytes) = (100, 100, 4900);
                window.sites.push(row(id, counts, 0));
            }
            let counts = temporaries(in_frame.allocations * WINDOW_FRAMES);
            window.categories = vec![row(random.u32(..CATEGORIES), counts, random.u64(..1 << 20))];
            window.frames = start..start + WINDOW_FRAMES;
            (window.start_us, window.end_us) = (start * FRAME_US, window.frames.end * FRAME_US);
            totals.counts.add(&counts);
            totals.time_us = window.end_us;
            update.frames.extend(window.frames.clone().map(|number| {
                made(|it: &mut Frame| (it.counts, it.end_us) = (in_frame, (number + 1) * FRAME_US))
            }));
            update.windows.push(window);
        }
        let changed = first..first + share;
        update.site_stats = Vec::from_iter(changed.map(|id| (id, stats[id as usize].clone())));
        (update.level, update.totals) = ("full".into(), totals);
        update.finished = minute + 1 == minutes;
        writer.append(update)?;
    }
    Ok(())
}

/// Runs in a process of its own, and prints its seconds and its peak resident bytes.
fn measure(file: &Path) -> Outcome {
    let start = Instant::now();
    let capture = Capture::open(file)?;
    Analysis::new(&capture).write_page(fs::File::create(file.with_extension("html"))?)?;
    let seconds = start.elapsed().as_secs_f64();
    let status = fs::read_to_string("/proc/self/status")?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
    let kib = peak.ok_or("no VmHWM")?.trim_end_matches("kB").trim();
    println!("{seconds} {}", kib.parse::<u64>()? * 1024);
    Ok(())
}

fn compare(directory: &Path) -> Outcome {
    fs::create_dir_all(directory)?;
    let mut before = None;
    for (minutes, sites) in SIZES {
        let file = directory.join(format!("{minutes}-minutes-{sites}-sites.larder"));
        if !file.exists() {
            simulate(minutes, sites, &file)?;
        }
        let mut child = Command::new(env::current_exe()?);
        let printed = String::from_utf8(child.arg("--measure").arg(&file).output()?.stdout)?;
        let (seconds, bytes) = printed
            .trim()
            .split_once(' ')
            .ok_or("no page was written")?;
        let (seconds, bytes): (f64, f64) = (seconds.parse()?, bytes.parse()?);
        let page = Size(fs::metadata(file.with_extension("html"))?.len());
        let memory = Size(bytes as u64);
        println!("{minutes} minutes, {sites} sites: {seconds:.2} s, {memory}, a page of {page}");
        if let Some((earlier_seconds, earlier_bytes)) = before.replace((seconds, bytes)) {
            println!(
                "  {:.1}× the time and {:.1}× the memory (target: at most {MOST_FOR_TEN_TIMES}×)",
                seconds / earlier_seconds,
                bytes / earlier_bytes,
            );
        }
    }
    Ok(())
}

fn main() -> Outcome {
    match &Vec::from_iter(env::args().skip(1))[..] {
        [flag, file] if flag == "--measure" => measure(Path::new(file)),
        [directory] => compare(Path::new(directory)),
        _ => Err("give a directory for the captures and their pages".into()),
    }
}
