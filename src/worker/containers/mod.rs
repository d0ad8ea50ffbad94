//! `Sandbox` over Cloudflare Containers. `docs/internals/containers.md` describes it.

mod archive_object;
mod blobs;
mod client;
mod container_object;
mod egress;
mod harness;
mod platform;
mod protocol;

use std::time::Duration;

pub use client::Containers;

/// What a run has not renewed for this long is destroyed. It is shorter than a slot's lease, so that a dead
/// run's containers are gone before another run gets their slot.
const ABANDONED: Duration = Duration::from_secs(15 * 60);
