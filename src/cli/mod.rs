//! The `twinrun` program. Results go to standard output, and progress to standard error.

mod audit;
mod backend;
mod compare;
mod doctor;
mod ending;
mod http;
mod in_process;
mod kept_sides;
mod launch;
mod pack;
mod plan;
mod progress;
mod receipts;
mod remote;
mod replay;
mod sandboxd;
mod saving;
mod slots;
mod store;
mod verify;

use std::io::Write;
use std::process::ExitCode;

use clap::{Args, CommandFactory, Parser, Subcommand};

use crate::fault::Fault;
use crate::sandbox::Backend;
use ending::{interrupted, interruption};

const EXAMPLES: &str = "Examples:
  twinrun verify                       this branch against its merge base
  twinrun verify --upgrade NAME        one upgrade, to the latest version
  twinrun verify --outdated            which outdated dependencies are safe
  twinrun audit                        this branch's performance change";
const COMPLETIONS: &str = "Examples:
  source <(twinrun completions bash)
  twinrun completions fish > ~/.config/fish/completions/twinrun.fish";
const EXIT_CODES: &str = "Exit codes: 0 verified or PASS, 1 regression or BLOCK, 2 bad input, 3 inconclusive or REVIEW, 4 infrastructure.";

/// Runs a repository before and after a change, in sandboxes, and reports what differs.
#[derive(Parser)]
#[command(name = "twinrun", version, after_help = format!("{EXAMPLES}\n\n{EXIT_CODES}"))]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Does a dependency upgrade break the project's own checks?
    #[command(after_help = format!("{}\n\n{EXIT_CODES}", verify::EXAMPLES))]
    Verify(verify::Arguments),
    /// Prints what a verify would run, and where each part comes from; runs nothing
    #[command(after_help = plan::EXAMPLES)]
    Plan(plan::Arguments),
    /// Does a change to a Python or JavaScript library alter its behaviour, or make some inputs slower?
    #[command(after_help = format!("{}\n\n{EXIT_CODES}", audit::EXAMPLES))]
    Audit(audit::Arguments),
    /// Checks a receipt's signature, derives its answer again, and can run it again
    #[command(after_help = replay::AFTER_HELP)]
    Replay(replay::Arguments),
    /// Do two runs, or two folders of runs, say the same?
    #[command(after_help = compare::AFTER_HELP)]
    Compare(compare::Arguments),
    /// Checks that sandboxes, toolchains and credentials work
    #[command(after_help = "Examples:\n  twinrun doctor\n  twinrun doctor --only npm")]
    Doctor(doctor::Arguments),
    /// Serves local sandboxes on loopback, through Token Factory's API
    #[command(after_help = "Examples:\n  twinrun sandboxd --port 8788")]
    Sandboxd(sandboxd::Arguments),
    /// Shows or clears what Twinrun keeps on this machine
    #[command(after_help = store::EXAMPLES)]
    Store(store::Arguments),
    /// Prints a script that completes commands and flags in a shell
    #[command(after_help = COMPLETIONS)]
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
struct Common {
    /// Print the result as JSON, alone on standard output
    #[arg(long)]
    json: bool,
    /// Use this Twinrun Worker, with the token in TWINRUN_TOKEN
    #[arg(long, value_name = "URL")]
    server: Option<String>,
    /// Where the code runs; a server has its own setting [default: local]
    #[arg(long, value_enum)]
    backend: Option<Backend>,
    /// The code is public, so it may go to Token Factory
    #[arg(long)]
    public: bool,
    /// Use this config, in place of the base side's .github/twinrun.yml
    #[arg(long, value_name = "FILE")]
    config: Option<std::path::PathBuf>,
}

pub fn main() -> ExitCode {
    #[cfg(target_os = "linux")]
    if std::env::args_os().nth(1).is_some_and(|word| word == crate::local::helper::SUBCOMMAND) {
        return crate::local::helper::main();
    }
    let command = Cli::parse().command;
    let wants_json = match &command {
        Command::Verify(verify::Arguments { common, .. })
        | Command::Audit(audit::Arguments { common, .. })
        | Command::Replay(replay::Arguments { common, .. }) => common.json,
        Command::Compare(arguments) => arguments.json,
        Command::Store(arguments) => arguments.json,
        _ => false,
    };
    let failed = |fault: Fault| {
        if wants_json {
            print_json(&serde_json::json!({ "status": "failed", "error": fault }));
        }
        report(&fault);
        fault.exit_code()
    };
    let runtime = match tokio::runtime::Runtime::new() {
        Ok(runtime) => runtime,
        Err(error) => return failed(Fault::infrastructure(format!("cannot start: {error}"))).into(),
    };
    let code = runtime.block_on(perform(command)).unwrap_or_else(failed);
    runtime.block_on(ending::finish_chores());
    // An interrupted run may leave a thread that is still packing.
    runtime.shutdown_background();
    code.into()
}

/// Returns the exit code.
async fn perform(command: Command) -> Result<u8, Fault> {
    match command {
        Command::Verify(arguments) => Box::pin(verify::run(arguments)).await,
        Command::Audit(arguments) => Box::pin(audit::run(arguments)).await,
        Command::Replay(arguments) => Box::pin(replay::run(arguments)).await,
        Command::Plan(arguments) => Box::pin(plan::run(arguments)).await,
        Command::Compare(arguments) => compare::run(&arguments),
        Command::Doctor(arguments) => doctor::run(&arguments).await,
        Command::Sandboxd(arguments) => sandboxd::run(arguments).await,
        Command::Store(arguments) => store::run(&arguments).await,
        Command::Completions { shell } => {
            // Straight to a closed pipe, it would panic.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "twinrun", &mut script);
            print(&String::from_utf8_lossy(&script));
            Ok(0)
        }
    }
}

/// A closed pipe is the reader's choice, and changes neither the result nor the exit code.
fn print(text: &str) {
    std::io::stdout().write_all(text.as_bytes()).ok();
}

fn print_json(value: &impl serde::Serialize) {
    print(&format!("{:#}\n", serde_json::json!(value)));
}

fn tell(line: &str) {
    writeln!(std::io::stderr(), "{}", crate::text::printable(line)).ok();
}

fn report(fault: &Fault) {
    tell(&format!("error: {fault}"));
}

fn setting(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}
