//! A small npm project, and what each of the pipeline's commands would do to it.

use std::io::Write;

use serde_json::json;

use crate::evidence::Evidence;
use crate::sandbox::token_factory::wire::SpawnRequest;
use crate::sandbox::{MARKER_VARIABLE, UNPRIVILEGED_ID, recipe};

/// What every command prints.
pub const LOG: &str = "naïve ✓ 日本\nthe summary comes last\n";

/// Each is one version of the package, so that runs of the same files can differ in what they must find.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    Harmless,
    BreaksATest,
    DoesNotInstall,
    Hangs,
}

pub const EFFECTS: [Effect; 4] =
    [Effect::Harmless, Effect::BreaksATest, Effect::DoesNotInstall, Effect::Hangs];

impl Effect {
    pub fn version(self) -> String {
        format!("2.0.{}", self as u8)
    }

    pub fn evidence(self) -> Evidence {
        if self == Self::Harmless { Evidence::Verified } else { Evidence::Regression }
    }
}

pub fn tarball() -> Vec<u8> {
    let scripts = json!({ "build": "node build.js", "test": "node --test" });
    let manifest =
        json!({ "name": "app", "dependencies": { "lib": "1.0.0" }, "scripts": scripts }).to_string();
    let tar = recipe::archive([("app-1/package.json", manifest.as_str()), ("app-1/a.test.js", "")]).unwrap();
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(&tar).unwrap();
    gzip.finish().unwrap()
}

#[derive(Debug, Clone, Default)]
pub struct Disk {
    has_harness: bool,
    has_code: bool,
    upgrade: Option<Effect>,
    is_installed: bool,
    pub bundle: Option<String>,
}

pub struct Done {
    pub disk: Disk,
    pub exit_code: i32,
    /// `None` for as long as the service likes.
    pub seconds: Option<u64>,
}

/// Panics on a command that could not work on this disk, or has more rights than it needs.
pub fn execute(request: &SpawnRequest, from: &Disk) -> Done {
    let (script, mut disk) = (&request.command, Disk { bundle: None, ..from.clone() });
    assert!(request.shell && request.env.contains_key("HOME") && request.timeout.is_some(), "{request:?}");
    let passed = |disk| Done { disk, exit_code: 0, seconds: None };
    if request.uid != UNPRIVILEGED_ID {
        assert!(!disk.has_code, "root met the repository");
        return passed(Disk { has_harness: true, ..disk });
    }
    assert!(disk.has_harness, "{script}");
    if script.contains("/opt/twinrun/unpack") || script.contains("/opt/twinrun/rewind") {
        return passed(Disk { has_harness: true, has_code: true, ..Disk::default() });
    }
    assert!(disk.has_code, "{script}");
    let (mut exit_code, mut seconds, mut lines) = (0, None, Vec::new());
    if script.contains("step resolve") {
        disk.upgrade =
            EFFECTS.into_iter().find(|effect| script.contains(&format!("lib@{}", effect.version())));
    } else if script.contains("step install") {
        disk.is_installed = disk.upgrade != Some(Effect::DoesNotInstall);
        exit_code = i32::from(!disk.is_installed);
    } else if script.contains("step check") {
        assert!(disk.is_installed && !request.networking.enabled, "{request:?}");
        match disk.upgrade {
            _ if !script.contains("test") => {}
            Some(Effect::Hangs) => (exit_code, seconds) = (124, Some(900)),
            upgrade => {
                exit_code = i32::from(upgrade == Some(Effect::BreaksATest));
                let status = if exit_code == 0 { "passed" } else { "failed" };
                let test = |name, status| json!({ "kind": "test", "file": "a.test.js", "name": name, "status": status });
                lines = vec![
                    json!({ "kind": "start" }),
                    test("a", "passed"),
                    test("b", status),
                    json!({ "kind": "end" }),
                ];
            }
        }
    }
    if disk.is_installed {
        let version = disk.upgrade.map_or("1.0.0".to_owned(), Effect::version);
        lines.extend([
            json!({ "kind": "version", "name": "lib", "version": version }),
            json!({ "kind": "versions_read" }),
        ]);
    }
    let report: String = lines.iter().map(|line| format!("{line}\n")).collect();
    disk.bundle = Some(format!(
        "\x1eseen.facts\nuse\tlib\tcode\nrewrites_listed\n\x1ereport.jsonl\n{report}\x1e{}\n",
        request.env.get(MARKER_VARIABLE).unwrap()
    ));
    Done { disk, exit_code, seconds }
}

/// What a check might put in place of its step's bundle: all passes, but it cannot be this step's own.
pub fn forged(bundle: &str) -> String {
    format!("{}\x1eanother step\n", bundle.replace("failed", "passed"))
}
