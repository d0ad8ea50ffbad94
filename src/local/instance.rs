//! Runs one spawn request: a command from an image, giving events and a new image.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use serde_json::json;
use uuid::Uuid;

use super::gateway::Rules;
use super::helper::{Exit, Placement, Run, SYSTEM_PATH, Task};
use super::limits::{Excess, Limits};
use super::operation::{DAEMON, MAIN_PROCESS, Operation, Product, with};
use super::output::relay;
use super::registries::Client;
use super::scaffold::scaffold;
use super::service::{MAX_SECONDS, Service};
use super::store::ImageInfo;
use crate::clock;
use crate::sandbox::token_factory::wire::SpawnRequest;
use crate::sandbox::{Encoded, HOSTS_VARIABLE, LOGINS_VARIABLE};

const DEFAULT_OUTPUT_BYTES: usize = 1 << 20;
const SIGKILL: i32 = 9;

pub async fn run(
    service: &Service,
    operation: &Operation,
    request: &SpawnRequest,
    source: Uuid,
) -> Result<Product> {
    let store = &service.store;
    let image = store.use_image(source).context("the image is gone")?;
    let layer = store.new_layer(Some(source))?;
    let ran = run_in(service, operation, request, (source, &image), layer).await;
    if ran.is_err() {
        // At once, as it may be what fills the disk.
        service.dispose_of(&store.folder(layer).join("layer")).await.ok();
    }
    if !ran.as_ref().is_ok_and(|product| product.image == Some(layer)) {
        // If this fails, the layer goes with the session.
        store.discard(layer, ran.as_ref().ok().and_then(|product| product.bytes).unwrap_or_default()).ok();
    }
    ran
}

async fn run_in(
    service: &Service,
    operation: &Operation,
    request: &SpawnRequest,
    (source, image): (Uuid, &ImageInfo),
    layer: Uuid,
) -> Result<Product> {
    let run = describe(service, request, image, layer)?;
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
    let exit: Exit = serde_json::from_slice::<Result<Exit, Excess>>(&std::fs::read(&run.exit_file)?)?
        .map_err(|excess| anyhow!("the command was stopped: {excess}"))?;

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
    let mut result = json!({
        "state": { "exit_code": code, "signal": signal, "timed_out": timed_out, "pid": pid },
        "stdout": stdout.describe(), "stderr": stderr.describe(),
        "resources": {
            "monotonic_time": exit.duration.as_secs_f64(), "elapsed_time": exit.duration.as_secs_f64(),
            "user_cpu_time": user, "system_cpu_time": system, "max_rss": exit.usage.max_rss_kb,
        },
    });
    if let Some(traffic) = &exit.traffic {
        result = with(with(result, "refused", json!(traffic.refused)), "hosts", json!(traffic.hosts));
    }
    let mut product = Product {
        cpu_seconds: Some(user + system),
        result: Some(result),
        bytes: Some(exit.layer_bytes),
        ..Product::default()
    };
    if !request.disposable && !operation.cancel.is_cancelled() {
        let mut next = ImageInfo { operation: Some(operation.uuid), bytes: product.bytes, ..image.clone() };
        next.is_sealed |= exit.traffic.is_some_and(|traffic| traffic.is_sealed);
        if request.preserve_env {
            next.env.extend(request.env.clone());
            next.env.retain(|_, value| !value.is_empty());
        }
        if request.preserve_cwd {
            next.cwd = run.cwd;
        }
        let unchanged = exit.layer_bytes == 0 && next.env == image.env && next.cwd == image.cwd;
        if unchanged {
            product.image = Some(source);
            service.store.use_image(source);
        } else {
            product.image = Some(layer);
            service.store.commit(layer, next)?;
        }
    }
    Ok(product)
}

fn rules(service: &Service, request: &SpawnRequest, image: &ImageInfo) -> Rules {
    let client = match request.env.get(LOGINS_VARIABLE) {
        _ if request.uid == 0 => Client::ImageBuild,
        Some(ecosystem) => Client::PrivateCode(ecosystem),
        None => Client::PublicCode,
    };
    service.registries.rules_for(client, image.is_sealed)
}

fn describe(service: &Service, request: &SpawnRequest, image: &ImageInfo, layer: Uuid) -> Result<Run> {
    let hostname = request.hostname.clone().unwrap_or_else(|| "linuxkit".to_owned());
    let others = request.env.get(HOSTS_VARIABLE).filter(|names| !names.contains('\n'));
    let names = format!("{hostname} {}", others.map_or("", String::as_str));
    let mut env = BTreeMap::from([("PATH".to_owned(), SYSTEM_PATH.to_owned())]);
    let network = request.networking.enabled.then(|| rules(service, request, image));
    if network.is_some() {
        env.extend(service.registries.env.clone());
    }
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
            from: service.store.upload_path(file.uuid.parse()?),
            to: path.into(),
            uid: file.uid,
            gid: file.gid,
            mode,
        });
    }
    let most = service.options.limits;
    let asked = request.resources_limits.as_ref().and_then(|limits| limits.max_layer_bytes);
    Ok(Run {
        limits: Limits { disk_bytes: most.disk_bytes.min(asked.unwrap_or(u64::MAX)), ..most },
        scaffold: scaffold(service, &image.host, &names, network.as_ref())?,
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
        network,
        timeout: Duration::from_secs(request.timeout.unwrap_or(MAX_SECONDS)),
        stdin: request.stdin.as_ref().and_then(Encoded::bytes).unwrap_or_default(),
        exit_file: service.store.folder(layer).join("exit.json"),
        bubblewrap: service.helper.bubblewrap.clone(),
        argv,
        env,
        hostname,
        placements,
    })
}
