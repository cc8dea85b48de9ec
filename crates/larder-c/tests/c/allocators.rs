//! The region, the fixed-size pool, the range allocator and the zone.

use crate::support::passes;

#[test]
fn the_region_matches_its_shadow() {
    passes("region.c");
}

#[test]
fn ranges_match_their_shadow() {
    passes("ranges.c");
}

#[test]
fn the_zone_and_its_owners_match_their_shadow() {
    passes("zone.c");
}

#[test]
fn the_fixed_pool_matches_its_shadow() {
    passes("fixed_pool.c");
}

#[test]
fn ranges_and_zone_blocks_end_with_their_owners() {
    passes("owners.cpp");
}
