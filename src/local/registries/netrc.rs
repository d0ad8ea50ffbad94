//! `.netrc`, which pip, uv, Go and git read.

use super::{Found, User, basic};
use crate::sandbox::egress::Login;

/// Each machine with its login. The `default` entry is left out: it would go to any host that a repository names.
pub fn machines(user: &User) -> Vec<(String, Login)> {
    let text = user.file(&user.path("NETRC", ".netrc"));
    let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
    let mut words = lines.flat_map(str::split_whitespace).map(|word| word.trim_matches('"'));
    let mut entries: Vec<[&str; 3]> = Vec::new();
    while let Some(word) = words.next() {
        match (word, entries.last_mut()) {
            ("machine", _) => entries.push([words.next().unwrap_or_default(), "", ""]),
            ("default", _) => entries.push([""; 3]),
            ("login", Some([_, login, _])) => *login = words.next().unwrap_or_default(),
            ("password", Some([.., password])) => *password = words.next().unwrap_or_default(),
            _ => {}
        }
    }
    let named = entries.into_iter().filter(|[machine, ..]| !machine.is_empty());
    named.map(|[machine, login, password]| (machine.to_lowercase(), basic(login, password))).collect()
}

impl Found {
    /// Gives a host's login to each registry there that is named so far, and that has none.
    pub(super) fn login_at_host(&mut self, host: &str, login: &Login) {
        let is_there = |url: &url::Url| url.host_str() == Some(host) || url.authority() == host;
        for url in self.named.clone() {
            if is_there(&url) && !self.logins.iter().any(|known| known.prefix == url) {
                self.login(&url, login.clone());
            }
        }
    }
}
