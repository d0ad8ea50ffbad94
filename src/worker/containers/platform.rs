//! `ctx.container`, of which the `worker` crate binds too little. Snapshots are left unbound on purpose.

use std::time::Duration;

use futures::TryStreamExt;
use serde_json::json;
use worker::js_sys::{self, Function, Promise, Reflect};
use worker::wasm_bindgen::prelude::*;
use worker::wasm_bindgen_futures::JsFuture;
use worker::{Response, ResponseBody, Result, State, web_sys};

use super::protocol::Rules;
use crate::clock;
pub use crate::sandbox::SYSTEM_PATH;
use crate::text::pattern;

/// The first process must stay alive, and reap the orphans that steps leave.
const ENTRYPOINT: [&str; 3] = ["/bin/bash", "-c", "while :; do sleep 3600 & wait; done"];

#[wasm_bindgen]
extern "C" {
    type RawContainer;
    #[wasm_bindgen(method, getter)]
    fn running(this: &RawContainer) -> bool;
    #[wasm_bindgen(method, catch)]
    fn start(this: &RawContainer, options: &JsValue) -> std::result::Result<(), JsValue>;
    #[wasm_bindgen(method, catch)]
    fn monitor(this: &RawContainer) -> std::result::Result<Promise, JsValue>;
    #[wasm_bindgen(method, catch)]
    fn destroy(this: &RawContainer) -> std::result::Result<Promise, JsValue>;
    #[wasm_bindgen(method, catch)]
    fn exec(
        this: &RawContainer,
        command: &JsValue,
        options: &JsValue,
    ) -> std::result::Result<Promise, JsValue>;
    #[wasm_bindgen(method, catch, js_name = setInactivityTimeout)]
    fn set_inactivity_timeout(this: &RawContainer, ms: f64) -> std::result::Result<Promise, JsValue>;
    #[wasm_bindgen(method, catch, js_name = interceptAllOutboundHttp)]
    fn intercept_http(this: &RawContainer, binding: &JsValue) -> std::result::Result<Promise, JsValue>;
    #[wasm_bindgen(method, catch, js_name = interceptOutboundHttps)]
    fn intercept_https(
        this: &RawContainer,
        hosts: &str,
        binding: &JsValue,
    ) -> std::result::Result<Promise, JsValue>;
}

/// A plain object, as the runtime declares its options.
fn object(value: &serde_json::Value) -> Result<JsValue> {
    Ok(js_sys::JSON::parse(&value.to_string())?)
}

fn member(owner: &JsValue, name: &str) -> Result<JsValue> {
    Ok(Reflect::get(owner, &name.into())?)
}

pub struct Failure {
    pub message: String,
    was_killed: bool,
}

impl Failure {
    /// Cloudflare states no error for it. When it stops a container on purpose, it says that it signalled it.
    pub fn suggests_lack_of_memory(&self) -> bool {
        pattern!(r"(?i)out of memory|\boom\b").is_match(&self.message)
            || (self.was_killed && !self.message.contains("signalled"))
    }
}

pub struct Container {
    raw: RawContainer,
    context: JsValue,
}

impl Container {
    /// `None` where the Worker was deployed without containers.
    pub fn of(state: &State) -> Option<Self> {
        let context: &JsValue = state.as_raw().as_ref();
        let raw = member(context, "container").ok().filter(JsValue::is_object)?;
        Some(Self { raw: raw.unchecked_into(), context: context.clone() })
    }

    pub fn is_running(&self) -> bool {
        self.raw.running()
    }

    pub fn image(&self, name: &str) -> Option<String> {
        member(&member(&self.raw, "images").ok()?, name).ok()?.as_string()
    }

    /// Returns before the container is ready.
    pub fn start(&self, image: &str, instance: &str) -> Result<()> {
        let options = json!({ "image": image, "instance": instance, "entrypoint": ENTRYPOINT, "enableInternet": false });
        Ok(self.raw.start(&object(&options)?)?)
    }

    /// Ends when the container does, with why it failed or never came up.
    pub fn failure(&self) -> Result<impl Future<Output = Option<Failure>> + use<>> {
        let stopped = JsFuture::from(self.raw.monitor()?);
        Ok(async {
            let error = stopped.await.err()?;
            let exit_code = member(&error, "exitCode").ok().and_then(|code| code.as_f64());
            let message = worker::Error::from(error).to_string();
            Some(Failure { was_killed: exit_code == Some(137.0), message })
        })
    }

    pub async fn destroy(&self) -> Result<()> {
        if self.is_running() {
            JsFuture::from(self.raw.destroy()?).await?;
        }
        Ok(())
    }

    pub async fn keep_for(&self, idle: Duration) -> Result<()> {
        Ok(JsFuture::from(self.raw.set_inactivity_timeout(idle.as_millis() as f64)?).await.map(drop)?)
    }

    /// Sends all its requests to the egress handler, which from now on applies these rules.
    pub async fn intercept(&self, rules: &Rules) -> Result<()> {
        let handler: Function = member(&member(&self.context, "exports")?, "Egress")?.unchecked_into();
        let options = object(&json!({ "props": { "rules": serde_json::to_string(rules)? } }))?;
        let binding = Reflect::apply(&handler, &JsValue::UNDEFINED, &js_sys::Array::of1(&options))?;
        JsFuture::from(self.raw.intercept_http(&binding)?).await?;
        JsFuture::from(self.raw.intercept_https("*", &binding)?).await?;
        Ok(())
    }

    /// Runs a command as root, with the body of `input` as its own. Returns its exit code and output.
    pub async fn exec(
        &self,
        command: &[&str],
        input: Option<Response>,
        most_bytes: usize,
        patience: Duration,
    ) -> Result<(i32, Vec<u8>)> {
        let options = object(&json!({ "env": { "PATH": SYSTEM_PATH }, "cwd": "/", "stderr": "combined" }))?;
        if let Some(body) = input.and_then(|input| web_sys::Response::from(input).body()) {
            Reflect::set(&options, &"stdin".into(), &body)?;
        }
        let run = async {
            let process = JsFuture::from(self.raw.exec(&object(&json!(command))?, &options)?).await?;
            // `output()` would buffer however much the container sends.
            let stdout = ResponseBody::Stream(member(&process, "stdout")?.unchecked_into());
            let (mut chunks, mut output) = (Response::from_body(stdout)?.stream()?, Vec::new());
            while let Some(chunk) = chunks.try_next().await? {
                output.extend(chunk);
                if output.len() > most_bytes {
                    return Err("the container sent more than was asked for".into());
                }
            }
            let code = JsFuture::from(Promise::resolve(&member(&process, "exitCode")?)).await?;
            Ok((code.as_f64().ok_or("the container gave no exit code")? as i32, output))
        };
        clock::within(patience, run).await.ok_or("the container does not answer")?
    }
}
