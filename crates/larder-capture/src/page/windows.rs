//! What the sites and categories did in each window. This is most of a long capture's page.

use serde::Serialize;

use super::frames::change;
use super::held::Held;
use crate::analysis::live;
use crate::analysis::threads::Names;
use crate::{Capture, ChargeRow, Counts, Row, Sampling, Window};

/// Columns with an entry for each window.
#[derive(Serialize)]
pub(super) struct Windows<'a> {
    first_frame: Vec<u64>,
    frame_count: Vec<u64>,
    start_us: Vec<u64>,
    end_us: Vec<u64>,
    /// Their ids are rows of the sites' table.
    sites: Rows,
    categories: Rows,
    threads: ThreadRows<'a>,
    sampled: Option<Sampled>,
}

/// The rows of all windows, back to back.
#[derive(Default, Serialize)]
struct Rows {
    /// By window, where its rows end.
    ends: Vec<usize>,
    id: Vec<u32>,
    allocations: Vec<u64>,
    bytes: Vec<u64>,
    /// How many of those blocks outlive their frame.
    outliving: Vec<i64>,
    live_blocks_change: Vec<i64>,
    live_bytes_change: Vec<i64>,
    /// By id, what was live before the first window.
    at_start: Held,
}

/// As [`Rows`]. Their ids are places in `names`.
#[derive(Default, Serialize)]
struct ThreadRows<'a> {
    names: Vec<&'a str>,
    ends: Vec<usize>,
    id: Vec<usize>,
    allocations: Vec<u64>,
    bytes: Vec<u64>,
}

#[derive(Serialize)]
struct Sampled {
    /// By window, the most blocks that one sample stands for.
    weight: Vec<f64>,
    /// For each row of the sites, the variances of its allocations and of their bytes.
    variances: Vec<u64>,
}

impl Rows {
    /// `at_start` is by the capture's ids, and `id_of` gives the page's, which are below `ids`.
    fn new(
        windows: impl Iterator<Item = impl AsRef<[Row]>>,
        at_start: &[Counts],
        (ids, id_of): (usize, impl Fn(u32) -> u32),
    ) -> Self {
        let mut rows = Self {
            at_start: Held::new(
                ids,
                (0..at_start.len() as u32)
                    .map(&id_of)
                    .zip(at_start.iter().copied()),
            ),
            ..Self::default()
        };
        let mut live = Vec::from_iter(
            at_start
                .iter()
                .map(|it| (it.live_blocks(), it.live_bytes())),
        );
        for window in windows {
            for row in window.as_ref() {
                let (blocks, bytes) = &mut live[row.id as usize];
                rows.id.push(id_of(row.id));
                rows.allocations.push(row.counts.allocations);
                rows.bytes.push(row.counts.allocated_bytes);
                (rows.outliving)
                    .push(row.counts.allocations.wrapping_sub(row.freed_in_frame) as i64);
                (rows.live_blocks_change).push(change(blocks, row.live_blocks));
                rows.live_bytes_change.push(change(bytes, row.live_bytes));
            }
            rows.ends.push(rows.id.len());
        }
        rows
    }
}

/// For each window, its rows of categories, with charges in their live bytes.
fn with_charges(capture: &Capture, at_start: &[Counts]) -> impl Iterator<Item = Vec<Row>> {
    let mut heap = Vec::from_iter(
        at_start
            .iter()
            .map(|it| (it.live_blocks(), it.live_bytes())),
    );
    let mut charges = capture.charges_after(&[]);
    capture.windows().iter().map(move |window| {
        let mut rows = window.categories.clone();
        for row in &rows {
            heap[row.id as usize] = (row.live_blocks, row.live_bytes);
        }
        for charge @ &ChargeRow { id, .. } in &window.charges {
            charges[id as usize] = *charge;
            if window
                .categories
                .binary_search_by_key(&id, |it| it.id)
                .is_err()
            {
                rows.push(Row {
                    id,
                    ..Row::default()
                });
            }
        }
        for row in &mut rows {
            let (blocks, bytes) = heap[row.id as usize];
            (row.live_blocks, row.live_bytes) = (blocks, charges[row.id as usize].with(bytes));
        }
        rows
    })
}

impl<'a> ThreadRows<'a> {
    fn new(capture: &'a Capture) -> Self {
        let (names, mut rows) = (Names::of(capture), Self::default());
        for window in capture.windows() {
            for row in window.threads.iter().filter(|it| it.allocations > 0) {
                rows.id.push(names.places[row.id as usize]);
                rows.allocations.push(row.allocations);
                rows.bytes.push(row.allocated_bytes);
            }
            rows.ends.push(rows.id.len());
        }
        rows.names = names.all;
        rows
    }
}

impl Sampled {
    fn new(capture: &Capture) -> Self {
        let (mut weight, mut variances) = (Vec::new(), Vec::new());
        for window in capture.windows() {
            let sampling = Sampling::of(capture, Some(window));
            weight.push(sampling.weights(0, 0)[0]);
            for Row { id, counts, .. } in &window.sites {
                let stats = &capture.site_stats()[*id as usize];
                let [block, byte] = sampling.weights(stats.min_size, stats.max_size);
                variances.push((counts.allocations as f64 * block).ceil() as u64);
                variances.push((counts.allocated_bytes as f64 * byte).ceil() as u64);
            }
        }
        Self { weight, variances }
    }
}

impl<'a> Windows<'a> {
    /// `rows` has each site's row in a table of `row_count`.
    pub(super) fn new(capture: &'a Capture, rows: &[u32], row_count: usize) -> Self {
        let column = |figure: fn(&Window) -> u64| capture.windows().iter().map(figure).collect();
        let sites = live::sites_before(capture, 0);
        let categories = live::categories_before(capture, 0);
        let row_of = |site| rows[site as usize];
        Self {
            first_frame: column(|it| it.frames.start),
            frame_count: column(Window::frame_count),
            start_us: column(|it| it.start_us),
            end_us: column(|it| it.end_us),
            sites: Rows::new(
                capture.windows().iter().map(|it| &it.sites),
                &sites,
                (row_count, row_of),
            ),
            categories: Rows::new(
                with_charges(capture, &categories),
                &categories,
                (categories.len(), |id| id),
            ),
            threads: ThreadRows::new(capture),
            sampled: capture.is_estimated().then(|| Sampled::new(capture)),
        }
    }
}
