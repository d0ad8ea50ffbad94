//! Who is asking: the operator by the API token, or someone who has signed in through GitHub.

use std::time::Duration;

use worker::{Env, Method, Request, Response};

use super::app::{self, Call, PAGE_PATIENCE, SESSION_LIFE, Session, Viewer};
use super::fetch::Fetcher;
use super::routes::method_of;
use super::{header, origin, parameter, read_form, replies, settings};
use crate::fault::Fault;
use crate::github::app::App;
use crate::github::{self, Client};
use crate::report::page::{self, Visit};
use crate::text::{pattern, sha256};

const SESSION: &str = "twinrun-session";
const STATE: &str = "twinrun-state";
const STATE_LIFE: Duration = Duration::from_secs(3600);

/// Over https, the prefix keeps another site of the same domain from setting the cookie.
fn prefix(request: &Request) -> &'static str {
    if origin(request).is_ok_and(|origin| origin.starts_with("https:")) { "__Host-" } else { "" }
}

fn cookie(request: &Request, name: &str) -> Option<String> {
    let start = format!("{}{name}=", prefix(request));
    header(request, "cookie").split(';').find_map(|pair| pair.trim().strip_prefix(&start).map(str::to_owned))
}

fn set_cookie(request: &Request, name: &str, value: &str, life: Duration) -> String {
    let (prefix, seconds) = (prefix(request), life.as_secs());
    format!(
        "{prefix}{name}={value}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{}",
        if prefix.is_empty() { "" } else { "; Secure" }
    )
}

pub fn has_token(request: &Request, env: &Env) -> bool {
    header(request, "authorization")
        .strip_prefix("Bearer ")
        .is_some_and(|token| settings::is_token(env, &sha256(token)))
}

/// A form of another site would come with our cookies too.
pub fn is_own_form(request: &Request) -> bool {
    origin(request).is_ok_and(|own| own == header(request, "origin"))
}

pub async fn viewer(request: &Request, env: &Env) -> Result<Viewer, Fault> {
    if has_token(request, env) {
        return Ok(Viewer::Operator);
    }
    let Some(cookie) = cookie(request, SESSION) else { return Ok(Viewer::Anonymous) };
    Ok(match app::ask(env, &Call::Session(cookie)).await? {
        Some(Session::Operator(digest)) if settings::is_token(env, &digest) => Viewer::Operator,
        Some(Session::User(token)) => Viewer::User(token),
        _ => Viewer::Anonymous,
    })
}

/// Where to go afterwards: never to another site.
fn own_path(path: Option<String>) -> String {
    let is_own = |path: &String| pattern!(r"^/(\w[\w./-]{0,300})?(\?[\w=&%.:/-]{0,300})?$").is_match(path);
    path.filter(is_own).unwrap_or_else(|| "/".to_owned())
}

/// Where this request would lead its sender after signing in. The query stays: at the end of the set-up it holds the
/// only way to the App's keys.
pub fn way_back(request: &Request) -> String {
    let query = request.url().ok().and_then(|url| url.query().map(|query| format!("?{query}")));
    own_path(match request.path() {
        path if path.starts_with("/auth") => parameter(request, "next"),
        path if method_of(request) == Method::Get => Some(path + &query.unwrap_or_default()),
        _ => None,
    })
}

/// Each trip has a cookie of its own, as a browser may make several at once.
fn trip_cookie(state: &str) -> String {
    format!("{STATE}-{:.16}", sha256(state))
}

/// For a trip to GitHub and back: the value to send along, and the cookie that must match it.
pub fn new_state(request: &Request, next: &str) -> (String, String) {
    let state = uuid::Uuid::new_v4().simple().to_string();
    let cookie = set_cookie(request, &trip_cookie(&state), &format!("{state}:{next}"), STATE_LIFE);
    (state, cookie)
}

pub struct Trip {
    pub next: String,
    /// Removes its cookie.
    pub ending: String,
}

/// The trip that this request returns from, if this browser began it.
pub fn returned(request: &Request) -> Result<Trip, Fault> {
    let state = parameter(request, "state").unwrap_or_default();
    match cookie(request, &trip_cookie(&state)).unwrap_or_default().split_once(':') {
        Some((ours, next)) if sha256(ours) == sha256(&state) => Ok(Trip {
            next: own_path(Some(next.to_owned())),
            ending: set_cookie(request, &trip_cookie(&state), "", Duration::ZERO),
        }),
        _ => Err(Fault::bad_input(
            "This browser did not begin that, has finished it already, or began it over an hour ago. Start again.",
        )),
    }
}

