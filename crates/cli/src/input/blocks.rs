//! Cuts a file's text into blocks of whole lines, on a thread of its own so that reading and
//! decompressing go on beside parsing. The cuts depend on the text alone, not on its timing.

use std::io::{self, Read};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, mpsc};
use std::{mem, thread};

use encoding_rs::Encoding;
use ngram_store::Schema;

use super::lines;
use super::source::{Reader, Source};
use crate::sort::Next;
use crate::{Error, Result, Watch};

pub struct Block {
    pub text: Vec<u8>,
    /// Whether the last line goes on in the next block. It is then too long to be kept whole.
    pub unfinished: bool,
}

pub struct Blocks {
    pub name: String,
    pub encoding: &'static Encoding,
    pub is_pipe: bool,
    pub csv_export: Option<Schema>,
    receiver: mpsc::Receiver<io::Result<Option<Block>>>,
    bytes_read: Arc<AtomicU64>,
    /// Takes back the memory of blocks that have been read, since fresh pages cost as much again.
    pub spare: mpsc::Sender<Vec<u8>>,
    ended: bool,
    peeked: Option<Block>,
    /// Set by readers that refuse a line which is too long to be kept whole. They see its start,
    /// and the rest of it is left out.
    pub drops_cut_lines: bool,
    /// Whether the last block that was given out ended inside a line.
    in_long_line: bool,
}

impl Blocks {
    /// No line of up to `whole_line_bytes` is cut in two.
    pub fn new(
        source: Source,
        encoding: Option<&'static Encoding>,
        block_bytes: usize,
        whole_line_bytes: usize,
    ) -> Self {
        let (name, bytes_read) = (source.name.clone(), Arc::clone(&source.bytes_read));
        let (is_pipe, csv_export) = (source.is_pipe, source.csv_export);
        let (reader, encoding) = source.decode(encoding);
        let (sender, receiver) = mpsc::sync_channel(1);
        let (spare, spares) = mpsc::channel();
        // Never joined: it may be stuck in a read when a bad line ends the job.
        thread::spawn(move || {
            let result = cut(reader, block_bytes, whole_line_bytes, spares, |block| {
                sender.send(Ok(Some(block))).is_ok()
            });
            sender.send(result.map(|()| None)).is_ok()
        });
        Self {
            name,
            encoding,
            is_pipe,
            csv_export,
            receiver,
            bytes_read,
            spare,
            ended: false,
            peeked: None,
            drops_cut_lines: false,
            in_long_line: false,
        }
    }

    /// Waits for the next block and shows its text, which is empty at the end of the file.
    pub fn peek(&mut self, watch: Watch) -> Result<&[u8]> {
        self.peeked = self.wait(watch)?;
        Ok(self.peeked.as_ref().map_or(&[], |block| &block.text))
    }

    /// Makes a block the next one again.
    pub fn put_back(&mut self, block: Block) {
        self.peeked = Some(block);
    }

    /// Waits for the next block, however long it takes.
    pub fn wait(&mut self, watch: Watch) -> Result<Option<Block>> {
        loop {
            match self.next(watch)? {
                Next::Ready(block) => return Ok(Some(block)),
                Next::Idle => {}
                Next::End => return Ok(None),
            }
        }
    }

    /// The next block, if it comes within a moment.
    pub fn next(&mut self, watch: Watch) -> Result<Next<Block>> {
        if let Some(block) = self.peeked.take() {
            return Ok(Next::Ready(block));
        }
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
            Some(Ok(None)) => Ok(Next::End),
            Some(Ok(Some(mut block))) => {
                if mem::replace(&mut self.in_long_line, block.unfinished) && self.drops_cut_lines {
                    block.text.drain(..lines::end(&block.text, 0));
                }
                Ok(Next::Ready(block))
            }
            Some(Err(cause)) => Err(Error::file(&self.name, cause)),
        }
    }
}

fn cut(
    mut reader: Reader,
    block_bytes: usize,
    whole_line_bytes: usize,
    spares: mpsc::Receiver<Vec<u8>>,
    mut send: impl FnMut(Block) -> bool,
) -> io::Result<()> {
    let mut left_over = Vec::new();
    loop {
        let mut text: Vec<u8> = mem::take(&mut left_over);
        // A line that outgrows a block doubles it, so that it is searched only a few times.
        let size = block_bytes.max((2 * text.len()).min(whole_line_bytes + block_bytes));
        text.reserve_exact(size - text.len());
        let room = (size - text.len()) as u64;
        reader.by_ref().take(room).read_to_end(&mut text)?;
        let is_last = text.len() < size;
        let mut unfinished = false;
        if !is_last {
            // A CR at the very end may be half of a CRLF.
            let usable = text.strip_suffix(b"\r").unwrap_or(&text);
            let last_line = lines::last_start(usable);
            unfinished = usable.len() - last_line > whole_line_bytes;
            if last_line == 0 && !unfinished {
                left_over = text;
                continue;
            }
            let end = if unfinished { usable.len() } else { last_line };
            left_over = spares.try_recv().unwrap_or_default();
            left_over.clear();
            left_over.extend(text.drain(end..));
        }
        if !send(Block { text, unfinished }) || is_last {
            return Ok(());
        }
    }
}
