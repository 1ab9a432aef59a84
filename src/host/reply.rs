//! A command's reply, streamed straight to its client. The server picks RESP2 or RESP3.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::ffi::c_long;

use ngram_store::Value;
use redis_module::raw;

use super::string::line;
use crate::error::{Error, Result};

/// Where one reply is written.
pub struct Reply {
    ctx: *mut raw::RedisModuleCtx,
    /// How many more values make the reply whole. A client that got fewer would wait for the rest,
    /// or take the next command's reply for it.
    owed: Cell<usize>,
    /// What each value passes through first, while the reply to a waiting client is written.
    screen: Option<RefCell<Screen>>,
}

struct Screen {
    /// How many more bytes the reply may have. `None` once it has more, after which values are dropped.
    room: Option<usize>,
    /// If there is one, values go here and not to the server.
    draft: Option<Draft>,
}

/// What became of a reply that [`Reply::screened`] wrote.
pub(super) enum Screened {
    Sent,
    Drafted(Draft),
    /// It passed its limit, and its first part may have been sent.
    TooLong,
}

/// A whole reply that has not been sent.
#[derive(Default)]
pub(super) struct Draft(Vec<Part<'static>>);

enum Part<'a> {
    Ok,
    Null,
    Integer(i64),
    Double(f64),
    Bytes(Cow<'a, [u8]>),
    Array(usize),
    Map(usize),
}

impl Reply {
    /// # Safety
    /// `ctx` has a client to answer, and stays alive for as long as the result does.
    #[inline]
    pub(super) unsafe fn from_raw(ctx: *mut raw::RedisModuleCtx) -> Self {
        Self {
            ctx,
            owed: Cell::new(1),
            screen: None,
        }
    }

    /// Has `write` fill in the reply, of which at most about `limit` bytes are kept.
    pub(super) fn screened(
        &mut self,
        limit: usize,
        is_drafted: bool,
        write: impl FnOnce(&Self) -> Result<()>,
    ) -> Result<Screened> {
        self.screen = Some(RefCell::new(Screen {
            room: Some(limit),
            draft: is_drafted.then(Draft::default),
        }));
        let written = write(self);
        match self.screen.take().map(RefCell::into_inner) {
            Some(Screen { room: None, .. }) => Ok(Screened::TooLong),
            Some(Screen {
                draft: Some(draft), ..
            }) => written.map(|()| Screened::Drafted(draft)),
            _ => written.map(|()| Screened::Sent),
        }
    }

    #[inline]
    pub fn ok(&self) {
        self.send(Part::Ok);
    }

    #[inline]
    pub fn null(&self) {
        self.send(Part::Null);
    }

    #[inline]
    pub fn integer(&self, number: i64) {
        self.send(Part::Integer(number));
    }

    #[inline]
    pub fn count(&self, count: impl TryInto<i64>) {
        self.integer(count.try_into().unwrap_or(i64::MAX));
    }

    pub fn double(&self, number: f64) {
        self.send(Part::Double(number));
    }

    pub fn bytes(&self, bytes: impl AsRef<[u8]>) {
        self.send(Part::Bytes(bytes.as_ref().into()));
    }

    #[inline]
    pub fn value(&self, value: Option<Value>) {
        match value {
            Some(Value::Int(number)) => self.integer(number),
            Some(Value::Float(number)) => self.double(number),
            Some(Value::Bytes(bytes)) => self.bytes(bytes),
            None => self.null(),
        }
    }

    /// Starts an array, whose elements are the next `len` values.
    pub fn array(&self, len: usize) {
        self.send(Part::Array(len));
    }

    /// Starts a map of `len` pairs. Redis 6.2 lets modules send only a flat array.
    pub fn map(&self, len: usize) {
        match has!(RedisModule_ReplyWithMap) {
            true => self.send(Part::Map(len)),
            false => self.array(len * 2),
        }
    }

    #[inline(always)]
    fn send(&self, part: Part) {
        if let Some(screen) = &self.screen
            && !screen.borrow_mut().lets_through(&part)
        {
            return;
        }
        let ctx = self.ctx;
        // SAFETY: the context is alive, and the server copies the text and the bytes.
        unsafe {
            match part {
                Part::Ok => api!(RedisModule_ReplyWithSimpleString(ctx, c"OK".as_ptr())),
                Part::Null => api!(RedisModule_ReplyWithNull(ctx)),
                Part::Integer(number) => api!(RedisModule_ReplyWithLongLong(ctx, number)),
                Part::Double(number) => api!(RedisModule_ReplyWithDouble(ctx, number)),
                Part::Bytes(ref bytes) => api!(RedisModule_ReplyWithStringBuffer(
                    ctx,
                    bytes.as_ptr().cast(),
                    bytes.len()
                )),
                Part::Array(len) => api!(RedisModule_ReplyWithArray(ctx, len as c_long)),
                Part::Map(len) => api!(RedisModule_ReplyWithMap(ctx, len as c_long)),
            }
        };
        let announced = match part {
            Part::Array(len) => len,
            Part::Map(len) => len * 2,
            _ => 0,
        };
        self.owed.set(self.owed.get().saturating_sub(1) + announced);
    }

    /// Sends the error as the reply or, if that has begun, in place of each value that it lacks.
    #[cold]
    pub(super) fn fail(&self, error: &Error) {
        let text = line(error);
        for _ in 0..self.owed.replace(0) {
            // SAFETY: the context is alive, and the server copies the text.
            unsafe { api!(RedisModule_ReplyWithError(self.ctx, text.as_ptr())) };
        }
    }
}

impl Part<'_> {
    /// The fewest bytes that it takes in either protocol.
    fn least_len(&self) -> usize {
        let digits = |number: u64| number.checked_ilog10().unwrap_or(0) as usize + 1;
        // A mark of its type stands before each value, and a line end after it.
        3 + match *self {
            Part::Null => 0,
            Part::Ok | Part::Double(_) => 1,
            Part::Integer(number) => digits(number.unsigned_abs()),
            Part::Bytes(ref bytes) => digits(bytes.len() as u64) + 2 + bytes.len(),
            Part::Array(len) | Part::Map(len) => digits(len as u64),
        }
    }
}

impl Screen {
    #[inline(never)]
    fn lets_through(&mut self, part: &Part) -> bool {
        self.room = (self.room).and_then(|room| room.checked_sub(part.least_len()));
        if self.room.is_none() {
            self.draft = None;
        }
        if let Some(draft) = &mut self.draft {
            draft.push(part);
        }
        self.room.is_some() && self.draft.is_none()
    }
}

impl Draft {
    fn push(&mut self, part: &Part) {
        self.0.push(match *part {
            Part::Bytes(ref bytes) => Part::Bytes(bytes.to_vec().into()),
            Part::Ok => Part::Ok,
            Part::Null => Part::Null,
            Part::Integer(number) => Part::Integer(number),
            Part::Double(number) => Part::Double(number),
            Part::Array(len) => Part::Array(len),
            Part::Map(len) => Part::Map(len),
        });
    }

    /// Whether RESP2 and RESP3 write it differently.
    pub fn depends_on_protocol(&self) -> bool {
        (self.0.iter()).any(|part| matches!(part, Part::Null | Part::Double(_) | Part::Map(_)))
    }

    pub fn send(self, reply: &Reply) {
        self.0.into_iter().for_each(|part| reply.send(part));
    }
}
