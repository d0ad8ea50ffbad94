//! The keys that sign receipts.

use super::AppObject;
use crate::fault::Fault;
use crate::receipt::envelope::SecretKey;

const OWN: &str = "signing-key";
const PUBLISHED: &str = "public-keys";

impl AppObject {
    pub(super) fn signing_key(&self) -> Result<String, Fault> {
        let key = self.store.get(OWN)?.unwrap_or_else(SecretKey::random_text);
        self.store.keep(OWN, &key).map(|()| key)
    }

    /// Every public key that has been in use, `current` first.
    pub(super) fn publish_key(&self, current: String) -> Result<Vec<String>, Fault> {
        let own = self.store.get::<String>(OWN)?.and_then(|key| SecretKey::parse(&key));
        let earlier = self.store.get::<Vec<String>>(PUBLISHED)?.unwrap_or_default();
        let mut keys = vec![current];
        for key in earlier.into_iter().chain(own.map(|key| key.public().to_string())) {
            if !keys.contains(&key) {
                keys.push(key);
            }
        }
        self.store.keep(PUBLISHED, &keys).map(|()| keys)
    }
}
