//! What lies between a run and the two services, and all that can go wrong there.

use std::collections::VecDeque;
use std::rc::Rc;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, future, stream};
use serde_json::json;

use super::host::Life;
use super::project;
use super::service::Answer;
use super::weather::Trap::{self, *};
use crate::clock;
use crate::sandbox::http::{Body, Broken, ByteStream, Http, Request, Response};

pub const SANDBOXES: &str = "https://sandboxes.test";
pub const GITHUB: &str = "https://github.test";
/// A Worker may have six, and the slots' object takes one.
const MOST_OPEN: u32 = 5;

#[derive(Clone)]
pub struct Network(pub Rc<Life>);

struct Open(Rc<Life>);

impl Drop for Open {
    fn drop(&mut self) {
        self.0.open_requests.update(|open| open - 1);
    }
}

fn reply(status: u16, headers: &[(&str, &str)], body: impl Into<Vec<u8>>) -> Response {
    let headers = headers.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
    Response { status, headers, body: stream::iter([Ok(body.into().into())]).boxed_local() }
}

fn gateway_page(status: u16) -> Response {
    reply(status, &[("content-type", "text/html")], "<html><h1>Gateway</h1></html>")
}

fn lost() -> Broken {
    Broken("connection lost".to_owned())
}

impl Http for Network {
    async fn send(&self, request: Request) -> Result<Response, Broken> {
        self.0.while_alive().await;
        self.0.open_requests.update(|open| open + 1);
        let open = Open(Rc::clone(&self.0));
        assert!(self.0.open_requests.get() <= MOST_OPEN, "too many requests are open");
        let weather = &self.0.world.weather;
        weather.latency().await;
        let response = match request.url.strip_prefix(GITHUB) {
            Some(path) => self.github(path),
            None => self.sandboxes(request).await,
        };
        weather.latency().await;
        response.map(|response| {
            let body = response.body.inspect(move |_| _ = &open).boxed_local();
            Response { body, ..response }
        })
    }
}

impl Network {
    fn github(&self, path: &str) -> Result<Response, Broken> {
        let (weather, run) = (&self.0.world.weather, &self.0.run.id);
        let target = format!("{run} GitHub");
        if path == "/download" {
            let mut tarball = project::tarball();
            return Ok(match weather.first_of(&[TarballBreaksOff, LinkExpired], &target) {
                Some(LinkExpired) => gateway_page(404),
                Some(_) => {
                    tarball.truncate(weather.below(tarball.len() as u64) as usize);
                    // It may end with an error, with silence, or as if it were whole.
                    let end = match weather.below(3) {
                        0 => stream::iter([Err(lost())]).boxed_local(),
                        1 => stream::pending().boxed_local(),
                        _ => stream::empty().boxed_local(),
                    };
                    let start = reply(200, &[], tarball);
                    Response { body: start.body.chain(end).boxed_local(), ..start }
                }
                None => reply(200, &[], tarball),
            });
        }
        match weather.first_of(&[RateLimit, GatewayPage, ConnectionLost], &target) {
            Some(RateLimit) => return Ok(reply(weather.pick(&[403, 429]), &[("retry-after", "20")], "{}")),
            Some(GatewayPage) => return Ok(gateway_page(502)),
            Some(_) => return Err(lost()),
            None if !self.0.run.has_new_token.get() && weather.strikes(TokenExpired, &target) => {
                self.0.run.has_new_token.set(true);
                return Ok(reply(401, &[], "{}"));
            }
            None => {}
        }
        Ok(if path.contains("/tarball/") {
            reply(302, &[("location", &format!("{GITHUB}/download"))], "")
        } else if path.contains("/git/trees/") {
            reply(200, &[], json!({ "tree": [], "truncated": false }).to_string())
        } else {
            if weather.strikes(TurnsPrivate, run) {
                self.0.run.is_private.set(true);
                weather.excuse(run, "no longer says that the repository is public");
            }
            let visibility = if self.0.run.is_private.get() {
                weather.pick(&[None, Some("internal")])
            } else {
                Some("public")
            };
            let described = json!({ "id": 1, "full_name": "o/r", "default_branch": "main", "private": false, "visibility": visibility });
            reply(200, &[], described.to_string())
        })
    }

