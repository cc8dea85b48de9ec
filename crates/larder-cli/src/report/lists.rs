//! The report's pools, marks and faults.

use std::io::{Result, Write};

use larder_capture::units::{Count, Size};
use larder_capture::{Report, StackFrame};

use crate::plain::plain;
use crate::show::{seconds, table, whole_stack};

const SHOWN_MARKS: usize = 20;

pub fn pools(report: &Report, out: &mut impl Write) -> Result<()> {
    if report.pools.is_empty() {
        return Ok(());
    }
    writeln!(out, "\nPools")?;
    let head = [
        "capacity",
        "used",
        "peak",
        "largest free",
        "failures",
        "overflows",
        "in last frame",
        "name",
    ];
    let rows = report.pools.iter().map(|pool| {
        [
            Size(pool.capacity).to_string(),
            Size(pool.used).to_string(),
            Size(pool.peak).to_string(),
            Size(pool.largest_free).to_string(),
            Count(pool.failures).to_string(),
            Count(pool.overflows).to_string(),
            Count(pool.frame_overflows).to_string(),
            plain(&pool.name) + if pool.closed { " (closed)" } else { "" },
        ]
    });
    table(out, head, rows)
}

pub fn marks(report: &Report, out: &mut impl Write) -> Result<()> {
    if report.marks.is_empty() {
        return Ok(());
    }
    let shown = report.marks.len().min(SHOWN_MARKS);
    writeln!(
        out,
        "\nMarks ({shown} of {})",
        Count(report.marks.len() as u64)
    )?;
    let rows = (report.marks[..shown].iter()).map(|mark| {
        [
            seconds(mark.time_us),
            Count(mark.frame).to_string(),
            plain(&mark.name),
        ]
    });
    table(out, ["time", "frame", "name"], rows)
}

pub fn faults(report: &Report, out: &mut impl Write) -> Result<()> {
    if report.fault_count == 0 {
        return Ok(());
    }
    writeln!(
        out,
        "\nFaults ({} of {})",
        report.faults.len(),
        Count(report.fault_count)
    )?;
    for (number, fault) in (1..).zip(&report.faults) {
        write!(
            out,
            "{number:3}. {} in frame {}",
            plain(&fault.kind),
            Count(fault.frame)
        )?;
        if fault.address != 0 {
            write!(out, ", at {:#x}", fault.address)?;
        }
        if fault.size != 0 {
            write!(out, ", {}", Size(fault.size))?;
        }
        writeln!(out)?;
        if !fault.detail.is_empty() {
            writeln!(out, "     {}", plain(&fault.detail))?;
        }
        stack(&fault.stack, out)?;
        for (event, calls) in [
            ("allocated", &fault.allocated_at),
            ("freed", &fault.freed_at),
        ] {
            if !calls.is_empty() {
                writeln!(out, "     {event} at")?;
                stack(calls, out)?;
            }
        }
    }
    Ok(())
}

fn stack(calls: &[StackFrame], out: &mut impl Write) -> Result<()> {
    (whole_stack(calls).iter()).try_for_each(|call| writeln!(out, "       {call}"))
}
