//! Why a request got no useful reply, as one sentence that says what to do.

use redis::{RedisError, ServerError};

use super::connection::Address;
use super::tls;
use crate::output::Text;

#[derive(Debug, Clone, thiserror::Error)]
pub enum Failure {
    /// The request was not sent.
    #[error("cannot connect to {address} ({cause}); {advice}")]
    Unreachable {
        address: String,
        cause: String,
        advice: &'static str,
    },
    #[error(
        "{address} refused the user or password; check the password in {origin}, and the user in \
         the URL or --user"
    )]
    WrongPassword {
        address: String,
        origin: &'static str,
    },
    #[error("{address} has no password, but {origin} gives one; remove it, or check the address")]
    NeedlessPassword {
        address: String,
        origin: &'static str,
    },
    /// The request was sent, and may or may not have run.
    #[error("lost the connection to {address} ({cause})")]
    Lost { address: String, cause: String },
    /// The server answered with an error, so the request changed nothing.
    #[error("{}", explain(.address, .code, .message))]
    Refused {
        address: String,
        code: String,
        message: String,
    },
}

impl Failure {
    pub(super) fn unreachable(address: &Address, is_tls: bool, error: &RedisError) -> Self {
        let advice = match address {
            Address::Unix(_) => "check that the server runs, and has this unixsocket",
            _ if error.is_connection_refusal() => "start the server, or give its URL with -u",
            _ if is_tls => tls::advice(&error.to_string()),
            _ => "check the URL given with -u, which starts with rediss:// if the port speaks TLS",
        };
        Self::Unreachable {
            address: address.to_string(),
            cause: describe(error),
            advice,
        }
    }

    pub(super) fn lost(address: &Address, error: &RedisError) -> Self {
        Self::Lost {
            address: address.to_string(),
            cause: describe(error),
        }
    }

    pub(super) fn refused(address: &Address, error: &ServerError) -> Self {
        Self::Refused {
            address: address.to_string(),
            code: error.code().to_owned(),
            message: error.details().unwrap_or_default().to_owned(),
        }
    }

    /// The first word of the server's error, if it gave one.
    pub fn code(&self) -> Option<&str> {
        match self {
            Self::Refused { code, .. } => Some(code),
            _ => None,
        }
    }

    pub fn is_unknown_command(&self) -> bool {
        matches!(self, Self::Refused { message, .. } if message.starts_with("unknown command"))
    }

    /// A server that becomes a replica answers its blocked clients with `UNBLOCKED`, whatever
    /// becomes of their commands.
    pub fn may_have_run(&self) -> bool {
        matches!(self, Self::Lost { .. }) || self.code() == Some("UNBLOCKED")
    }
}

fn describe(error: &RedisError) -> String {
    match error.kind() {
        _ if error.is_timeout() => "no answer in time".to_owned(),
        redis::ErrorKind::Parse => "its answer is not that of a Redis server".to_owned(),
        _ => error.to_string(),
    }
}

fn explain(address: &str, code: &str, message: &str) -> String {
    let said = Text(message.trim_end_matches('.').as_bytes());
    let unknown_command = (message.strip_prefix("unknown command "))
        .and_then(|rest| rest.split([',', ' ']).next())
        .map(|quoted| quoted.trim_matches(['\'', '`']));
    match (code, unknown_command) {
        // Every subcommand starts with NGRAM.INFO, so any other shows that there is a module.
        (_, Some("NGRAM.INFO")) => format!(
            "{address} has no ngram module; start it with --loadmodule /path/to/libngram.so, or \
             run MODULE LOAD"
        ),
        (_, Some(command)) if command.starts_with("NGRAM.") => {
            format!(
                "{address} has no {command}; its ngram module is missing or older than this tool"
            )
        }
        (_, Some(command)) => format!("{address} has no {command} command, which this needs"),
        ("NOAUTH", _) => {
            format!("{address} needs a password; put it in NGRAM_PASSWORD or in the URL")
        }
        ("NOPERM", _) => format!(
            "{address} denied permission ({said}); use ACL SETUSER to allow this user the command, \
             and all keys that start with the table's name"
        ),
        ("OOM", _) => format!(
            "{address} is out of memory (OOM {said}); raise its maxmemory, or free some memory"
        ),
        ("READONLY", _) => format!("{address} is a read-only replica; give its primary's URL"),
        ("LOADING", _) => format!("{address} is still loading its data; try again when it is done"),
        ("STALECURSOR", _) => format!(
            "{address} no longer has the state that was being read, as after a restart, a failover \
             or a move of the key, or when memory runs short; run the command again"
        ),
        ("ERR", _) => format!("{address} refused: {said}"),
        _ => format!("{address} refused: {code} {said}"),
    }
}
