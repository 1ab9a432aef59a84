//! One file or standard input, as a stream of UTF-8: opened, decompressed and decoded.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::os::{fd::AsFd, unix::fs::FileTypeExt};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8};
use flate2::bufread::GzDecoder;
use ngram_store::Schema;

use super::lines::{self, SAMPLE_BYTES};
use crate::export::{ArchiveReader, csv};
use crate::signature::{ARCHIVE_MAGIC, Wrapping, arpa_line};
use crate::{Error, Result};

pub type Reader = Box<dyn Read + Send>;

/// Enough to hold any signature, and an export's first line.
const HEAD_BYTES: usize = 512;
const READ_BYTES: usize = 128 * 1024;
/// Never part of UTF-8, so the line that gets it is refused like any other that does not decode.
const UNDECODABLE: u8 = 0xff;

pub fn is_stdin(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// How messages name a file.
pub fn name(path: &Path) -> String {
    if is_stdin(path) {
        return "standard input".to_owned();
    }
    path.display().to_string().replace(char::is_control, "?")
}

/// An open, decompressed file.
pub struct Source {
    pub name: String,
    /// Bytes taken from the file itself, before decompression.
    pub bytes_read: Arc<AtomicU64>,
    pub is_pipe: bool,
    /// What its header says, if it is a CSV file that `ngram export` wrote.
    pub csv_export: Option<Schema>,
    head: Vec<u8>,
    rest: Reader,
}

impl Source {
    pub fn open(path: &Path) -> Result<Self> {
        Self::try_open(path).map_err(|cause| Error::file(&name(path), cause))
    }

    fn try_open(path: &Path) -> io::Result<Self> {
        let file = match is_stdin(path) {
            true => File::from(io::stdin().as_fd().try_clone_to_owned()?),
            false => File::open(path)?,
        };
        let kind = file.metadata()?.file_type();
        let bytes_read = Arc::default();
        let mut rest: Reader = Box::new(Counted(file, Arc::clone(&bytes_read)));
        // Twice, since downloads often compress a compressed file again.
        for _ in 0..=2 {
            let mut head = Vec::new();
            rest.by_ref()
                .take(HEAD_BYTES as u64)
                .read_to_end(&mut head)?;
            rest = match Wrapping::of(&head) {
                Some(Wrapping::Gzip) => {
                    let bytes =
                        BufReader::with_capacity(READ_BYTES, rejoin(head, HEAD_BYTES, rest));
                    Box::new(Archive(GzipMembers(Some(GzDecoder::new(bytes))), "gzip"))
                }
                Some(Wrapping::Zstd) => {
                    let mut decoder = zstd::Decoder::new(rejoin(head, HEAD_BYTES, rest))?;
                    // As much as `zstd --long` can ask for.
                    decoder.window_log_max(31)?;
                    Box::new(Archive(decoder, "zstd"))
                }
                Some(Wrapping::Unsupported(what)) => {
                    return Err(io::Error::other(format!("this is {what}")));
                }
                None => {
                    return Ok(Self {
                        name: name(path),
                        bytes_read,
                        is_pipe: kind.is_fifo() || kind.is_socket(),
                        csv_export: csv::declaration(&head),
                        head,
                        rest,
                    });
                }
            };
        }
        Err(io::Error::other("it is compressed more than twice over"))
    }

    /// The first few hundred bytes, good enough to read ASCII from.
    pub fn head(&self) -> String {
        UTF_8.decode(&self.head).0.into_owned()
    }

    /// Whether it is an ARPA model. Long comments may come before the header, so this reads on.
    pub fn is_arpa(&mut self) -> io::Result<bool> {
        let mut start = self.head.clone();
        if start.len() == HEAD_BYTES {
            (self.rest.by_ref().take(SAMPLE_BYTES as u64)).read_to_end(&mut start)?;
            let rest = std::mem::replace(&mut self.rest, Box::new(io::empty()));
            self.rest = rejoin(start[HEAD_BYTES..].to_vec(), SAMPLE_BYTES, rest);
        }
        Ok(arpa_line(lines::sample(UTF_8.decode(&start).0.as_bytes())).is_some())
    }

    pub fn is_archive(&self) -> bool {
        self.head.starts_with(ARCHIVE_MAGIC)
    }

    pub fn into_archive(self) -> Result<ArchiveReader> {
        ArchiveReader::new(
            self.name,
            rejoin(self.head, HEAD_BYTES, self.rest),
            self.bytes_read,
        )
    }

    /// The bytes after any byte order mark, that mark, and the encoding: the mark's, else the one given.
    pub fn undecoded(
        mut self,
        given: Option<&'static Encoding>,
    ) -> (Reader, Vec<u8>, &'static Encoding) {
        let (encoding, mark) = Encoding::for_bom(&self.head).unwrap_or((given.unwrap_or(UTF_8), 0));
        (
            rejoin(self.head.split_off(mark), HEAD_BYTES - mark, self.rest),
            self.head,
            encoding,
        )
    }

    /// The text, and the encoding that it had. Whoever reads it checks that it is UTF-8, since only
    /// they know the line.
    pub fn decode(self, given: Option<&'static Encoding>) -> (Reader, &'static Encoding) {
        let (bytes, _, encoding) = self.undecoded(given);
        if encoding == UTF_8 {
            return (bytes, encoding);
        }
        let decoded = Decoded {
            bytes: BufReader::with_capacity(READ_BYTES, bytes),
            decoder: Some(encoding.new_decoder_without_bom_handling()),
            text: io::Cursor::default(),
        };
        (Box::new(decoded), encoding)
    }
}

/// `head` is the answer to a read of `asked` bytes.
fn rejoin(head: Vec<u8>, asked: usize, rest: Reader) -> Reader {
    // A terminal that has given its end of input would wait for more if asked again.
    match head.len() < asked {
        true => Box::new(io::Cursor::new(head)),
        false => Box::new(io::Cursor::new(head).chain(rest)),
    }
}

struct Counted(File, Arc<AtomicU64>);

impl Read for Counted {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let len = self.0.read(into)?;
        self.1.fetch_add(len as u64, Ordering::Relaxed);
        Ok(len)
    }
}

