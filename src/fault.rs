//! Why a run ends without evidence.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[error("{message}")]
pub struct Fault {
    pub kind: FaultKind,
    pub message: String,
    /// Something that the run stood on is gone, such as an image, and starting again may help.
    #[serde(skip)]
    pub is_loss: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum FaultKind {
    /// The request or the repository is at fault; sending it again will not help.
    BadInput,
    /// Bad input that breaks a stated size limit.
    TooLarge,
    /// The change holds no upgrade.
    NothingToVerify,
    /// Twinrun, the sandbox service or a registry is at fault.
    Infrastructure,
}

impl Fault {
    pub fn bad_input(message: impl Into<String>) -> Self {
        Self { kind: FaultKind::BadInput, message: message.into(), is_loss: false }
    }

    pub fn too_large(message: impl Into<String>) -> Self {
        Self { kind: FaultKind::TooLarge, message: message.into(), is_loss: false }
    }

    pub fn nothing_to_verify(message: impl Into<String>) -> Self {
        Self { kind: FaultKind::NothingToVerify, message: message.into(), is_loss: false }
    }

    pub fn infrastructure(message: impl Into<String>) -> Self {
        Self { kind: FaultKind::Infrastructure, message: message.into(), is_loss: false }
    }

    pub fn loss(message: impl Into<String>) -> Self {
        Self { is_loss: true, ..Self::infrastructure(message) }
    }

    pub fn exit_code(&self) -> u8 {
        match self.kind {
            FaultKind::BadInput | FaultKind::TooLarge | FaultKind::NothingToVerify => 2,
            FaultKind::Infrastructure => 4,
        }
    }
}
