//! Guarded frame memory: every frame gets new pages, and its reset takes away all access to them.

use std::alloc::Layout;
use std::{iter, mem, thread};

use larder_abi::tracker;
use larder_sys::access_fault::{self, Mapping};
use larder_sys::lock::Lock;
use larder_track::{Fault, FaultKind, Stack};

use crate::backing;
use crate::status::Outcome;
use crate::temporary::cursors::place;
use crate::temporary::threads;
use crate::temporary::totals::FRAME;

const RUN_BYTES: usize = 1 << 20;

/// The quarantine holds the last frame, and earlier ones within these bounds.
const MOST_BYTES: usize = if usize::BITS > 32 { 1 << 30 } else { 64 << 20 };
const MOST_BLOCKS: usize = 100_000;

/// Naming functions takes much more stack than a signal handler may have.
const REPORT_STACK_BYTES: usize = 8 << 20;

/// A list whose nodes are allocated beforehand, since a low-memory handler must not find the lock held.
struct List<T>(Option<Box<Node<T>>>);

struct Node<T> {
    value: T,
    rest: List<T>,
}

impl<T> List<T> {
    fn node(value: T) -> Outcome<Box<Node<T>>> {
        backing::boxed(Node {
            value,
            rest: List(None),
        })
    }

    fn push(&mut self, mut node: Box<Node<T>>) {
        node.rest.0 = self.0.take();
        self.0 = Some(node);
    }

    fn iter(&self) -> impl Iterator<Item = &T> {
        iter::successors(self.0.as_deref(), |node| node.rest.0.as_deref()).map(|node| &node.value)
    }

    fn split_off(&mut self, kept: usize) -> Self {
        let mut list = self;
        for _ in 0..kept {
            let Some(node) = &mut list.0 else {
                return List(None);
            };
            list = &mut node.rest;
        }
        List(list.0.take())
    }
}

impl<T> Drop for List<T> {
    fn drop(&mut self) {
        while let Some(mut node) = self.0.take() {
            self.0 = node.rest.0.take();
        }
    }
}

struct Block {
    address: usize,
    size: usize,
    allocated_at: Stack,
}

/// Pages of one frame, used from the end downwards.
struct Run {
    mapping: Mapping,
    top: usize,
    /// The lowest first.
    blocks: List<Block>,
    block_count: usize,
    reset_at: Option<Stack>,
}

/// The newest first: this frame's, and then those in quarantine.
pub(crate) struct Runs(List<Run>);

pub(crate) static PAGES: Lock<Runs> = Lock::new(Runs(List(None)));

fn with_runs<R>(work: impl FnOnce(&mut List<Run>) -> R) -> R {
    work(&mut threads::lock(&PAGES).0)
}

pub(crate) fn allocate(layout: Layout) -> Outcome<usize> {
    let (size, allocated_at) = (layout.size(), tracker().stack_here());
    let mut block = List::node(Block {
        address: 0,
        size,
        allocated_at,
    })?;
    let mut fresh = None;
    loop {
        let placed = with_runs(|runs| {
            if let Some(run) = fresh.take() {
                runs.push(run);
            }
            let open = runs
                .0
                .as_mut()
                .map(|node| &mut node.value)
                .filter(|run| run.reset_at.is_none());
            let Some((top, run)) = open.and_then(|run| {
                Some((place(layout, run.mapping.addresses().start, run.top)?, run))
            }) else {
                return Err(block);
            };
            (run.top, block.value.address) = (top, top);
            run.blocks.push(block);
            run.block_count += 1;
            Ok(top)
        });
        match placed {
            Ok(address) => return Ok(address),
            Err(unplaced) => (block, fresh) = (unplaced, Some(new_run(layout)?)),
        }
    }
}

fn new_run(layout: Layout) -> Outcome<Box<Node<Run>>> {
    let len = (layout.size() + (layout.align() - 1)).next_multiple_of(RUN_BYTES);
    let mapping = Mapping::new(len).ok_or_else(|| FRAME.refuse(len, "out of memory"))?;
    let run = List::node(Run {
        top: mapping.addresses().end,
        mapping,
        blocks: List(None),
        block_count: 0,
        reset_at: None,
    })?;
    FRAME.add_capacity(len);
    Ok(run)
}

/// Puts the frame's pages in quarantine, and returns how many bytes it used.
pub(crate) fn reset() -> usize {
    let is_open = |run: &Run| run.reset_at.is_none();
    let open = with_runs(|runs| runs.iter().take_while(|run| is_open(run)).count());
    if open == 0 {
        return 0;
    }
    access_fault::watch(explain);
    let (mut used, mut capacity) = (0, 0);
    let expired = with_runs(|runs| {
        let mut next = runs.0.as_deref_mut();
        while let Some(Node { value: run, rest }) = next.filter(|node| is_open(&node.value)) {
            run.mapping.forbid();
            run.reset_at = Some(tracker().stack_here());
            used += run.mapping.addresses().end - run.top;
            capacity += run.mapping.addresses().len();
            next = rest.0.as_deref_mut();
        }
        let (mut bytes, mut blocks) = (0, 0);
        let within_bounds = runs.iter().take_while(|run| {
            (bytes, blocks) = (
                bytes + run.mapping.addresses().len(),
                blocks + run.block_count,
            );
            bytes <= MOST_BYTES && blocks <= MOST_BLOCKS
        });
        let kept = within_bounds.count().max(open);
        runs.split_off(kept)
    });
    drop(expired);
    FRAME.remove_capacity(capacity);
    used
}

/// If an address is in quarantine, reports that and ends the process. It runs in a signal handler,
/// but only for the thread's own access, which Larder never makes with a lock held.
fn explain(address: usize) {
    let found = with_runs(|runs| {
        let mut next = runs.0.as_deref_mut();
        while let Some(Node { value: run, rest }) = next {
            if run.mapping.addresses().contains(&address) {
                return Some((
                    mem::replace(&mut run.blocks, List(None)),
                    run.reset_at.clone()?,
                ));
            }
            next = rest.0.as_deref_mut();
        }
        None
    });
    let Some((blocks, reset_at)) = found else {
        return;
    };
    let stack = tracker().stack_here();
    let report = || {
        let block = blocks
            .iter()
            .find(|block| address < block.address + block.size);
        tracker().report(&Fault {
            kind: FaultKind::StaleFrameMemory,
            address,
            size: block.map(|block| block.size),
            stack: stack.clone(),
            allocated_at: block.map(|block| block.allocated_at.clone()),
            freed_at: Some(reset_at.clone()),
            detail: None,
        });
    };
    thread::scope(|scope| {
        let reporter = thread::Builder::new().stack_size(REPORT_STACK_BYTES);
        // Windows handles a fault on the ordinary stack, and starts no thread under the loader's lock.
        if cfg!(windows) || reporter.spawn_scoped(scope, report).is_err() {
            report();
        }
    });
    access_fault::die();
}
