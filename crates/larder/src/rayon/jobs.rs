//! Single jobs: `join`, `scope`, `spawn` and their relatives.

use std::ptr;

use rayon::{BroadcastContext, FnContext, ThreadPool, Yield};

use crate::track::Context;

/// Gives `wait` the thread's context, and runs it outside any.
fn hand_out<R>(wait: impl FnOnce(&Context) -> R) -> R {
    let context = Context::current();
    Context::NONE.run(|| wait(&context))
}

/// [`rayon::join`], with both jobs under the caller's category.
pub fn join<A, B, RA: Send, RB: Send>(a: A, b: B) -> (RA, RB)
where
    A: FnOnce() -> RA + Send,
    B: FnOnce() -> RB + Send,
{
    join_context(|_| a(), |_| b())
}

/// [`rayon::join_context`], with both jobs under the caller's category.
pub fn join_context<A, B, RA: Send, RB: Send>(a: A, b: B) -> (RA, RB)
where
    A: FnOnce(FnContext) -> RA + Send,
    B: FnOnce(FnContext) -> RB + Send,
{
    hand_out(|context| rayon::join_context(|it| context.run(|| a(it)), |it| context.run(|| b(it))))
}

/// [`ThreadPool::install`], with the job under the caller's category.
pub fn install<R: Send>(pool: &ThreadPool, job: impl FnOnce() -> R + Send) -> R {
    hand_out(|context| pool.install(|| context.run(job)))
}

/// [`rayon::broadcast`], under the caller's category.
pub fn broadcast<R: Send>(job: impl Fn(BroadcastContext<'_>) -> R + Sync) -> Vec<R> {
    let mut results = hand_out(|context| rayon::broadcast(|it| context.run(|| job(it))));
    // Rayon's vector has no category, and the caller may keep what it gets.
    let mut own = Vec::with_capacity(results.len());
    own.append(&mut results);
    own
}

/// [`rayon::spawn`], under the caller's category.
pub fn spawn(job: impl FnOnce() + Send + 'static) {
    let context = context_after_start();
    rayon::spawn(move || context.run(job));
}

/// [`rayon::spawn_fifo`], under the caller's category.
pub fn spawn_fifo(job: impl FnOnce() + Send + 'static) {
    let context = context_after_start();
    rayon::spawn_fifo(move || context.run(job));
}

/// [`rayon::spawn_broadcast`], under the caller's category.
pub fn spawn_broadcast(job: impl Fn(BroadcastContext<'_>) + Send + Sync + 'static) {
    let context = context_after_start();
    rayon::spawn_broadcast(move |it| context.run(|| job(it)));
}

/// The thread's context, for a call of rayon that is made inside it, as a spawn is for the sake of
/// its job's box. That call must not be the one that starts the global pool.
pub(super) fn context_after_start() -> Context {
    Context::NONE.run(rayon::current_num_threads);
    Context::current()
}

/// [`rayon::yield_now`]. The job that it runs does not get the caller's category.
pub fn yield_now() -> Option<Yield> {
    Context::NONE.run(rayon::yield_now)
}

/// [`rayon::yield_local`]. The job that it runs does not get the caller's category.
pub fn yield_local() -> Option<Yield> {
    Context::NONE.run(rayon::yield_local)
}

macro_rules! scopes {
    ($($type:ident, $spawn:ident, $scope:ident, $in_place:ident;)*) => {$(
        #[doc = concat!("A [`rayon::", stringify!($type), "`] whose jobs run under the category that spawned them.")]
        #[derive(Debug)]
        #[repr(transparent)]
        pub struct $type<'scope>(rayon::$type<'scope>);

        impl<'scope> $type<'scope> {
            fn of<'a>(scope: &'a rayon::$type<'scope>) -> &'a Self {
                // SAFETY: `Self` is a transparent wrapper of rayon's scope.
                unsafe { &*ptr::from_ref(scope).cast() }
            }

            /// Spawns a job that ends before the scope does.
            pub fn $spawn(&self, job: impl FnOnce(&Self) + Send + 'scope) {
                let context = Context::current();
                (self.0).$spawn(move |scope| context.run(|| job(Self::of(scope))));
            }

            /// Spawns a job on every worker.
            pub fn spawn_broadcast(&self, job: impl Fn(&Self, BroadcastContext<'_>) + Send + Sync + 'scope) {
                let context = Context::current();
                (self.0).spawn_broadcast(move |scope, it| context.run(|| job(Self::of(scope), it)));
            }
        }

        #[doc = concat!("[`rayon::", stringify!($scope), "()`], under the caller's category.")]
        pub fn $scope<'scope, R: Send>(body: impl FnOnce(&$type<'scope>) -> R + Send) -> R {
            hand_out(|context| rayon::$scope(|scope| context.run(|| body($type::of(scope)))))
        }

        #[doc = concat!("[`rayon::", stringify!($in_place), "`], under the caller's category.")]
        pub fn $in_place<'scope, R>(body: impl FnOnce(&$type<'scope>) -> R) -> R {
            hand_out(|context| rayon::$in_place(|scope| context.run(|| body($type::of(scope)))))
        }
    )*};
}

scopes! {
    Scope, spawn, scope, in_place_scope;
    ScopeFifo, spawn_fifo, scope_fifo, in_place_scope_fifo;
}
