//! The memory system for game engines.
