//! Tags, and files inside images.

use std::fs::File;

use anyhow::{Context, anyhow};
use axum::Json;
use axum::body::{Body, Bytes};
use axum::extract::{Path, State};
use axum::http::{StatusCode, Uri, header};
use axum::response::IntoResponse;
use futures::{StreamExt, stream};
use rustix::fs::{Mode, OFlags, ResolveFlags, openat2};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::AsyncReadExt;
use tokio_util::io::ReaderStream;
use uuid::Uuid;

use super::{Answer, Refusal, Shared, body, query, uuid};
use crate::clock;
use crate::local::helper::{Task, read};
use crate::local::service::Service;
use crate::local::store::ImageInfo;
use crate::sandbox::recipe::HOST_BASE;
use crate::text::pattern;

const OCTETS: (header::HeaderName, &str) = (header::CONTENT_TYPE, "application/octet-stream");

#[derive(Deserialize)]
struct Tag {
    tag: String,
}

pub fn check_tag(tag: &str) -> Answer<()> {
    let is_valid =
        pattern!(r"^[A-Za-z0-9][A-Za-z0-9_-]*([:/.][A-Za-z0-9_-]+)*$").is_match(tag) && tag != HOST_BASE;
    is_valid.then_some(()).ok_or_else(|| Refusal::bad(format!("{tag:?} cannot be a tag")))
}

fn image(service: &Service, id: &str) -> Answer<(Uuid, ImageInfo)> {
    let id = uuid(id)?;
    Ok((id, service.store.use_image(id).ok_or(Refusal::missing("Image"))?))
}

fn describe(id: Uuid, info: &ImageInfo, tag: Option<String>) -> Json<Value> {
    Json(
        json!({ "uuid": id, "tag": tag, "created_at": clock::rfc3339(info.created_ms), "operation_uuid": info.operation }),
    )
}

pub async fn tag(State(service): Shared, Path(id): Path<String>, json: Bytes) -> Answer<Json<Value>> {
    let (Tag { tag }, (id, info)) = (body(&json)?, image(&service, &id)?);
    check_tag(&tag)?;
    tokio::task::block_in_place(|| service.store.tag(&tag, id))?;
    Ok(describe(id, &info, Some(tag)))
}

pub async fn find(State(service): Shared, uri: Uri) -> Answer {
    let Tag { tag } = query(&uri)?;
    let id =
        service.find_tag(&tag).ok_or(Refusal(StatusCode::NOT_FOUND, "Image not found by tag".to_owned()))?;
    Ok((StatusCode::FOUND, [(header::LOCATION, format!("/v1/inspect/{id}/"))]).into_response())
}

pub async fn inspect(State(service): Shared, Path(id): Path<String>) -> Answer<Json<Value>> {
    let (id, info) = image(&service, &id)?;
    Ok(describe(id, &info, service.store.tag_of(id)))
}

pub async fn download(State(service): Shared, Path(id): Path<String>, uri: Uri) -> Answer {
    #[derive(Deserialize)]
    struct Download {
        path: std::path::PathBuf,
    }
    let (Download { path }, (id, info)) = (query(&uri)?, image(&service, &id)?);
    if let Some((file, size)) = in_top_layer(&service.store.folder(id).join("layer"), &path) {
        let content =
            Body::from_stream(ReaderStream::with_capacity(tokio::fs::File::from_std(file), 1 << 16));
        return Ok(([OCTETS], [(header::CONTENT_LENGTH, size)], content).into_response());
    }
    let task = Task::Read { images: service.store.images_folder(), layers: info.layers, path };
    let mut helper = service.helper.start(task).await?;
    let mut content = helper.stdout.take().context("the helper has no output")?;
    match content.read_u8().await {
        Ok(read::FILE) => {}
        Ok(read::MISSING) => return Err(Refusal::missing("File")),
        Ok(_) => return Err(Refusal(StatusCode::UNPROCESSABLE_ENTITY, "Not a regular file".to_owned())),
        Err(_) => {
            return Err(
                anyhow!("{}", String::from_utf8_lossy(&helper.wait_with_output().await?.stderr)).into()
            );
        }
    }
    // A helper that fails part-way must break the body, not end it.
    let end = stream::once(async move {
        let is_whole = helper.wait().await?.success();
        if is_whole {
            Ok(Bytes::new())
        } else {
            Err(std::io::Error::other("the file could not be read whole"))
        }
    });
    let content = Body::from_stream(ReaderStream::with_capacity(content, 1 << 16).chain(end));
    Ok(([OCTETS], content).into_response())
}

/// A plain file that the image's own command wrote, and its size. It hides whatever lies below, so no overlay
/// is needed to read it.
fn in_top_layer(layer: &std::path::Path, path: &std::path::Path) -> Option<(File, u64)> {
    // A pipe would never open without NONBLOCK.
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let within = ResolveFlags::BENEATH | ResolveFlags::NO_SYMLINKS;
    let opened = openat2(File::open(layer).ok()?, path.strip_prefix("/").ok()?, flags, Mode::empty(), within);
    let file = File::from(opened.ok()?);
    let size = file.metadata().ok().filter(|found| found.is_file())?.len();
    Some((file, size))
}
