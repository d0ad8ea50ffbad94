//! Signing in, and setting up the App.

use maud::{Markup, html};
use serde::{Deserialize, Serialize};

use super::{Role, Visit, document, prose};

/// What GitHub says of the App that is in use, and the others that were made here.
#[derive(Serialize, Deserialize)]
pub struct Registration {
    pub standing: Standing,
    pub spares: Vec<SpareApp>,
    /// The Worker's secrets name the App, and replace any that is stored.
    pub is_from_settings: bool,
}

#[derive(Serialize, Deserialize)]
pub enum Standing {
    Missing,
    /// It was deleted, or its key was.
    Gone,
    Accepted {
        name: String,
        lacking: Vec<String>,
    },
}

#[derive(Serialize, Deserialize)]
pub struct SpareApp {
    pub id: u64,
    pub name: String,
}

/// The form that takes a manifest to GitHub.
pub struct NewApp {
    pub action: String,
    pub manifest: String,
    pub organization: Option<String>,
    pub repairs: bool,
}

/// The same for what does not exist and for what the viewer may not see.
pub fn missing_page(visit: &Visit, what: &str) -> String {
    let heading = format!("No such {what}");
    let content = html! {
        main { div.verdict.plain {
            h1 { (heading) }
            p {
                "Check that the address is whole. "
                @if what == "run" { "Old runs are deleted. " } @else { "Only a repository with the App has a page. " }
                @match visit.role {
                    Role::Anonymous => { "If it is private, " a href=(visit.sign_in_link("/auth")) { "sign in" } "." },
                    Role::User => { "If it is private, the account that you are signed in with cannot read it. You can " a href=(visit.sign_in_link("/auth")) { "use another" } "." },
                    Role::Operator => {},
                }
            }
        } }
    };
    document(visit, &heading, content)
}

pub fn sign_in_page(visit: &Visit, offers_github: bool, problem: Option<&str>) -> String {
    let content = html! {
        main {
            h1 { "Sign in" }
            @if let Some(problem) = problem { p.problem role="alert" { (prose(problem)) } }
            @if offers_github {
                section { h2 { "To see your repositories' runs" } p { a.button href=(visit.sign_in_link("/auth/github")) { "Sign in with GitHub" } } }
            }
            section {
                h2 { "As this Worker's operator" }
                form.card.fields method="post" action="/auth/token" {
                    input type="hidden" name="next" value=(visit.after_sign_in);
                    label { "API token" input type="password" name="token" required autocomplete="current-password"; }
                    button { "Sign in" }
                }
            }
        }
    };
    document(visit, "Sign in", content)
}

pub fn setup_page(visit: &Visit, registration: &Registration, new: &NewApp) -> String {
    let NewApp { action, manifest, organization, repairs } = new;
    let content = html! {
        main {
            h1 { "Create the GitHub App" }
            @if let Standing::Gone = registration.standing {
                p.problem role="alert" {
                    "GitHub no longer accepts this Worker's App: it was deleted, or its key was. "
                    @if registration.is_from_settings { (prose("A new one is used once you delete the secret `GITHUB_APP_ID`.")) } @else { "A new one takes its place." }
                }
            }
            p { "GitHub asks for its name, and hands its keys to this Worker. The App can read code, and write check runs and comments." }
            @if *repairs {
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
            (spares(registration))
        }
    };
    document(visit, "Set-up", content)
}

pub fn installing_page(
    visit: &Visit,
    registration: &Registration,
    name: &str,
    lacking: &[String],
    url: &str,
) -> String {
    let content = html! {
        main {
            div.verdict.(if lacking.is_empty() { "good" } else { "unsure" }) {
                h1 { @if lacking.is_empty() { "The App is set up" } @else { "The App lacks permissions" } }
                @if !lacking.is_empty() { p { "In its settings on GitHub, grant it: " (lacking.join(", ")) "." } }
                p { "It is " code { (name) } ". " a href=(url) { "Install it on your repositories" } ". Their open pull requests are then checked too." }
            }
            (spares(registration))
        }
    };
    document(visit, "Set-up", content)
}

fn spares(registration: &Registration) -> Markup {
    html! {
        @if !registration.spares.is_empty() && !registration.is_from_settings {
            section #spares {
                h2 { "Other Apps made here" }
                p.muted { "Their keys are kept, but only one App is in use at a time. Delete on GitHub what you do not need." }
                div.card {
                    @for spare in &registration.spares {
                        form.row.entry method="post" action="/setup/app" {
                            code { (spare.name) }
                            button.small name="id" value=(spare.id) { "Use this one" }
                        }
                    }
                }
            }
        }
    }
}
