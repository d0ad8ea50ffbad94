//! An audit's calls to the model. None of them can fail the audit: what goes wrong becomes a note.

use std::cell::{Cell, RefCell};

use super::Language;
use super::answers::Planned;
use super::prompts;
use crate::engine::{Halt, Journal, Runner};
use crate::evidence::audit::Finding;
use crate::model::{Client, Completion, Failure, Message, Spending};
use crate::receipt::Update;
use crate::request::Request;
use crate::sandbox::http::Http;
use crate::sandbox::{Backend, Sandbox, Visibility};
use crate::source::Source;

pub struct Adviser<'a, S, J, C, H> {
    runner: &'a Runner<'a, S, J>,
    source: &'a C,
    visibility: Visibility,
    /// `None` when the model was not asked for, or is no longer tried.
    client: Cell<Option<&'a Client<H>>>,
    spending: RefCell<Option<Spending>>,
    notes: RefCell<Vec<String>>,
}

impl<'a, S: Sandbox, J: Journal, C: Source, H: Http> Adviser<'a, S, J, C, H> {
    pub fn new(
        runner: &'a Runner<'a, S, J>,
        request: &Request,
        source: &'a C,
        client: Option<&'a Client<H>>,
        language: Language,
    ) -> Self {
        let obstacle = match (request.wants_model(), request.visibility, client) {
            (true, Visibility::Private, _) => Some(Failure::NotPublic.to_string()),
            (true, ..) if language != Language::Python => Some("it advises only on Python".into()),
            (true, _, None) => {
                Some("the server has no TOKEN_FACTORY_API_KEY, or a wrong setting for it".into())
            }
            _ => None,
        };
        Self {
            runner,
            source,
            visibility: request.visibility,
            client: Cell::new(client.filter(|_| request.wants_model() && obstacle.is_none())),
            spending: RefCell::default(),
            notes: RefCell::new(
                obstacle.iter().map(|why| format!("The model was left off: {why}.")).collect(),
            ),
        }
    }

    /// The name of the model, while it may be asked.
    pub fn model(&self) -> Option<&'a str> {
        self.client.get().map(|client| client.settings.model.as_str())
    }

    /// Text that nothing has checked yet.
    pub async fn propose(&self, planned: &Planned, measured: &[String]) -> Result<Vec<String>, Halt> {
        let (key, messages) =
            (format!("families/{}", planned.name), prompts::for_families(planned, measured));
        self.ask(&key, "input families", &messages, prompts::families_in).await
    }

    pub async fn explain(&self, findings: &mut [Finding], targets: &[Planned]) -> Result<(), Halt> {
        if findings.is_empty() {
            return Ok(());
        }
        let messages = prompts::for_explanations(findings, targets);
        let read = |reply: &str| prompts::explanations_in(reply, findings.len());
        let explanations = self.ask("explanations", "explanations", &messages, read).await?;
        for (finding, words) in findings.iter_mut().zip(explanations) {
            finding.explanation = Some(words).filter(|words| !words.is_empty());
        }
        Ok(())
    }

    pub fn note(&self, note: String) {
        let mut notes = self.notes.borrow_mut();
        if !notes.contains(&note) {
            notes.push(note);
        }
    }

    pub fn finish(self) -> (Option<Spending>, Vec<String>) {
        (self.spending.into_inner(), self.notes.into_inner())
    }

    async fn ask(
        &self,
        key: &str,
        wanted: &str,
        messages: &[Message],
        read: impl FnOnce(&str) -> Result<Vec<String>, Failure>,
    ) -> Result<Vec<String>, Halt> {
        let Some(client) = self.client.get() else { return Ok(Vec::new()) };
        let call = self.runner.costly(async {
            // Last of all, so that the answer is as fresh as it can be when the code leaves.
            let clearance =
                Backend::TokenFactory.clear(self.source.visibility(self.visibility).await).ok()?;
            Some(client.chat(messages, clearance).await)
        });
        let text = match self.runner.once_per_run(&format!("model/{key}"), Box::pin(call)).await? {
            Some(Completion { text, tokens, .. }) => {
                let mut spending = self.spending.borrow_mut();
                let spending = spending.get_or_insert_with(|| Spending::none(&client.settings.model));
                spending.add_call(tokens);
                // At once, as a run that fails later has paid all the same.
                self.runner.journal.publish(&Update::Model(spending.clone()))?;
                text
            }
            None => Err(Failure::NotPublic),
        };
        Ok(text.and_then(|text| read(&text)).unwrap_or_else(|failure| {
            if failure.is_lasting() {
                self.client.set(None);
                self.note(format!("The audit went on without the model: {failure}."));
            } else {
                self.note(format!("A call to the model gave no {wanted}: {failure}."));
            }
            Vec::new()
        }))
    }
}
