//! The C and C++ API, tested by programs in those languages.

mod header;
mod support;
