//! Registering the table of commands, and the entry point of each.

use std::ffi::{CStr, c_int};
use std::{mem, ptr};

use redis_module::raw;

use super::{Context, OK, Str, guard};
use crate::commands::COMMANDS;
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

/// What a command does to its key, which is always its first argument.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    NoKey,
    Read,
    /// Stores something, so `maxmemory` refuses it.
    Store,
    /// Stores something, and reveals what was there.
    ReadAndStore,
    /// Changes a deadline.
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
    fn flags_and_category(self) -> (&'static str, &'static str) {
        match self {
            Self::NoKey | Self::Read => ("readonly", "read"),
            Self::Store | Self::ReadAndStore => ("write deny-oom", "write"),
            Self::Update | Self::RemoveEntries | Self::RemoveKey => ("write", "write"),
        }
    }
}

impl Command {
    /// How many words a call has, as Redis counts them: negative for "at least".
    const fn arity(&self) -> c_int {
        let (required, open_ended) = required_words(self.arguments);
        if open_ended {
            -1 - required
        } else {
            1 + required
        }
    }
}

const fn required_words(mut arguments: &[Argument]) -> (c_int, bool) {
    let (mut required, mut open_ended) = (0, false);
    while let [argument, rest @ ..] = arguments {
        if !argument.optional {
            required += argument.token.is_some() as c_int;
            required += match argument.kind {
                ArgumentKind::Block(parts) => required_words(parts).0,
                _ => 1,
            };
        }
        open_ended |= argument.optional || argument.repeated;
        arguments = rest;
    }
    (required, open_ended)
}

/// The server tells a callback nothing of its command, so each command has its own.
macro_rules! entry_points {
    ($($index:literal)*) => { [$(Some(entry_point::<$index>)),*] };
}
const ENTRY_POINTS: [raw::RedisModuleCmdFunc; COMMANDS.len()] =
    entry_points!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25);

