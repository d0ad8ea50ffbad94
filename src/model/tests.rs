//! The client against scripted replies. Time is simulated.

use std::cell::Cell;
use std::collections::BTreeMap;

use futures::{StreamExt, stream};
use proptest::prelude::*;
use serde_json::Value;

use super::*;
use crate::sandbox::Visibility;
use crate::sandbox::http::Response;

const KEY: &str = "secret-key";

/// Status 0 never answers, and 1 loses the connection.
struct Script(u16, String, Cell<u32>);

impl Http for Script {
    async fn send(&self, _: Request) -> Result<Response, Broken> {
        self.2.set(self.2.get() + 1);
        let body = stream::iter([Ok(self.1.clone().into())]).boxed_local();
        match self.0 {
            0 => std::future::pending().await,
            1 => Err(Broken(self.1.clone())),
            status => Ok(Response { status, headers: Vec::new(), body }),
        }
    }
}

fn settings(name: &str, value: &str) -> Result<Settings, crate::fault::Fault> {
    let given = BTreeMap::from([("TOKEN_FACTORY_API_KEY", KEY), (name, value)]);
    Settings::read(&|name| given.get(name).map(|value| (*value).to_owned()))
}

fn client(status: u16, body: impl ToString) -> Client<Script> {
    Client { http: Script(status, body.to_string(), Cell::new(0)), settings: settings("", "").unwrap() }
}

fn reply(content: Value, finish_reason: &str) -> Value {
    json!({
        "choices": [{ "message": { "content": content, "reasoning": "" }, "finish_reason": finish_reason }],
        "usage": { "prompt_tokens": 1000, "completion_tokens": 200, "completion_tokens_details": null },
    })
}

#[tokio::test(start_paused = true)]
async fn names_each_failure_after_one_request_and_never_repeats_the_key() {
    let refused = |status, words: &str| Err(Failure::Refused(status, words.into()));
    for (status, body, expected) in [
        (200, reply(json!("hi secret-\u{7}key"), "stop"), Ok("hi [key]".to_owned())),
        (200, reply(Value::Null, "length"), Err(Failure::CutOff)),
        (200, reply(json!("{\"famil"), "length"), Err(Failure::CutOff)),
        (200, json!("<html>"), Err(Failure::Malformed)),
        (401, json!({ "detail": KEY }), Err(Failure::KeyRejected)),
        (402, json!({}), Err(Failure::CreditSpent)),
        (404, json!({ "detail": "no such model" }), Err(Failure::Retired)),
        (429, json!({}), Err(Failure::RateLimited)),
        (422, json!({ "detail": [{ "msg": "too\nlong" }] }), refused(422, "too long")),
        (500, json!({ "error": { "message": "Bearer secret-key" } }), refused(500, "Bearer [key]")),
        (529, json!("<html>"), refused(529, "no reason given")),
        (0, json!({}), Err(Failure::Timeout)),
        (1, json!(KEY), Err(Failure::Unreachable("\"[key]\"".into()))),
    ] {
        let client = client(status, body);
        assert_eq!(client.chat(&[], Clearance::OWN_FILES).await.text, expected);
        assert_eq!(client.http.2.get(), 1);
    }
}

#[tokio::test]
async fn private_code_is_not_sent() {
    let client = client(200, "");
    let completion = client.chat(&[], Backend::Local.clear(Visibility::Private).unwrap()).await;
    assert_eq!((completion.text, client.http.2.get()), (Err(Failure::NotPublic), 0));
}

#[test]
fn a_cut_off_reply_is_paid_for_and_an_unknown_cost_is_not_zero() {
    let tokens = reply::read(200, reply(Value::Null, "length").to_string().as_bytes(), KEY).tokens;
    let cost = |name, calls: &[Option<Tokens>]| {
        let mut spending = Spending::none(name);
        calls.iter().for_each(|tokens| spending.add_call(*tokens));
        spending.cost_usd
    };
    assert_eq!(cost(settings::NEMOTRON, &[tokens, tokens]), Some(0.0032));
    assert_eq!(cost(settings::NEMOTRON, &[None, tokens]), None);
    assert_eq!(cost("other", &[tokens]), None);
}

