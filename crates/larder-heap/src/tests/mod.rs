//! The heap on a mock system. Each test has a heap of its own, which is leaked.

mod ageing;
mod bounds;
mod corruption;
mod counting;
mod exhaustion;
mod growing;
mod large;
mod moving;
mod owners;
mod random;
mod reclaiming;
mod releasing;
mod reserve;
mod rig;
