//! Connects the CLI to a sandbox service, starting the local one in this process when none is named.

use std::path::PathBuf;

use super::http::Client;
use super::sandboxd::LocalServer;
use super::setting;
use super::slots::LockFiles;
use crate::fault::Fault;
use crate::sandbox::token_factory::TokenFactory;
use crate::sandbox::{Backend, Connection, Images};

pub struct Connected {
    pub sandbox: TokenFactory<Client, LockFiles>,
    pub images: Images,
    pub url: String,
    pub server: Option<LocalServer>,
}

/// The folder for the local store and the lock files.
pub fn home() -> Result<PathBuf, Fault> {
    let cache =
        setting("XDG_CACHE_HOME").map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(".cache")));
    let home = setting("TWINRUN_HOME").map(PathBuf::from).or(cache.map(|cache| cache.join("twinrun")));
    home.ok_or_else(|| Fault::bad_input("there is no home folder; set TWINRUN_HOME"))
}

impl Connected {
    pub async fn to(backend: Backend) -> Result<Self, Fault> {
        let images = Images::from_settings(backend, &setting)?;
        let slots = LockFiles::new(home()?.join("slots").join(backend.name()));
        let (connection, server) = if backend == Backend::Local && setting("TWINRUN_LOCAL_URL").is_none() {
            let server = LocalServer::for_one_run().await?;
            let (url, token) = (server.url.clone(), server.token.clone());
            (Connection { backend, url, token, project: "local".to_owned(), images }, Some(server))
        } else {
            (Connection::from_settings(backend, &setting)?, None)
        };
        let url = connection.url.clone();
        Ok(Self { sandbox: TokenFactory::new(Client::new(&url)?, slots, connection), images, url, server })
    }

    pub fn close(self) {
        if let Some(server) = self.server {
            super::ending::start_chore(server.stop());
        }
    }
}
