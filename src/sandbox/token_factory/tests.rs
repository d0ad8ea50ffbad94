//! The client against scripted replies, for what the local server never does. Time is simulated.

use futures::TryStreamExt;
use std::collections::VecDeque;

use futures::{StreamExt, stream};
use serde_json::{Value, json};

use super::*;
use crate::sandbox::Encoded;
use crate::sandbox::http::{Broken, Request, Response};

const ID: &str = "11111111-1111-4111-8111-111111111111";

#[derive(Default)]
struct Script {
    replies: RefCell<VecDeque<Response>>,
    requests: RefCell<Vec<(String, Vec<u8>)>>,
    limits: RefCell<Vec<u64>>,
}

impl Http for &Script {
    async fn send(&self, request: Request) -> Result<Response, Broken> {
        let body = match request.body {
            Body::Empty => Vec::new(),
            Body::Whole(bytes) => bytes,
            Body::Stream(chunks) => chunks.try_collect::<Vec<_>>().await?.concat(),
        };
        let line = format!("{} {}", request.method, request.url.replace(ID, "ID"));
        self.requests.borrow_mut().push((line, body));
        self.replies.borrow_mut().pop_front().ok_or(Broken("connection lost".into()))
    }
}

impl Slots for &Script {
    async fn claim(&self, _: &Claim, limit: Limit) -> Result<Turn, Fault> {
        self.limits.borrow_mut().push(limit.most);
        Ok(Turn::Granted)
    }

    async fn release(&self, _: &str) -> Result<(), Fault> {
        Ok(())
    }
}

impl Script {
    fn new(replies: impl IntoIterator<Item = Response>) -> Self {
        Self { replies: RefCell::new(replies.into_iter().collect()), ..Self::default() }
    }

    fn client(&self) -> TokenFactory<&Self, &Self> {
        let (url, token, project) = (String::new(), "key".into(), "project".into());
        let connection =
            Connection { backend: Backend::TokenFactory, url, token, project, images: Images::Dockerfiles };
        TokenFactory::new(self, self, connection)
    }

    fn lines(&self) -> Vec<String> {
        self.requests.borrow().iter().map(|(line, _)| line.clone()).collect()
    }
}

/// Sent a byte at a time, so that every frame and character is split.
fn reply(status: u16, body: impl ToString) -> Response {
    let bytes = body.to_string().into_bytes().into_iter().map(|byte| Ok(vec![byte].into()));
    Response { status, headers: Vec::new(), body: stream::iter(bytes).boxed_local() }
}

fn with_header(response: Response, name: &str, value: &str) -> Response {
    Response { headers: vec![(name.into(), value.into())], ..response }
}

fn whoami(granted: bool) -> Response {
    let names = ["spawn", "list", "cancel", "import", "set_image_tag"];
    let permissions: serde_json::Map<_, _> =
        names.iter().map(|name| (name.to_string(), granted.into())).collect();
    let limits =
        json!({ limit::SPAWNS: 7, limit::IMPORTS: 3, limit::SPAWN_SECONDS: 40, limit::LAYER_BYTES: 1000 });
    reply(200, json!({ "permissions": permissions, "limits": limits }))
}

fn frame(id: u64, kind: &str, data: Value) -> String {
    format!("id: {id}\nevent: {kind}\ndata: {}\n\n", json!({ "id": id, "type": kind, "data": data }))
}

fn stdout(id: u64, bytes: &[u8]) -> String {
    frame(id, "stdout", json!(Encoded::new(bytes)))
}

fn ended(state: Value) -> Value {
    json!({ "status": "SUCCESS", "result_image_uuid": ID, "metadata": { "result": { "state": state } } })
}

fn job() -> Job {
    Job::Run(Command::offline(ImageId("image".into()), "true", 300))
}

async fn follow(script: &Script) -> (Result<Outcome, Fault>, String) {
    let log = RefCell::new(Vec::new());
    let on_output = |_, bytes: &[u8]| log.borrow_mut().extend_from_slice(bytes);
    let outcome = script.client().follow(&job(), &OperationId(ID.into()), None, &on_output).await;
    (outcome, String::from_utf8(log.into_inner()).unwrap())
}

#[tokio::test(start_paused = true)]
async fn limits_come_from_whoami() {
    let script = Script::new([whoami(true), reply(201, json!({ "uuid": ID }))]);
    let client = script.client();
    for pool in [Pool::Spawns, Pool::Imports] {
        let claim =
            Claim { pool, holder: "a".into(), repository: "r".into(), since_ms: 0, manner: Manner::Ask };
        client.reserve(&claim).await.unwrap();
    }
    client.start(&job(), "m").await.unwrap();
    assert_eq!(*script.limits.borrow(), [7, 3]);
    let sent: Value = serde_json::from_slice(&script.requests.borrow()[1].1).unwrap();
    assert_eq!((&sent["timeout"], &sent["resources_limits"]["max_layer_bytes"]), (&json!(40), &json!(1000)));
}

#[tokio::test(start_paused = true)]
async fn nothing_is_uploaded_without_permission_or_clearance() {
    let body = || stream::iter([Ok("code".into())]).boxed_local();
    let script = Script::new([whoami(false)]);
    let private = Backend::Local.clear(Visibility::Private).unwrap();
    assert!(script.client().upload(body(), private).await.unwrap_err().message.contains("not cleared"));
    assert!(
        script.client().upload(body(), Clearance::OWN_FILES).await.unwrap_err().message.contains("`spawn`")
    );
    assert_eq!(script.lines(), ["GET /v1/whoami"]);
}

