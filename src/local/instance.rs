//! Runs one spawn request: a command from an image, giving events and a new image.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncReadExt};
use uuid::Uuid;

use super::helper::{Exit, Placement, Run, SYSTEM_PATH, Task};
use super::operation::{DAEMON, MAIN_PROCESS, Operation, Product, with};
use super::service::{MAX_SECONDS, Service};
use super::store::ImageInfo;
use crate::clock;
use crate::sandbox::token_factory::wire::{Encoded, SpawnRequest};

const DEFAULT_OUTPUT_BYTES: usize = 1 << 20;
const SIGKILL: i32 = 9;
/// With less than this left, the command's failures may be the disk's.
const LEAST_FREE_BYTES: u64 = 16 << 20;

pub async fn run(
    service: &Service,
    operation: &Operation,
    request: &SpawnRequest,
    source: Uuid,
) -> Result<Product> {
    let store = &service.store;
    let image = store.image(source).context("the image is gone")?;
    let layer = store.new_layer()?;
    let run = describe(service, request, &image, layer)?;
    let limit = request.truncate_output_at.unwrap_or(DEFAULT_OUTPUT_BYTES);
    let now = || clock::rfc3339(clock::now_ms());

    let mut helper = service.helper.start(Task::Run(Box::new(run.clone()))).await?;
    let pid = helper.id().unwrap_or(1);
    operation.emit(
        DAEMON,
        "init",
        json!({ "started_at": now(), "runtime_path": "bwrap", "verbose": false, "init_pid": 1 }),
    );
    let spawned = json!({
        "pid": pid, "command": request.command, "args": request.args, "shell": request.shell, "cwd": run.cwd,
        "uid": run.uid, "gid": run.gid, "timeout": run.timeout.as_secs(), "truncate_at": limit,
    });
    operation.emit(MAIN_PROCESS, "spawn", spawned);

    // The helper kills the sandbox when its input closes: on a cancel, or when this process dies.
    let lifeline = helper.stdin.take();
    let (stdout, stderr) =
        helper.stdout.take().zip(helper.stderr.take()).context("the helper has no output")?;
    let mut relay = std::pin::pin!(futures::future::join(
        relay(operation, "stdout", stdout, limit),
        relay(operation, "stderr", stderr, limit),
    ));
    let (stdout, stderr) = tokio::select! {
        streams = &mut relay => streams,
        () = operation.cancel.cancelled() => {
            drop(lifeline);
            relay.await
        }
    };
    if !helper.wait().await?.success() {
        bail!("{}", crate::text::last_lines(&String::from_utf8_lossy(&stderr.kept), 3));
    }
    let exit: Exit = serde_json::from_slice(&std::fs::read(&run.exit_file)?)?;
    ensure!(store.free_bytes()? >= LEAST_FREE_BYTES, "the disk that holds the store is full");

    let (code, signal) = exit.code.map_or((-1, SIGKILL), |code| (code, -1));
    let timed_out = exit.code.is_none();
    let exited = json!({
        "pid": pid, "code": code, "signal": signal, "timed_out": timed_out,
        "duration_ms": exit.duration.as_millis() as u64, "resources": exit.usage,
    });
    operation.emit(MAIN_PROCESS, "exit", exited);
    operation.emit(
        DAEMON,
        "shutdown",
        json!({ "stopped_at": now(), "reason": if timed_out { "timeout" } else { "job_complete" } }),
    );

    let [user, system] = [exit.usage.user_time_us, exit.usage.sys_time_us].map(|micros| micros as f64 / 1e6);
    let result = json!({
        "state": { "exit_code": code, "signal": signal, "timed_out": timed_out, "pid": pid },
        "stdout": stdout.describe(), "stderr": stderr.describe(),
        "resources": {
            "monotonic_time": exit.duration.as_secs_f64(), "elapsed_time": exit.duration.as_secs_f64(),
            "user_cpu_time": user, "system_cpu_time": system, "max_rss": exit.usage.max_rss_kb,
        },
    });
    let mut product =
        Product { cpu_seconds: Some(user + system), result: Some(result), ..Product::default() };
    if !request.disposable && !operation.cancel.is_cancelled() {
        let mut next = ImageInfo { operation: Some(operation.uuid), ..image.clone() };
        if request.preserve_env {
            next.env.extend(request.env.clone());
            next.env.retain(|_, value| !value.is_empty());
        }
        if request.preserve_cwd {
            next.cwd = run.cwd;
        }
        let unchanged = exit.layer_bytes == 0 && next.env == image.env && next.cwd == image.cwd;
        if !unchanged {
            store.commit(layer, next)?;
        }
        (product.image, product.bytes) =
            (Some(if unchanged { source } else { layer }), Some(exit.layer_bytes));
    }
    Ok(product)
}

