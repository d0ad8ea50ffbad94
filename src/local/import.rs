//! Pulls an image from a container registry. As at Token Factory, only its files and `ENV` are kept.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use oci_client::client::{ClientConfig, ClientProtocol};
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference};
use tokio::io::AsyncWriteExt;

use super::helper::Task;
use super::operation::{Operation, Product};
use super::service::Service;
use super::store::{ImageInfo, Store, content_id};
use crate::sandbox::token_factory::wire::ImportRequest;

const DEFAULT_SECONDS: u64 = 300;

pub fn reference(url: &str) -> Result<Reference> {
    let name = url.strip_prefix("docker://").context("the registry's URL must start with docker://")?;
    name.parse().context("the registry's URL names no image")
}

pub async fn run(service: &Service, operation: &Operation, request: &ImportRequest) -> Result<Product> {
    let limit = Duration::from_secs(request.timeout.unwrap_or(DEFAULT_SECONDS));
    tokio::select! {
        pulled = tokio::time::timeout(limit, pull(service, operation, request)) => pulled.context("the import timed out")?,
        () = operation.cancel.cancelled() => bail!("cancelled"),
    }
}

async fn pull(service: &Service, operation: &Operation, request: &ImportRequest) -> Result<Product> {
    let mut reference = reference(&request.registry.url)?;
    let mut protocol = ClientProtocol::Https;
    if let Some(mirror) =
        service.options.registry_mirror.as_deref().filter(|_| reference.registry() == "docker.io")
    {
        if mirror.starts_with("http://") {
            protocol = ClientProtocol::Http;
        }
        reference.set_mirror_registry(
            mirror.rsplit("://").next().unwrap_or(mirror).trim_end_matches('/').to_owned(),
        );
    }
    let client = Client::try_from(ClientConfig { protocol, ..ClientConfig::default() })?;
    let credentials = request.registry.credentials.clone();
    let auth = credentials
        .map_or(RegistryAuth::Anonymous, |given| RegistryAuth::Basic(given.username, given.password));
    let (manifest, digest, config) = client.pull_manifest_and_config(&reference, &auth).await?;

    let store = &service.store;
    let image = content_id(&digest);
    if !store.has_base(image) {
        let layer = store.new_layer(None)?;
        // However the import ends, a layer that is still here did not become the image.
        let _unfinished = Discard { store, layer };
        for descriptor in &manifest.layers {
            let archive = tempfile::NamedTempFile::new_in(store.session_folder())?;
            let mut file = tokio::fs::File::create(archive.path()).await?;
            client.pull_blob(&reference, descriptor, &mut file).await?;
            file.flush().await?;
            let task =
                Task::Unpack { archive: archive.path().to_owned(), into: store.folder(layer).join("layer") };
            service.helper.complete(task).await?;
        }
        store.commit_as(
            layer,
            image,
            ImageInfo { env: env_of(&config), operation: Some(operation.uuid), ..ImageInfo::default() },
        )?;
    }
    if let Some(tag) = &request.tag {
        store.tag(tag, image)?;
    }
    Ok(Product { image: Some(image), tag: request.tag.clone(), ..Product::default() })
}

struct Discard<'a> {
    store: &'a Store,
    layer: uuid::Uuid,
}

impl Drop for Discard<'_> {
    fn drop(&mut self) {
        self.store.discard(self.layer, 0).ok();
    }
}

fn env_of(config: &str) -> BTreeMap<String, String> {
    let config: serde_json::Value = serde_json::from_str(config).unwrap_or_default();
    let assignments = config.pointer("/config/Env").and_then(|env| env.as_array()).into_iter().flatten();
    assignments
        .filter_map(|text| text.as_str()?.split_once('='))
        .map(|(name, value)| (name.to_owned(), value.to_owned()))
        .collect()
}
