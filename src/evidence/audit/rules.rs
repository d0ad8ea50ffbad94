//! The verdict.

pub struct Judgement;
pub struct Probed;
pub fn judge() {}
