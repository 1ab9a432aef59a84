//! A server's URL, read as redis-py reads it, so that one URL leads the tool and a Python program
//! to the same database.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail, ensure};
use percent_encoding::percent_decode_str;
use url::{Host, ParseError, Url};

use super::connection::Address;
use super::tls::TlsArgs;
use crate::output::Text;

pub const DEFAULT_PORT: u16 = 6379;
/// It leaves the URL out, since that may hold a password.
const BAD_URL: &str = "the server's URL must look like redis://[USER:PASSWORD@]HOST[:PORT][/DB], \
    rediss://... for TLS, or unix://[USER:PASSWORD@]/PATH[?db=N]; percent-encode any of / # ? @ & \
    in a password, or put it in NGRAM_PASSWORD";
/// Parameters that only tune a client library. They say nothing of where the data is or of who
/// asks for it, so the tool can pass over them.
const CLIENT_TUNING: [&str; 16] = [
    "client_name",
    "decode_responses",
    "encoding",
    "encoding_errors",
    "health_check_interval",
    "legacy_responses",
    "max_connections",
    "protocol",
    "retry_on_error",
    "retry_on_timeout",
    "socket_connect_timeout",
    "socket_keepalive",
    "socket_read_size",
    "socket_timeout",
    "ssl_check_hostname",
    "timeout",
];

pub struct ServerUrl {
    pub address: Address,
    /// What the URL says of TLS, if it asks for it.
    pub tls: Option<TlsArgs>,
    pub db: i64,
    /// From before the `@`, where a word on its own may also be a password.
    pub leading_user: Option<Vec<u8>>,
    /// From the parameters.
    pub user: Option<Vec<u8>>,
    pub password: Option<Vec<u8>>,
}

impl ServerUrl {
    pub fn parse(text: &str) -> Result<Self> {
        let url = match Url::parse(text) {
            // The URL standard wants a host after a password; `unix://:PASSWORD@/PATH` has none.
            Err(ParseError::EmptyHost) => Url::parse(&text.replacen("@/", "@localhost/", 1)),
            parsed => parsed,
        };
        let url = url.ok().context(BAD_URL)?;
        let mut parsed = Self::without_parameters(&url).context(BAD_URL)?;
        // Where the text after ? may be the rest of a password, no message may quote from it.
        let may_hold_password =
            (url.query()).is_some_and(|q| q.contains('@') || q.contains("pass"));
        // Of a repeated parameter the first counts, and so it is applied last.
        let parameters: Vec<_> = url.query_pairs().collect();
        for (name, value) in parameters.iter().rev() {
            match parsed.apply(name, value) {
                Err(_) if may_hold_password => {
                    bail!("a parameter after ? is unknown or has a bad value; {BAD_URL}")
                }
                applied => applied?,
            }
        }
        parsed.password = url.password().map(decode).or(parsed.password);
        Ok(parsed)
    }

    fn without_parameters(url: &Url) -> Option<Self> {
        let (is_unix, is_tls) = match url.scheme() {
            "redis" | "valkey" => (false, false),
            "rediss" | "valkeys" => (false, true),
            "unix" | "redis+unix" | "valkey+unix" => (true, false),
            _ => return None,
        };
        let insecure = match url.fragment() {
            None => false,
            Some("insecure") => true,
            // An unencoded # ends the host early, so a password's start would pass for the port.
            Some(fragment) if is_tls || fragment.contains('@') => return None,
            Some(_) => false,
        };
        let (address, db) = if is_unix {
            let is_local = matches!(url.host_str(), None | Some("localhost"));
            let path = PathBuf::from(OsString::from_vec(decode(url.path())));
            (is_local && path.is_absolute()).then_some((Address::Unix(path), 0))?
        } else {
            let host = match url.host()? {
                Host::Ipv6(address) => address.to_string(),
                host => host.to_string(),
            };
            let db = match url.path().trim_matches('/') {
                "" => 0,
                number => number.parse().ok()?,
            };
            (Address::Tcp(host, url.port().unwrap_or(DEFAULT_PORT)), db)
        };
        Some(Self {
            address,
            tls: is_tls.then(|| TlsArgs {
                insecure,
                ..TlsArgs::default()
            }),
            db,
            leading_user: Some(decode(url.username())).filter(|user| !user.is_empty()),
            user: None,
            password: None,
        })
    }

    fn apply(&mut self, name: &str, value: &str) -> Result<()> {
        let shown = Text(name.as_bytes());
        let tls = (self.tls.as_mut())
            .ok_or_else(|| anyhow!("{shown} is for TLS; start the URL with rediss://"));
        match name {
            "db" | "username" | "user" | "password" | "pass" if value.is_empty() => {}
            "db" => self.db = (value.parse().ok()).context("db in the URL must be a number")?,
            "username" | "user" => self.user = Some(value.into()),
            "password" | "pass" => self.password = Some(value.into()),
            "ssl_ca_certs" => tls?.cacert = Some(value.into()),
            "ssl_certfile" => tls?.cert = Some(value.into()),
            "ssl_keyfile" => tls?.key = Some(value.into()),
            "ssl_cert_reqs" => tls?.insecure = value == "none",
            _ => ensure!(
                CLIENT_TUNING.contains(&name),
                "the server's URL has the unknown parameter {shown}; ngram takes db, username, \
                 password, ssl_ca_certs, ssl_certfile, ssl_keyfile and ssl_cert_reqs"
            ),
        }
        Ok(())
    }
}

fn decode(text: &str) -> Vec<u8> {
    percent_decode_str(text).collect()
}
