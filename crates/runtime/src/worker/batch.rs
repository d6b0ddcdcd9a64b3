//! The jobs of one `spawn` or `map`, and where their results meet.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, OnceLock};
use std::task::Waker;

use ciranda_scheduler::{Inbox, TaskKey};
use parking_lot::Mutex;

use super::settings::Settings;
use crate::channel::message::Message;

pub(super) enum Failure {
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
    /// The jobs that are tasks in a worker now, by their index.
    running: BTreeMap<usize, (Arc<Inbox>, TaskKey)>,
    is_cancelled: bool,
}

pub(super) struct Batch {
    pub settings: Settings,
    /// The places of its jobs in the pool's queue.
    pub arrivals: OnceLock<Range<u64>>,
    progress: Mutex<Progress>,
    /// Of the task that stands for the batch.
    waker: Waker,
}

impl Batch {
    pub fn new(jobs: usize, waker: Waker, settings: Settings) -> Arc<Self> {
        let results = (0..jobs).map(|_| None).collect();
        let progress = Mutex::new(Progress {
            results,
            failure: None,
            unfinished: jobs,
            running: BTreeMap::new(),
            is_cancelled: false,
        });
        Arc::new(Self { settings, arrivals: OnceLock::new(), progress, waker })
    }

    /// Records a failure, unless there has been one.
    pub fn fail(&self, failure: Failure) {
        self.progress.lock().failure.get_or_insert(failure);
        self.waker.wake_by_ref();
    }

    pub fn has_failed(&self) -> bool {
        self.progress.lock().failure.is_some()
    }

    /// Stops the jobs that have started. Returns false if there is nothing new to stop.
    pub fn cancel(&self) -> bool {
        let mut progress = self.progress.lock();
        if progress.unfinished == 0 || std::mem::replace(&mut progress.is_cancelled, true) {
            return false;
        }
        progress.running.values().for_each(|(inbox, task)| inbox.cancel_family(*task));
        true
    }

    pub fn is_cancelled(&self) -> bool {
        self.progress.lock().is_cancelled
    }

    pub fn has_ended(&self) -> bool {
        self.progress.lock().unfinished == 0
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

/// Where a job's result goes. However the job ends, dropping this tells the batch.
pub(super) struct JobResult {
    pub batch: Arc<Batch>,
    index: usize,
}

impl JobResult {
    pub fn new(batch: &Arc<Batch>, index: usize) -> Self {
        Self { batch: batch.clone(), index }
    }

    /// Says where the job runs, so that cancelling the batch can reach it.
    pub fn started(&self, inbox: &Arc<Inbox>, task: TaskKey) {
        let mut progress = self.batch.progress.lock();
        if progress.is_cancelled {
            inbox.cancel_family(task);
        }
        progress.running.insert(self.index, (inbox.clone(), task));
    }

    pub fn set(self, outcome: Result<Message, Failure>) {
        match outcome {
            Ok(results) => self.batch.progress.lock().results[self.index] = Some(results),
            Err(failure) => self.batch.fail(failure),
        }
    }
}

impl Drop for JobResult {
    fn drop(&mut self) {
        let mut progress = self.batch.progress.lock();
        progress.unfinished -= 1;
        progress.running.remove(&self.index);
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
