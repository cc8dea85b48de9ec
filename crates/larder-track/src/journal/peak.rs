//! Puts what was live at the peak into a capture's records.

use larder_capture::{self as capture, ChargeRow, Held, Update};

use super::with_journal;
use crate::at_peak::{self, ROUNDS};
use crate::{Category, counters, gauge, record};

/// The peak until now, with no time.
pub(super) fn so_far() -> capture::Peak {
    let mut peak = capture::Peak::default();
    peak.serial = ROUNDS.serial();
    peak
}

/// Dates the peak to a window that has just ended, if it is new.
pub(super) fn date(peak: &mut capture::Peak, window: &capture::Window) {
    let serial = ROUNDS.serial();
    if serial != peak.serial {
        (peak.serial, peak.frames, peak.time_us) = (serial, window.frames.clone(), window.end_us);
    }
}

fn record(id: u32, serial: u64, [blocks, bytes]: at_peak::Held) -> Held {
    let mut held = Held::default();
    (held.id, held.serial, held.blocks, held.bytes) = (id, serial, blocks, bytes);
    held
}

/// A record for a site with this id in the capture, unless the counts that go with it say the same.
pub(super) fn site(site: u32, id: u32, counts: &capture::Counts) -> Option<Held> {
    let serial = ROUNDS.serial();
    let held = record::at_peak::held(site, serial);
    (held != [counts.live_blocks(), counts.live_bytes()]).then(|| record(id, serial, held))
}

/// By category, what the capture has for the peak: its blocks and bytes, and its charges.
#[derive(Default)]
pub(super) struct Categories(Vec<(at_peak::Held, [u64; 2])>);

impl Categories {
    /// Completes the peak of an update that has its sites, categories and totals.
    pub(super) fn complete(&mut self, update: &mut Update, categories: usize) {
        let Some(peak) = &mut update.at_peak.peak else {
            return;
        };
        let serial = ROUNDS.serial();
        self.0.resize(categories, Default::default());
        for (category, (sent, sent_charges)) in Category::all().zip(&mut self.0) {
            let held = counters::held_at_peak(Some(category), serial);
            if std::mem::replace(sent, held) != held {
                (update.at_peak.categories).push(record(category.index() as u32, serial, held));
            }
            let charges @ [charged, lent] = category.charges_at_peak();
            if std::mem::replace(sent_charges, charges) != charges {
                let row = ChargeRow::new(category.index() as u32, charged, lent);
                update.at_peak.charges.push(row);
            }
        }
        (peak.bytes, peak.is_exact) = (update.totals.peak_bytes, gauge::are_peaks_exact());
        if ROUNDS.serial() != peak.serial {
            // Only the records of later peaks count, though they may be of several.
            (peak.serial, peak.is_rising) = (peak.serial + 1, true);
            if !update.windows.is_empty() || !peak.frames.is_empty() {
                let now = with_journal(|journal| (journal.frames, journal.now_us()));
                now.inspect(|&(frame, us)| (peak.frames, peak.time_us) = (frame..frame + 1, us));
            }
        }
    }
}
