//! The flags for TLS, as a `rustls` configuration.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{
    ClientConfig, DigitallySignedStruct, InconsistentKeys, RootCertStore, SignatureScheme,
};

#[derive(Default, clap::Args)]
pub struct TlsArgs {
    /// The authority to trust for TLS, as PEM [default: the system's]
    #[arg(long, global = true, value_name = "FILE")]
    pub cacert: Option<PathBuf>,
    /// A client certificate for TLS, as PEM
    #[arg(long, global = true, value_name = "FILE", requires = "key")]
    pub cert: Option<PathBuf>,
    /// The client certificate's private key, as PEM
    #[arg(long, global = true, value_name = "FILE", requires = "cert")]
    pub key: Option<PathBuf>,
    /// Do not verify the server's TLS certificate
    #[arg(long, global = true)]
    pub insecure: bool,
}

impl TlsArgs {
    pub fn are_given(&self) -> bool {
        self.cacert.is_some() || self.cert.is_some() || self.insecure
    }

    /// These settings, and those of `other` where these have none.
    pub fn or(self, other: Self) -> Self {
        Self {
            cacert: self.cacert.or(other.cacert),
            cert: self.cert.or(other.cert),
            key: self.key.or(other.key),
            insecure: self.insecure || other.insecure,
        }
    }

    pub fn config(&self) -> Result<Arc<ClientConfig>> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(match &self.cacert {
            Some(path) => certificates(path)?,
            None => rustls_native_certs::load_native_certs().certs,
        });
        #[allow(
            deprecated,
            reason = "ring lacks post-quantum key exchange, but is a far lighter build"
        )]
        let provider = rustls::crypto::ring::default_provider();
        let builder = ClientConfig::builder_with_provider(Arc::new(provider))
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots);
        let mut config = match &self.cert {
            Some(cert) => {
                // A URL may name one file that holds both.
                let key = self.key.as_ref().unwrap_or(cert);
                let identity = identity(cert, key, builder.crypto_provider())?;
                builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity)))
            }
            None => builder.with_no_client_auth(),
        };
        if self.insecure {
            let algorithms = config.crypto_provider().signature_verification_algorithms;
            let verifier = TrustAnyone(algorithms.supported_schemes());
            (config.dangerous()).set_certificate_verifier(Arc::new(verifier));
        }
        Ok(Arc::new(config))
    }
}

/// The client's certificate is for the server to judge, so one that `rustls` cannot parse, such as
/// one of version 1, is sent as it is.
fn identity(cert: &Path, key: &Path, provider: &CryptoProvider) -> Result<CertifiedKey> {
    let unreadable = || format!("cannot read a PEM key from {}", key.display());
    let private = PrivateKeyDer::from_pem_file(key).with_context(unreadable)?;
    let private = (provider.key_provider.load_private_key(private)).with_context(unreadable)?;
    let identity = CertifiedKey::new(certificates(cert)?, private);
    ensure!(
        identity.keys_match() != Err(InconsistentKeys::KeyMismatch.into()),
        "--key is not the key of --cert"
    );
    Ok(identity)
}

/// What to do about a failed handshake. The first three are certificates that redis-cli accepts.
/// Their causes reach us only as text, inside the `redis` crate's error.
pub fn advice(cause: &str) -> &'static str {
    if cause.contains("UnsupportedCertVersion") {
        "the server's certificate is of X.509 version 1, which cannot be verified: issue it again \
         with a subjectAltName (openssl x509 -req -extfile), or skip the check with --insecure"
    } else if cause.contains("CaUsedAsEndEntity") {
        "the server's certificate is self-signed and marked as an authority: issue it again with \
         `-addext basicConstraints=CA:FALSE` and a subjectAltName and give it to --cacert, or skip \
         the check with --insecure"
    } else if cause.contains("not valid for name") || cause.contains("NotValidForName") {
        "the server's certificate must have the URL's host as a subjectAltName: use a name that it \
         has, issue it again, or skip the check with --insecure"
    } else if cause.contains("UnknownIssuer") {
        "give --cacert the authority that signed the server's certificate, or that certificate \
         itself if it is self-signed"
    } else {
        "check that the port speaks TLS, and the files given to --cacert, --cert and --key"
    }
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let unreadable = || format!("cannot read a PEM certificate from {}", path.display());
    let found: Vec<_> = (CertificateDer::pem_file_iter(path).and_then(Iterator::collect))
        .with_context(unreadable)?;
    ensure!(!found.is_empty(), unreadable());
    Ok(found)
}

/// What `--insecure` asks for.
#[derive(Debug)]
struct TrustAnyone(Vec<SignatureScheme>);

type Verdict<T> = std::result::Result<T, rustls::Error>;

impl ServerCertVerifier for TrustAnyone {
    fn verify_server_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Verdict<ServerCertVerified> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer,
        _: &DigitallySignedStruct,
    ) -> Verdict<HandshakeSignatureValid> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn verify_tls13_signature(
        &self,
        _: &[u8],
        _: &CertificateDer,
        _: &DigitallySignedStruct,
    ) -> Verdict<HandshakeSignatureValid> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.clone()
    }
}
