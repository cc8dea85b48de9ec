//! A mock OS.
