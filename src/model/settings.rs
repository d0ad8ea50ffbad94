//! Which model is asked, and where.

use super::Budget;
use crate::fault::Fault;
use crate::sandbox::is_confidential;
use crate::text::pattern;

const URL: &str = "https://api.tokenfactory.nebius.com/v1";
pub(super) const NEMOTRON: &str = "nvidia/Nemotron-3-Ultra-550b-a55b";

/// Not `Debug`: it holds a secret.
pub struct Settings {
    /// With `/v1`.
    pub url: String,
    pub(super) key: String,
    pub model: String,
    /// For one repair.
    pub budget: Budget,
}

impl Settings {
    pub fn has_key(setting: &impl Fn(&str) -> Option<String>) -> bool {
        setting("TOKEN_FACTORY_API_KEY").is_some_and(|key| !key.trim().is_empty())
    }

    /// `setting` reads an environment variable, or a Worker's variable or secret.
    pub fn read(setting: &impl Fn(&str) -> Option<String>) -> Result<Self, Fault> {
        let given =
            |name: &str| setting(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty());
        let key = given("TOKEN_FACTORY_API_KEY").ok_or_else(|| {
            Fault::bad_input(
                "the model needs a Token Factory key; set TOKEN_FACTORY_API_KEY, or audit without it",
            )
        })?;
        if !key.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Fault::bad_input("TOKEN_FACTORY_API_KEY holds a character that no key has"));
        }
        let url = given("TOKEN_FACTORY_INFERENCE_URL").unwrap_or_else(|| URL.to_owned());
        if !url::Url::parse(&url).is_ok_and(|url| is_confidential(&url)) {
            return Err(Fault::bad_input(
                "TOKEN_FACTORY_INFERENCE_URL must be an https or loopback URL: the API key goes to it",
            ));
        }
        let model = given("TWINRUN_MODEL").unwrap_or_else(|| NEMOTRON.to_owned());
        if !pattern!(r"^[\w./:@-]{1,100}$").is_match(&model) {
            return Err(Fault::bad_input(format!(
                "TWINRUN_MODEL must be a model's id, such as `{NEMOTRON}`"
            )));
        }
        let budget = Budget::read(&model, &given)?;
        Ok(Self {
            url: format!("{}/v1", url.trim_end_matches('/').trim_end_matches("/v1")),
            key,
            model,
            budget,
        })
    }
}
