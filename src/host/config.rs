//! Settings through `CONFIG`, and the section of `INFO`.

use std::ffi::{CStr, c_char, c_int, c_longlong, c_void};
use std::ptr;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use redis_module::raw;

use super::panics::catch;
use super::{Context, OK};
use crate::error::{Error, Result};

/// A setting and its value, which is never negative.
pub struct Setting {
    pub name: &'static CStr,
    pub kind: SettingKind,
    value: AtomicI64,
}

pub enum SettingKind {
    /// The value is the index of one of these words.
    Choice(&'static [&'static CStr]),
    /// A number from 0 to this one.
    UpTo(i64),
    /// An amount of memory, which `CONFIG` also takes with a unit, such as `64mb`.
    Bytes,
}

/// The fields of the module's section of `INFO`.
pub trait InfoSection {
    /// The server puts the module's name before each field's.
    fn fields() -> Vec<(&'static CStr, u64)>;
}

impl Setting {
    pub const fn new(name: &'static CStr, kind: SettingKind, default: i64) -> Self {
        Self {
            name,
            kind,
            value: AtomicI64::new(default),
        }
    }

    #[inline]
    pub fn get(&self) -> usize {
        self.value.load(Relaxed) as usize
    }

    pub fn set(&self, value: i64) {
        self.value.store(value, Relaxed);
    }
}

impl Context {
    /// Offers settings to `CONFIG`, where the server has module settings, and applies the
    /// configuration file to them. What they hold now is their default.
    pub fn register_settings(&self, settings: &[&'static Setting]) -> Result<()> {
        if !has!(RedisModule_LoadConfigs) {
            return Ok(());
        }
        let is_registered = settings.iter().all(|setting| match setting.kind {
            SettingKind::Choice(words) => self.register_choice(setting, words),
            SettingKind::UpTo(most) => {
                self.register_number(setting, raw::REDISMODULE_CONFIG_DEFAULT, most)
            }
            SettingKind::Bytes => {
                self.register_number(setting, raw::REDISMODULE_CONFIG_MEMORY, i64::MAX)
            }
        });
        // SAFETY: the context is that of the module's loading.
        if !is_registered || unsafe { api!(RedisModule_LoadConfigs(self.0)) } != OK {
            return Err(Error::new("the server refused the module's settings"));
        }
        Ok(())
    }

    fn register_choice(&self, setting: &'static Setting, words: &[&CStr]) -> bool {
        let mut names: Vec<_> = words.iter().map(|word| word.as_ptr()).collect();
        let indexes: Vec<c_int> = (0..).take(words.len()).collect();
        // SAFETY: the server copies both arrays, and passes `setting` back to the two callbacks.
        let status = unsafe {
            api!(RedisModule_RegisterEnumConfig(
                self.0,
                setting.name.as_ptr(),
                setting.get() as c_int,
                raw::REDISMODULE_CONFIG_DEFAULT,
                names.as_mut_ptr(),
                indexes.as_ptr(),
                words.len() as c_int,
                Some(get::<c_int>),
                Some(set::<c_int>),
                None,
                ptr::from_ref(setting).cast_mut().cast(),
            ))
        };
        status == OK
    }

    fn register_number(&self, setting: &'static Setting, flags: u32, most: i64) -> bool {
        // SAFETY: the server passes `setting` back to the two callbacks.
        let status = unsafe {
            api!(RedisModule_RegisterNumericConfig(
                self.0,
                setting.name.as_ptr(),
                setting.get() as c_longlong,
                flags,
                0,
                most,
                Some(get::<c_longlong>),
                Some(set::<c_longlong>),
                None,
                ptr::from_ref(setting).cast_mut().cast(),
            ))
        };
        status == OK
    }

    pub fn register_info_section<S: InfoSection>(&self) {
        // SAFETY: the context is alive.
        unsafe { api!(RedisModule_RegisterInfoFunc(self.0, Some(info::<S>))) };
    }
}

unsafe extern "C" fn get<N: TryFrom<usize> + Default>(_: *const c_char, setting: *mut c_void) -> N {
    // SAFETY: this is the static that was registered.
    let setting = unsafe { &*setting.cast::<Setting>() };
    setting.get().try_into().unwrap_or_default()
}

unsafe extern "C" fn set<N: Into<i64>>(
    _: *const c_char,
    value: N,
    setting: *mut c_void,
    _: *mut *mut raw::RedisModuleString,
) -> c_int {
    // SAFETY: this is the static that was registered.
    unsafe { &*setting.cast::<Setting>() }.set(value.into());
    OK
}

unsafe extern "C" fn info<S: InfoSection>(
    ctx: *mut raw::RedisModuleInfoCtx,
    for_crash_report: c_int,
) {
    // The crashed thread may hold a lock that the figures need.
    if for_crash_report != 0 {
        return;
    }
    // SAFETY: the context is alive, and the server copies the names.
    catch(|| unsafe {
        api!(RedisModule_InfoAddSection(ctx, c"".as_ptr()));
        for (name, value) in S::fields() {
            api!(RedisModule_InfoAddFieldULongLong(ctx, name.as_ptr(), value));
        }
    });
}
