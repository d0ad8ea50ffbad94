//! The record of where a step's requests went, and of those that it was refused.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::text::{clip, printable};

/// The sandbox chooses the addresses, so it must not be able to fill the receipt with them.
const MOST_LISTED: usize = 200;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Refusals {
    /// The first 200 that differ.
    pub requests: Vec<Refusal>,
    /// How many others there were.
    pub unlisted: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Refusal {
    pub method: String,
    /// Without its credentials and query, which may hold secrets.
    pub url: String,
    pub reason: String,
    pub count: u64,
}

/// The hosts that a step was let through to.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Hosts {
    pub contacted: BTreeSet<String>,
    /// Those of them that never answered.
    pub unreachable: BTreeSet<String>,
}

impl Hosts {
    pub fn add(&mut self, host: &str, has_answered: bool) {
        let host = clip(host, 300);
        let is_new = self.contacted.len() < MOST_LISTED && self.contacted.insert(host.clone());
        if has_answered {
            self.unreachable.remove(&host);
        } else if is_new {
            self.unreachable.insert(host);
        }
    }
}

/// A server as receipts name it: its host, with its port unless that is the web's.
pub fn host_of(url: &url::Url) -> String {
    let port = url.port().filter(|port| ![80, 443].contains(port)).map(|port| format!(":{port}"));
    format!("{}{}", url.host_str().unwrap_or_default(), port.unwrap_or_default())
}

impl Refusal {
    pub fn new(method: &str, url: &str, reason: &str) -> Self {
        let url = match url::Url::parse(url) {
            Ok(url) => url.origin().ascii_serialization() + url.path(),
            Err(_) => "an address that is no URL".to_owned(),
        };
        Self {
            method: clip(&printable(method), 20),
            url: clip(&url, 300),
            reason: reason.to_owned(),
            count: 1,
        }
    }
}

impl Refusals {
    pub fn add(&mut self, refusal: Refusal) {
        let has_room = self.requests.len() < MOST_LISTED;
        match self.requests.iter_mut().find(|one| (&one.method, &one.url) == (&refusal.method, &refusal.url))
        {
            Some(known) => known.count += 1,
            None if has_room => self.requests.push(refusal),
            None => self.unlisted += 1,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_request_is_counted_and_no_secret_is_kept() {
        let mut refusals = Refusals::default();
        for number in (0..250).chain([0]) {
            refusals.add(Refusal::new(
                "GET",
                &format!("https://me:SECRET@a.example/{number}?k=SECRET"),
                "no",
            ));
        }
        assert_eq!((refusals.requests.len(), refusals.unlisted), (200, 50));
        assert_eq!(
            (refusals.requests[0].url.as_str(), refusals.requests[0].count),
            ("https://a.example/0", 2)
        );
    }
}
