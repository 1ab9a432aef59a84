//! Where the server is, and how to open and sign in a connection to it or to one of its peers.

use std::env;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use redis::{Cmd, ConnectionAddr, IntoConnectionInfo, RedisConnectionInfo, Value, cmd};
use rustls::ClientConfig;

use super::Failure;
use super::connection::{Address, Connection};
use super::tls::TlsArgs;

const PASSWORD_VARIABLES: [&str; 3] = ["NGRAM_PASSWORD", "REDISCLI_AUTH", "VALKEYCLI_AUTH"];
/// It leaves the URL out, since that may hold a password.
const BAD_URL: &str = "the server's URL must look like redis://[USER:PASSWORD@]HOST[:PORT][/DB], \
    rediss://... for TLS, or unix:///PATH[?db=N]; percent-encode any of / # ? @ in a password, or \
    put it in NGRAM_PASSWORD";

#[derive(clap::Args)]
#[command(next_help_heading = "Connection")]
pub struct ConnectionArgs {
    /// redis://[USER:PASSWORD@]HOST[:PORT][/DB], or rediss:// for TLS; any node of a cluster will
    /// do. The password can also come from NGRAM_PASSWORD or REDISCLI_AUTH
    #[arg(short, long, global = true, env = "NGRAM_URL", hide_env_values = true)]
    #[arg(default_value = "redis://127.0.0.1:6379")]
    url: String,
    /// A Unix socket, in place of the URL's host and port
    #[arg(short, long, global = true, value_name = "PATH")]
    socket: Option<PathBuf>,
    /// The ACL user, in place of the URL's
    #[arg(long, global = true, value_name = "NAME")]
    user: Option<String>,
    /// How long to wait for a reply, or for a cluster to recover
    #[arg(long, global = true, value_name = "SECONDS", default_value_t = 60)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,
    #[command(flatten)]
    tls: TlsArgs,
}

#[derive(Clone)]
pub struct Endpoint {
    pub address: Address,
    tls: Option<Arc<ClientConfig>>,
    pub timeout: Duration,
    /// The arguments of AUTH, if any.
    credentials: Vec<Vec<u8>>,
    db: i64,
}

impl Endpoint {
    pub fn new(mut args: ConnectionArgs) -> Result<Self> {
        let url = redis::parse_redis_url(&args.url).context(BAD_URL)?;
        // An unencoded # or ? ends the host early, and the password's start would pass for a port.
        let tail = [url.query(), url.fragment()];
        let is_cut = url.has_host() && tail.iter().flatten().any(|part| part.contains('@'));
        ensure!(!is_cut, BAD_URL);
        let info = url.into_connection_info().ok().context(BAD_URL)?;
        let (address, is_tls) = match (args.socket, info.addr().clone()) {
            (Some(path), _) | (None, ConnectionAddr::Unix(path)) => (Address::Unix(path), false),
            (None, ConnectionAddr::Tcp(host, port)) => (Address::Tcp(host, port), false),
            (
                None,
                ConnectionAddr::TcpTls {
                    host,
                    port,
                    insecure,
                    ..
                },
            ) => {
                args.tls.insecure |= insecure;
                (Address::Tcp(host, port), true)
            }
            _ => bail!(BAD_URL),
        };
        ensure!(
            is_tls || !args.tls.are_given(),
            "--cacert, --cert and --insecure are for TLS; start the URL with rediss://"
        );
        Ok(Self {
            address,
            tls: is_tls.then(|| args.tls.config()).transpose()?,
            timeout: Duration::from_secs(args.timeout.into()),
            credentials: credentials(info.redis_settings(), args.user),
            db: info.redis_settings().db(),
        })
    }

    /// A connection that has answered once, so that a later silence is not a matter of setting up.
    pub fn open(&self, address: &Address) -> Result<Connection, Failure> {
        let unreachable = |cause| Failure::unreachable(address, self.tls.is_some(), &cause);
        let mut connection = Connection::open(address, self.tls.as_ref(), self.timeout)
            .map_err(|cause| unreachable(cause.into()))?;
        let mut refusal = |command: &Cmd| match connection.call(command) {
            Ok(Value::ServerError(error)) => Ok(Some(error)),
            Ok(_) => Ok(None),
            Err(cause) => Err(unreachable(cause)),
        };
        // The server's words for a refused AUTH can quote the password, so they are never shown.
        let mut is_signed_in = true;
        if !self.credentials.is_empty() {
            is_signed_in = refusal(cmd("AUTH").arg(&self.credentials))?.is_none();
        }
        let greeting = match self.db {
            0 => cmd("PING"),
            db => cmd("SELECT").arg(db).clone(),
        };
        match refusal(&greeting)? {
            _ if !is_signed_in => Err(Failure::WrongPassword(address.to_string())),
            Some(error) if self.db != 0 || error.code() != "NOPERM" => {
                Err(Failure::refused(address, &error))
            }
            _ => Ok(connection),
        }
    }
}

fn credentials(url: &RedisConnectionInfo, user: Option<String>) -> Vec<Vec<u8>> {
    let from_environment = (PASSWORD_VARIABLES.into_iter().filter_map(env::var_os))
        .find(|password| !password.is_empty())
        .map(|password| password.into_encoded_bytes());
    let password = url.password().map(Vec::from).or(from_environment);
    match (user, url.username(), password) {
        (Some(user), _, password) => vec![user.into(), password.unwrap_or_default()],
        (None, Some(user), Some(password)) => vec![user.into(), password],
        // To redis-cli, the lone word of redis://WORD@HOST is a password.
        (None, Some(word), None) => vec![word.into()],
        (None, None, password) => password.into_iter().collect(),
    }
}
