//! The heap on a mock system. Each test has a heap of its own, which is leaked.

mod ageing;
mod claims;
mod corruption;
mod exhaustion;
mod random;
mod releasing;
mod remapping;
mod reserve;
mod rig;
