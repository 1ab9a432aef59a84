//! Where the server is, and how to open and sign in a connection to it or to one of its peers.

use std::env;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use redis::{Cmd, Value, cmd};
use rustls::ClientConfig;

use super::Failure;
use super::connection::{Address, Connection};
use super::tls::TlsArgs;
use super::url::ServerUrl;

const PASSWORD_VARIABLES: [&str; 3] = ["NGRAM_PASSWORD", "REDISCLI_AUTH", "VALKEYCLI_AUTH"];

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
    credentials: Option<Credentials>,
    db: i64,
}

#[derive(Clone)]
struct Credentials {
    user: Option<Vec<u8>>,
    password: Vec<u8>,
    /// Where the password came from, for messages.
    origin: &'static str,
}

impl Endpoint {
    pub fn new(args: ConnectionArgs) -> Result<Self> {
        let url = ServerUrl::parse(&args.url)?;
        let credentials = credentials(&url, args.user);
        let (address, tls) = match args.socket {
            Some(path) => (Address::Unix(path), None),
            None => (url.address, url.tls),
        };
        ensure!(
            tls.is_some() || !args.tls.are_given(),
            "--cacert, --cert and --insecure are for TLS; start the URL with rediss://"
        );
        Ok(Self {
            address,
            tls: tls.map(|url| args.tls.or(url).config()).transpose()?,
            timeout: Duration::from_secs(args.timeout.into()),
            credentials,
            db: url.db,
        })
    }

    /// Connects, signs in and awaits one reply. A wrong port or TLS setting thus fails here, before
    /// any request has been sent whose fate would be unknown.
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
        if let Some(credentials) = &self.credentials {
            let auth = (&credentials.user, &credentials.password);
            if let Some(error) = refusal(cmd("AUTH").arg(auth))? {
                let (address, origin) = (address.to_string(), credentials.origin);
                let said = error.details().unwrap_or_default();
                return Err(match said.contains("without any password configured") {
                    true => Failure::NeedlessPassword { address, origin },
                    false => Failure::WrongPassword { address, origin },
                });
            }
        }
        let greeting = match self.db {
            0 => cmd("PING"),
            db => cmd("SELECT").arg(db).clone(),
        };
        match refusal(&greeting)? {
            Some(error) if self.db != 0 || error.code() != "NOPERM" => {
                Err(Failure::refused(address, &error))
            }
            _ => Ok(connection),
        }
    }
}

/// The user of the flag comes before the URL's, and the URL's password before the environment's.
fn credentials(url: &ServerUrl, flag: Option<String>) -> Option<Credentials> {
    let from_url = url.password.clone().map(|password| (password, "the URL"));
    let from_environment = PASSWORD_VARIABLES.into_iter().find_map(|name| {
        let password = env::var_os(name).filter(|password| !password.is_empty())?;
        Some((password.into_encoded_bytes(), name))
    });
    let (flag, word) = (flag.map(Vec::from), url.leading_user.clone());
    let named = flag.clone().or(url.user.clone());
    let (user, (password, origin)) = match from_url.or(from_environment) {
        Some(password) => (flag.or(word).or(named), password),
        None if named.is_some() => (named, (Vec::new(), "NGRAM_PASSWORD")),
        // To redis-cli, the lone word of redis://WORD@HOST is a password.
        None => (None, (word?, "the URL")),
    };
    Some(Credentials {
        user,
        password,
        origin,
    })
}