fn describe(service: &Service, request: &SpawnRequest, image: &ImageInfo, layer: Uuid) -> Result<Run> {
    let hostname = request.hostname.clone().unwrap_or_else(|| "linuxkit".to_owned());
    let mut env = BTreeMap::from([("PATH".to_owned(), SYSTEM_PATH.to_owned())]);
    let mut hosts = format!("127.0.0.1 localhost {hostname}\n::1 ip6-localhost\n");
    let mut settings = BTreeMap::new();
    if request.networking.enabled {
        env.extend(service.registries.env.clone());
        settings.clone_from(&service.registries.files);
        hosts += &std::fs::read_to_string("/etc/hosts").unwrap_or_default();
        settings.insert(
            "/etc/resolv.conf".into(),
            std::fs::read_to_string("/etc/resolv.conf").unwrap_or_default(),
        );
    } else {
        // An address with no route, so that a lookup fails at once, as "network is unreachable".
        settings.insert(
            "/etc/resolv.conf".into(),
            "nameserver 192.0.2.1\noptions attempts:1 timeout:1\n".to_owned(),
        );
    }
    settings.insert("/etc/hosts".into(), hosts);
    if request.shell {
        env.extend(image.env.clone());
    }
    env.extend(request.env.clone());
    let argv = match request.shell {
        true => vec![
            env.get("SHELL").map_or("/bin/sh", String::as_str).to_owned(),
            "-c".to_owned(),
            request.command.clone(),
        ],
        false => [std::slice::from_ref(&request.command), &request.args].concat(),
    };
    let mut placements = Vec::new();
    for (path, file) in &request.files {
        let mode = u32::from_str_radix(file.mode.as_deref().unwrap_or("0644"), 8)?;
        placements.push(Placement {
            from: service.upload_path(file.uuid.parse()?),
            to: path.into(),
            uid: file.uid,
            gid: file.gid,
            mode,
        });
    }
    Ok(Run {
        images: service.store.images_folder(),
        below: image.layers.clone(),
        layer,
        host: image.host.clone(),
        cwd: [&request.cwd, &image.cwd]
            .into_iter()
            .find(|cwd| !cwd.is_empty())
            .map_or("/", String::as_str)
            .to_owned(),
        uid: request.uid,
        gid: request.gid,
        network: request.networking.enabled,
        timeout: Duration::from_secs(request.timeout.unwrap_or(MAX_SECONDS)),
        stdin: request.stdin.as_ref().and_then(Encoded::bytes).unwrap_or_default(),
        exit_file: service.store.folder(layer).join("exit.json"),
        bubblewrap: service.helper.bubblewrap.clone(),
        argv,
        env,
        hostname,
        settings,
        placements,
    })
}

#[derive(Default)]
struct Captured {
    kept: Vec<u8>,
    dropped: usize,
}

impl Captured {
    fn describe(&self) -> Value {
        with(json!(Encoded::new(&self.kept)), "truncated", (self.dropped > 0).into())
    }
}

/// Turns a stream into events. Past `limit` it is still read, so that the command never blocks.
async fn relay(
    operation: &Operation,
    name: &str,
    mut stream: impl AsyncRead + Unpin,
    limit: usize,
) -> Captured {
    let mut captured = Captured::default();
    let mut buffer = vec![0; 16 << 10];
    while let Ok(read @ 1..) = stream.read(&mut buffer).await {
        let fits = read.min(limit.saturating_sub(captured.kept.len()));
        captured.dropped += read - fits;
        if let Some(chunk) = buffer.get(..fits).filter(|chunk| !chunk.is_empty()) {
            captured.kept.extend_from_slice(chunk);
            operation.emit(MAIN_PROCESS, name, json!(Encoded::new(chunk)));
        }
    }
    if captured.dropped > 0 {
        let counts = json!({ "stream": name, "bytes_emitted": captured.kept.len(), "bytes_dropped": captured.dropped });
        operation.emit(MAIN_PROCESS, "truncated", counts);
    }
    captured
}
