//! Tests of the `larder` binary and of the library it carries, on programs compiled as they run.
#![cfg(larder_run)]

mod analysis;
mod callers;
mod contradictions;
mod debuginfod;
mod device_memory;
mod extraction;
mod frame_counts;
mod frames;
mod guard;
mod harm;
mod install;
mod library;
mod malloc;
mod new_project;
mod passing_through;
mod real_answers;
mod real_programs;
mod refusals;
mod region;
mod replaced;
mod resident;
mod sampling;
mod sanitized;
mod savings;
mod summary;
mod support;
mod threads;
mod tracking;
mod verdicts;
mod watch;
