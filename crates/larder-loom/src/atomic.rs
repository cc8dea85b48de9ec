//! Atomics of every width over loom's 64-bit one.
#![allow(missing_docs, reason = "all is as in the standard library")]

use std::ptr;
use std::sync::atomic::Ordering::{self, AcqRel, Acquire, Relaxed, Release};

use crate::execution::Binding;

pub type AtomicBool = Atomic<bool>;
pub type AtomicI16 = Atomic<i16>;
pub type AtomicI32 = Atomic<i32>;
pub type AtomicI64 = Atomic<i64>;
pub type AtomicPtr<T> = Atomic<*mut T>;
pub type AtomicU8 = Atomic<u8>;
pub type AtomicU16 = Atomic<u16>;
pub type AtomicU32 = Atomic<u32>;
pub type AtomicU64 = Atomic<u64>;
pub type AtomicUsize = Atomic<usize>;

/// A value in the high bits of a word, where it wraps as the word does.
pub trait Bits: Copy {
    fn to_word(self) -> u64;
    fn from_word(word: u64) -> Self;
}

macro_rules! integers {
    ($($integer:ty),*) => {$(
        impl Bits for $integer {
            fn to_word(self) -> u64 {
                (self as u64) << (64 - Self::BITS)
            }

            fn from_word(word: u64) -> Self {
                (word >> (64 - Self::BITS)) as Self
            }
        }
    )*};
}
integers!(i16, i32, i64, u8, u16, u32, u64, usize);

impl Bits for bool {
    fn to_word(self) -> u64 {
        self.into()
    }

    fn from_word(word: u64) -> Self {
        word != 0
    }
}

impl<T> Bits for *mut T {
    fn to_word(self) -> u64 {
        self.expose_provenance() as u64
    }

    fn from_word(word: u64) -> Self {
        ptr::with_exposed_provenance_mut(word as usize)
    }
}

/// Loom's word holds the difference from `base`.
#[derive(Debug)]
pub struct Atomic<T> {
    base: T,
    binding: Binding,
}

// SAFETY: it is an atomic, and `base` changes only through `&mut`.
unsafe impl<T> Sync for Atomic<T> {}
// SAFETY: likewise.
unsafe impl<T> Send for Atomic<T> {}

impl<T: Bits> Default for Atomic<T> {
    fn default() -> Self {
        Self::new(T::from_word(0))
    }
}

impl<T: Bits> Atomic<T> {
    pub const fn new(base: T) -> Self {
        let binding = Binding::new();
        Self { base, binding }
    }

    fn encode(&self, value: T) -> u64 {
        value.to_word().wrapping_sub(self.base.to_word())
    }

    fn decode(&self, word: u64) -> T {
        T::from_word(word.wrapping_add(self.base.to_word()))
    }

    pub fn get_mut(&mut self) -> &mut T {
        *self = Self::new(self.load(Relaxed));
        &mut self.base
    }

    pub fn load(&self, order: Ordering) -> T {
        self.decode(self.binding.word(order).load(order))
    }

    /// Loom's own store may be lost to an exchange that came before it, which no machine allows.
    pub fn store(&self, value: T, order: Ordering) {
        self.swap(value, order);
    }

    pub fn swap(&self, value: T, order: Ordering) -> T {
        let word = self.binding.word(order);
        self.decode(word.value.swap(self.encode(value), order))
    }

    pub fn compare_exchange(&self, old: T, new: T, set: Ordering, fetch: Ordering) -> Result<T, T> {
        let [old, new] = [old, new].map(|value| self.encode(value));
        let result = (self.binding.word(set).value).compare_exchange(old, new, set, fetch);
        (result.map(|word| self.decode(word))).map_err(|word| self.decode(word))
    }

    pub fn update(&self, set: Ordering, fetch: Ordering, mut change: impl FnMut(T) -> T) -> T {
        let mut old = self.load(fetch);
        while let Err(newer) = self.compare_exchange(old, change(old), set, fetch) {
            old = newer;
        }
        old
    }

    pub fn try_update(
        &self,
        set: Ordering,
        fetch: Ordering,
        mut change: impl FnMut(T) -> Option<T>,
    ) -> Result<T, T> {
        let mut old = self.load(fetch);
        while let Err(newer) = self.compare_exchange(old, change(old).ok_or(old)?, set, fetch) {
            old = newer;
        }
        Ok(old)
    }

    pub fn fetch_add(&self, value: T, order: Ordering) -> T {
        let word = self.binding.word(order);
        self.decode(word.value.fetch_add(value.to_word(), order))
    }

    pub fn fetch_sub(&self, value: T, order: Ordering) -> T {
        let word = self.binding.word(order);
        self.decode(word.value.fetch_sub(value.to_word(), order))
    }

    pub fn fetch_or(&self, value: T, order: Ordering) -> T {
        let with = |old: T| T::from_word(old.to_word() | value.to_word());
        self.update(order, reading(order), with)
    }

    pub fn fetch_max(&self, value: T, order: Ordering) -> T
    where
        T: Ord,
    {
        self.update(order, reading(order), |old| old.max(value))
    }
}

fn reading(order: Ordering) -> Ordering {
    match order {
        Release => Relaxed,
        AcqRel => Acquire,
        other => other,
    }
}
