//! Registering commands with the server, and the entry point through which it runs each.

use std::ffi::{CStr, c_int};
use std::{mem, ptr};

use redis_module::raw;

use super::command::MoreKeys;
use super::context::start_command;
use super::panics::or_error;
use super::string::line;
use super::{Access, Argument, ArgumentKind, Call, Command, Context, OK, Reply, Str};
use crate::error::{Error, Result};

/// The module's commands. They are a constant of a type, so that each entry point is compiled with
/// its own handler.
pub trait Commands {
    const ALL: &'static [Command];
}

const MAX_COMMANDS: usize = 48;

/// The server tells a callback nothing of its command, so each command has its own.
macro_rules! entry_points {
    ($($index:literal)*) => { [$(Some(entry_point::<C, $index>)),*] };
}

unsafe extern "C" fn entry_point<C: Commands, const INDEX: usize>(
    ctx: *mut raw::RedisModuleCtx,
    argv: *mut *mut raw::RedisModuleString,
    argc: c_int,
) -> c_int {
    // The entry points past the last command are compiled too, though never registered.
    let command = const { &C::ALL[INDEX % C::ALL.len()] };
    let arity = const { C::ALL[INDEX % C::ALL.len()].arity() };
    // SAFETY: the server keeps the context and the arguments alive until this returns.
    let (ctx, reply, argv) = unsafe {
        (
            &Context::from_raw(ctx),
            &Reply::from_raw(ctx),
            Str::slice(argv, argc),
        )
    };
    if const {
        matches!(
            C::ALL[INDEX % C::ALL.len()].more_keys(),
            MoreKeys::After(_) | MoreKeys::Listed(_)
        )
    } && ctx.tell_keys_if_asked(command, argv)
    {
        return OK;
    }
    start_command();
    let outcome = or_error(|| {
        let call = Call {
            ctx,
            reply,
            command,
            args: &argv[1..],
        };
        // Redis 6.2 leaves this check to the module.
        if argc < arity.abs() || (arity > 0 && argc > arity) {
            return Err(call.wrong_arity());
        }
        (command.run)(&call)
    });
    if let Err(error) = outcome {
        reply.fail(&error);
    }
    OK
}

impl Context {
    /// The server finds a key that follows a keyword by running the command with a flag, to route it
    /// in a cluster and, on Redis 6.2, for ACLs. True if this run is of that kind.
    fn tell_keys_if_asked(&self, command: &Command, argv: &[Str]) -> bool {
        // SAFETY: the context is alive.
        if unsafe { api!(RedisModule_IsKeysPositionRequest(self.0)) } == 0 {
            return false;
        }
        let (args, has_key_flags) = (&argv[1..], has!(RedisModule_KeyAtPosWithFlags));
        let (others, flags): (Vec<_>, _) = match command.more_keys() {
            MoreKeys::After(keyword) => {
                let is_keyword =
                    |&at: &usize| args[at].bytes().eq_ignore_ascii_case(keyword.to_bytes());
                (
                    (1..args.len())
                        .find(is_keyword)
                        .map(|at| at + 1)
                        .into_iter()
                        .collect(),
                    None,
                )
            }
            _ => (
                command.listed_keys(args).collect(),
                Some(command.access.key_flags()),
            ),
        };
        for at in [0].into_iter().chain(others).filter(|&at| at < args.len()) {
            let position = at as c_int + 1;
            // SAFETY: the context is alive, and that is the position of an argument.
            unsafe {
                match flags.filter(|_| has_key_flags) {
                    Some(flags) => api!(RedisModule_KeyAtPosWithFlags(
                        self.0,
                        position,
                        flags as c_int
                    )),
                    // This declares a key that is read and written.
                    None => api!(RedisModule_KeyAtPos(self.0, position)),
                }
            }
        }
        true
    }