unsafe extern "C" fn entry_point<const INDEX: usize>(
    ctx: *mut raw::RedisModuleCtx,
    argv: *mut *mut raw::RedisModuleString,
    argc: c_int,
) -> c_int {
    // SAFETY: the server keeps the context and the arguments alive until this returns.
    let (ctx, argv) = unsafe { (&Context::from_raw(ctx), Str::slice(argv, argc)) };
    let (command, arity) = const { (&COMMANDS[INDEX], COMMANDS[INDEX].arity()) };
    super::context::tick();
    let outcome = guard(|| {
        let call = Call {
            ctx,
            command,
            args: &argv[1..],
        };
        // Redis 6.2 leaves this check to the module.
        if argc < arity.abs() || (arity > 0 && argc > arity) {
            return Err(call.wrong_arity());
        }
        (command.run)(&call)
    });
    match outcome {
        Some(Ok(())) => {}
        Some(Err(error)) => ctx.reply_error(&error),
        None => ctx.reply_error(&Error::new(
            "a bug in ngram stopped this command; see the server's log",
        )),
    }
    OK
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

impl Context {
    pub fn register_commands(&self) -> Result<()> {
        let has_own_category = has!(RedisModule_AddACLCategory)
            // SAFETY: the context is that of the module's loading.
            && unsafe { api!(RedisModule_AddACLCategory(self.0, c"ngram".as_ptr())) } == OK;
        for (command, entry_point) in COMMANDS.iter().zip(ENTRY_POINTS) {
            if !self.register_command(command, entry_point, has_own_category) {
                return Err(Error::new(format_args!(
                    "the server refused {:?}",
                    command.name
                )));
            }
        }
        Ok(())
    }

    fn register_command(
        &self,
        command: &Command,
        entry_point: raw::RedisModuleCmdFunc,
        has_own_category: bool,
    ) -> bool {
        let (flags, category) = command.access.flags_and_category();
        let (fast, speed) = if command.fast {
            (" fast", "fast")
        } else {
            ("", "slow")
        };
        let own_category = if has_own_category { " ngram" } else { "" };
        let flags = super::string::line(format_args!("{flags}{fast}"));
        let categories = super::string::line(format_args!("{category} {speed}{own_category}"));
        let (name, key) = (
            command.name.as_ptr(),
            c_int::from(command.access != Access::NoKey),
        );
        let (has_docs, has_categories) = (
            has!(RedisModule_SetCommandInfo),
            has!(RedisModule_SetCommandACLCategories),
        );
        // SAFETY: the context is that of the module's loading, and the server copies the strings.
        unsafe {
            if api!(RedisModule_CreateCommand(
                self.0,
                name,
                entry_point,
                flags.as_ptr(),
                key,
                key,
                key
            )) != OK
            {
                return false;
            }
            if !has_docs {
                return true;
            }
            let handle = api!(RedisModule_GetCommand(self.0, name));
            describe(handle, command)
                && (!has_categories
                    || api!(RedisModule_SetCommandACLCategories(
                        handle,
                        categories.as_ptr()
                    )) == OK)
        }
    }
}

/// Sets a command's arity, key spec and documentation.
///
/// # Safety
/// `handle` is a command that the module has just created.
unsafe fn describe(handle: *mut raw::RedisModuleCommand, command: &Command) -> bool {
    let version = raw::RedisModuleCommandInfoVersion {
        version: 1,
        sizeof_historyentry: size_of::<raw::RedisModuleCommandHistoryEntry>(),
        sizeof_keyspec: size_of::<raw::RedisModuleCommandKeySpec>(),
        sizeof_arg: size_of::<raw::RedisModuleCommandArg>(),
    };
    // SAFETY: all zeros is the C API's way to leave a field out, and to end an array.
    let mut key_specs: [raw::RedisModuleCommandKeySpec; 2] = unsafe { mem::zeroed() };
    key_specs[0].flags = command.access.key_flags().into();
    key_specs[0].begin_search_type =
        raw::RedisModuleKeySpecBeginSearchType_REDISMODULE_KSPEC_BS_INDEX;
    key_specs[0].bs.index.pos = 1;
    let mut arrays = Vec::new();
    let info = raw::RedisModuleCommandInfo {
        version: &version,
        summary: command.summary.as_ptr(),
        complexity: command.complexity.as_ptr(),
        since: command.since.as_ptr(),
        history: ptr::null_mut(),
        tips: ptr::null(),
        arity: command.arity(),
        key_specs: if command.access == Access::NoKey {
            ptr::null_mut()
        } else {
            key_specs.as_mut_ptr()
        },
        args: raw_arguments(command.arguments, &mut arrays),
    };
    // SAFETY: everything that `info` points to is alive, and the server copies it.
    unsafe { api!(RedisModule_SetCommandInfo(handle, &info)) == OK }
}

/// Arguments as a C array, which lives in `arrays` with those nested in it.
fn raw_arguments(
    arguments: &[Argument],
    arrays: &mut Vec<Vec<raw::RedisModuleCommandArg>>,
) -> *mut raw::RedisModuleCommandArg {
    use ArgumentKind::*;
    // SAFETY: all zeros is the C API's way to leave a field out, and to end an array.
    let blank: raw::RedisModuleCommandArg = unsafe { mem::zeroed() };
    let convert = |argument: &Argument| raw::RedisModuleCommandArg {
        name: argument.name.as_ptr(),
        type_: match argument.kind {
            Key => raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_KEY,
            Bytes => raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_STRING,
            Integer => raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_INTEGER,
            Double => raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_DOUBLE,
            UnixTime => raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_UNIX_TIME,
            Flag => raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_PURE_TOKEN,
            OneOf(_) => raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_ONEOF,
            Block(_) => raw::RedisModuleCommandArgType_REDISMODULE_ARG_TYPE_BLOCK,
        },
        key_spec_index: if matches!(argument.kind, Key) { 0 } else { -1 },
        token: argument.token.map_or(ptr::null(), CStr::as_ptr),
        flags: (u32::from(argument.optional) * raw::REDISMODULE_CMD_ARG_OPTIONAL
            + u32::from(argument.repeated) * raw::REDISMODULE_CMD_ARG_MULTIPLE)
            as c_int,
        subargs: match argument.kind {
            OneOf(parts) | Block(parts) => raw_arguments(parts, arrays),
            _ => ptr::null_mut(),
        },
        ..blank
    };
    let mut array: Vec<_> = arguments.iter().map(convert).chain([blank]).collect();
    let start = array.as_mut_ptr();
    arrays.push(array);
    start
}
