//! Handles to frame and level data.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use larder::arena::ArenaErrorKind;
use larder::collections::CollectIn;
use larder::frame::{Contents, FrameArenas, FrameHistory, FrameRing};
use larder::pool::{HandlePool, PoolHandle};
use larder::{
    ArenaHandle, HandleError, Handles, LevelArena, OwnedScratch, SharedHandle, TaskScratch, Watch,
};
use larder_testkit::Rng;

use crate::*;

#[test]
fn arenas_pools_and_handles_can_be_resources() {
    fn resource<T: Send + Sync + 'static>() {}
    resource::<(FrameArenas, FrameHistory<2>, LevelArena, HandlePool<String>)>();
    resource::<(ArenaHandle<[u8]>, SharedHandle<str>, PoolHandle<String>)>();
    resource::<(OwnedScratch, TaskScratch)>();
}

/// A handle, and what it must give.
enum Kept {
    Value(ArenaHandle<u64>, u64),
    Slice(ArenaHandle<[u16]>, Vec<u16>),
    Text(SharedHandle<str>, String),
}

impl Kept {
    fn new<'a>(arena: impl Handles<'a>, rng: &mut Rng) -> Self {
        let (value, len) = (rng.next_u64(), rng.log_uniform(0..=3000));
        let item = |index: usize| (value as u16).wrapping_add(index as u16);
        // The filter hides the length, so that the list must grow.
        let items = || (0..len).filter(|_| true).map(item);
        let (truth, text) = (Vec::from_iter(items()), value.to_string());
        match rng.below(8) {
            0 => Self::Value(arena.store(value), value),
            1 => Self::Slice(arena.store_slice(&truth), truth),
            2 => Self::Slice(arena.store_slice_with(len, item), truth),
            3 => Self::Slice(arena.store_iter(items()), truth),
            4 => Self::Slice(items().collect_in(arena).into(), truth),
            5 => Self::Slice(items().try_collect_in(arena).unwrap().into(), truth),
            6 => Self::Text(arena.store_str(&text).share(), text),
            _ => Self::Text(arena.store_fmt(format_args!("{value}")).share(), text),
        }
    }

    /// Changes the data if it can, and says whether it then is right.
    fn exercise<'a>(&mut self, arena: impl Handles<'a>) -> Result<bool, HandleError> {
        match self {
            Self::Value(handle, truth) => {
                *arena.get_mut(handle)? ^= 1;
                *truth ^= 1;
                Ok(arena.get(handle)? == truth)
            }
            Self::Slice(handle, truth) => {
                let is_right = arena.get(handle)? == *truth;
                arena.get_mut(handle)?.reverse();
                truth.reverse();
                Ok(is_right)
            }
            Self::Text(handle, truth) => Ok(arena.get(handle)? == truth),
        }
    }
}

enum Owner {
    Frame(FrameArenas),
    History(Box<FrameHistory<3>>),
    Level(LevelArena),
}

macro_rules! with_arena {
    ($owner:expr, |$arena:ident| $work:expr) => {
        match $owner {
            Owner::Frame($arena) => $work,
            Owner::History(history) => {
                let $arena: &FrameHistory<3> = history;
                $work
            }
            Owner::Level($arena) => $work,
        }
    };
}

/// An arena, with a name that no other has had, and how often it has been reset.
struct Subject {
    owner: Owner,
    name: usize,
    resets: usize,
}

impl Subject {
    fn new(name: usize, rng: &mut Rng) -> Self {
        let owner = match rng.below(3) {
            0 => Owner::Frame(FrameArenas::new("Frame")),
            1 => Owner::History(FrameHistory::new(["Past"; 3].map(FrameArenas::new)).into()),
            _ => Owner::Level(LevelArena::new("Level")),
        };
        let resets = 0;
        Self {
            owner,
            name,
            resets,
        }
    }

    fn reset(&mut self, rng: &mut Rng) {
        self.resets += 1;
        match &mut self.owner {
            Owner::Frame(frame) if rng.one_in(8) => {
                frame.give_back_after(rng.pick(&[None, Some(0), Some(2)]));
                (frame.reserve(rng.below(3), rng.log_uniform(0..=20_000))).unwrap();
            }
            Owner::Frame(frame) => _ = frame.begin(),
            Owner::History(history) => _ = history.begin(),
            Owner::Level(level) => level.reset(),
        }
    }

    /// Whatever takes `&mut` access and must leave the handles good.
    fn disturb(&mut self) {
        match &mut self.owner {
            Owner::Frame(frame) => frame.check().unwrap(),
            Owner::History(history) => history.check().unwrap(),
            Owner::Level(level) => (level.trim(), level.check()).1.unwrap(),
        }
    }

    fn expected(&self, (name, resets): (usize, usize)) -> Result<bool, HandleError> {
        let lifetime = match self.owner {
            Owner::History(_) => 3,
            _ => 1,
        };
        match (name == self.name, self.resets < resets + lifetime) {
            (false, _) => Err(HandleError::Foreign),
            (true, false) => Err(HandleError::Stale),
            (true, true) => Ok(true),
        }
    }
}

