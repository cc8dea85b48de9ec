//! Thread-locals, one for each of loom's threads.

use std::cell::Cell;

/// As in the standard library, for constants only.
#[macro_export]
macro_rules! loom_thread_local {
    ($($(#[$attribute:meta])* static $name:ident: $type:ty = const $value:block);* $(;)?) => {$(
        $(#[$attribute])*
        static $name: $crate::LocalKey<$type> = {
            $crate::loom::thread_local!(static KEY: $type = $value;);
            $crate::LocalKey(&KEY)
        };
    )*};
}

/// As in the standard library.
pub struct LocalKey<T: 'static>(#[doc(hidden)] pub &'static loom::thread::LocalKey<T>);

#[allow(missing_docs, reason = "all is as in the standard library")]
impl<T> LocalKey<T> {
    pub fn with<R>(&self, work: impl FnOnce(&T) -> R) -> R {
        self.0.with(work)
    }

    pub fn try_with<R>(&self, work: impl FnOnce(&T) -> R) -> Result<R, loom::thread::AccessError> {
        self.0.try_with(work)
    }
}

#[allow(missing_docs, reason = "all is as in the standard library")]
impl<T: Copy> LocalKey<Cell<T>> {
    pub fn get(&self) -> T {
        self.with(Cell::get)
    }

    pub fn set(&self, value: T) {
        self.with(|cell| cell.set(value));
    }
}
