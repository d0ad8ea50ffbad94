//! The calls that the App makes as itself, and those that need no token.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use super::api::{Described, found};
use super::client::parse;
use super::{Client, Credentials, FullName, Refusal};
use crate::sandbox::Visibility;
use crate::sandbox::http::Http;
use crate::text::percent_encoded;

#[derive(Deserialize)]
pub struct Installation {
    pub id: u64,
    pub suspended_at: Option<String>,
}

#[derive(Deserialize)]
pub struct Delivery {
    pub id: u64,
    pub guid: String,
    pub delivered_at: String,
}

#[derive(Deserialize)]
pub struct Token {
    pub token: String,
    pub expires_at: String,
}

/// The repositories that a token reaches, by id.
pub type Reached = BTreeMap<u64, Visibility>;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Purpose {
    ReadCode,
    Report,
    /// A fix's branch and pull request.
    Propose,
}

/// With the App's own JWT.
impl<H: Http, C: Credentials> Client<H, C> {
    /// Its name in URLs, and the permissions that it lacks.
    pub async fn own_app(&self) -> Result<(String, Vec<&'static str>), Refusal> {
        #[derive(Deserialize)]
        struct App {
            slug: String,
            permissions: Value,
        }
        let App { slug, permissions } = self.get("/app").await?;
        let lacks = |(name, level): &(&str, &str)| {
            !permissions.get(name).is_some_and(|has| has == level || has == "write")
        };
        Ok((slug, super::app::PERMISSIONS.into_iter().filter(lacks).map(|(name, _)| name).collect()))
    }

    pub async fn installation(&self, name: &FullName) -> Result<Option<Installation>, Refusal> {
        found(self.get(&format!("/repos/{name}/installation")).await)
    }

    /// For one repository alone, known by its id or else by its name.
    pub async fn installation_token(
        &self,
        installation: u64,
        repository: Result<u64, &FullName>,
        purpose: Purpose,
    ) -> Result<Token, Refusal> {
        let permissions = match purpose {
            Purpose::ReadCode => json!({ "metadata": "read", "contents": "read" }),
            Purpose::Propose => json!({ "metadata": "read", "contents": "write", "pull_requests": "write" }),
            Purpose::Report => {
                json!({ "metadata": "read", "contents": "read", "checks": "write", "pull_requests": "write" })
            }
        };
        let body = match repository {
            Ok(id) => json!({ "repository_ids": [id], "permissions": permissions }),
            Err(name) => json!({ "repositories": [name.owner_and_name().1], "permissions": permissions }),
        };
        self.call("POST", &format!("/app/installations/{installation}/access_tokens"), Some(&body)).await
    }

    /// It can list the installation's repositories, and read nothing in them.
    pub async fn listing_token(&self, installation: u64) -> Result<Token, Refusal> {
        let body = json!({ "permissions": { "metadata": "read" } });
        self.call("POST", &format!("/app/installations/{installation}/access_tokens"), Some(&body)).await
    }

    /// Newest first. All are listed, as GitHub's filter for failures leaves out those that timed out.
    pub async fn deliveries_since(&self, since_ms: u64) -> Result<Vec<Delivery>, Refusal> {
        let is_older = |delivery: &Delivery| crate::clock::epoch_ms(&delivery.delivered_at) < since_ms;
        let mut deliveries = self.list("/app/hook/deliveries?per_page=100", is_older).await?;
        deliveries.retain(|delivery| !is_older(delivery));
        Ok(deliveries)
    }

    pub async fn redeliver(&self, delivery: u64) -> Result<(), Refusal> {
        self.send("POST", &format!("/app/hook/deliveries/{delivery}/attempts"), None).await.map(drop)
    }
}

/// With an installation's token, or a user's.
impl<H: Http, C: Credentials> Client<H, C> {
    pub async fn installed_repositories(&self) -> Result<Reached, Refusal> {
        self.reached("/installation/repositories").await
    }

    pub async fn users_repositories(&self, installation: u64) -> Result<Reached, Refusal> {
        self.reached(&format!("/user/installations/{installation}/repositories")).await
    }

    async fn reached(&self, path: &str) -> Result<Reached, Refusal> {
        #[derive(Deserialize)]
        struct Page {
            repositories: Vec<Described>,
        }
        let items = |page: Page| page.repositories;
        let all = self.list_within(&format!("{path}?per_page=100"), items, |_| false).await?;
        Ok(all.iter().map(|described| (described.id, described.visibility())).collect())
    }

    /// How many requests the token may make in an hour.
    pub async fn hourly_limit(&self) -> Result<u64, Refusal> {
        let limits: Value = self.get("/rate_limit").await?;
        Ok(limits.pointer("/resources/core/limit").and_then(Value::as_u64).unwrap_or_default())
    }
}

/// With no token.
impl<H: Http, C: Credentials> Client<H, C> {
    pub async fn convert_manifest(&self, code: &str) -> Result<super::app::App, Refusal> {
        self.call("POST", &format!("/app-manifests/{}/conversions", percent_encoded(code)), None).await
    }

    /// The inner error is the name that GitHub gives to its refusal.
    pub async fn user_token(
        &self,
        client_id: &str,
        client_secret: &str,
        code: &str,
    ) -> Result<Result<String, String>, Refusal> {
        #[derive(Deserialize)]
        struct Grant {
            access_token: Option<String>,
            #[serde(default)]
            error: String,
        }
        let body = json!({ "client_id": client_id, "client_secret": client_secret, "code": code });
        let url = format!("{}/login/oauth/access_token", self.site.web);
        let response =
            self.exchange("POST", url, vec![("Accept", "application/json".to_owned())], Some(&body)).await?;
        if response.status >= 500 {
            return Err(Refusal::of(response).await);
        }
        let Grant { access_token, error } = parse(response).await?;
        Ok(access_token.ok_or(error))
    }
}
