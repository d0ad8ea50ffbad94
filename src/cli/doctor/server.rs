//! `twinrun doctor --server`: the server's own findings, then small real runs on each of its backends.

use futures::{FutureExt, StreamExt};

use super::Finding;
use crate::cli::interruption;
use crate::cli::progress::Progress;
use crate::cli::remote::{Examination, Remote};
use crate::ecosystem::CONFIG_PATH;
use crate::fault::Fault;
use crate::receipt::Receipt;
use crate::request::Request;
use crate::sandbox::{Backend, recipe};

const GUEST_CHECK: &str = "guest";
/// A project that must be verified. Its second check looks at the sandbox from inside.
const SAMPLE: [(&str, &str); 5] = [
    ("package.json", include_str!("../../../samples/npm-ms-clean/package.json")),
    ("src/delays.js", include_str!("../../../samples/npm-ms-clean/src/delays.js")),
    ("test/delays.test.js", include_str!("../../../samples/npm-ms-clean/test/delays.test.js")),
    ("guest.cjs", include_str!("guest.cjs")),
    (
        CONFIG_PATH,
        "checks:\n  - { name: guest, run: node guest.cjs, kind: lint }\n  - { name: test, run: npm test }\n",
    ),
];
const SAMPLE_QUERY: &str = "upgrade=ms@2.1.3";
/// A change that is quick to audit, which counts instructions under valgrind.
const AUDITED: [(&str, &str); 2] = [
    ("base/sample.py", "def negated(flag: bool) -> bool:\n    return flag is False\n"),
    ("head/sample.py", "def negated(flag: bool) -> bool:\n    return False is flag\n"),
];
const AUDIT_QUERY: &str = "kind=audit&base=base&target=sample:negated";

pub async fn examine(url: &str) -> Result<Vec<Finding>, Fault> {
    let (remote, stop) = (Remote::new(url)?, interruption()?.shared());
    let Examination { version, mut findings, backends } = remote.examine().await?;
    findings.insert(0, Finding::new("server", Ok(format!("Twinrun {version} accepts the token"))));
    for backend in backends {
        let run = async |query: &str, files: &[(&str, &str)]| {
            let request =
                Request::from_query(&format!("name=doctor&public=true&backend={}&{query}", backend.name()))?;
            let packed = recipe::gzip(&recipe::archive(files.iter().copied())?)?;
            let archive = futures::stream::iter([Ok(packed.into())]).boxed_local();
            remote.run(&request, Some(archive), &Progress::new(), stop.clone()).await
        };
        let sample = run(SAMPLE_QUERY, &SAMPLE).await;
        let inside = sample.iter().flat_map(|(receipt, _)| from_inside(receipt)).collect::<Vec<_>>();
        findings.push(Finding::new(
            "sample",
            sample.and_then(|(receipt, page)| outcome(&receipt, &page, receipt.exit_code() == 0)),
        ));
        findings.extend(inside);
        // The local server has this machine's own, or none, and needs it only for audits.
        if backend != Backend::Local && stop.clone().now_or_never().is_none() {
            findings.push(Finding::new(
                "valgrind",
                run(AUDIT_QUERY, &AUDITED).await.and_then(|(receipt, page)| counting(&receipt, &page)),
            ));
        }
    }
    Ok(findings)
}

fn from_inside(receipt: &Receipt) -> Vec<Finding> {
    let log = receipt.steps.iter().find(|step| step.name == GUEST_CHECK).map_or("", |step| &step.log);
    let found = log.lines().filter_map(|line| serde_json::from_str::<Finding>(line).ok());
    found
        .map(|one| Finding { detail: format!("on {}, {}", receipt.backend.name(), one.detail), ..one })
        .collect()
}

fn counting(receipt: &Receipt, page: &str) -> Result<String, Fault> {
    let audit =
        receipt.audit.as_ref().filter(|audit| audit.targets.iter().any(|target| target.speed.is_some()));
    match audit.and_then(|audit| audit.audit_image.as_ref()) {
        Some(image) => Ok(format!(
            "on {}, version {} counts instructions: {page}",
            receipt.backend.name(),
            image.valgrind
        )),
        None => outcome(receipt, page, false),
    }
}

fn outcome(receipt: &Receipt, page: &str, is_right: bool) -> Result<String, Fault> {
    let result = format!("`{}` on {}: {page}", receipt.headline().0, receipt.backend.name());
    let why = receipt.error.as_ref().map(|fault| &fault.message).or(receipt.reason.as_ref());
    if is_right {
        Ok(result)
    } else {
        Err(Fault::infrastructure(format!("{result}\n{}", why.map_or("", String::as_str))))
    }
}
