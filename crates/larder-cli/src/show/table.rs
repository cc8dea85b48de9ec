//! Figures in columns.

use std::io::{self, Write};

/// Aligns figures to the right. The last column is a name, whose width so upsets nothing.
pub fn table<const N: usize>(
    out: &mut impl Write,
    head: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> io::Result<()> {
    table_with_notes(out, head, rows.map(|cells| (cells, Vec::new())))
}

/// A [`table`] whose rows have further lines below their names.
pub fn table_with_notes<const N: usize>(
    out: &mut impl Write,
    head: [&str; N],
    rows: impl Iterator<Item = ([String; N], Vec<String>)>,
) -> io::Result<()> {
    let head = (head.map(str::to_owned), Vec::new());
    let rows = Vec::from_iter([head].into_iter().chain(rows));
    let width = |column: usize| {
        let widths = rows.iter().map(|(cells, _)| cells[column].chars().count());
        widths.max().unwrap_or(0)
    };
    let widths: Vec<_> = (0..N - 1).map(width).collect();
    let indent: usize = widths.iter().map(|width| width + 2).sum();
    for (cells, notes) in &rows {
        for (cell, width) in cells.iter().zip(&widths) {
            write!(out, "  {cell:>width$}")?;
        }
        writeln!(out, "  {}", cells[N - 1])?;
        for note in notes {
            writeln!(out, "{:indent$}    {note}", "")?;
        }
    }
    Ok(())
}
