//! A file as a stream's device. Each read or write is done on the pool, one at a time.

use std::fs;
use std::io::{self, Read, Write};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncWrite, ReadBuf};

use crate::io::blocking;

/// The most that one write takes.
const WRITE_SIZE: usize = 64 << 10;

type Work<T> = Option<Pin<Box<dyn Future<Output = io::Result<T>> + Send>>>;

pub(in crate::io) struct File {
    file: Arc<fs::File>,
    pub is_writable: bool,
    /// It outlasts a task that is cancelled, so that the next read has its bytes.
    reading: Work<Vec<u8>>,
    writing: Work<()>,
}

impl File {
    pub fn new(file: fs::File, is_writable: bool) -> Self {
        Self { file: Arc::new(file), is_writable, reading: None, writing: None }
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
            Box::pin(blocking::run(move || {
                let count = (&*file).read(&mut bytes)?;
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
        self.writing = Some(Box::pin(blocking::run(move || (&*file).write_all(&bytes))));
        Poll::Ready(Ok(count))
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
