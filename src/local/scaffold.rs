//! A layer above a command's image, for mount points and settings. They stay out of the new image, and nothing
//! that an earlier command put in their place, such as a link, is seen.

use std::collections::BTreeMap;
use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::gateway::{self, Rules};
use super::helper::{HostView, create_folders};
use super::service::Service;
use crate::sandbox::CERTIFICATES;
use crate::text::sha256;

const PROCESSORS: &str = "/sys/devices/system/cpu/possible";

/// The scaffold's folder. Commands that need the same one share it, as no overlay writes to a lower layer.
pub fn scaffold(
    service: &Service,
    host: &HostView,
    hostname: &str,
    network: Option<&Rules>,
) -> Result<PathBuf> {
    let hosts = format!("127.0.0.1 localhost {hostname}\n::1 ip6-localhost\n");
    let resolver = match network {
        Some(_) => format!("nameserver {}\n", gateway::ADDRESS),
        // An address with no route, so that a lookup fails at once, as "network is unreachable".
        None => "nameserver 192.0.2.1\noptions attempts:1 timeout:1\n".to_owned(),
    };
    let mut files = BTreeMap::from([("/etc/hosts".into(), hosts), ("/etc/resolv.conf".into(), resolver)]);
    // A sandbox has no `/sys`, and programs with Google's allocator, such as MongoDB, abort without this file.
    files.extend(fs::read_to_string(PROCESSORS).map(|text| (PROCESSORS.into(), text)));
    if let Some(rules) = network {
        files.extend(service.registries.files.clone());
        files.insert(PathBuf::from(CERTIFICATES), rules.trusted_inside());
    }
    let session = service.store.session_folder();
    let content =
        sha256(serde_json::to_vec(&(host, &hostname, network.map(|rules| rules.authority.is_some())))?);
    let folder = session.join(format!("scaffold-{content:.32}"));
    if folder.exists() {
        return Ok(folder);
    }

    let draft = tempfile::tempdir_in(session)?;
    let within = |path: &Path| -> Result<PathBuf> {
        create_folders(draft.path(), path.parent().unwrap_or(path))?;
        Ok(draft.path().join(path.strip_prefix("/")?))
    };
    for (path, text) in files {
        let path = within(&path)?;
        fs::write(&path, text)?;
        fs::set_permissions(path, Permissions::from_mode(0o644))?;
    }
    for path in ["/proc", "/dev"] {
        create_folders(draft.path(), Path::new(path))?;
    }
    for (path, source) in &host.mounts {
        if source.is_dir() {
            create_folders(draft.path(), path)?;
        } else {
            File::create(within(path)?)?;
        }
    }
    match fs::rename(draft.path(), &folder) {
        Err(error) if !folder.exists() => Err(error.into()),
        _ => Ok(folder),
    }
}
