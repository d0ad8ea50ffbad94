//! Bytes in JSON, in the form that Token Factory's API gives a standard stream.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Encoded {
    pub value: String,
    #[serde(default)]
    pub encoding: Encoding,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Encoding {
    #[default]
    Ascii,
    Base64,
}

impl Encoded {
    pub fn new(bytes: &[u8]) -> Self {
        if bytes.iter().all(|byte| matches!(byte, b' '..=b'~' | b'\n' | b'\r' | b'\t')) {
            Self { value: String::from_utf8_lossy(bytes).into_owned(), encoding: Encoding::Ascii }
        } else {
            Self { value: BASE64_STANDARD.encode(bytes), encoding: Encoding::Base64 }
        }
    }

    pub fn bytes(&self) -> Option<Vec<u8>> {
        match self.encoding {
            Encoding::Ascii => Some(self.value.clone().into_bytes()),
            Encoding::Base64 => BASE64_STANDARD.decode(&self.value).ok(),
        }
    }
}
