//! Defragmentation.

use std::sync::Arc;

use ash::vk::Handle;
use larder_vulkan::Usage::Upload;
use larder_vulkan::{Allocation, Error};

use crate::mock::{Card, Mock, buffer};
use crate::{KIB, assert_refused};

const SIZE: u64 = 128 * KIB;

/// Four chunks, each an eighth full.
fn scattered() -> (Mock, Vec<Allocation>) {
    let mock = Mock::new(Card::discrete());
    let all = Vec::from_iter((0..128).map(|_| mock.alloc(SIZE, Upload).unwrap().0));
    for group in all.chunks(8) {
        group[1..].iter().for_each(|&gone| mock.free(gone).unwrap());
    }
    assert_eq!(mock.objects(), 4);
    (mock, all.into_iter().step_by(8).collect())
}

#[test]
fn committed_moves_release_chunks() {
    let (mock, _) = scattered();
    let moves = mock.plan_moves(u64::MAX).unwrap();
    assert!(
        moves
            .iter()
            .all(|step| mock.placement(step.allocation) == Ok(step.from))
    );
    mock.commit_moves();
    assert!(
        moves
            .iter()
            .all(|step| mock.placement(step.allocation) == Ok(step.to))
    );
    mock.trim();
    assert_eq!((moves.len(), mock.objects()), (12, 1));
}

#[test]
fn old_places_last_until_the_copies_fence() {
    let (mock, _) = scattered();
    let source = mock.plan_moves(u64::MAX).unwrap()[0].from.memory().as_raw();
    mock.driver().memory(source).jobs = 1;
    mock.commit_moves_after(3);
    assert_eq!((mock.retire(2), mock.trim(), mock.objects()), (0, 0, 4));
    mock.driver().memory(source).jobs = 0;
    mock.retire(3);
    mock.trim();
    assert_eq!(mock.objects(), 1);
}

#[test]
fn new_places_last_until_the_copies_fence() {
    let (mock, live) = scattered();
    let step = mock.plan_moves(u64::MAX).unwrap()[0];
    let target = step.to.memory().as_raw();
    mock.driver().memory(target).jobs = 1;
    mock.commit_moves_after(3);
    for (index, allocation) in live.into_iter().enumerate() {
        match index % 2 {
            0 => mock.free(allocation).unwrap(),
            _ => mock.free_after(allocation, 1).unwrap(),
        }
    }
    assert_refused!(mock.free(step.allocation), Error::StaleHandle);
    mock.retire(2);
    // Twelve were moved, and each keeps both its places.
    assert_eq!((mock.trim(), mock.stats().used), (0, 24 * SIZE));
    mock.driver().memory(target).jobs = 0;
    assert_eq!(mock.retire(3), 12);
    mock.trim();
    assert_eq!(mock.objects(), 0);
}

#[test]
fn the_host_keeps_off_a_new_place_until_the_copies_fence() {
    let (mock, _) = scattered();
    let moved = mock.plan_moves(u64::MAX).unwrap()[0].allocation;
    mock.commit_moves_after(3);
    mock.retire(2);
    assert_refused!(mock.write(moved, 0, &[1]), Error::MovesPending);
    assert_refused!(mock.read(moved, 0, &mut [0]), Error::MovesPending);
    mock.retire(3);
    mock.write(moved, 0, &[1]).unwrap();
    mock.read(moved, 0, &mut [0]).unwrap();
}

#[test]
fn an_allocation_is_not_moved_while_it_is_being_bound() {
    let mock = Arc::new(Mock::new(Card::discrete()));
    let full = [(); 32].map(|()| mock.alloc(SIZE, Upload).unwrap().0);
    let other = Arc::clone(&mock);
    // What another thread may do, once the new allocation has opened a second chunk.
    mock.driver().before_bind = Some(Box::new(move || {
        other.free(full[0]).unwrap();
        other.set_movable(full[1], false).unwrap();
        assert_eq!(other.plan_moves(SIZE), Ok(Vec::new()));
    }));
    let (bound, _) = mock.add(buffer(SIZE, 4), Upload).unwrap();
    assert!(mock.driver().before_bind.is_none());
    assert_eq!(mock.plan_moves(SIZE).unwrap()[0].allocation, bound);
}

#[test]
fn cancelled_and_skipped_moves_leave_allocations_in_place() {
    let (mock, _) = scattered();
    let moves = mock.plan_moves(u64::MAX).unwrap();
    mock.cancel_moves();
    assert!(
        moves
            .iter()
            .all(|step| mock.placement(step.allocation) == Ok(step.from))
    );
    assert_eq!(mock.stats().used, 16 * SIZE);

    let skipped = mock.plan_moves(u64::MAX).unwrap()[0];
    mock.skip_move(skipped.allocation).unwrap();
    mock.write(skipped.allocation, 0, &[1]).unwrap();
    mock.commit_moves();
    assert_eq!(mock.placement(skipped.allocation), Ok(skipped.from));
}

#[test]
fn immovable_allocations_stay_and_the_budget_holds() {
    let (mock, live) = scattered();
    assert_eq!(mock.plan_moves(3 * SIZE + 1).unwrap().len(), 3);
    mock.cancel_moves();
    live.iter()
        .for_each(|&pinned| mock.set_movable(pinned, false).unwrap());
    assert_eq!(mock.plan_moves(u64::MAX), Ok(Vec::new()));
    assert_eq!(mock.plan_moves(u64::MAX), Ok(Vec::new()));
}

#[test]
fn a_plan_refuses_what_would_lose_contents() {
    let (mock, _) = scattered();
    let moving = mock.plan_moves(u64::MAX).unwrap()[0].allocation;
    assert_refused!(mock.plan_moves(u64::MAX), Error::MovesPending);
    assert_refused!(mock.write(moving, 0, &[1]), Error::MovesPending);
    assert_refused!(mock.set_movable(moving, false), Error::MovesPending);
    mock.read(moving, 0, &mut [0]).unwrap();
    mock.commit_moves();
    mock.write(moving, 0, &[1]).unwrap();
}