#[test]
fn reads_tool_calls_whole_or_broken_and_sends_none_back_broken() {
    let call =
        |arguments: Value| json!({ "id": "1", "function": { "name": "edit", "arguments": arguments } });
    let calls = [
        call(json!("{\"new\": \"a\\n\\tsecret-key\"}")),
        call(json!({ "new": "b" })),
        call(json!("{\"new")),
        json!(7),
    ];
    let body = json!({ "choices": [{ "message": { "content": null, "tool_calls": calls } }] });
    let Completion { text, calls, .. } = reply::read(200, body.to_string().as_bytes(), KEY);
    let sent = Message::Assistant(text.unwrap(), calls).to_json();
    let arguments: Vec<_> =
        (0..4).map(|index| sent["tool_calls"][index]["function"]["arguments"].as_str().unwrap()).collect();
    assert_eq!(arguments, [r#"{"new":"a\n\t[key]"}"#, r#"{"new":"b"}"#, "{}", "{}"]);
}

#[test]
fn no_call_can_pass_the_budget_even_when_no_tokens_are_stated() {
    for (name, value, stated, calls) in [
        ("TWINRUN_FIX_MAX_TOKENS", "30000", None, 2),
        ("TWINRUN_FIX_MAX_TOKENS", "30000", Some(Tokens { input: 2500, output: 500 }), 8),
        ("TWINRUN_FIX_MAX_USD", "0.1", None, 4),
    ] {
        let mut budget = settings(name, value).unwrap().budget;
        for _ in 0..calls {
            assert_eq!(budget.obstacle(10_000), None);
            budget.charge(10_000, stated);
        }
        assert!(budget.obstacle(10_000).unwrap().contains(name));
    }
}

#[test]
fn the_key_goes_only_where_it_is_hidden_on_the_way() {
    const URL: &str = "TOKEN_FACTORY_INFERENCE_URL";
    assert_eq!(settings(URL, "http://127.0.0.1:9/v1/").unwrap().url, "http://127.0.0.1:9/v1");
    for (name, value) in [
        (URL, "http://example.com"),
        (URL, "nowhere"),
        ("TOKEN_FACTORY_API_KEY", " "),
        ("TOKEN_FACTORY_API_KEY", "a\nb"),
        ("TWINRUN_MODEL", "two words"),
        ("TWINRUN_FIX_MAX_USD", "NaN"),
    ] {
        assert!(settings(name, value).err().unwrap().message.contains(name), "{value}");
    }
}

#[test]
fn finds_the_json_among_other_words() {
    let found = json_in::<BTreeMap<String, u8>>;
    let text = "<think>{\"a\": 1}</think>Use {n}:\n```json\n{\"a\": 2}\n```\nDone }";
    assert_eq!(found(text), Ok([("a".to_owned(), 2)].into()));
    assert_eq!(found("{\"a\": "), Err(Failure::Malformed));
}

proptest! {
    #![proptest_config(crate::text::seeded(256))]

    #[test]
    fn no_reply_panics_or_shows_the_key(
        status in prop::sample::select(vec![200, 400, 500]),
        content in r#"(\PC|[{}\[\]":,]|</think>|secret-key|\x1b\[){0,60}"#,
        tokens in any::<i64>(),
        damage in prop::option::of((any::<prop::sample::Index>(), any::<u8>())),
    ) {
        let choices = json!([{ "message": { "content": content } }]);
        let usage = json!({ "prompt_tokens": tokens >> 31, "completion_tokens": u32::MAX });
        let mut body = json!({ "detail": content, "choices": choices, "usage": usage }).to_string().into_bytes();
        if let Some((place, byte)) = damage {
            *place.get_mut(&mut body) = byte;
        }
        let completion = reply::read(status, &body, KEY);
        let mut spending = Spending::none(settings::NEMOTRON);
        (0..2).for_each(|_| spending.add_call(completion.tokens));
        let shown = completion.text.unwrap_or_else(|failure| failure.to_string());
        json_in::<Value>(&shown).ok();
        prop_assert!(!shown.contains(KEY));
    }
}