#[tokio::test(start_paused = true)]
async fn an_upload_that_arrives_cut_short_is_an_error() {
    let script =
        Script::new([whoami(true), reply(201, json!({ "uuid": ID, "sha256": crate::text::sha256("co") }))]);
    let sent =
        script.client().upload(stream::iter([Ok("code".into())]).boxed_local(), Clearance::OWN_FILES).await;
    assert!(sent.unwrap_err().message.contains("other bytes"));
}

#[tokio::test(start_paused = true)]
async fn a_spawn_is_sent_once_and_only_425_and_429_invite_another() {
    for (answer, expected) in [
        (Some(with_header(reply(429, ""), "retry-after", "3")), "Busy(3s)"),
        (Some(with_header(reply(425, ""), "retry-after", "Fri, 31 Dec 2100 23:59:59 GMT")), "Busy(30s)"),
        (Some(reply(403, json!({ "error": [{ "msg": "bad" }] }))), "Refused"),
        (Some(reply(504, "<html>Gateway Timeout</html>")), "Unanswered"),
        (Some(reply(201, "{")), "Unanswered"),
        (None, "Unanswered"),
    ] {
        let script = Script::new([whoami(true)].into_iter().chain(answer));
        let error = script.client().start(&job(), "m").await.unwrap_err();
        assert!(format!("{error:?}").starts_with(expected), "{error:?}");
        assert_eq!(script.lines(), ["GET /v1/whoami", "POST /v1/instances"]);
    }
}

#[tokio::test(start_paused = true)]
async fn the_log_is_whole_across_every_kind_of_break() {
    let running = || reply(200, json!({ "status": "ASSIGNED", "metadata": null }));
    let stalled = reply(200, format!(": keepalive\n\n{}", stdout(5, &"é".as_bytes()[..1])));
    let script = Script::new([
        with_header(reply(425, ""), "retry-after", "1"),
        running(),
        reply(200, stdout(0, b"caf") + "event: sse_error\ndata: upstream went away\n\n"),
        running(),
        Response { body: stalled.body.chain(stream::pending()).boxed_local(), ..stalled },
        reply(200, ended(json!({ "exit_code": 0, "signal": -1 }))),
        reply(410, ""),
        reply(
            200,
            stdout(5, b"again") + &stdout(9, &"é".as_bytes()[1..]) + &frame(10, "completion", json!({})),
        ),
        whoami(true),
    ]);
    let (outcome, log) = follow(&script).await;
    assert_eq!((outcome.unwrap().exit, log.as_str()), (Exit::Code(0), "café"));
    let queries: Vec<_> =
        script.lines().iter().filter_map(|line| Some(line.split_once('?')?.1.to_owned())).collect();
    assert_eq!(queries, ["follow=1", "follow=1", "follow=1&since=0", "follow=0&since=5", "follow=0&since=5"]);
}

#[tokio::test(start_paused = true)]
async fn success_says_only_that_the_sandbox_ran() {
    let with = |key: &str, value: Value| {
        let mut operation = ended(json!({ "exit_code": 0 }));
        operation[key] = value;
        operation
    };
    for (operation, expected) in [
        (ended(json!({ "exit_code": 3, "signal": null })), Ok(Exit::Code(3))),
        (ended(json!({ "exit_code": -1, "signal": 9, "timed_out": true })), Ok(Exit::TimedOut)),
        (ended(json!({ "exit_code": -1, "signal": 9, "timed_out": false })), Ok(Exit::Signal(9))),
        (ended(Value::Null), Err("without an exit code")),
        (with("image_size", json!(995)), Err("filled the sandbox's disk")),
        (with("result_image_uuid", Value::Null), Err("left no image")),
        (with("result_image_uuid", json!("../whoami")), Err("no UUID")),
        (with("status", json!("FAILED")), Err("failed in the sandbox service")),
    ] {
        let script =
            Script::new([reply(200, frame(0, "completion", json!({}))), reply(200, operation), whoami(true)]);
        match (follow(&script).await.0, expected) {
            (Ok(outcome), Ok(exit)) => assert_eq!(outcome.exit, exit),
            (Err(fault), Err(words)) => assert!(fault.message.contains(words), "{fault}"),
            mismatch => panic!("{mismatch:?}"),
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_cancelled_operation_has_no_events() {
    let script = Script::new([reply(404, ""), reply(200, json!({ "status": "CANCELLED" })), whoami(true)]);
    assert!(follow(&script).await.0.unwrap_err().message.contains("was cancelled"));
}

#[tokio::test(start_paused = true)]
async fn lookups_downloads_and_cancels() {
    let found = with_header(reply(302, ""), "location", &format!("/sandboxes/v1/inspect/{ID}/"));
    let missing = || reply(404, json!({ "error": "not found" }));
    let script =
        Script::new([whoami(true), reply(502, "<html>"), found, reply(200, "{}"), missing(), reply(409, "")]);
    let (client, image) = (script.client(), ImageId(ID.into()));
    assert_eq!(client.find_image("a/b:c").await.unwrap(), Some(image.clone()));
    assert_eq!(client.find_image("a/b:d").await.unwrap(), None);
    client.cancel(&OperationId(ID.into())).await.unwrap();

    script.replies.borrow_mut().extend([reply(422, ""), reply(200, "12345"), missing(), reply(200, "{}")]);
    for expected in [Fetched::Missing, Fetched::TooLarge, Fetched::Missing] {
        assert_eq!(client.fetch(&image, "/a", 4).await.unwrap(), expected);
    }
    script.replies.borrow_mut().extend([missing(), missing()]);
    assert!(client.fetch(&image, "/a", 4).await.unwrap_err().is_loss);
}
