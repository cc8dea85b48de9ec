//! The C and C++ API, tested by programs in those languages.

mod allocators;
mod arenas;
mod checkers;
mod cpp;
mod deletes;
mod guard;
mod header;
mod heap_and_tracker;
mod manual;
mod measure;
mod modules;
mod panel;
mod panics;
mod platform;
mod replace;
mod support;
mod temporary;
mod vulkan;
