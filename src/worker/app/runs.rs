//! The list of all runs, and the caps on what an installation's pull requests and the whole deployment may spend.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use worker::Env;

use super::tasks::Task;
use super::{Access, AppObject};
use crate::clock;
use crate::fault::Fault;
use crate::receipt::{Receipt, Status};
use crate::report::page::{Budget, RunRow};
use crate::run::spending;
use crate::worker::settings;

const DAY_MS: u64 = 86_400_000;
const MONTH: Duration = Duration::from_millis(30 * DAY_MS);

#[derive(Serialize, Deserialize)]
pub struct Listed {
    pub row: RunRow,
    pub access: Access,
    /// The installation whose caps it counts against. The operator's own runs have none.
    payer: Option<u64>,
    sandbox_seconds: f64,
    #[serde(default)]
    usd: f64,
}

impl Listed {
    pub fn of(env: &Env, receipt: &Receipt, access: &Access, payer: Option<u64>) -> Self {
        Self {
            row: RunRow::of(receipt),
            access: access.clone(),
            payer,
            sandbox_seconds: receipt.sandbox_seconds(),
            usd: spending::estimate_usd(receipt, &settings::container_instance(env)),
        }
    }

    pub(super) fn key(&self) -> String {
        format!("run/{}", self.row.position())
    }
}

impl AppObject {
    pub(super) fn list(&self, run: &Listed) -> Result<(), Fault> {
        let day = Duration::from_millis(DAY_MS);
        self.note_cost(run)?;
        if let Some(payer) = run.payer {
            let key = format!("spent/{payer}/{}/{}", run.row.started_at, run.row.id);
            self.store.put(&key, &run.sandbox_seconds, day)?;
        }
        // A run that is going must stay listed, however soon its page goes after its end.
        self.store.put(&run.key(), run, settings::keep(&self.env).max(day))
    }

    pub(super) async fn note_progress(&self, run: Listed) -> Result<Option<Fault>, Fault> {
        let repository = run.access.repository.map(|id| self.repository(id)).transpose()?;
        if repository == Some(None) {
            self.note_cost(&run)?;
            return Ok(Some(Fault::infrastructure("the App was uninstalled")));
        }
        self.list(&run)?;
        if let Some(repository) = repository.flatten().filter(|_| run.row.status != Status::Running) {
            let mut own = self
                .changes(&repository)?
                .into_iter()
                .filter(|change| change.run.as_ref() == Some(&run.row.id));
            own.try_for_each(|change| self.queue_now(&repository, Task::Collect(change.subject)))?;
            self.wake().await?;
        }
        self.cap_reached(run.payer, 0)
    }

    fn note_cost(&self, run: &Listed) -> Result<(), Fault> {
        if run.usd > 0.0 { self.store.put(&format!("cost/{}", run.row.id), &run.usd, MONTH) } else { Ok(()) }
    }

    pub(super) fn budget(&self) -> Result<Budget, Fault> {
        let spent_usd = self.store.all::<f64>("cost/")?.iter().fold(0.0, |sum, usd| sum + usd);
        Ok(Budget { spent_usd, most_usd: settings::monthly_usd(&self.env) })
    }

    /// The deployment's, or the installation's over the last 24 hours with this many more runs.
    pub(super) fn cap_reached(&self, payer: Option<u64>, more: usize) -> Result<Option<Fault>, Fault> {
        let budget = self.budget()?;
        if budget.is_spent() {
            return Ok(Some(Fault::too_large(format!(
                "this deployment has reached its cap of ${:.2} in 30 days; its operator can raise TWINRUN_MONTHLY_USD",
                budget.most_usd
            ))));
        }
        let Some(payer) = payer else { return Ok(None) };
        let since = format!("spent/{payer}/{}", clock::rfc3339(clock::now_ms().saturating_sub(DAY_MS)));
        let runs = self.store.between::<f64>(&since, &format!("spent/{payer}/~"), u32::MAX)?;
        let minutes = runs.iter().sum::<f64>() / 60.0;
        let (most_runs, most_minutes) = settings::caps(&self.env);
        let reached = if more > 0 && (runs.len() + more) as f64 > most_runs {
            Some(format!("{most_runs} runs"))
        } else {
            (minutes >= most_minutes).then(|| format!("{most_minutes} sandbox minutes"))
        };
        Ok(reached.map(|cap| {
            Fault::too_large(format!(
                "this installation has reached its cap of {cap} in 24 hours; re-run the check later"
            ))
        }))
    }
}
