//! Larder's allocators that need no operating system.

#![no_std]
