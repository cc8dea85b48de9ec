//! The C and C++ API, tested by programs in those languages.

mod arenas;
mod header;
mod support;