pub fn anonymous_client(env: &Env) -> Result<Client<Fetcher, Option<String>>, Fault> {
    Ok(Client { http: Fetcher, site: settings::github(env)?, credentials: None, patience: Duration::ZERO })
}

async fn oauth_client(env: &Env) -> Result<Option<(String, String)>, Fault> {
    Ok(app::ask::<Option<App>>(env, &Call::Credentials)
        .await?
        .and_then(|app| app.client_id.zip(app.client_secret)))
}

pub async fn form(env: &Env, visit: &Visit, status: u16, problem: Option<&str>) -> Result<Response, Fault> {
    Ok(replies::html(status, page::sign_in_page(visit, oauth_client(env).await?.is_some(), problem))?)
}

/// Gives its cookie.
async fn begin_session(request: &Request, env: &Env, session: Session) -> Result<String, Fault> {
    let value: String = app::ask(env, &Call::SignIn(session)).await?;
    Ok(set_cookie(request, SESSION, &value, SESSION_LIFE))
}

pub async fn with_token(mut request: Request, env: &Env, visit: &Visit) -> Result<Response, Fault> {
    let field = read_form(&mut request).await?;
    let (digest, next) = (sha256(field("token")), own_path(Some(field("next"))));
    if !settings::is_token(env, &digest) {
        let problem = match settings::setting(env, "TWINRUN_TOKEN") {
            Some(_) => "That is not the token. It is the Worker's secret `TWINRUN_TOKEN`.",
            None => "This Worker has no token yet. Give it one with `wrangler secret put TWINRUN_TOKEN`.",
        };
        return form(env, &Visit { after_sign_in: next, ..visit.clone() }, 401, Some(problem)).await;
    }
    Ok(replies::redirect(&next, [begin_session(&request, env, Session::Operator(digest)).await?])?)
}

pub async fn to_github(request: &Request, env: &Env, visit: &Visit) -> Result<Response, Fault> {
    let (client_id, _) = oauth_client(env)
        .await?
        .ok_or_else(|| Fault::bad_input("This Worker has no GitHub App to sign in with."))?;
    let (state, cookie) = new_state(request, &visit.after_sign_in);
    let query = url::form_urlencoded::Serializer::new(String::new())
        .extend_pairs([
            ("client_id", client_id),
            ("redirect_uri", format!("{}/auth/callback", origin(request)?)),
            ("state", state),
        ])
        .finish();
    Ok(replies::redirect(
        &format!("{}/login/oauth/authorize?{query}", settings::github(env)?.web),
        Some(cookie),
    )?)
}

pub async fn from_github(request: &Request, env: &Env, visit: &Visit) -> Result<Response, Fault> {
    let Trip { next, ending } = returned(request)?;
    let grant = match (parameter(request, "code"), oauth_client(env).await?) {
        (Some(code), Some((id, secret))) => {
            github::within(PAGE_PATIENCE, anonymous_client(env)?.user_token(&id, &secret, &code)).await?
        }
        _ => Err(parameter(request, "error").unwrap_or_default()),
    };
    match grant {
        Ok(token) => {
            Ok(replies::redirect(&next, [begin_session(request, env, Session::User(token)).await?, ending])?)
        }
        Err(error) => {
            form(env, &Visit { after_sign_in: next, ..visit.clone() }, 400, Some(cause(&error))).await
        }
    }
}

/// By the name that GitHub gives the error. Its description comes in the address, where anyone could write it.
fn cause(error: &str) -> &'static str {
    match error {
        "access_denied" => "You cancelled the sign-in on GitHub.",
        "bad_verification_code" => {
            "GitHub's code for that sign-in has been used, or has expired. Sign in again."
        }
        "incorrect_client_credentials" => {
            "GitHub does not accept this Worker's client id and secret. Its operator must renew them."
        }
        "redirect_uri_mismatch" => {
            "This address is not the App's callback URL. Its operator must add it in the App's settings on GitHub."
        }
        "application_suspended" => "GitHub has suspended the App.",
        "unverified_user_email" => "GitHub wants you to verify your email address first.",
        _ => "GitHub refused that sign-in, for a reason that Twinrun does not know.",
    }
}

pub async fn out(request: &Request, env: &Env) -> Result<Response, Fault> {
    app::ask::<()>(env, &Call::SignOut(cookie(request, SESSION).unwrap_or_default())).await?;
    Ok(replies::redirect("/", Some(set_cookie(request, SESSION, "", Duration::ZERO)))?)
}
