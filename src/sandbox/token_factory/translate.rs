//! Between Twinrun's jobs and the service's bodies.

use super::wire::{self, Status, WhoAmI, limit};
use crate::fault::Fault;
use crate::sandbox::Encoded;
use crate::sandbox::{
    Command, Exit, HOSTS_VARIABLE, ImageId, Job, MARKER_VARIABLE, Network, Outcome, UNPRIVILEGED_ID, User,
};
use crate::text;

/// Per stream. The step script keeps a command's output well below this, and keeps its end.
const OUTPUT_BYTES: usize = 1 << 20;
const IMPORT_SECONDS: u64 = 1200;

/// Ids from the service go into URLs and onto pages.
pub fn uuid(text: &str) -> Result<String, Fault> {
    let invalid = |_| Fault::infrastructure("the sandbox service gave an id that is no UUID");
    uuid::Uuid::try_parse(text).map(|id| id.to_string()).map_err(invalid)
}

fn capped(wanted: u64, account: &WhoAmI, limit: &str) -> Option<u64> {
    Some(account.limit(limit).map_or(wanted, |most| wanted.min(most)))
}

pub fn import(reference: &str, account: &WhoAmI) -> wire::ImportRequest {
    wire::ImportRequest {
        registry: wire::Registry { url: format!("docker://{reference}"), credentials: None },
        tag: None,
        timeout: capped(IMPORT_SECONDS, account, limit::IMPORT_SECONDS),
    }
}

pub fn spawn(command: &Command, marker: &str, account: &WhoAmI) -> wire::SpawnRequest {
    let (id, home) = match command.user {
        User::Root => (0, "/root"),
        User::Unprivileged => (UNPRIVILEGED_ID, "/home/twinrun"),
    };
    let mut env = command.env.clone();
    env.extend([("HOME".to_owned(), home.to_owned()), (MARKER_VARIABLE.to_owned(), marker.to_owned())]);
    let place =
        |uuid: &str| wire::PlacedFile { uuid: uuid.to_owned(), uid: id, gid: id, mode: Some("0644".into()) };
    let (files, joining) = super::parts::placed(&command.uploads);
    wire::SpawnRequest {
        command: joining + &command.script,
        image: command.image.0.clone(),
        // The image's own environment applies only with a shell.
        shell: true,
        args: Vec::new(),
        env,
        preserve_env: command.keep_env,
        cwd: "/".to_owned(),
        preserve_cwd: false,
        uid: id,
        gid: id,
        disposable: false,
        networking: wire::Networking { enabled: command.network == Network::On },
        files: files.into_iter().map(|(path, file)| (path, place(file))).collect(),
        // The one name that Token Factory lets a command have. The local server reads the variable itself.
        hostname: command
            .env
            .get(HOSTS_VARIABLE)
            .and_then(|hosts| hosts.split_whitespace().next())
            .map(str::to_owned),
        timeout: capped(command.timeout.as_secs(), account, limit::SPAWN_SECONDS),
        truncate_output_at: Some(OUTPUT_BYTES),
        stdin: (!command.stdin.is_empty()).then(|| Encoded::new(&command.stdin)),
        resources_limits: account
            .limit(limit::LAYER_BYTES)
            .map(|bytes| wire::ResourceLimits { max_layer_bytes: Some(bytes) }),
    }
}

/// `SUCCESS` says only that the sandbox ran: the command may have failed, timed out or filled its disk.
pub fn outcome(job: &Job, ended: wire::Operation, account: &WhoAmI) -> Result<Outcome, Fault> {
    let what = match job {
        Job::Import { reference } => format!("the import of `{reference}`"),
        Job::Run(_) => "a command".to_owned(),
    };
    let failed = |how: &str| Err(Fault::infrastructure(format!("{what} {how}")));
    match ended.status {
        Some(Status::Success) => {}
        Some(Status::Cancelled) => return failed("was cancelled at the sandbox service"),
        _ => {
            let error =
                text::clip(&text::printable(ended.error.as_deref().unwrap_or("no reason given")), 1000);
            return failed(&format!("failed in the sandbox service: {error}"));
        }
    }
    let written = ended.image_size.and_then(|size| u64::try_from(size).ok());
    // The last write that fails leaves the layer a little short of its cap.
    if let (Job::Run(_), Some(written), Some(cap)) = (job, written, account.limit(limit::LAYER_BYTES))
        && written >= cap - cap / 50
    {
        return failed(&format!("filled the sandbox's disk ({} MB)", cap >> 20));
    }
    let Some(image) = ended.result_image_uuid.or(ended.result.image) else { return failed("left no image") };
    let wire::InstanceResult { state, resources, refused, hosts } = ended.metadata.result;
    let exit = match (job, state.timed_out, state.signal, state.exit_code) {
        (Job::Import { .. }, ..) => Exit::Code(0),
        (_, Some(true), ..) => Exit::TimedOut,
        (_, _, Some(signal @ 1..), _) => Exit::Signal(signal),
        (_, _, _, Some(code @ 0..)) => Exit::Code(code),
        _ => return failed("ended without an exit code"),
    };
    let seconds = resources.monotonic_time.or(ended.duration).unwrap_or_default();
    Ok(Outcome { image: ImageId(uuid(&image)?), exit, seconds, cost_usd: resources.cost, refused, hosts })
}
