//! Device memory from C and C++, on a real driver, where any validation message is a failure.

use crate::support::passes;

#[test]
#[ignore = "needs Vulkan's headers, a driver and the validation layer"]
fn c_allocates_maps_and_refuses() {
    passes("vulkan/api.c");
}

#[test]
#[ignore = "needs Vulkan's headers, a driver and the validation layer"]
fn cpp_owners_survive_defragmentation_and_leave_nothing() {
    passes("vulkan/owners.cpp");
}
