//! TLS settings from PEM, and what to tell a user whose certificate does not work.

use std::{io, sync::Arc};

use anyhow::{Result, anyhow, ensure};
use rustls::{
    AlertDescription, CertificateError, ClientConfig, DigitallySignedStruct, Error,
    InconsistentKeys, RootCertStore, SignatureScheme,
    client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    crypto::{CryptoProvider, WebPkiSupportedAlgorithms},
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime, pem::PemObject},
    sign::{CertifiedKey, SingleCertAndKey},
};
use rustls_platform_verifier::BuilderVerifierExt;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_rustls::{TlsConnector, client::TlsStream};

use super::kubeconfig::Pem;
use crate::failure::failure;

const SUPPORTED: &str = "RSA of 2048 to 4096 bits, P-256, P-384 or Ed25519";
const WAY_AROUND: &str = "run `kubectl proxy` and pass --server http://127.0.0.1:8001";

/// Who may vouch for the server.
pub enum Authority {
    System,
    Certificates(Pem),
    Anyone,
}

pub struct Identity {
    pub certificate: Pem,
    pub key: Pem,
}

pub struct Tls {
    authority: Authority,
    identity: Option<Identity>,
    server_name: Option<String>,
    /// Serves while a file is gone, or is half rewritten.
    initial: Option<Arc<ClientConfig>>,
}

impl Tls {
    pub fn new(
        authority: Authority,
        identity: Option<Identity>,
        server_name: Option<&str>,
    ) -> Result<Self> {
        let server_name = server_name.map(str::to_owned);
        let mut tls = Self { authority, identity, server_name, initial: None };
        // A plain `http` server needs no settings, and the image has no system certificates.
        if !matches!(tls.authority, Authority::System) || tls.identity.is_some() {
            tls.initial = Some(tls.config()?);
        }
        Ok(tls)
    }

    /// Reads the files again, so that a rotated certificate or authority needs no restart.
    pub async fn secure<S>(&self, stream: S, host: &str) -> Result<TlsStream<S>>
    where
        S: AsyncRead + AsyncWrite + Unpin,
    {
        let config = self.config().or_else(|error| self.initial.clone().ok_or(error))?;
        let name = self.server_name.as_deref().unwrap_or(host);
        let name = ServerName::try_from(name.to_owned())
            .map_err(|_| anyhow!("{name:?} is not a name that a certificate can have"))?;
        TlsConnector::from(config).connect(name, stream).await.map_err(|error| self.explain(error))
    }

    fn config(&self) -> Result<Arc<ClientConfig>> {
        #[expect(deprecated, reason = "ring has no post-quantum key exchange, but is much smaller")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let builder = ClientConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()?;
        let builder = match &self.authority {
            Authority::Certificates(pem) => builder.with_root_certificates(roots(pem)?),
            Authority::System => builder.with_platform_verifier().map_err(|error| {
                anyhow!("no certificate-authority is set, and the system has none: {error}")
            })?,
            Authority::Anyone => builder.dangerous().with_custom_certificate_verifier(Arc::new(
                AnyCertificate(provider.signature_verification_algorithms),
            )),
        };
        Ok(Arc::new(match &self.identity {
            Some(identity) => builder.with_client_cert_resolver(identity.load(&provider)?),
            None => builder.with_no_client_auth(),
        }))
    }

    /// Says whose certificate failed a handshake, and what to do about it.
    fn explain(&self, error: io::Error) -> anyhow::Error {
        use CertificateError::*;
        let Some(cause) = error.get_ref().and_then(|cause| cause.downcast_ref::<Error>()) else {
            return error.into();
        };
        let authority = match &self.authority {
            Authority::Certificates(pem) => format!("the authority in {}", pem.origin()),
            _ => "an authority that this system trusts".into(),
        };
        match cause {
            Error::InvalidCertificate(BadSignature) => anyhow!(
                "the server's certificate is not signed by {authority}, or one of the two has an \
                 RSA key under 2048 bits; get a new kubeconfig, or {WAY_AROUND}"
            ),
            Error::InvalidCertificate(UnknownIssuer) => anyhow!(
                "the server's certificate is not signed by {authority}; \
                 get a new kubeconfig, or pass --certificate-authority"
            ),
            Error::InvalidCertificate(NotValidForNameContext { .. }) => {
                anyhow!("{cause}; pass one of its names as --tls-server-name")
            }
            Error::InvalidCertificate(
                UnsupportedSignatureAlgorithmContext { .. }
                | UnsupportedSignatureAlgorithmForPublicKeyContext { .. },
            ) => anyhow!(
                "{authority} signs with an algorithm that nodemuster cannot verify, such as P-521; \
                 {WAY_AROUND}, or use an authority with {SUPPORTED}"
            ),
            Error::InvalidCertificate(Other(why)) => anyhow!(
                "nodemuster cannot take the server's certificate ({why}): it must be X.509 v3, \
                 and not itself an authority; reissue it, or {WAY_AROUND}"
            ),
            Error::InvalidCertificate(why) => {
                anyhow!(
                    "the server's certificate is not valid ({why}); renew it, or check the clock"
                )
            }
            Error::AlertReceived(AlertDescription::HandshakeFailure) => anyhow!(
                "the server refused the TLS handshake; if its key is not {SUPPORTED}, {WAY_AROUND}"
            ),
            Error::InvalidMessage(_) => anyhow!("the server does not speak TLS ({cause})"),
            _ => error.into(),
        }
    }
}

impl Identity {
    fn load(&self, provider: &CryptoProvider) -> Result<Arc<SingleCertAndKey>> {
        let (chain, origin) = (certificates(&self.certificate)?, self.key.origin());
        let key = PrivateKeyDer::from_pem_slice(&self.key.read()?)
            .map_err(|_| anyhow!("{origin} holds no unencrypted private key in PEM form"))?;
        let key = provider.key_provider.load_private_key(key).map_err(|_| {
            failure(
                format!("nodemuster cannot sign with the client key in {origin}"),
                format!("use a key with {SUPPORTED}, or {WAY_AROUND}"),
            )
        })?;
        let pair = CertifiedKey::new(chain, key);
        // Any other error means that rustls cannot parse the certificate, as with the X.509 v1
        // ones of MicroK8s. Only the server needs to.
        ensure!(
            pair.keys_match() != Err(InconsistentKeys::KeyMismatch.into()),
            "the client key in {origin} does not belong to the certificate in {}",
            self.certificate.origin()
        );
        Ok(Arc::new(pair.into()))
    }
}

fn certificates(pem: &Pem) -> Result<Vec<CertificateDer<'static>>> {
    let found: Vec<_> = CertificateDer::pem_slice_iter(&pem.read()?).flatten().collect();
    ensure!(!found.is_empty(), "{} holds no certificate in PEM form", pem.origin());
    Ok(found)
}

fn roots(pem: &Pem) -> Result<RootCertStore> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(certificates(pem)?);
    ensure!(!roots.is_empty(), "no certificate in {} can be parsed", pem.origin());
    Ok(roots)
}

/// `--insecure-skip-tls-verify`.
#[derive(Debug)]
struct AnyCertificate(WebPkiSupportedAlgorithms);

impl ServerCertVerifier for AnyCertificate {
    fn verify_server_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn verify_tls13_signature(
        &self,
        _: &[u8],
        _: &CertificateDer,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        Ok(HandshakeSignatureValid::assertion())
    }

    /// No signature is checked, so the server may have a key that could not be.
    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        [self.0.supported_schemes(), vec![SignatureScheme::ECDSA_NISTP521_SHA512]].concat()
    }
}
