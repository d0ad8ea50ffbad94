//! Which sandbox service is used, and which code may go to it.

use serde::{Deserialize, Serialize};

use crate::fault::Fault;

const TOKEN_FACTORY_URL: &str = "https://api.tokenfactory.nebius.com/sandboxes";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[cfg_attr(not(target_arch = "wasm32"), derive(clap::ValueEnum))]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Backend {
    Local,
    TokenFactory,
    /// Cloudflare Containers, which only a deployed Worker has.
    Containers,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Visibility {
    Public,
    Private,
}

/// Proof that some bytes may go to one backend. No upload starts without it.
#[derive(Debug, Clone, Copy)]
pub struct Clearance(Backend, Visibility);

impl Clearance {
    /// For Twinrun's own files, which are public.
    pub(crate) const OWN_FILES: Self = Self(Backend::TokenFactory, Visibility::Public);

    /// What may go to Token Factory may go anywhere. Anything else stays with the backend that cleared it.
    pub fn covers(self, backend: Backend) -> bool {
        self.0 == Backend::TokenFactory || self.0 == backend
    }

    pub fn visibility(self) -> Visibility {
        self.1
    }
}

impl Backend {
    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn clear(self, visibility: Visibility) -> Result<Clearance, Fault> {
        if (self, visibility) == (Self::TokenFactory, Visibility::Private) {
            return Err(Fault::bad_input(
                "this code counts as private, and Token Factory keeps images for 180 days with no way to delete \
                 them; pass `--public` if it is public, or use the local backend",
            ));
        }
        Ok(Clearance(self, visibility))
    }

    pub fn reason(self, visibility: Visibility) -> &'static str {
        match (self, visibility) {
            (Self::Local, Visibility::Private) => "the code counts as private, so it stays on this machine",
            (Self::Local, Visibility::Public) => "the local sandbox server is the configured backend",
            (Self::TokenFactory, _) => "the code is public, and Token Factory is the configured backend",
            (Self::Containers, Visibility::Private) => {
                "the code counts as private, so it runs in containers that are destroyed afterwards"
            }
            (Self::Containers, Visibility::Public) => "Cloudflare Containers is the configured backend",
        }
    }

    /// What a reader must know to judge the list of refused requests.
    pub fn network_note(self) -> Option<&'static str> {
        match self {
            Self::Local => Some(
                "Installs could reach registries and public addresses, but not the machine that ran them or its \
                 network. Connections that bypass the proxy are listed only on ports 80 and 443.",
            ),
            Self::TokenFactory => None,
            Self::Containers => Some(
                "Installs could send only GET and HEAD requests to package registries, and checks none. Cloudflare \
                 shows Twinrun only ports 80 and 443: connections to other ports are blocked too, but cannot be listed.",
            ),
        }
    }
}

/// What the images of a run are made from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Images {
    /// The toolchains of the machine that runs the local server.
    Host,
    Dockerfiles,
}

/// Not `Debug`: it holds a secret.
#[derive(Clone)]
pub struct Connection {
    pub backend: Backend,
    /// Without `/v1`.
    pub url: String,
    pub token: String,
    pub project: String,
    pub images: Images,
}

impl Images {
    pub fn from_settings(backend: Backend, setting: &impl Fn(&str) -> Option<String>) -> Result<Self, Fault> {
        match (setting("TWINRUN_IMAGES").as_deref(), backend) {
            (None, Backend::Local) | (Some("host"), _) => Ok(Self::Host),
            (None | Some("dockerfiles"), _) => Ok(Self::Dockerfiles),
            (Some(other), _) => Err(Fault::bad_input(format!(
                "TWINRUN_IMAGES is `{other}`; use `dockerfiles`, or `host` with a local sandbox server"
            ))),
        }
    }
}

/// Whether a secret sent there is hidden on the way.
pub fn is_confidential(url: &url::Url) -> bool {
    url.scheme() == "https" || (url.scheme() == "http" && is_loopback(url))
}

pub fn is_loopback(url: &url::Url) -> bool {
    match url.host() {
        Some(url::Host::Ipv4(address)) => address.is_loopback(),
        Some(url::Host::Ipv6(address)) => address.is_loopback(),
        Some(url::Host::Domain(name)) => name == "localhost",
        None => false,
    }
}

impl Connection {
    /// `setting` reads an environment variable, or a Worker's variable or secret.
    pub fn from_settings(backend: Backend, setting: &impl Fn(&str) -> Option<String>) -> Result<Self, Fault> {
        let required = |name: &str| {
            let missing =
                || Fault::bad_input(format!("the {} backend needs {name} to be set", backend.name()));
            setting(name).map(|value| value.trim().to_owned()).ok_or_else(missing)
        };
        // Each backend has its own settings, so that neither is ever sent the other's token or code.
        let (url, token, project) = match backend {
            Backend::Local => {
                (required("TWINRUN_LOCAL_URL")?, required("TWINRUN_LOCAL_TOKEN")?, "local".into())
            }
            Backend::TokenFactory => (
                setting("TOKEN_FACTORY_URL").unwrap_or_else(|| TOKEN_FACTORY_URL.to_owned()),
                required("TOKEN_FACTORY_API_KEY")?,
                required("TOKEN_FACTORY_PROJECT")?,
            ),
            Backend::Containers => {
                return Err(Fault::bad_input(
                    "the containers backend runs on a deployed Worker; name one with `--server URL`",
                ));
            }
        };
        let parsed =
            url::Url::parse(&url).map_err(|error| Fault::bad_input(format!("`{url}` is no URL: {error}")))?;
        let loopback = is_loopback(&parsed);
        if !loopback && backend == Backend::Local {
            return Err(Fault::bad_input(
                "TWINRUN_LOCAL_URL must be a loopback address: private code goes to it",
            ));
        }
        if !loopback && parsed.scheme() != "https" {
            return Err(Fault::bad_input("TOKEN_FACTORY_URL must use https: the API key goes to it"));
        }
        let url = url.trim_end_matches('/').trim_end_matches("/v1").to_owned();
        Ok(Self { backend, url, token, project, images: Images::from_settings(backend, setting)? })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn private_code_stays_with_the_backend_that_cleared_it() {
        assert!(Backend::TokenFactory.clear(Visibility::Private).is_err());
        for cleared in [Backend::Local, Backend::Containers] {
            for backend in [Backend::Local, Backend::TokenFactory, Backend::Containers] {
                assert_eq!(cleared.clear(Visibility::Private).unwrap().covers(backend), cleared == backend);
            }
        }
    }

    #[test]
    fn the_local_server_must_be_on_this_machine() {
        let connect = |url: &str| {
            let setting = |name: &str| name.starts_with("TWINRUN_LOCAL").then(|| url.to_owned());
            Connection::from_settings(Backend::Local, &setting).map(|connection| connection.url)
        };
        assert_eq!(connect("http://127.0.0.1:9/v1/").unwrap(), "http://127.0.0.1:9");
        for remote in [TOKEN_FACTORY_URL, "http://127.0.0.1.example.com", "http://localhost@example.com"] {
            assert!(connect(remote).unwrap_err().message.contains("loopback"), "{remote}");
        }
    }
}
