//! Keeps a login out of the answers to the requests that carried it. Registries do repeat them, in links above all.

use std::io::Read;

use aho_corasick::{AhoCorasick, MatchKind};
use anyhow::{Result, anyhow, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http_body_util::{BodyExt, Limited};
use serde::{Deserialize, Serialize};
use url::Url;

use super::requests::Answer;
use crate::sandbox::egress::Login;
use crate::text::{pattern, percent_encoded};

const LARGEST_TEXT: usize = 512 << 20;
/// A shorter password may as well be a word in a package's name.
const SHORTEST_SECRET: usize = 12;

/// A registry's address, up to the last token in its path. The sandbox knows it with stand-ins for those.
#[derive(Clone, Serialize, Deserialize)]
pub struct HiddenPath {
    pub shown: String,
    pub real: String,
    /// Otherwise it only may be one, and is no more than kept out of sight.
    pub is_login: bool,
}

/// Only at the start of an address: anywhere else, the registry might repeat the token in a form that is not found.
pub fn reveal<'a>(paths: &'a [HiddenPath], url: &Url) -> Option<(String, &'a HiddenPath)> {
    paths
        .iter()
        .find_map(|path| Some((format!("{}{}", path.real, url.as_str().strip_prefix(&path.shown)?), path)))
}

pub struct Redactor {
    secrets: Vec<String>,
    stand_ins: Vec<String>,
}

impl Redactor {
    pub fn new(paths: &[HiddenPath], login: Option<&Login>) -> Self {
        let segments = paths.iter().flat_map(|path| path.real.split('/').zip(path.shown.split('/')));
        let tokens =
            segments.filter(|(real, shown)| real != shown).map(|(real, shown)| (real.into(), shown.into()));
        let forms = login.into_iter().flat_map(forms_of).map(|form| (form, "hidden".to_owned()));
        let (secrets, stand_ins) = tokens.chain(forms).unzip();
        Self { secrets, stand_ins }
    }

    pub async fn clean(&self, answer: reqwest::Response) -> Result<Answer> {
        let finder = AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(&self.secrets)?;
        let (mut head, body) = Answer::from(answer).into_parts();
        // A session that the login opened is as good as the login.
        head.headers.remove("set-cookie");
        head.headers.remove("accept-ranges");
        for value in head.headers.values_mut() {
            *value = finder.replace_all_bytes(value.as_bytes(), &self.stand_ins).try_into()?;
        }
        let kind = head.headers.get("content-type").and_then(|value| value.to_str().ok());
        if kind.is_some_and(|kind| !pattern!("(?i)text|json|xml|yaml").is_match(kind)) {
            return Ok(Answer::from_parts(head, body));
        }
        let mut text = Vec::from(
            Limited::new(body, LARGEST_TEXT).collect().await.map_err(|error| anyhow!(error))?.to_bytes(),
        );
        if text.is_empty() {
            return Ok(Answer::from_parts(head, text.into()));
        }
        if let Some(encoding) =
            head.headers.remove("content-encoding").filter(|encoding| encoding != "identity")
        {
            ensure!(encoding == "gzip", "its answer has an encoding that was not asked for");
            let packed = std::mem::take(&mut text);
            flate2::read::MultiGzDecoder::new(&*packed).take(LARGEST_TEXT as u64).read_to_end(&mut text)?;
            ensure!(text.len() < LARGEST_TEXT, "its answer is larger than {} MB", LARGEST_TEXT >> 20);
        }
        head.headers.remove("content-length");
        Ok(Answer::from_parts(head, finder.replace_all_bytes(&text, &self.stand_ins).into()))
    }
}

/// The secret as the header has it, the password or token inside that, and each as URLs and npm's settings write it.
fn forms_of(login: &Login) -> Vec<String> {
    let credential = login.value.rsplit(' ').next().unwrap_or_default();
    let decoded = login.value.strip_prefix("Basic ").and_then(|basic| BASE64_STANDARD.decode(basic).ok());
    let decoded = decoded.and_then(|bytes| String::from_utf8(bytes).ok()).unwrap_or_default();
    let inner =
        decoded.split_once(':').map(|(user, password)| if password.is_empty() { user } else { password });
    let secrets =
        [credential, &decoded].into_iter().chain(inner).filter(|secret| secret.len() >= SHORTEST_SECRET);
    secrets
        .flat_map(|secret| [secret.to_owned(), percent_encoded(secret), BASE64_STANDARD.encode(secret)])
        .collect()
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    fn paths() -> Vec<HiddenPath> {
        vec![HiddenPath {
            shown: "https://a.example/hidden-1/".into(),
            real: "https://a.example/T0KEN/".into(),
            is_login: true,
        }]
    }

    #[test]
    fn a_token_goes_only_where_the_config_has_it() {
        let reveal = |url: &str| reveal(&paths(), &url.parse().unwrap()).map(|(real, _)| real);
        assert_eq!(
            reveal("https://a.example/hidden-1/x/hidden-1").unwrap(),
            "https://a.example/T0KEN/x/hidden-1"
        );
        for url in
            ["https://b.example/hidden-1/x", "http://a.example/hidden-1/x", "https://a.example/x/hidden-1/"]
        {
            assert_eq!(reveal(url), None);
        }
    }

    #[tokio::test]
    async fn no_form_of_a_login_comes_back() {
        let password = "correct horse/battery";
        let basic = BASE64_STANDARD.encode(format!("me:{password}"));
        let text = format!(
            "{basic} {password} correct%20horse%2Fbattery {} /T0KEN/a",
            BASE64_STANDARD.encode(password)
        );
        let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        packed.write_all(text.as_bytes()).unwrap();
        let answer = hyper::Response::builder()
            .header("content-type", "application/json")
            .header("content-encoding", "gzip")
            .header("location", "/T0KEN/b")
            .header("set-cookie", "session=1")
            .body(packed.finish().unwrap());
        let redactor = Redactor::new(&paths(), Some(&Login::authorization(format!("Basic {basic}"))));
        let (head, body) = redactor.clean(answer.unwrap().into()).await.unwrap().into_parts();
        assert_eq!(body.as_bytes().unwrap(), b"hidden hidden hidden hidden /hidden-1/a");
        assert_eq!((head.headers.len(), head.headers["location"].as_bytes()), (2, &b"/hidden-1/b"[..]));
    }
}
