//! Tells from an error's text whether the sandbox, rather than the code, is what failed.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub enum Cause {
    #[default]
    Code,
    /// It tried to reach another machine; checks have no network.
    Network,
    /// It tried to reach a server on this machine that nobody started.
    LocalService,
    Memory,
}

/// The words of the resolver, the kernel and the runtimes, whichever library passes them on.
const NETWORK: &[&str] = &[
    "getaddrinfo EAI_AGAIN",
    "getaddrinfo ENOTFOUND",
    "ENETUNREACH",
    "Network is unreachable",
    "Temporary failure in name resolution",
    "Name or service not known",
    "Could not resolve host",
    "network is unreachable",
    "java.net.UnknownHostException",
    "in offline mode and the artifact",
];
const REFUSED: &[&str] = &["ECONNREFUSED", "Connection refused", "connection refused", "[Errno 111]"];
const MEMORY: &[&str] =
    &["JavaScript heap out of memory", "Cannot allocate memory", "java.lang.OutOfMemoryError"];
/// A client with a certificate store of its own hangs up on a container's egress handler before it sends a request.
const DISTRUST: &[&str] = &[
    "CERTIFICATE_VERIFY_FAILED",
    "PKIX path building failed",
    "SELF_SIGNED_CERT_IN_CHAIN",
    "UNABLE_TO_VERIFY_LEAF_SIGNATURE",
    "UnknownIssuer",
    "certificate signed by unknown authority",
    "certificate verify failed",
];

impl Cause {
    /// For a container's log: whether a request was stopped before the egress handler could record it.
    pub fn is_unrecorded_refusal(text: &str) -> bool {
        DISTRUST.iter().any(|sign| text.contains(sign))
    }

    /// The words of the text that decide its cause, if any do.
    pub fn sign_in(text: &str) -> Option<&'static str> {
        [MEMORY, NETWORK, REFUSED].into_iter().flatten().copied().find(|sign| text.contains(sign))
    }

    /// Words that have this cause.
    pub fn sign(self) -> &'static str {
        let signs = match self {
            Self::Code => &[],
            Self::Network => NETWORK,
            Self::LocalService => REFUSED,
            Self::Memory => MEMORY,
        };
        signs.first().copied().unwrap_or_default()
    }

    pub fn of(text: &str) -> Self {
        let mentions = |signs: &[&str]| signs.iter().any(|sign| text.contains(sign));
        if mentions(MEMORY) {
            Self::Memory
        } else if mentions(NETWORK) {
            Self::Network
        } else if mentions(REFUSED) {
            // With loopback as the only interface, nothing else can refuse a connection.
            Self::LocalService
        } else {
            Self::Code
        }
    }
}