    pub fn register_commands<C: Commands>(&self) -> Result<()> {
        let has_own_category = has!(RedisModule_AddACLCategory)
            // SAFETY: the context is that of the module's loading.
            && unsafe { api!(RedisModule_AddACLCategory(self.0, c"ngram".as_ptr())) } == OK;
        let entry_points: [raw::RedisModuleCmdFunc; MAX_COMMANDS] = entry_points!(
            0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31
            32 33 34 35 36 37 38 39 40 41 42 43 44 45 46 47
        );
        const { assert!(C::ALL.len() <= MAX_COMMANDS, "add an entry point") };
        for (command, entry_point) in C::ALL.iter().zip(entry_points) {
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
        let key = c_int::from(command.access != Access::NoKey);
        let (last_key, asked) = match command.more_keys() {
            MoreKeys::None => (key, ""),
            MoreKeys::All => (-1, ""),
            MoreKeys::Second => (2, ""),
            MoreKeys::After(_) | MoreKeys::Listed(_) => (key, " getkeys-api"),
        };
        let flags = line(format_args!("{flags}{fast}{asked}"));
        let categories = line(format_args!("{category} {speed}{own_category}"));
        let name = command.name.as_ptr();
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
                last_key,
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

/// Sets a command's arity, key specs and documentation.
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
    let mut key_specs = key_specs(command);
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
        args: raw_arguments(command.arguments, true, &mut arrays),
    };
    // SAFETY: everything that `info` points to is alive, and the server copies it.
    unsafe { api!(RedisModule_SetCommandInfo(handle, &info)) == OK }
}

/// A command's key specs, as a C array.
fn key_specs(command: &Command) -> [raw::RedisModuleCommandKeySpec; 3] {
    const USED_UP: u32 = raw::REDISMODULE_CMD_KEY_RW
        | raw::REDISMODULE_CMD_KEY_ACCESS
        | raw::REDISMODULE_CMD_KEY_DELETE;
    // SAFETY: all zeros is the C API's way to leave a field out, and to end an array.
    let [mut first, mut second, end]: [raw::RedisModuleCommandKeySpec; 3] =
        unsafe { mem::zeroed() };
    first.flags = command.access.key_flags().into();
    first.begin_search_type = raw::RedisModuleKeySpecBeginSearchType_REDISMODULE_KSPEC_BS_INDEX;
    first.bs.index.pos = 1;
    match command.more_keys() {
        MoreKeys::None => {}
        MoreKeys::All => {
            first.find_keys_type = raw::RedisModuleKeySpecFindKeysType_REDISMODULE_KSPEC_FK_RANGE;
            first.fk.range.lastkey = -1;
            first.fk.range.keystep = 1;
        }
        MoreKeys::Second => {
            (second.flags, second.begin_search_type) = (USED_UP.into(), first.begin_search_type);
            second.bs.index.pos = 2;
        }
        MoreKeys::After(keyword) => {
            second.flags = USED_UP.into();
            second.begin_search_type =
                raw::RedisModuleKeySpecBeginSearchType_REDISMODULE_KSPEC_BS_KEYWORD;
            second.bs.keyword.keyword = keyword.as_ptr();
            second.bs.keyword.startfrom = 2;
        }
        MoreKeys::Listed(_) => {
            // A text may be the keyword too, so no pattern describes these. The flags make the
            // server and clients ask the command.
            let unsure =
                raw::REDISMODULE_CMD_KEY_INCOMPLETE | raw::REDISMODULE_CMD_KEY_VARIABLE_FLAGS;
            second.flags = first.flags | u64::from(unsure);
            second.begin_search_type =
                raw::RedisModuleKeySpecBeginSearchType_REDISMODULE_KSPEC_BS_UNKNOWN;
            second.find_keys_type =
                raw::RedisModuleKeySpecFindKeysType_REDISMODULE_KSPEC_FK_UNKNOWN;
        }
    }
    [first, second, end]
}

/// Arguments as a C array, which lives in `arrays` with those nested in it.
fn raw_arguments(
    arguments: &[Argument],
    is_outermost: bool,
    arrays: &mut Vec<Vec<raw::RedisModuleCommandArg>>,
) -> *mut raw::RedisModuleCommandArg {
    use ArgumentKind::*;
    // SAFETY: all zeros is the C API's way to leave a field out, and to end an array.
    let blank: raw::RedisModuleCommandArg = unsafe { mem::zeroed() };
    let convert = |(index, argument): (usize, &Argument)| raw::RedisModuleCommandArg {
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
        key_spec_index: match argument.kind {
            Key => c_int::from(index > 0 || !is_outermost),
            _ => -1,
        },
        token: argument.token.map_or(ptr::null(), CStr::as_ptr),
        flags: (u32::from(argument.optional) * raw::REDISMODULE_CMD_ARG_OPTIONAL
            + u32::from(argument.repeated) * raw::REDISMODULE_CMD_ARG_MULTIPLE)
            as c_int,
        subargs: match argument.kind {
            OneOf(parts) | Block(parts) => raw_arguments(parts, false, arrays),
            _ => ptr::null_mut(),
        },
        ..blank
    };
    let mut array: Vec<_> = arguments
        .iter()
        .enumerate()
        .map(convert)
        .chain([blank])
        .collect();
    let start = array.as_mut_ptr();
    arrays.push(array);
    start
}
