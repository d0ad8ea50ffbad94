//! The files in a developer's folder that are likely to be secrets.

use std::path::Path;

use crate::text::pattern;

fn name_of(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

/// For a file that git does not track. One that it tracks is as public as the code, and tests may need it.
pub fn is_secret_file(path: &Path) -> bool {
    let is_secret = pattern!(
        r"(?x)^( .*\.env([._-].+)? | \.envrc | \.dev\.vars(\..+)? | \.netrc | \.pgpass | \.pypirc | \.git-credentials
  | (credentials|secrets?)\.(json|toml|ya?ml) | id_(rsa|ecdsa|ed25519) )$"
    );
    let is_template = pattern!(r"[._-](example|sample|template|dist|test)$|\.([cm]?[jt]sx?|py)$");
    let in_secret_folder = path
        .iter()
        .any(|part| [".ssh", ".aws", ".gnupg", ".envs", ".secrets"].iter().any(|folder| part == *folder));
    in_secret_folder || (is_secret.is_match(name_of(path)) && !is_template.is_match(name_of(path)))
}

/// Tests often have such files of their own, so this is only for one that a git repository leaves untracked.
pub fn may_hold_a_key(path: &Path) -> bool {
    pattern!(
        r"(?ix) \.(pem|key|p12|pfx|jks|keystore|tfvars|tfstate(\.backup)?|kubeconfig)$
  | ^(.*service[-_]?account.*|client_secret.*|.*[-_.]credentials)\.json$"
    )
    .is_match(name_of(path))
}
