//! A thread that answers the panel's questions, so that drawing never waits.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver, Sender, TryRecvError};
use std::thread::{self, JoinHandle};

use larder::track;

thread_local! {
    /// `thread::current` would leave a block on a C program's main thread, which Valgrind reports.
    static IS_WORKER: Cell<bool> = const { Cell::new(false) };
}

/// The thread's end.
pub(crate) struct Desk<Question, Answer> {
    pub(crate) questions: Receiver<Question>,
    /// Each question gets exactly one.
    pub(crate) answers: Sender<Answer>,
    /// Set when the panel is dropped, so that long work can end early.
    pub(crate) is_closed: Arc<AtomicBool>,
}

/// The panel's end. Dropping it waits for the thread, whose code may be about to be unloaded.
pub(crate) struct Worker<Question, Answer> {
    questions: Option<Sender<Question>>,
    answers: Receiver<Answer>,
    is_closed: Arc<AtomicBool>,
    unanswered: usize,
    thread: Option<JoinHandle<()>>,
    failure: Option<String>,
}

impl<Question: Send + 'static, Answer: Send + 'static> Worker<Question, Answer> {
    pub(crate) fn start(name: &str, serve: fn(Desk<Question, Answer>)) -> Self {
        let ((ask, questions), (answers, hear)) = (mpsc::channel(), mpsc::channel());
        let is_closed = Arc::<AtomicBool>::default();
        let desk = Desk {
            questions,
            answers,
            is_closed: is_closed.clone(),
        };
        let started = (thread::Builder::new().name(name.into())).spawn(move || {
            IS_WORKER.set(true);
            // Or asking it would put the editor's thread aside for some milliseconds.
            #[cfg(target_os = "linux")]
            larder_sys::thread::stop_preempting();
            track::uncounted(|| serve(desk));
        });
        Self {
            questions: Some(ask),
            answers: hear,
            is_closed,
            unanswered: 0,
            failure: (started.as_ref().err())
                .map(|error| format!("The panel cannot start a thread: {error}")),
            thread: started.ok(),
        }
    }

    pub(crate) fn ask(&mut self, question: Question) {
        if self
            .questions
            .as_ref()
            .is_some_and(|it| it.send(question).is_ok())
        {
            self.unanswered += 1;
        }
    }

    pub(crate) fn answer(&mut self) -> Option<Answer> {
        match self.answers.try_recv() {
            Ok(answer) => {
                self.unanswered -= 1;
                Some(answer)
            }
            Err(TryRecvError::Empty) => None,
            Err(TryRecvError::Disconnected) => {
                self.unanswered = 0;
                (self.failure)
                    .get_or_insert_with(|| "One of the panel's threads has panicked".into());
                None
            }
        }
    }

    pub(crate) fn is_busy(&self) -> bool {
        self.unanswered > 0
    }

    /// Why it will never answer.
    pub(crate) fn failure(&self) -> Option<&str> {
        self.failure.as_deref()
    }
}

impl<Question, Answer> Drop for Worker<Question, Answer> {
    fn drop(&mut self) {
        self.is_closed.store(true, Relaxed);
        self.questions = None;
        // A signal handler that calls `exit` may be running on that very thread.
        if let Some(thread) = self.thread.take().filter(|_| !IS_WORKER.get()) {
            // A panic has been printed.
            let _ = thread.join();
        }
    }
}
