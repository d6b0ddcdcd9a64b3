//! A file as a stream's device. Each read or write is done on the pool, one at a time.

use std::fs;
use std::io::{self, Read, Write};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::task::{Context, Poll, Waker, ready};

use tokio::io::{AsyncWrite, ReadBuf};

use crate::io::blocking;
use crate::io::interest::Interest;
use crate::io::special_file::SpecialFile;

/// The most that one write takes.
const WRITE_SIZE: usize = 64 << 10;

type Work<T> = Option<Pin<Box<dyn Future<Output = io::Result<T>> + Send>>>;

pub(in crate::io) struct File {
    file: Arc<fs::File>,
    pub is_writable: bool,
    /// It outlasts a task that is cancelled, so that the next read has its bytes.
    reading: Work<Vec<u8>>,
    writing: Work<()>,
    /// For a special file, whose work ends when the stream does.
    interest: Option<Arc<Interest>>,
    /// Whether a write to a regular file has been handed to the pool, and has not ended.
    pub is_being_written: Arc<AtomicBool>,
}

impl Drop for File {
    fn drop(&mut self) {
        self.interest.iter().for_each(|interest| _ = interest.give_up());
    }
}

/// A write to a regular file. Dropping it wakes the tasks that cannot end before it has.
struct WriteInProgress(Arc<AtomicBool>, Waker);

impl Drop for WriteInProgress {
    fn drop(&mut self) {
        self.0.store(false, SeqCst);
        self.1.wake_by_ref();
    }
}

impl File {
    pub fn new(file: fs::File, is_writable: bool, is_special: bool) -> Self {
        Self {
            file: Arc::new(file),
            is_writable,
            reading: None,
            writing: None,
            interest: is_special.then(Arc::default),
            is_being_written: Arc::default(),
        }
    }

    /// Closes it, which may tell that a write was lost. Work that is still on the pool closes it later.
    pub fn close(self) -> io::Result<()> {
        let file = self.file.clone();
        drop(self);
        Arc::into_inner(file).map_or(Ok(()), ciranda_stdlib::close_file)
    }

    pub fn is_busy(&self) -> bool {
        self.reading.is_some() || self.writing.is_some()
    }

    pub fn duplicate(&self) -> io::Result<fs::File> {
        self.file.try_clone()
    }

    /// `into` must have the same room at each call.
    pub fn poll_read(&mut self, context: &mut Context, into: &mut ReadBuf) -> Poll<io::Result<()>> {
        let reading = self.reading.get_or_insert_with(|| {
            let (file, mut bytes) = (self.file.clone(), vec![0; into.remaining()]);
            let interest = self.interest.clone();
            Box::pin(blocking::run(move || {
                let count = match &interest {
                    Some(interest) => SpecialFile { file: &file, interest }.read(&mut bytes)?,
                    None => (&*file).read(&mut bytes)?,
                };
                bytes.truncate(count);
                Ok(bytes)
            }))
        });
        let bytes = ready!(reading.as_mut().poll(context));
        self.reading = None;
        Poll::Ready(bytes.map(|bytes| into.put_slice(&bytes)))
    }
}

impl AsyncWrite for File {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        ready!(self.as_mut().poll_flush(context))?;
        let (file, bytes) = (self.file.clone(), bytes[..bytes.len().min(WRITE_SIZE)].to_vec());
        let count = bytes.len();
        self.writing = Some(match self.interest.clone() {
            Some(interest) => Box::pin(blocking::run(move || {
                SpecialFile { file: &file, interest: &interest }.write_all(&bytes)
            })),
            None => {
                self.is_being_written.store(true, SeqCst);
                let write = WriteInProgress(self.is_being_written.clone(), context.waker().clone());
                Box::pin(blocking::run(move || {
                    let _write = write;
                    (&*file).write_all(&bytes)
                }))
            }
        });
        // The first poll hands the work to the pool.
        match self.poll_flush(context) {
            Poll::Ready(Err(error)) => Poll::Ready(Err(error)),
            _ => Poll::Ready(Ok(count)),
        }
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        let Some(writing) = &mut self.writing else { return Poll::Ready(Ok(())) };
        let outcome = ready!(writing.as_mut().poll(context));
        self.writing = None;
        Poll::Ready(outcome)
    }

    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        self.poll_flush(context)
    }
}
