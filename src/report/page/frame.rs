//! What is around every page: its style, its scripts, the policy that allows only those, and the way home.

use base64::Engine;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::text::percent_encoded;

const STYLE: &str = include_str!("style.css");
const LIVE_SCRIPT: &str = include_str!("live.js");
const COPY_SCRIPT: &str = include_str!("copy.js");

#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    #[default]
    Anonymous,
    User,
    Operator,
}

/// Who reads a page on a server, and where it leads.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Visit {
    pub role: Role,
    /// A path of this site.
    pub after_sign_in: String,
    /// The repository that the page belongs to.
    pub repository: Option<String>,
}

impl Visit {
    pub(super) fn sign_in_link(&self, route: &str) -> String {
        format!("{route}?next={}", percent_encoded(&self.after_sign_in))
    }
}

/// Where a page is read from. A file has no server to link to, to follow, or to send its policy.
#[derive(Clone, Copy)]
pub(super) enum Home<'a> {
    Server(&'a Visit),
    File,
}

fn digest(text: &str) -> String {
    base64::prelude::BASE64_STANDARD.encode(Sha256::digest(text))
}

fn own_parts_only() -> String {
    let [style, live, copy] = [STYLE, LIVE_SCRIPT, COPY_SCRIPT].map(digest);
    format!(
        "default-src 'none'; style-src 'sha256-{style}'; script-src 'sha256-{live}' 'sha256-{copy}'; img-src data:"
    )
}

/// Allows the page's own style and scripts, and nothing that a repository's text could add.
pub fn content_security_policy(form_targets: &str) -> String {
    format!(
        "{}; connect-src 'self'; base-uri 'none'; form-action {form_targets}; frame-ancestors 'none'",
        own_parts_only()
    )
}

pub(super) fn live_script() -> Markup {
    html! {
        noscript { meta http-equiv="refresh" content="5"; }
        script type="module" { (PreEscaped(LIVE_SCRIPT)) }
    }
}

pub(super) fn document(visit: &Visit, title: &str, content: Markup) -> String {
    document_at(Home::Server(visit), title, content)
}

pub(super) fn document_at(home: Home, title: &str, content: Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                @if let Home::File = home { meta http-equiv="Content-Security-Policy" content=(own_parts_only()); }
                meta name="viewport" content="width=device-width, initial-scale=1";
                link rel="icon" href="data:,";
                title { (title) " · Twinrun" }
                style { (PreEscaped(STYLE)) }
                script type="module" { (PreEscaped(COPY_SCRIPT)) }
            }
            body { @if let Home::Server(visit) = home { (navigation(visit)) } (content) }
        }
    };
    page.into_string()
}

fn navigation(visit: &Visit) -> Markup {
    html! {
        nav.site aria-label="Site" {
            a.brand href="/" { "Twinrun" }
            @if let Some(name) = &visit.repository { a href={ "/repos/" (name) } { (name) } }
            span.account {
                @if visit.role == Role::Operator { a href="/setup" { "Set-up" } }
                @if visit.role == Role::Anonymous {
                    a href=(visit.sign_in_link("/auth")) { "Sign in" }
                } @else {
                    form method="post" action="/auth/out" { button.small { "Sign out" } }
                }
            }
        }
    }
}
