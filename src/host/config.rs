//! Settings through `CONFIG`, and the section of `INFO`.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

use redis_module::raw;

use super::{Context, OK, guard};
use crate::error::{Error, Result};

impl Context {
    /// Adds a setting that keeps the index of one of `choices` in `chosen`, where the server has
    /// module settings. What `chosen` holds now is the default.
    pub fn register_choice(&self, name: &CStr, choices: &[&CStr], chosen: &'static AtomicI32) {
        if !has!(RedisModule_RegisterEnumConfig) {
            return;
        }
        let mut names: Vec<_> = choices.iter().map(|choice| choice.as_ptr()).collect();
        let indexes: Vec<c_int> = (0..).take(choices.len()).collect();
        // SAFETY: the server copies both arrays, and passes `chosen` back to the two callbacks.
        unsafe {
            api!(RedisModule_RegisterEnumConfig(
                self.0,
                name.as_ptr(),
                chosen.load(Relaxed),
                raw::REDISMODULE_CONFIG_DEFAULT,
                names.as_mut_ptr(),
                indexes.as_ptr(),
                choices.len() as c_int,
                Some(get_choice),
                Some(set_choice),
                None,
                ptr::from_ref(chosen).cast_mut().cast(),
            ))
        };
    }

    /// Applies the configuration file to the settings registered so far.
    pub fn load_settings(&self) -> Result<()> {
        // SAFETY: the context is that of the module's loading.
        if has!(RedisModule_LoadConfigs) && unsafe { api!(RedisModule_LoadConfigs(self.0)) } != OK {
            return Err(Error::new("the server refused the module's settings"));
        }
        Ok(())
    }

    pub fn register_info_section(&self) {
        // SAFETY: the context is alive.
        unsafe { api!(RedisModule_RegisterInfoFunc(self.0, Some(info))) };
    }
}

unsafe extern "C" fn get_choice(_: *const c_char, chosen: *mut c_void) -> c_int {
    // SAFETY: this is the static from `register_choice`.
    unsafe { &*chosen.cast::<AtomicI32>() }.load(Relaxed)
}

unsafe extern "C" fn set_choice(
    _: *const c_char,
    index: c_int,
    chosen: *mut c_void,
    _: *mut *mut raw::RedisModuleString,
) -> c_int {
    // SAFETY: this is the static from `register_choice`.
    unsafe { &*chosen.cast::<AtomicI32>() }.store(index, Relaxed);
    OK
}

unsafe extern "C" fn info(ctx: *mut raw::RedisModuleInfoCtx, for_crash_report: c_int) {
    // The crashed thread may hold a lock that the figures need.
    if for_crash_report != 0 {
        return;
    }
    // SAFETY: the context is alive, and the server copies the names.
    guard(|| unsafe {
        api!(RedisModule_InfoAddSection(ctx, c"".as_ptr()));
        for (name, value) in crate::stats::fields() {
            api!(RedisModule_InfoAddFieldULongLong(ctx, name.as_ptr(), value));
        }
    });
}
