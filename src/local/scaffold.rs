//! A layer above a command's image, for mount points and settings. They stay out of the new image, and nothing
//! that an earlier command put in their place, such as a link, is seen.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::helper::{HostView, create_folders};
use super::service::Service;
use crate::text::sha256;

/// The scaffold's folder. Commands that need the same one share it, as no overlay writes to a lower layer.
pub fn scaffold(service: &Service, host: &HostView, hostname: &str, has_network: bool) -> Result<PathBuf> {
    let hosts = format!("127.0.0.1 localhost {hostname}\n::1 ip6-localhost\n");
    let of_host = |path| fs::read_to_string(path).unwrap_or_default();
    let (hosts, resolver) = match has_network {
        true => (hosts + &of_host("/etc/hosts"), of_host("/etc/resolv.conf")),
        // An address with no route, so that a lookup fails at once, as "network is unreachable".
        false => (hosts, "nameserver 192.0.2.1\noptions attempts:1 timeout:1\n".to_owned()),
    };
    let session = service.store.session_folder();
    let content = sha256(serde_json::to_vec(&(host, &hosts, &resolver, has_network))?);
    let folder = session.join(format!("scaffold-{content:.32}"));
    if folder.exists() {
        return Ok(folder);
    }

    let draft = tempfile::tempdir_in(session)?;
    let within = |path: &Path| -> Result<PathBuf> {
        create_folders(draft.path(), path.parent().unwrap_or(path))?;
        Ok(draft.path().join(path.strip_prefix("/")?))
    };
    let network = [(Path::new("/etc/hosts"), &hosts), (Path::new("/etc/resolv.conf"), &resolver)];
    let registries = service.registries.files.iter().filter(|_| has_network);
    for (path, text) in registries.map(|(path, text)| (path.as_path(), text)).chain(network) {
        let path = within(path)?;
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
