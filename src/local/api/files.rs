//! Uploads.

use axum::Json;
use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::IntoResponse;
use futures::StreamExt;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tokio::io::{AsyncWriteExt, BufWriter};

use super::{Answer, Refusal, Shared};
use crate::clock;
use crate::local::service::{MAX_LAYER_BYTES, UploadedFile};

pub async fn upload(State(service): Shared, body: Body) -> Answer {
    // Removed when dropped, so a body that breaks off leaves nothing.
    let draft = tempfile::NamedTempFile::new_in(service.store.session_folder())?;
    let mut file = BufWriter::with_capacity(1 << 18, tokio::fs::File::from_std(draft.reopen()?));
    let (mut digest, mut size) = (Sha256::new(), 0);
    let mut chunks = body.into_data_stream();
    while let Some(chunk) = chunks.next().await {
        let chunk = chunk.map_err(|_| Refusal::bad("the body broke off"))?;
        size += chunk.len() as u64;
        if size > MAX_LAYER_BYTES {
            return Err(Refusal::bad("the file is larger than a layer may be"));
        }
        digest.update(&chunk);
        file.write_all(&chunk).await?;
    }
    file.flush().await?;
    let sha256 = hex::encode(digest.finalize());
    let mut uploads = service.uploads();
    let uuid = uploads
        .values()
        .find(|known| known.sha256 == sha256)
        .map_or_else(uuid::Uuid::new_v4, |known| known.uuid);
    draft.persist(service.upload_path(uuid))?;
    uploads.insert(uuid, UploadedFile { uuid, sha256: sha256.clone(), size, created_ms: clock::now_ms() });
    Ok((StatusCode::CREATED, Json(json!({ "uuid": uuid, "sha256": sha256, "size": size }))).into_response())
}

pub async fn find(State(service): Shared, Path(sha256): Path<String>) -> Answer<Json<Value>> {
    let file = service
        .uploads()
        .values()
        .find(|file| file.sha256 == sha256)
        .cloned()
        .ok_or(Refusal::missing("File"))?;
    let created = clock::rfc3339(file.created_ms);
    Ok(Json(
        json!({ "uuid": file.uuid, "sha256": sha256, "size": file.size, "created_at": created, "updated_at": created }),
    ))
}
