//! The gateway as either end of TLS: as a registry to the sandbox, and as a client to the registry.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair, KeyUsagePurpose};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, ServerConfig, SignatureScheme};
use serde::{Deserialize, Serialize};

use super::locked;

const MOST_KEPT: usize = 256;

/// Lives as long as its server, and only sandboxes trust it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Authority {
    certificate: String,
    key: String,
}

/// Those made so far, by host.
#[derive(Default)]
pub struct Certificates(Mutex<BTreeMap<String, Arc<ServerConfig>>>);

impl Authority {
    pub fn new() -> Result<Self> {
        let key = KeyPair::generate()?;
        Ok(Self { certificate: Self::params().self_signed(&key)?.pem(), key: key.serialize_pem() })
    }

    fn params() -> CertificateParams {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, "Twinrun's gateway");
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        params
    }

    pub fn certificate(&self) -> &str {
        &self.certificate
    }
}

impl Certificates {
    pub fn for_host(&self, host: &str, authority: &Authority) -> Result<Arc<ServerConfig>> {
        let mut made = locked(&self.0);
        if let Some(config) = made.get(host) {
            return Ok(Arc::clone(config));
        }
        let mut params = CertificateParams::new([host.trim_matches(['[', ']']).to_owned()])?;
        params.use_authority_key_identifier_extension = true;
        let (key, issuer) =
            (KeyPair::generate()?, Issuer::new(Authority::params(), KeyPair::from_pem(&authority.key)?));
        let chain = vec![params.signed_by(&key, &issuer)?.der().clone()];
        let key = PrivateKeyDer::Pkcs8(key.serialize_der().into());
        let config = Arc::new(
            ServerConfig::builder_with_provider(provider())
                .with_safe_default_protocol_versions()?
                .with_no_client_auth()
                .with_single_cert(chain, key)?,
        );
        if made.len() < MOST_KEPT {
            made.insert(host.to_owned(), Arc::clone(&config));
        }
        Ok(config)
    }
}

fn provider() -> Arc<rustls::crypto::CryptoProvider> {
    rustls::crypto::aws_lc_rs::default_provider().into()
}

pub fn client_config(trusted: &str) -> Result<ClientConfig> {
    let trusted: Vec<_> = CertificateDer::pem_slice_iter(trusted.as_bytes()).flatten().collect();
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(trusted.iter().cloned());
    let builder = ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions()?;
    if roots.is_empty() {
        return Ok(builder.with_root_certificates(roots).with_no_client_auth());
    }
    let verifier = Verifier {
        usual: WebPkiServerVerifier::builder_with_provider(roots.into(), provider()).build()?,
        trusted,
    };
    Ok(builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier)).with_no_client_auth())
}

/// Like OpenSSL and unlike webpki, it accepts a self-signed server whose very certificate the user trusts.
#[derive(Debug)]
struct Verifier {
    usual: Arc<WebPkiServerVerifier>,
    trusted: Vec<CertificateDer<'static>>,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if self.trusted.contains(own) {
            return verify_server_name(&own.try_into()?, name).map(|()| ServerCertVerified::assertion());
        }
        self.usual.verify_server_cert(own, intermediates, name, ocsp, now)
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.usual.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.usual.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.usual.supported_verify_schemes()
    }
}
