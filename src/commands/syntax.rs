//! Shorthand for describing commands.

use std::ffi::CStr;

use crate::host::{Argument, ArgumentKind};

pub const FIRST_RELEASE: &CStr = c"0.1.0";
pub const SECOND_RELEASE: &CStr = c"0.2.0";
pub const THIRD_RELEASE: &CStr = c"0.3.0";

pub const ONE_LOOKUP: &CStr = c"O(log N)";
pub const LOOKUP_PER_GRAM: &CStr = c"O(log N) for each gram";

pub const KEY: Argument = key(c"key");
pub const GRAM: Argument = bytes(c"gram");
pub const CURSOR: Argument = bytes(c"cursor");
pub const ORDER: Argument = integer(c"order").option(c"ORDER");
pub const SHARD: Argument =
    block(c"shard", &[integer(c"index"), integer(c"count")]).after(c"SHARD");

const fn argument(name: &'static CStr, kind: ArgumentKind) -> Argument {
    Argument {
        name,
        kind,
        token: None,
        optional: false,
        repeated: false,
    }
}

pub const fn key(name: &'static CStr) -> Argument {
    argument(name, ArgumentKind::Key)
}

pub const fn bytes(name: &'static CStr) -> Argument {
    argument(name, ArgumentKind::Bytes)
}

pub const fn integer(name: &'static CStr) -> Argument {
    argument(name, ArgumentKind::Integer)
}

pub const fn double(name: &'static CStr) -> Argument {
    argument(name, ArgumentKind::Double)
}

pub const fn time(name: &'static CStr) -> Argument {
    argument(name, ArgumentKind::UnixTime)
}

pub const fn flag(token: &'static CStr) -> Argument {
    argument(token, ArgumentKind::Flag).after(token)
}

pub const fn one_of(name: &'static CStr, choices: &'static [Argument]) -> Argument {
    argument(name, ArgumentKind::OneOf(choices))
}

pub const fn block(name: &'static CStr, parts: &'static [Argument]) -> Argument {
    argument(name, ArgumentKind::Block(parts))
}

impl Argument {
    /// `TOKEN argument`
    pub const fn after(self, token: &'static CStr) -> Self {
        Self {
            token: Some(token),
            ..self
        }
    }

    /// `[argument]`
    pub const fn optional(self) -> Self {
        Self {
            optional: true,
            ..self
        }
    }

    /// `[TOKEN argument]`
    pub const fn option(self, token: &'static CStr) -> Self {
        self.after(token).optional()
    }

    /// `argument [argument ...]`
    pub const fn repeated(self) -> Self {
        Self {
            repeated: true,
            ..self
        }
    }
}
