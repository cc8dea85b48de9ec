//! The region, the range allocator and the zone.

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