    async fn sandboxes(&self, Request { method, url, headers, body }: Request) -> Result<Response, Broken> {
        let (world, run) = (&self.0.world, self.0.run.id.as_str());
        let (weather, path) = (&world.weather, url.strip_prefix(&format!("{SANDBOXES}/v1")).unwrap());
        assert!(headers.iter().any(|(name, _)| *name == "Project"));
        let body = match body {
            Body::Empty => Vec::new(),
            Body::Whole(bytes) => bytes,
            Body::Stream(chunks) => chunks.try_collect::<Vec<_>>().await?.concat(),
        };
        assert!(!(self.0.run.is_private.get() && body == project::tarball()), "private code left");
        if clock::now_ms() < world.down_until_ms.get() {
            return Err(lost());
        }
        let (is_spawn, is_import) = (path == "/instances", path == "/images/import");
        let traps: &[Trap] = match path {
            _ if is_spawn => &[Busy, SpawnAnswerLost, SpawnDropped, SpawnLate],
            _ if is_import => &[Busy, SpawnAnswerLost],
            _ if path.contains("/events") => &[EventsRefused, GatewayPage, ConnectionLost, NoAnswer],
            _ if method == "GET" && path.starts_with("/operations/") => &[Busy, GatewayPage, BrieflyUnknown],
            _ => &[Busy, GatewayPage, ConnectionLost, NoAnswer],
        };
        // An upload is sent again by whoever has its bytes, and those share their tries with GitHub's faults.
        let target = if path == "/files" {
            format!("{run} GitHub")
        } else {
            format!("{run} {path} {}", crate::text::sha256(&body))
        };
        let trap = weather.first_of(traps, &target);
        match trap {
            Some(Busy) => {
                return Ok(reply(
                    weather.pick(&[425, 429]),
                    &[("retry-after", weather.pick(&["0", "7", "soon"]))],
                    "",
                ));
            }
            Some(EventsRefused) => return Ok(reply(weather.pick(&[410, 425]), &[], "")),
            Some(GatewayPage) => return Ok(gateway_page(weather.pick(&[500, 502, 503, 504]))),
            Some(BrieflyUnknown) => return Ok(reply(404, &[], "{}")),
            Some(ConnectionLost) => return Err(lost()),
            Some(NoAnswer) => return future::pending().await,
            Some(SpawnDropped | SpawnLate) => {
                weather.excuse(run, "cannot tell whether");
                if trap == Some(SpawnLate) {
                    weather.may_overrun.set(true);
                    // A slow search may find it and adopt it, and it outruns any timeout.
                    weather.excuse(run, "never ended");
                    let request = serde_json::from_slice(&body).unwrap();
                    world.service.borrow_mut().spawn(
                        weather,
                        run,
                        &request,
                        120_000 + weather.below(120_000),
                    );
                }
                return Ok(gateway_page(504));
            }
            _ => {}
        }
        if let Some((operation, query)) = path.trim_start_matches("/operations/").split_once("/events?") {
            return Ok(self.events(operation, query));
        }
        let answer = world.service.borrow_mut().answer(weather, run, method, path, &body);
        if trap == Some(SpawnAnswerLost) {
            match answer {
                // Nobody follows an import whose answer was lost, and it ends by itself.
                _ if is_import => weather.may_overrun.set(true),
                Answer::Json(201, _) => {}
                _ => weather.excuse(run, "cannot tell whether"),
            }
            clock::sleep(Duration::from_secs(weather.pick(&[0, 60, 100]))).await;
            return if weather.chance(0.5) { Ok(gateway_page(504)) } else { Err(lost()) };
        }
        Ok(match answer {
            Answer::Json(status, value) => reply(status, &[], value.to_string()),
            Answer::File(text) => reply(200, &[], text),
            Answer::Redirect(location) => reply(302, &[("location", &location)], ""),
        })
    }

    fn events(&self, id: &str, query: &str) -> Response {
        let (weather, service) = (&self.0.world.weather, self.0.world.service.borrow());
        let Some(operation) = service.operations.get(id).filter(|operation| !operation.is_cancelled) else {
            return reply(404, &[], "{}");
        };
        let trap = weather.first_of(&[StreamCut, StreamError, StreamStalled, EventsRepeated], id);
        let since = query.split_once("since=").map(|(_, id)| id.parse::<u64>().unwrap());
        let until_ms = if query.contains("follow=1") { u64::MAX } else { clock::now_ms() };
        let mut pieces = VecDeque::from([(0, b": keepalive\n\n".to_vec())]);
        for (at_ms, id, event) in &operation.events {
            if *at_ms <= until_ms && (Some(*id) > since || trap == Some(EventsRepeated)) {
                let frame = format!("id: {id}\nevent: message\ndata: {event}\n\n").into_bytes();
                let (start, end) = frame.split_at(weather.below(frame.len() as u64) as usize);
                let copies = if trap == Some(EventsRepeated) { 2 } else { 1 };
                (0..copies).for_each(|_| pieces.extend([(*at_ms, start.to_vec()), (*at_ms, end.to_vec())]));
            }
        }
        if trap.is_some_and(|trap| trap != EventsRepeated) {
            pieces.truncate(weather.below(pieces.len() as u64) as usize);
        }
        let end: ByteStream = match trap {
            Some(StreamStalled) => stream::pending().boxed_local(),
            Some(StreamError) => reply(200, &[], "\n\nevent: sse_error\ndata: upstream went away\n\n").body,
            Some(StreamCut) if weather.chance(0.5) => stream::iter([Err(lost())]).boxed_local(),
            _ => stream::empty().boxed_local(),
        };
        let timed = stream::iter(pieces).then(async |(at_ms, bytes): (u64, Vec<u8>)| {
            clock::sleep(Duration::from_millis(at_ms.saturating_sub(clock::now_ms()))).await;
            Ok(bytes.into())
        });
        Response { status: 200, headers: Vec::new(), body: timed.chain(end).boxed_local() }
    }
}