/// Joined gzip files. As for `gzip` itself, zeros may follow the last, which tapes and some
/// archivers add to fill a block.
struct GzipMembers(Option<GzDecoder<BufReader<Reader>>>);

impl Read for GzipMembers {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.0 {
            let len = member.read(into)?;
            if len > 0 || into.is_empty() {
                return Ok(len);
            }
            let mut rest = self.0.take().expect("there is a member").into_inner();
            if rest.fill_buf()?.first().is_some_and(|&byte| byte != 0) {
                self.0 = Some(GzDecoder::new(rest));
            } else if let Some(byte) = rest.bytes().find(|byte| !matches!(byte, Ok(0))) {
                byte?;
                return Err(io::Error::other("data follows the zeros that pad its end"));
            }
        }
        Ok(0)
    }
}

/// A decompressor, and its format's name for errors.
struct Archive<R>(R, &'static str);

impl<R: Read> Read for Archive<R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        self.0.read(into).map_err(|error| {
            let cause = format!("the {} data is truncated or damaged ({error})", self.1);
            match error.raw_os_error() {
                Some(_) => error,
                None => io::Error::new(error.kind(), cause),
            }
        })
    }
}

/// `encoding_rs` as a reader. Its own adapter would put U+FFFD for bytes that do not decode.
struct Decoded {
    bytes: BufReader<Reader>,
    /// `None` once the bytes have ended.
    decoder: Option<Decoder>,
    text: io::Cursor<Vec<u8>>,
}

impl Read for Decoded {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        while self.text.fill_buf()?.is_empty()
            && let Some(decoder) = &mut self.decoder
        {
            let bytes = self.bytes.fill_buf()?;
            let last = bytes.is_empty();
            self.text.set_position(0);
            let text = self.text.get_mut();
            text.resize(4096, 0);
            let (result, read, written) =
                decoder.decode_to_utf8_without_replacement(bytes, text, last);
            text.truncate(written);
            self.bytes.consume(read);
            match result {
                DecoderResult::Malformed(..) => text.push(UNDECODABLE),
                DecoderResult::InputEmpty if last => self.decoder = None,
                _ => {}
            }
        }
        self.text.read(into)
    }
}
