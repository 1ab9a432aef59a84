//! Where the server is, and how to open and sign in a connection to it or to one of its peers.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use redis::io::tcp::TcpSettings;
use redis::{
    Client, ClientTlsConfig, Connection, ConnectionAddr, ConnectionLike, IntoConnectionInfo,
    RedisConnectionInfo, TlsCertificates, Value, cmd,
};

use super::Failure;

const PASSWORD_VARIABLES: [&str; 3] = ["NGRAM_PASSWORD", "REDISCLI_AUTH", "VALKEYCLI_AUTH"];
/// A host that has not answered by now is down, and a cluster has others to try.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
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
    /// The authority to trust for TLS, as PEM [default: the system's]
    #[arg(long, global = true, value_name = "FILE")]
    cacert: Option<PathBuf>,
    /// A client certificate for TLS, as PEM
    #[arg(long, global = true, value_name = "FILE", requires = "key")]
    cert: Option<PathBuf>,
    /// The client certificate's private key, as PEM
    #[arg(long, global = true, value_name = "FILE", requires = "cert")]
    key: Option<PathBuf>,
    /// Do not verify the server's TLS certificate
    #[arg(long, global = true)]
    insecure: bool,
    /// How long to wait for a reply, or for a cluster to recover
    #[arg(long, global = true, value_name = "SECONDS", default_value_t = 60)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    timeout: u32,
}

#[derive(Clone)]
pub struct Endpoint {
    pub address: ConnectionAddr,
    pub timeout: Duration,
    /// The arguments of AUTH, if any.
    credentials: Vec<Vec<u8>>,
    db: i64,
}

impl Endpoint {
    pub fn new(args: ConnectionArgs) -> Result<Self> {
        let url = redis::parse_redis_url(&args.url).context(BAD_URL)?;
        // An unencoded # or ? ends the host early, and the password's start would pass for a port.
        let tail = [url.query(), url.fragment()];
        let is_cut = url.has_host() && tail.iter().flatten().any(|part| part.contains('@'));
        ensure!(!is_cut, BAD_URL);
        let info = url.into_connection_info().ok().context(BAD_URL)?;
        let address = match &args.socket {
            Some(path) => ConnectionAddr::Unix(path.clone()),
            None => info.addr().clone(),
        };
        Ok(Self {
            address: with_tls_settings(address, &args)?,
            timeout: Duration::from_secs(args.timeout.into()),
            credentials: credentials(info.redis_settings(), args.user),
            db: info.redis_settings().db(),
        })
    }

    /// Another node of the cluster, reached with the same TLS settings.
    pub fn peer(&self, peer_host: &str, peer_port: u16) -> ConnectionAddr {
        let mut address = self.address.clone();
        match &mut address {
            ConnectionAddr::TcpTls { host, port, .. } => {
                (*host, *port) = (peer_host.to_owned(), peer_port);
                address
            }
            _ => ConnectionAddr::Tcp(peer_host.to_owned(), peer_port),
        }
    }

    /// A connection that has answered once, so that a later silence is not a matter of setting up.
    pub fn open(&self, address: &ConnectionAddr) -> Result<Connection, Failure> {
        let unreachable = |cause| Failure::unreachable(address, &cause);
        let info = (address
            .clone()
            .into_connection_info()
            .map_err(unreachable)?)
        .set_tcp_settings(TcpSettings::default().set_nodelay(true))
        .set_redis_settings(RedisConnectionInfo::default().set_skip_set_lib_name());
        let timeout = self.timeout.min(CONNECT_TIMEOUT);
        let mut connection = Client::open(info)
            .and_then(|client| client.get_connection_with_timeout(timeout))
            .map_err(unreachable)?;
        (connection.set_read_timeout(Some(self.timeout)))
            .and_then(|()| connection.set_write_timeout(Some(self.timeout)))
            .map_err(unreachable)?;
        let mut refusal = |command: &_| match connection.req_command(command) {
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

fn with_tls_settings(mut address: ConnectionAddr, args: &ConnectionArgs) -> Result<ConnectionAddr> {
    let ConnectionAddr::TcpTls { insecure, .. } = &mut address else {
        if args.cacert.is_some() || args.cert.is_some() || args.insecure {
            bail!("--cacert, --cert and --insecure are for TLS; start the URL with rediss://");
        }
        return Ok(address);
    };
    *insecure |= args.insecure;
    let read =
        |path: &Path| fs::read(path).with_context(|| format!("cannot read {}", path.display()));
    let certificates = TlsCertificates {
        root_cert: args.cacert.as_deref().map(read).transpose()?,
        client_tls: match (&args.cert, &args.key) {
            (Some(cert), Some(key)) => Some(ClientTlsConfig {
                client_cert: read(cert)?,
                client_key: read(key)?,
            }),
            _ => None,
        },
    };
    let client = Client::build_with_tls(address, certificates)
        .context("--cacert, --cert and --key must be PEM files")?;
    Ok(client.get_connection_info().addr().clone())
}
