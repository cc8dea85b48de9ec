//! Names each address once, however many snapshots it is in.

use std::collections::HashMap;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use larder_capture::{Address, Capture, Error, Location, Symbol, Symbolizer, Update};

/// A process's modules keep their ids, so an address means the same in all of its snapshots.
#[derive(Default)]
pub(super) struct Names {
    symbolizer: Symbolizer,
    known: HashMap<Address, Vec<Location>>,
}

fn addresses(capture: &Capture) -> impl Iterator<Item = &Address> {
    let of_areas = capture.areas().list.iter().flat_map(|area| &area.stack);
    capture.sites().addresses().iter().chain(of_areas)
}

impl Names {
    /// Looks up the addresses that are new, unless it is told to stop.
    pub(super) fn learn(&mut self, capture: &Capture, must_stop: &AtomicBool) {
        for &address in addresses(capture).take_while(|_| !must_stop.load(Relaxed)) {
            if let Some(id) = address.module {
                let module = &capture.modules()[id as usize];
                (self.known.entry(address))
                    .or_insert_with(|| self.symbolizer.locate(module, address.offset));
            }
        }
    }

    pub(super) fn give_to(&self, capture: &mut Capture) -> Result<(), Error> {
        let symbol = |address: &Address| {
            let mut symbol = Symbol::default();
            symbol.locations = self.known.get(address).filter(|it| !it.is_empty())?.clone();
            symbol.address = *address;
            Some(symbol)
        };
        let mut update = Update::default();
        update.symbols = addresses(capture).filter_map(symbol).collect();
        capture.apply(update)
    }
}
