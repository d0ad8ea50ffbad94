//! Keeps the credentials that lie in a developer's folder out of the sandbox.

use std::path::Path;

use crate::text::{decode, pattern};

fn name_of(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

/// For a file that git does not track. One that it tracks is as public as the code, and tests may need it.
pub fn is_secret_file(path: &Path) -> bool {
    let is_secret = pattern!(
        r"(?x)^( .*\.env(\..+)? | \.envrc | \.dev\.vars(\..+)? | \.netrc | \.pgpass | \.pypirc | \.git-credentials
  | (credentials|secrets?)\.(json|toml|ya?ml) | id_(rsa|ecdsa|ed25519) )$"
    );
    let is_template = pattern!(r"\.(example|sample|template|dist|test|[cm]?[jt]sx?|py)$");
    let in_secret_folder =
        path.iter().any(|part| [".ssh", ".aws", ".gnupg"].iter().any(|folder| part == *folder));
    in_secret_folder || (is_secret.is_match(name_of(path)) && !is_template.is_match(name_of(path)))
}

/// The install needs the rest of such a file.
pub fn may_hold_tokens(path: &Path) -> bool {
    let name = name_of(path);
    matches!(name, ".npmrc" | ".yarnrc" | ".yarnrc.yml" | "pip.conf" | "uv.toml")
        || (name.contains("requirements") && name.ends_with(".txt"))
}

/// `None` when there were none.
pub fn without_tokens(file: &[u8]) -> Option<String> {
    let text = decode(file);
    let cleaned = pattern!(r"(?m)^.*\b(_authToken|_auth|_password|npmAuthToken|npmAuthIdent).?[ =:].*$")
        .replace_all(&text, "");
    let cleaned = pattern!(r"(https?://)[^/\s]*@").replace_all(&cleaned, "$1");
    (cleaned != text).then(|| cleaned.into_owned())
}
