//! Live progress on standard error: a spinner for each running step on a terminal, plain lines elsewhere.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io::IsTerminal;
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

use crate::receipt::{Step, StepState, Update, Wanted};
use crate::report::terminal::{self, Colour, TITLE_WIDTH, step_line};
use crate::text::{last_lines, printable};

pub fn colour(is_terminal: bool) -> Colour {
    let is_wanted = super::setting("NO_COLOR").is_none() && super::setting("TERM").as_deref() != Some("dumb");
    if is_terminal && is_wanted { Colour::On } else { Colour::Off }
}

pub struct Progress {
    spinners: MultiProgress,
    steps: RefCell<BTreeMap<String, (StepState, Option<ProgressBar>)>>,
}

impl Progress {
    pub fn new() -> Self {
        Self { spinners: MultiProgress::new(), steps: RefCell::default() }
    }

    pub fn say(&self, line: &str) {
        use std::io::Write;
        self.spinners.suspend(|| writeln!(std::io::stderr(), "{line}").ok());
    }

    pub fn show(&self, update: &Update) {
        match update {
            Update::Plan { projects, checks } if self.steps.borrow().is_empty() => {
                let names = if checks.is_empty() {
                    "none found".to_owned()
                } else {
                    crate::text::listed(checks.iter().map(|check| &check.name))
                };
                let projects =
                    crate::text::listed(projects.iter().map(crate::receipt::ProjectSummary::title));
                self.say(&printable(&format!("Checks of {projects}: {names}")));
            }
            Update::Step(step) => self.show_step(step),
            // Any other wait shows on its step.
            Update::Waiting { wait: Some(wait), .. } if wait.wanted == Wanted::Image => {
                self.say(&wait.sentence())
            }
            Update::Confirmed(confirmed) => self.say(&format!(
                "\n{}",
                terminal::confirmed(confirmed, colour(std::io::stderr().is_terminal()))
            )),
            Update::Fix(fix) if fix.steps == 0 => self.say(&printable(&fix.reason)),
            Update::Restart { reason, .. } => self.say(&printable(&format!("Starting again: {reason}"))),
            _ => {}
        }
    }

    fn show_step(&self, step: &Step) {
        let mut steps = self.steps.borrow_mut();
        let (was, spinner) =
            steps.remove(&step.id).map_or((None, None), |(state, spinner)| (Some(state), spinner));
        let is_live =
            matches!(step.state, StepState::Waiting | StepState::Running) && !self.spinners.is_hidden();
        let spinner = if is_live {
            let spinner = spinner.unwrap_or_else(|| self.new_spinner());
            let latest =
                if step.state == StepState::Waiting { step.outcome().0 } else { last_lines(&step.log, 1) };
            spinner.set_prefix(printable(&format!("{:<7} {:<TITLE_WIDTH$}", step.side.name(), step.title())));
            spinner.set_message(printable(&latest));
            Some(spinner)
        } else {
            spinner.iter().for_each(ProgressBar::finish_and_clear);
            if was != Some(step.state) {
                self.say(&step_line(step, colour(std::io::stderr().is_terminal())));
            }
            None
        };
        steps.insert(step.id.clone(), (step.state, spinner));
    }

    fn new_spinner(&self) -> ProgressBar {
        let style = ProgressStyle::with_template("{prefix} {elapsed:>8}  {spinner} {wide_msg}");
        let spinner = self.spinners.add(
            ProgressBar::new_spinner().with_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner())),
        );
        spinner.enable_steady_tick(Duration::from_millis(120));
        spinner
    }
}
