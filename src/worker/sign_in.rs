//! Who is asking: the operator by the API token, or someone who has signed in through GitHub.

use std::time::Duration;

use worker::{Env, Request, Response};

use super::app::{self, Call, SESSION_LIFE, Session, Viewer};
use super::fetch::Fetcher;
use super::{header, origin, parameter, read_body, replies, settings};
use crate::fault::Fault;
use crate::github::Client;
use crate::github::app::App;
use crate::report::page;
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
    path.filter(|path| pattern!(r"^(/\w[\w./-]{0,300})$").is_match(path)).unwrap_or_else(|| "/".to_owned())
}

/// For a trip to GitHub and back: the value to send along, and the cookie that must match it.
pub fn new_state(request: &Request, next: &str) -> (String, String) {
    let state = uuid::Uuid::new_v4().simple().to_string();
    let cookie = set_cookie(request, STATE, &format!("{state}:{next}"), STATE_LIFE);
    (state, cookie)
}

/// GitHub's code and the path to go on to, if this browser began the trip.
pub fn returned(request: &Request) -> Result<(String, String), Fault> {
    let began = cookie(request, STATE).unwrap_or_default();
    match (began.split_once(':'), parameter(request, "state"), parameter(request, "code")) {
        (Some((ours, next)), Some(state), Some(code)) if sha256(ours) == sha256(&state) => {
            Ok((code, own_path(Some(next.to_owned()))))
        }
        _ => {
            Err(Fault::bad_input("This browser did not begin that, or it was over an hour ago. Start again."))
        }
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

pub async fn form(env: &Env, next: Option<String>) -> Result<Response, Fault> {
    Ok(replies::html(200, page::sign_in_page(&own_path(next), oauth_client(env).await?.is_some()))?)
}

async fn begin_session(
    request: &Request,
    env: &Env,
    session: Session,
    next: &str,
) -> Result<Response, Fault> {
    let value: String = app::ask(env, &Call::SignIn(session)).await?;
    Ok(replies::redirect(next, Some(set_cookie(request, SESSION, &value, SESSION_LIFE)))?)
}

pub async fn with_token(mut request: Request, env: &Env) -> Result<Response, Fault> {
    let form = read_body(&mut request, 1 << 16).await?;
    let field = |name| {
        url::form_urlencoded::parse(&form)
            .find(|(key, _)| key == name)
            .map(|(_, value)| value.trim().to_owned())
    };
    let digest = sha256(field("token").unwrap_or_default());
    if !settings::is_token(env, &digest) {
        return Ok(replies::html(
            401,
            page::message_page("Wrong token", "It is the Worker's secret `TWINRUN_TOKEN`."),
        )?);
    }
    begin_session(&request, env, Session::Operator(digest), &own_path(field("next"))).await
}

pub async fn to_github(request: &Request, env: &Env) -> Result<Response, Fault> {
    let (client_id, _) = oauth_client(env)
        .await?
        .ok_or_else(|| Fault::bad_input("This Worker has no GitHub App to sign in with."))?;
    let (state, cookie) = new_state(request, &own_path(parameter(request, "next")));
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

pub async fn from_github(request: &Request, env: &Env) -> Result<Response, Fault> {
    let (code, next) = returned(request)?;
    let refused = || Fault::bad_input("GitHub did not accept that sign-in. Start again.");
    let (id, secret) = oauth_client(env).await?.ok_or_else(refused)?;
    let token = anonymous_client(env)?.user_token(&id, &secret, &code).await?.ok_or_else(refused)?;
    begin_session(request, env, Session::User(token), &next).await
}

pub async fn out(request: &Request, env: &Env) -> Result<Response, Fault> {
    app::ask::<()>(env, &Call::SignOut(cookie(request, SESSION).unwrap_or_default())).await?;
    Ok(replies::redirect("/", Some(set_cookie(request, SESSION, "", Duration::ZERO)))?)
}
