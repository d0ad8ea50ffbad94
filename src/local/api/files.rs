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
use crate::local::store::upload_id;

pub async fn upload(State(service): Shared, body: Body) -> Answer {
    // Removed when dropped, so a body that breaks off leaves nothing.
    let draft = tempfile::NamedTempFile::new_in(service.store.session_folder())?;
    let mut file = BufWriter::with_capacity(1 << 18, tokio::fs::File::from_std(draft.reopen()?));
    let (mut digest, mut size) = (Sha256::new(), 0);
    let mut chunks = body.into_data_stream();
    while let Some(chunk) = chunks.next().await {
        let chunk = chunk.map_err(|_| Refusal::bad("the body broke off"))?;
        size += chunk.len() as u64;
        if size > service.options.limits.disk_bytes {
            return Err(Refusal::bad("the file is larger than a layer may be"));
        }
        digest.update(&chunk);
        file.write_all(&chunk).await?;
    }
    file.flush().await?;
    let sha256 = hex::encode(digest.finalize());
    let uuid = upload_id(&sha256);
    service.store.keep_upload(draft, uuid)?;
    Ok((StatusCode::CREATED, Json(json!({ "uuid": uuid, "sha256": sha256, "size": size }))).into_response())
}

pub async fn find(State(service): Shared, Path(sha256): Path<String>) -> Answer<Json<Value>> {
    let uuid = upload_id(&sha256);
    let size = service.store.use_upload(uuid).ok_or(Refusal::missing("File"))?.len();
    // Finding it renews it.
    let now = clock::rfc3339(clock::now_ms());
    Ok(Json(json!({ "uuid": uuid, "sha256": sha256, "size": size, "created_at": now, "updated_at": now })))
}
