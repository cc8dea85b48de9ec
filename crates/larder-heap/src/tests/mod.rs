//! The heap on a mock system. Each test has a heap of its own, which is leaked.

mod ageing;
mod corruption;
mod counting;
mod exhaustion;
mod owners;
mod random;
mod reclaiming;
mod releasing;
mod remapping;
mod reserve;
mod rig;
