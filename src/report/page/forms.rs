//! Signing in, and setting up the App.

use maud::html;

use super::document;

/// The same for what does not exist and for what the viewer may not see.
pub fn missing_page(what: &str, path: &str) -> String {
    let heading = format!("No such {what}");
    let content = html! {
        main { div.verdict.plain {
            h1 { (heading) }
            p { "Check that the address is whole. If it is private, " a href={ "/auth?next=" (path) } { "sign in" } "." }
        } }
    };
    document(&heading, content)
}

pub fn sign_in_page(next: &str, offers_github: bool) -> String {
    let content = html! {
        main {
            nav { h1 { "Sign in" } a href="/" { "All runs" } }
            @if offers_github {
                section { h2 { "To see your repositories' runs" } p { a.button href={ "/auth/github?next=" (next) } { "Sign in with GitHub" } } }
            }
            section {
                h2 { "As this Worker's operator" }
                form.card.fields method="post" action="/auth/token" {
                    input type="hidden" name="next" value=(next);
                    label { "API token" input type="password" name="token" required autocomplete="current-password"; }
                    button { "Sign in" }
                }
            }
        }
    };
    document("Sign in", content)
}

pub fn setup_page(action: &str, manifest: &str, organization: Option<&str>, repairs: bool) -> String {
    let content = html! {
        main {
            h1 { "Create the GitHub App" }
            p { "GitHub asks for its name, and hands its keys to this Worker. The App can read code, and write check runs and comments." }
            @if repairs {
                p { "As this Worker has a model's key, it also gets write access to contents, which Twinrun uses only for the branches of its fixes." }
            } @else {
                p { "It cannot push or merge." }
            }
            form method="post" action=(action) {
                input type="hidden" name="manifest" value=(manifest);
                button { @if let Some(name) = organization { "Create it in " (name) } @else { "Create it in my account" } }
            }
            section {
                h2 { "For an organization" }
                p.muted { "Only the account that owns the App can install it." }
                form.card.fields method="get" action="/setup" {
                    label { "Organization" input name="organization" required autocapitalize="off"; }
                    button.quiet { "Choose" }
                }
            }
        }
    };
    document("Set-up", content)
}

pub fn installing_page(url: &str) -> String {
    let content = html! {
        main { div.verdict.good {
            h1 { "The App is set up" }
            p { a href=(url) { "Install it on your repositories" } ". Their open pull requests are then checked too." }
        } }
    };
    document("Set-up", content)
}
