//! The report's parts on the whole process, and on device memory.

use std::io::{Result, Write};

use larder_capture::units::{Count, Size};
use larder_capture::{DeviceMemory, DeviceUsage, Origin, ProcessMemory, Report};

use crate::plain::plain;
use crate::show::{Stacks, counted, percent, seconds, table, table_with_notes};

fn size(bytes: u64) -> String {
    Size(bytes).to_string()
}

fn describe(origin: &Origin, stacks: Stacks) -> (String, Vec<String>) {
    if origin.stack.is_empty() {
        return (plain(&origin.caller), Vec::new());
    }
    // The heading says what kind of memory it is.
    let mut origin = origin.clone();
    origin.category = "(none)".into();
    stacks.describe(&origin)
}

pub fn show(report: &Report, stacks: Stacks, out: &mut impl Write) -> Result<()> {
    if let Some(process) = &report.process {
        parts(process, out)?;
    }
    if !report.mappings.is_empty() {
        writeln!(out, "\nThe program's own mappings")?;
        let rows = report.mappings.iter().map(|it| {
            let (name, notes) = describe(&it.origin, stacks);
            let mapped = |bytes| match it.peak_bytes {
                0 => "-".into(),
                _ => size(bytes),
            };
            (
                [
                    size(it.resident_bytes),
                    mapped(it.peak_bytes),
                    mapped(it.live_bytes),
                    name,
                ],
                notes,
            )
        });
        table_with_notes(out, ["resident", "most mapped", "at end", "where"], rows)?;
    }
    if let Some(process) = &report.process {
        modules_and_files(process, stacks, out)?;
    }
    if let Some(device) = report
        .device_memory
        .as_ref()
        .filter(|it| !it.heaps.is_empty())
    {
        device_memory(device, stacks, out)?;
    }
    if !report.unseen.is_empty() {
        writeln!(out)?;
    }
    (report.unseen.iter()).try_for_each(|note| writeln!(out, "{note}"))
}

fn parts(process: &ProcessMemory, out: &mut impl Write) -> Result<()> {
    let (whole, time) = (process.resident_bytes, seconds(process.time_us));
    let estimated = if process.estimated { ", estimated" } else { "" };
    writeln!(
        out,
        "\nThe whole process ({} resident at {time}{estimated})",
        Size(whole)
    )?;
    let stacks = counted(process.stack_count, "thread stack");
    let unexplained = match process.unexplained_bytes < 0 {
        true => "more in these parts than in the system's figure",
        false => "unexplained",
    };
    let parts = [
        (process.heap_bytes, "the heap"),
        (process.mapping_bytes, "the program's own mappings"),
        (process.stack_bytes, &stacks),
        (process.code_bytes, "code and constants"),
        (process.data_bytes, "static data"),
        (process.file_bytes, "mapped files"),
        (process.tracker_bytes, "the tracker"),
        (process.unexplained_bytes.unsigned_abs(), unexplained),
    ];
    let rows = parts.into_iter().filter(|it| it.0 > 0);
    let row = |(bytes, what): (u64, &str)| {
        [
            size(bytes),
            percent(bytes as f64 / whole as f64),
            what.into(),
        ]
    };
    table(out, ["resident", "share", "what"], rows.map(row))
}

fn modules_and_files(process: &ProcessMemory, stacks: Stacks, out: &mut impl Write) -> Result<()> {
    if !process.modules.is_empty() {
        writeln!(out, "\nResident code and data")?;
        let modules = process.modules.iter();
        let rows = modules.map(|it| [size(it.code_bytes), size(it.data_bytes), plain(&it.path)]);
        table(out, ["code", "data", "module"], rows)?;
    }
    if process.files.is_empty() {
        return Ok(());
    }
    writeln!(out, "\nMapped files")?;
    let rows = process.files.iter().map(|it| {
        let path = match it.path.as_str() {
            "" => "(unmapped before it was measured)".into(),
            path => plain(path),
        };
        let (caller, mut notes) = describe(&it.origin, stacks);
        if !it.origin.stack.is_empty() {
            notes.insert(0, format!("mapped by {caller}"));
        }
        ([size(it.resident_bytes), path], notes)
    });
    table_with_notes(out, ["resident", "file"], rows)
}

fn device_memory(device: &DeviceMemory, stacks: Stacks, out: &mut impl Write) -> Result<()> {
    let cells = |it: &DeviceUsage, name| {
        [
            size(it.peak_bytes),
            size(it.live_bytes),
            Count(it.live_allocations).to_string(),
            name,
        ]
    };
    for heap in &device.heaps {
        writeln!(out, "\nDevice memory of {}", plain(&heap.heap))?;
        let callers = device
            .callers
            .iter()
            .filter(|it| it.usage.heap == heap.heap);
        let rows = callers.map(|it| {
            let (name, notes) = describe(&it.origin, stacks);
            (cells(&it.usage, name), notes)
        });
        let all = (cells(heap, "(all)".into()), Vec::new());
        let head = ["peak", "at end", "allocations at end", "where"];
        table_with_notes(out, head, [all].into_iter().chain(rows))?;
        if heap.in_process {
            writeln!(
                out,
                "  The driver takes this memory from the process, so the other figures include it."
            )?;
        }
    }
    Ok(())
}
