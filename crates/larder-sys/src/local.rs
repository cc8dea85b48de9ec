//! Thread-local values that have no destructor, and so last until the thread's very end. On Apple's
//! systems and Android they start afresh if a pthread key's destructor uses them.

/// Declares a `Cell` that each thread has a copy of, as `thread_local!` does with a constant.
///
/// With MinGW the standard library's would be boxed, destroyed in no useful order, and given a key
/// that outlives an unloaded library.
#[macro_export]
#[cfg(not(all(windows, target_env = "gnu")))]
macro_rules! lasting_local {
    ($($(#[$attribute:meta])* static $name:ident: Cell<$type:ty> = $value:expr;)+) => {
        ::std::thread_local! {$(
            $(#[$attribute])*
            static $name: ::std::cell::Cell<$type> = const { ::std::cell::Cell::new($value) };
        )+}
    };
}

/// Declares a `Cell` that each thread has a copy of, in the image's own thread-local block.
#[macro_export]
#[cfg(all(windows, target_env = "gnu"))]
macro_rules! lasting_local {
    ($($(#[$attribute:meta])* static $name:ident: Cell<$type:ty> = $value:expr;)+) => {$(
        $(#[$attribute])*
        #[unsafe(link_section = ".tls$")]
        static $name: $crate::ImageLocal<$type> = {
            let value = $value;
            // SAFETY: it is a static in that section.
            unsafe { $crate::ImageLocal::new(value) }
        };
    )+};
}

/// A non-zero number that no other live thread has, where the system has none to give.
#[cfg(any(larder_bare, target_arch = "wasm32"))]
pub fn thread_id() -> usize {
    thread_local!(static PLACE: u8 = const { 0 });
    PLACE.with(|place| std::ptr::from_ref(place).addr())
}
