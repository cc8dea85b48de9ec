//! The unwinder's cache of rules, its list of modules, and its truce with `fork`.

#[path = "../../../larder-unwind/src/elf/cache.rs"]
mod cache;
#[path = "../../../larder-unwind/src/elf/fork.rs"]
mod fork;
#[path = "../../../larder-unwind/src/registry.rs"]
mod registry;

use std::model;

use crate::watched::{Watched, race};
use cache::Entry;
use rule::{Kind, Rule};

const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Address(u64);

impl Address {
    fn bits(self) -> u64 {
        self.0
    }
}

struct Module {
    path: Watched,
    build_id: Vec<u8>,
}

impl Clone for Module {
    fn clone(&self) -> Self {
        self.path.get();
        Self {
            path: Watched::default(),
            build_id: self.build_id.clone(),
        }
    }
}

mod arch {
    pub const ALIGNMENT_BITS: u32 = 0;
}

mod rule {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub enum Kind {
        Even,
        Odd,
    }

    impl Kind {
        pub fn from_number(number: u8) -> Self {
            [Self::Even, Self::Odd][usize::from(number % 2)]
        }
    }

    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Rule {
        pub return_slot: i32,
        pub caller_sp: i32,
        pub fp_slot: i16,
        pub kind: Kind,
    }
}

/// Their first slot is the same.
const RIVALS: [usize; 2] = [1 << 20 | 5, 2 << 20 | 5];

/// The first and the last field differ.
fn entry_for(pc: usize) -> Entry {
    Entry {
        address: Address(pc as u64),
        rule: Rule {
            return_slot: 0,
            caller_sp: 0,
            fp_slot: 0,
            kind: Kind::Even,
        },
        unloadable: pc == RIVALS[0],
    }
}

fn insert<const RIVAL: usize>((): &()) {
    cache::insert(RIVALS[RIVAL], entry_for(RIVALS[RIVAL]));
}

fn look_up(pc: usize) -> Option<Entry> {
    let found = cache::first_choice(pc).or_else(|| cache::second_choice(pc));
    found.inspect(|&entry| assert_eq!(entry, entry_for(pc)))
}

#[test]
fn a_reader_never_sees_half_of_a_replaced_entry() {
    model(|| {
        insert::<0>(&());
        race((), &[insert::<1>], |()| {
            let found = cache::first_choice(RIVALS[0]);
            assert!(found.is_none_or(|entry| entry == entry_for(RIVALS[0])));
        });
        assert!(RIVALS.into_iter().all(|pc| look_up(pc).is_some()));
    });
}

#[test]
fn two_writers_of_one_slot_leave_a_whole_entry() {
    model(|| {
        race((), &[insert::<1>], insert::<0>);
        assert_ne!(RIVALS.map(look_up), [None; 2]);
    });
}

#[test]
fn a_module_is_listed_once_and_whole() {
    fn add<const ID: u8>((): &()) {
        let identity = registry::Identity {
            build_id: &[ID],
            name: &[],
            build_id_offset: 0,
        };
        let index = registry::index_of(&identity, Default::default).unwrap();
        assert_eq!(registry::modules_from(index)[0].build_id, [ID]);
    }

    model(|| {
        race((), &[add::<1>, add::<2>], add::<1>);
        assert_eq!(registry::modules_from(0).len(), 2);
    });
}

#[test]
fn no_thread_is_in_the_loaders_list_during_a_fork() {
    model(|| {
        let list = |lock: &Watched| fork::unless_forking(|| _ = lock.get());
        let lock = race(Watched::default(), &[list], |lock| {
            fork::before_fork();
            lock.add_one();
            fork::after_fork();
        });
        fork::unless_forking(|| lock.add_one());
        assert_eq!(lock.get(), 2);
    });
}
