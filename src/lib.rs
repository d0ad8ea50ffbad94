//! Twinrun runs a repository before and after a change, in sandboxes, and lets rules decide what
//! the difference means. `docs/internals/architecture.md` maps the modules.

// Futures here are never sent between threads: a Worker has only one.
#![allow(async_fn_in_trait)]

pub mod audit;
mod clock;
pub mod ecosystem;
pub mod engine;
pub mod evidence;
pub mod fault;
pub mod github;
pub mod model;
pub mod plan;
pub mod receipt;
pub mod repair;
pub mod report;
pub mod request;
pub mod run;
pub mod sandbox;
mod signal;
pub mod source;
mod text;
pub mod verify;

#[cfg(test)]
mod fuzz;
#[cfg(test)]
mod schemas;

#[cfg(not(target_arch = "wasm32"))]
pub mod cli;
#[cfg(target_os = "linux")]
pub mod local;
#[cfg(target_arch = "wasm32")]
mod worker;
