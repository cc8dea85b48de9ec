//! The forms in which values cross between modules, which different compilers may have built.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::ptr::NonNull;

/// A `&[T]`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Slice<'a, T> {
    start: NonNull<T>,
    len: usize,
    borrows: PhantomData<&'a [T]>,
}

impl<'a, T> Slice<'a, T> {
    pub fn new(items: &'a [T]) -> Self {
        Self {
            start: NonNull::from(items).cast(),
            len: items.len(),
            borrows: PhantomData,
        }
    }

    pub fn get(self) -> &'a [T] {
        // SAFETY: `new` made it, in this module or another.
        unsafe { std::slice::from_raw_parts(self.start.as_ptr(), self.len) }
    }
}

/// A `&str`.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Text<'a>(Slice<'a, u8>);

impl<'a> Text<'a> {
    pub fn new(text: &'a str) -> Self {
        Self(Slice::new(text.as_bytes()))
    }

    pub fn get(self) -> &'a str {
        // SAFETY: `new` made it, in this module or another.
        unsafe { str::from_utf8_unchecked(self.0.get()) }
    }

    /// For where the empty text stands for none.
    pub fn unless_empty(self) -> Option<&'a str> {
        Some(self.get()).filter(|text| !text.is_empty())
    }
}

/// An `Option<usize>` that is never `Some(usize::MAX)`, or where that means the same as `None`.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct MaybeSize(usize);

impl MaybeSize {
    #[inline]
    pub fn new(size: Option<usize>) -> Self {
        Self(size.unwrap_or(usize::MAX))
    }

    pub fn get(self) -> Option<usize> {
        Some(self.0).filter(|&size| size != usize::MAX)
    }
}

/// What a [`Sink`] takes, for as long as each call lasts.
pub trait Borrowed {
    type Form<'a>;
}

impl Borrowed for Text<'static> {
    type Form<'a> = Text<'a>;
}

/// A value that borrows nothing.
pub struct Plain<T>(PhantomData<T>);

impl<T> Borrowed for Plain<T> {
    type Form<'a> = T;
}

/// A `&mut dyn FnMut(&T)`, through which the host answers. The guest reads only the fields that it
/// knows, so a later host may add more at the end.
#[repr(C)]
pub struct Sink<'a, T: Borrowed> {
    closure: *mut c_void,
    call: unsafe extern "C" fn(*mut c_void, &T::Form<'_>),
    borrows: PhantomData<&'a mut ()>,
}

impl<'a, T: Borrowed> Sink<'a, T> {
    /// A panic in `take` aborts.
    pub fn new<F: FnMut(&T::Form<'_>)>(take: &'a mut F) -> Self {
        unsafe extern "C" fn call<T: Borrowed, F: FnMut(&T::Form<'_>)>(
            closure: *mut c_void,
            value: &T::Form<'_>,
        ) {
            // SAFETY: the sink borrows the closure.
            unsafe { (*closure.cast::<F>())(value) }
        }
        Self {
            closure: std::ptr::from_mut(take).cast(),
            call: call::<T, F>,
            borrows: PhantomData,
        }
    }

    pub fn put(&mut self, value: &T::Form<'_>) {
        // SAFETY: `new` paired the two.
        unsafe { (self.call)(self.closure, value) }
    }
}

/// The last value that `ask` puts in its sink.
pub fn answer<T: Copy>(ask: impl FnOnce(Sink<'_, Plain<T>>)) -> Option<T> {
    let mut answer = None;
    ask(Sink::new(&mut |value: &T| answer = Some(*value)));
    answer
}

/// A value's number: its place in `all`, which therefore only ever grows at its end.
pub fn number<T: PartialEq>(all: &[T], value: T) -> u32 {
    all.iter().take_while(|other| **other != value).count() as u32
}

/// The reverse of [`number`]. A later version's value is `None`.
pub fn numbered<T: Copy>(all: &[T], number: u32) -> Option<T> {
    all.get(number as usize).copied()
}
