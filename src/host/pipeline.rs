//! A way round a fault of Valkey 9.0.0 to 9.1.1, which would hang a pipeline behind a blocked command.
//!
//! Those servers parse ahead. If a command blocks while only part of a later one has arrived, and the
//! rest arrives during the block, they never look at it again, and the client waits for ever. A
//! module can neither mend that afterwards nor learn through the API that a command is half parsed.
//! So this file reads it from the server's own record of the client, on those releases alone, and
//! only after checking that the record is laid out as expected. It writes nothing there.

use std::ffi::{c_int, c_void};
use std::ops::Range;

use redis_module::raw;

use super::context::is_valkey;
use super::{Call, Str};

/// 9.1.2 has the fix, from Valkey's pull request 4531. No 9.0 release is known to have it.
const FAULTY_VERSIONS: Range<c_int> = 0x09_00_00..0x09_01_02;

/// The first fields of the server's `ValkeyModuleCtx`.
#[repr(C)]
struct ContextStart {
    get_api: *const c_void,
    module: *const c_void,
    client: *const ClientStart,
}

/// The first fields of the server's `client`.
#[repr(C)]
struct ClientStart {
    id: u64,
    connection: *const c_void,
    input: *const c_void,
    input_position: usize,
    argv: *const Str,
    argc: c_int,
    argv_capacity: c_int,
    argv_bytes: usize,
    /// The protocol of the command that is being parsed; 0 between two commands.
    request_type: c_int,
    arguments_to_come: c_int,
}

impl Call<'_> {
    /// Whether blocking this call's client could leave the commands behind it unanswered.
    pub fn blocking_could_hang_pipeline(&self) -> bool {
        // SAFETY: it takes no argument.
        let version = unsafe { api!(RedisModule_GetServerVersion()) };
        if !is_valkey() || !FAULTY_VERSIONS.contains(&version) {
            return false;
        }
        // SAFETY: in these releases a context starts with these fields, and a command's has a client.
        // That is far larger than `ClientStart`, which any bits are valid for, and no other thread
        // uses it while its command runs.
        let client = unsafe { (*self.ctx.0.cast::<ContextStart>()).client.read() };
        let is_laid_out_as_expected = client.id == self.ctx.client_id()
            && client.argv.wrapping_add(1) == self.args.as_ptr()
            && client.argc as usize == 1 + self.args.len();
        !is_laid_out_as_expected || client.request_type != 0 || client.arguments_to_come != 0
    }
}
