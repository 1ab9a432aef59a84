//! How a command is described, and what its handler is given.

use std::ffi::{CStr, c_int};

use redis_module::raw;

use super::{Context, Reply, Str};
use crate::error::{Error, Result};

/// A command: how it runs, and all that `COMMAND INFO`, `COMMAND DOCS` and ACLs know of it.
pub struct Command {
    /// In lower case. It is also the name of the command's keyspace event.
    pub name: &'static CStr,
    pub summary: &'static CStr,
    pub complexity: &'static CStr,
    pub since: &'static CStr,
    pub access: Access,
    /// Whether its cost is small and independent of the table's size, as ACLs' `@fast` means.
    pub fast: bool,
    pub arguments: &'static [Argument],
    /// Replies unless it fails.
    pub run: fn(&Call) -> Result<()>,
}

/// What a command does to the key that is its first argument. A reading command may have more
/// such keys. A writing one may have one more, whose value it reads and then removes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    NoKey,
    Read,
    /// Stores something, so `maxmemory` refuses it.
    Store,
    /// Stores something, and reveals what was there.
    ReadAndStore,
    /// Changes what is there, and adds no entry.
    Update,
    RemoveEntries,
    RemoveKey,
}

/// One argument, or a group of them, in a command's syntax.
#[derive(Clone, Copy)]
pub struct Argument {
    pub name: &'static CStr,
    pub kind: ArgumentKind,
    /// The keyword that comes first.
    pub token: Option<&'static CStr>,
    pub optional: bool,
    pub repeated: bool,
}

#[derive(Clone, Copy)]
pub enum ArgumentKind {
    Key,
    Bytes,
    Integer,
    Double,
    UnixTime,
    /// A keyword with nothing after it.
    Flag,
    OneOf(&'static [Argument]),
    Block(&'static [Argument]),
}

/// One run of a command.
pub struct Call<'a> {
    pub ctx: &'a Context,
    pub reply: &'a Reply,
    pub command: &'static Command,
    /// The arguments after the command's name: at least as many as it requires.
    pub args: &'a [Str],
}

impl Access {
    pub(super) fn key_flags(self) -> u32 {
        use raw::{
            REDISMODULE_CMD_KEY_ACCESS as ACCESS, REDISMODULE_CMD_KEY_DELETE as DELETE,
            REDISMODULE_CMD_KEY_RM as RM, REDISMODULE_CMD_KEY_RO as RO,
            REDISMODULE_CMD_KEY_RW as RW, REDISMODULE_CMD_KEY_UPDATE as UPDATE,
        };
        match self {
            Self::NoKey => 0,
            Self::Read => RO | ACCESS,
            Self::Store | Self::Update => RW | UPDATE,
            Self::ReadAndStore => RW | ACCESS | UPDATE,
            Self::RemoveEntries => RW | DELETE,
            Self::RemoveKey => RM | DELETE,
        }
    }

    /// The command's flags, and its ACL category.
    pub(super) fn flags_and_category(self) -> (&'static str, &'static str) {
        match self {
            Self::NoKey | Self::Read => ("readonly", "read"),
            Self::Store | Self::ReadAndStore => ("write deny-oom", "write"),
            Self::Update | Self::RemoveEntries | Self::RemoveKey => ("write", "write"),
        }
    }
}

impl Command {
    /// How many words a call has, as Redis counts them: negative for "at least".
    pub const fn arity(&self) -> c_int {
        let (required, open_ended) = required_words(self.arguments);
        if open_ended {
            -1 - required
        } else {
            1 + required
        }
    }
}

/// Where a command's keys are, after the first.
#[derive(Clone, Copy)]
pub(super) enum MoreKeys {
    None,
    /// Every argument is one.
    All,
    Second,
    /// The argument after the first of these keywords, if there is one.
    After(&'static CStr),
    /// The option with this keyword has a count, and then that many keys with one more word each.
    Listed(&'static CStr),
}

impl ArgumentKind {
    /// Whether it is a key, or a block with one anywhere in it.
    const fn holds_key(self) -> bool {
        match self {
            Self::Key => true,
            Self::Block([first, rest @ ..]) => {
                first.kind.holds_key() || Self::Block(rest).holds_key()
            }
            _ => false,
        }
    }
}

impl Command {
    pub(super) const fn more_keys(&self) -> MoreKeys {
        let [first, rest @ ..] = self.arguments else {
            return MoreKeys::None;
        };
        let mut rest = rest;
        while let [argument, later @ ..] = rest {
            match (argument.kind, argument.token) {
                (ArgumentKind::Key, Some(keyword)) => return MoreKeys::After(keyword),
                (ArgumentKind::Key, None) => return MoreKeys::Second,
                (kind, Some(keyword)) if kind.holds_key() => return MoreKeys::Listed(keyword),
                _ => rest = later,
            }
        }
        match first.kind {
            ArgumentKind::Key if first.repeated => MoreKeys::All,
            _ => MoreKeys::None,
        }
    }
}

impl Command {
    /// Whether an option lists more keys.
    pub fn lists_keys(&self) -> bool {
        matches!(self.more_keys(), MoreKeys::Listed(_))
    }

    /// The places, among the arguments after the command's name, of the keys that an option lists.
    /// It steps from one option to the next, since a value or a text may look like the keyword.
    pub fn listed_keys(&self, args: &[Str]) -> impl Iterator<Item = usize> + use<> {
        let (mut at, mut keys) = (1, 0..0);
        while let (MoreKeys::Listed(keyword), Some(word)) = (self.more_keys(), args.get(at))
            && let Some(option) = option_named(self.arguments, word.bytes())
        {
            if option.token == Some(keyword) {
                let count = args
                    .get(at + 1)
                    .and_then(|count| str::from_utf8(count.bytes()).ok()?.parse().ok());
                keys = at + 2
                    ..args
                        .len()
                        .min(usize::saturating_mul(count.unwrap_or(0), 2).saturating_add(at + 2));
                break;
            }
            at += 1 + usize::from(!matches!(option.kind, ArgumentKind::Flag));
        }
        keys.step_by(2)
    }
}

/// The optional argument that starts with this keyword.
fn option_named(arguments: &'static [Argument], word: &[u8]) -> Option<&'static Argument> {
    let optional = arguments.iter().filter(|argument| argument.optional);
    let mut options = optional.flat_map(|argument| match argument.kind {
        ArgumentKind::OneOf(choices) => choices,
        _ => std::slice::from_ref(argument),
    });
    options.find(|option| {
        option
            .token
            .is_some_and(|token| word.eq_ignore_ascii_case(token.to_bytes()))
    })
}

const fn required_words(mut arguments: &[Argument]) -> (c_int, bool) {
    let (mut required, mut open_ended) = (0, false);
    while let [argument, rest @ ..] = arguments {
        if !argument.optional {
            required += argument.token.is_some() as c_int;
            required += match argument.kind {
                ArgumentKind::Block(parts) => required_words(parts).0,
                // The choices differ in length, and the shortest is one word.
                ArgumentKind::OneOf(_) => {
                    open_ended = true;
                    1
                }
                _ => 1,
            };
        }
        open_ended |= argument.optional || argument.repeated;
        arguments = rest;
    }
    (required, open_ended)
}

impl Call<'_> {
    #[inline]
    pub fn key(&self) -> &Str {
        &self.args[0]
    }

    pub fn wrong_arity(&self) -> Error {
        let name = self.command.name.to_string_lossy();
        Error::new(format_args!(
            "wrong number of arguments for '{name}' command"
        ))
    }
}
