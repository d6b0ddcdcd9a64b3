//! The jobs of one `spawn` or `map`, and where their results meet.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};
use std::task::Waker;

use parking_lot::Mutex;

use super::settings::Settings;
use crate::copy::Message;

pub(super) enum Failure {
    Cancelled,
    /// Something went wrong round the script.
    Text(String),
    Raised {
        value: Message,
        traceback: String,
    },
}

/// The results of each job, or the first failure.
pub(super) type Outcome = Result<Vec<Message>, Failure>;

struct Progress {
    results: Vec<Option<Message>>,
    failure: Option<Failure>,
    unfinished: usize,
}

pub(super) struct Batch {
    pub settings: Settings,
    /// The places of its jobs in the pool's queue.
    pub arrivals: OnceLock<Range<u64>>,
    progress: Mutex<Progress>,
    is_cancelled: AtomicBool,
    /// Of the task that stands for the batch.
    pub waker: Waker,
}

impl Batch {
    pub fn new(jobs: usize, waker: Waker, settings: Settings) -> Arc<Self> {
        let results = (0..jobs).map(|_| None).collect();
        let progress = Mutex::new(Progress { results, failure: None, unfinished: jobs });
        Arc::new(Self {
            settings,
            arrivals: OnceLock::new(),
            progress,
            is_cancelled: AtomicBool::new(false),
            waker,
        })
    }

    /// Records a failure, unless there has been one.
    pub fn fail(&self, failure: Failure) {
        self.progress.lock().failure.get_or_insert(failure);
        self.waker.wake_by_ref();
    }

    pub fn has_failed(&self) -> bool {
        self.progress.lock().failure.is_some()
    }

    /// Returns whether there are jobs to stop, which nobody has asked for before.
    pub fn mark_cancelled(&self) -> bool {
        self.progress.lock().unfinished > 0 && !self.is_cancelled.swap(true, SeqCst)
    }

    pub fn is_cancelled(&self) -> bool {
        self.is_cancelled.load(SeqCst)
    }

    /// The outcome, once every job has ended.
    pub fn take_outcome(&self) -> Option<Outcome> {
        let progress = &mut *self.progress.lock();
        (progress.unfinished == 0).then(|| match progress.failure.take() {
            Some(failure) => Err(failure),
            None => Ok(progress.results.drain(..).flatten().collect()),
        })
    }
}

/// A job's promise to its batch. However the job ends, dropping this tells the batch.
pub(super) struct Promise {
    pub batch: Arc<Batch>,
    index: usize,
}

impl Promise {
    pub fn new(batch: &Arc<Batch>, index: usize) -> Self {
        Self { batch: batch.clone(), index }
    }

    pub fn keep(self, outcome: Result<Message, Failure>) {
        match outcome {
            Ok(results) => self.batch.progress.lock().results[self.index] = Some(results),
            Err(failure) => self.batch.fail(failure),
        }
    }
}

impl Drop for Promise {
    fn drop(&mut self) {
        let mut progress = self.batch.progress.lock();
        progress.unfinished -= 1;
        if progress.results[self.index].is_none() {
            progress
                .failure
                .get_or_insert_with(|| Failure::Text("the worker has stopped".to_owned()));
        }
        if progress.unfinished == 0 || progress.failure.is_some() {
            self.batch.waker.wake_by_ref();
        }
    }
}
