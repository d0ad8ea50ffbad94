//! A changed call in words.

use crate::evidence::calls::{CallKind, ChangedCall};

impl ChangedCall {
    /// The call as it would be written.
    pub fn title(&self) -> String {
        match self.kind {
            CallKind::Call | CallKind::Own => format!("{}({})", self.callee, self.arguments),
            CallKind::Read => self.callee.clone(),
            CallKind::Callback => format!("what {} is called with", self.callee),
        }
    }

    /// What it gave before, and after.
    pub fn results(&self) -> [String; 2] {
        let part = if self.part.is_empty() { String::new() } else { format!("{} = ", self.part) };
        let at_times = if self.is_unsteady { ", at times" } else { "" };
        [format!("{part}{}", self.before), format!("{part}{}{at_times}", self.after)]
    }

    pub fn seen_in(&self) -> String {
        if self.test.is_empty() {
            "seen outside any test".to_owned()
        } else {
            format!("seen in {}", self.test)
        }
    }
}
