//! Cuts a file's text into blocks of whole lines, on a thread of its own so that reading and
//! decompressing go on beside parsing. The cuts depend on the text alone, not on its timing.

use std::io::{self, Read};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;

use encoding_rs::Encoding;

use super::lines::{self, MAX_LINE_BYTES};
use super::source::{Reader, Source};
use crate::sort::Next;
use crate::{Error, Result, Watch};

pub struct Block {
    pub text: Vec<u8>,
    /// Whether the last line goes on in the next block. It is then past [`MAX_LINE_BYTES`].
    pub unfinished: bool,
}

pub struct Blocks {
    pub name: String,
    pub encoding: &'static Encoding,
    receiver: mpsc::Receiver<io::Result<Option<Block>>>,
    bytes_read: Arc<AtomicU64>,
    ended: bool,
}

impl Blocks {
    pub fn new(source: Source, encoding: Option<&'static Encoding>, block_bytes: usize) -> Self {
        let (name, bytes_read) = (source.name.clone(), Arc::clone(&source.bytes_read));
        let (reader, encoding) = source.decode(encoding);
        let (sender, receiver) = mpsc::sync_channel(1);
        // Never joined: it may be stuck in a read when a bad line ends the job.
        thread::spawn(move || {
            let result = cut(reader, block_bytes, |block| {
                sender.send(Ok(Some(block))).is_ok()
            });
            sender.send(result.map(|()| None)).is_ok()
        });
        Self {
            name,
            encoding,
            receiver,
            bytes_read,
            ended: false,
        }
    }

    pub fn next(&mut self, watch: Watch) -> Result<Next<Block>> {
        if self.ended {
            return Ok(Next::End);
        }
        let message = watch.receive(&self.receiver)?;
        (watch.progress)(self.bytes_read.swap(0, Ordering::Relaxed));
        // The signal that cancels a job may also have ended the program that was feeding it.
        watch.check()?;
        self.ended = matches!(message, Some(Ok(None) | Err(_)));
        match message {
            None => Ok(Next::Idle),
            Some(Ok(block)) => Ok(block.map_or(Next::End, Next::Ready)),
            Some(Err(cause)) => Err(Error::file(&self.name, cause)),
        }
    }
}

fn cut(mut reader: Reader, size: usize, mut send: impl FnMut(Block) -> bool) -> io::Result<()> {
    let mut left_over = Vec::new();
    loop {
        let mut text = Vec::with_capacity(size);
        text.append(&mut left_over);
        let room = (size - text.len()) as u64;
        reader.by_ref().take(room).read_to_end(&mut text)?;
        let is_last = text.len() < size;
        let mut unfinished = false;
        if !is_last {
            // A CR at the very end may be half of a CRLF.
            let usable = text.strip_suffix(b"\r").unwrap_or(&text);
            let last_line = lines::last_start(usable);
            unfinished = usable.len() - last_line > MAX_LINE_BYTES;
            left_over = text.split_off(if unfinished { usable.len() } else { last_line });
        }
        if !send(Block { text, unfinished }) || is_last {
            return Ok(());
        }
    }
}