#[test]
fn every_handle_gives_its_data_or_the_right_error_while_arenas_move_end_and_are_replaced() {
    let (rng, mut kept) = (&mut Rng::for_test(22), VecDeque::new());
    let mut subjects = Vec::from_iter((0..3).map(|name| Subject::new(name, rng)));
    let mut answers = [0; 3];
    for step in 3..4000 {
        let subject = &mut subjects[rng.below(3)];
        let origin = (subject.name, subject.resets);
        let make = |rng: &mut Rng| with_arena!(&subject.owner, |arena| Kept::new(arena, rng));
        match rng.below(64) {
            0 => *subject = Subject::new(step, rng),
            1..3 => kept.push_front((on_a_thread(|| make(rng)), origin)),
            3..6 => subject.disturb(),
            6..9 => rng.shuffle(&mut subjects),
            9..16 => subject.reset(rng),
            16..36 => kept.push_front((make(rng), origin)),
            _ => {
                for (handle, origin) in &mut kept {
                    let answer = with_arena!(&subject.owner, |arena| handle.exercise(arena));
                    assert_eq!(answer, subject.expected(*origin));
                    answers[answer.map_or_else(|error| error as usize, |_| 2)] += 1;
                }
            }
        }
        kept.truncate(24);
    }
    assert!(answers.iter().all(|&count| count > 500), "{answers:?}");
}

#[test]
fn a_default_handle_is_unset() {
    let history = FrameHistory::new(["Past"; 2].map(FrameArenas::new));
    let errors = [
        history.get(&ArenaHandle::<u8>::default()).err(),
        (history.current().get(&SharedHandle::<[u8]>::default())).err(),
        (LevelArena::new("Level").get_mut(&mut ArenaHandle::<str>::default())).err(),
    ];
    assert_eq!(errors, [Some(HandleError::Unset); 3]);
}

#[test]
fn a_vectors_handle_is_that_of_its_own_frame_and_gives_spare_capacity_back() {
    let [mut ours, other] = ["Ours", "Other"].map(FrameArenas::new);
    for _ in 0..2 {
        let mut list = ours.current().local().vec();
        list.reserve(500);
        list.extend([1u32, 2, 3]);
        let start = list.as_ptr();
        let handle = ArenaHandle::from(list);
        assert_eq!(ours.get(&handle).unwrap().as_ptr(), start);
        assert_eq!(&raw const *ours.alloc(4u32), start.wrapping_add(3));
        assert_eq!(other.get(&handle), Err(HandleError::Foreign));
        ours.begin();
    }
}

#[test]
fn handles_nest_and_may_name_empty_aligned_and_atomic_values() {
    #[repr(align(8192))]
    struct Page(u8);

    let frame = FrameArenas::new("Shapes");
    let rows = frame.store_slice_with(4, |len| frame.store_iter((0..len).map(|_| ())));
    let rows = frame.get(&rows).unwrap().iter();
    assert!(rows.map(|row| frame.get(row).unwrap().len()).eq(0..4));
    let page = frame.store(Page(7));
    let page = frame.get(&page).unwrap();
    assert_eq!((page.0, (&raw const *page).addr() % 8192), (7, 0));

    let count = frame.store(AtomicUsize::new(0)).share();
    workers(4).broadcast(|_| frame.get(&count).unwrap().fetch_add(1, Relaxed));
    assert_eq!(frame.get(&count).unwrap().load(Relaxed), 4);
}

#[test]
fn a_rings_handle_is_good_only_in_its_own_turn_of_its_own_frame() {
    struct Draws;
    impl Contents for Draws {
        type Of<'f> = SharedHandle<[u8]>;
    }

    let ring = FrameRing::<Draws>::new(["Render"; 2].map(FrameArenas::new));
    let begin = |it| ring.begin(|frame| frame.store_slice(&[it]).share());
    let (first, second) = (begin(1), begin(2));
    let handle = first.with(|handle| *handle);
    assert_eq!(on_a_thread(|| first.frame().get(&handle)), Ok(&[1][..]));
    assert_eq!(second.frame().get(&handle), Err(HandleError::Foreign));
    drop(first);
    assert_eq!(begin(3).frame().get(&handle), Err(HandleError::Stale));
}

#[test]
fn many_threads_fill_a_level_at_once_under_its_own_category() {
    tracked(|| {
        let (mut level, workers) = (LevelArena::new("Level").with_limit(MIB), workers(4));
        let all = workers.broadcast(|worker| {
            larder::scope!("Spawn");
            let list = |len| (0..len).filter(|_| true).map(|_| worker.index() as u8);
            Vec::from_iter((0..200).map(|len| level.store_iter(list(len))))
        });
        for (worker, lists) in all.iter().enumerate() {
            for (len, list) in lists.iter().enumerate() {
                assert_eq!(level.get(list).unwrap(), vec![worker as u8; len]);
            }
        }
        let error = level.try_store_slice_with(MIB, |_| 0u8).unwrap_err();
        assert_eq!(error.kind(), ArenaErrorKind::LimitReached);
        level.check().unwrap();

        let (stats, category) = (level.stats(), Category::named("Level"));
        assert!(stats.used >= 4 * 19_900 && stats.failures == 1);
        assert!(category.stats().live_bytes >= stats.capacity);
        assert_eq!(level.blocks().last().unwrap().0.end, stats.capacity);
        level.reset();
        assert_eq!(level.trim() as u64, stats.capacity);
        assert_eq!(category.stats().live_bytes, 0);
    });
}

#[test]
fn collecting_reports_a_refusal_and_drops_what_it_had() {
    let (level, item) = (
        LevelArena::new("Small").with_limit(KIB),
        std::rc::Rc::new(()),
    );
    let items = |len| std::iter::repeat_n(&item, len).cloned();
    assert!(items(KIB).try_collect_in(&level).is_err());
    assert!(items(KIB).filter(|_| true).try_collect_in(&level).is_err());
    assert_eq!(items(10).try_collect_in(&level).unwrap().len(), 10);
    assert_eq!(std::rc::Rc::strong_count(&item), 1);
}
