//! Which of a Worker's backends takes a run.

use super::{Backend, Visibility};
use crate::fault::Fault;

#[derive(Debug)]
pub struct Route {
    pub backend: Backend,
    /// The end of a sentence, for the page and the receipt.
    pub reason: String,
}

/// Why a backend cannot take runs.
#[derive(Debug)]
pub enum Unfit {
    /// This deployment does not have it, so another may stand in.
    Absent { reason: &'static str, fault: Fault },
    /// It should work and does not. Going elsewhere would hide that.
    Broken(Fault),
}

impl From<Fault> for Unfit {
    fn from(fault: Fault) -> Self {
        Self::Broken(fault)
    }
}

impl From<Unfit> for Fault {
    fn from(unfit: Unfit) -> Self {
        let (Unfit::Absent { fault, .. } | Unfit::Broken(fault)) = unfit;
        fault
    }
}

/// The backends that a Worker may use when its TWINRUN_BACKEND is `setting`.
pub fn candidates(setting: Backend) -> Vec<Backend> {
    match setting {
        Backend::TokenFactory => vec![Backend::TokenFactory, Backend::Containers],
        only => vec![only],
    }
}

/// `examine` is never called for a backend that may not take the code.
pub async fn route(
    setting: Backend,
    visibility: Visibility,
    asked: Option<Backend>,
    examine: impl AsyncFn(Backend) -> Result<(), Unfit>,
) -> Result<Route, Fault> {
    if let Some(asked) = asked.filter(|asked| !candidates(setting).contains(asked)) {
        let (used, asked) = (setting.name(), asked.name());
        return Err(Fault::bad_input(format!("the server uses the {used} backend, not {asked}")));
    }
    let first = asked.unwrap_or(setting);
    let fitness = match first.clear(visibility) {
        Ok(_) => examine(first).await,
        Err(fault) => Err(Unfit::Absent { reason: Backend::Containers.reason(visibility), fault }),
    };
    match fitness {
        Ok(()) if first != setting && visibility == Visibility::Public => {
            Ok(Route { backend: first, reason: "it was asked for".to_owned() })
        }
        Ok(()) => Ok(Route { backend: first, reason: first.reason(visibility).to_owned() }),
        Err(Unfit::Absent { reason, fault }) if first == Backend::TokenFactory && asked.is_none() => {
            match examine(Backend::Containers).await {
                Ok(()) => Ok(Route { backend: Backend::Containers, reason: reason.to_owned() }),
                Err(Unfit::Absent { .. }) => Err(fault),
                Err(Unfit::Broken(fault)) => Err(fault),
            }
        }
        Err(unfit) => Err(unfit.into()),
    }
}

#[cfg(test)]
mod tests {
    use super::Backend::{Containers, Local, TokenFactory};
    use super::Visibility::{Private, Public};
    use super::*;

    #[tokio::test]
    async fn follows_the_table() {
        // The setting, the code, the backend asked for, the absent ones, a broken one; the answer and its words.
        let table = [
            (TokenFactory, Public, None, vec![], None, Some(TokenFactory), "public"),
            (TokenFactory, Public, None, vec![TokenFactory], None, Some(Containers), "not here"),
            (TokenFactory, Public, None, vec![TokenFactory, Containers], None, None, "no token-factory"),
            (TokenFactory, Public, None, vec![], Some(TokenFactory), None, "down"),
            (TokenFactory, Public, Some(Containers), vec![], None, Some(Containers), "asked"),
            (TokenFactory, Public, Some(TokenFactory), vec![TokenFactory], None, None, "no token-factory"),
            (TokenFactory, Public, Some(Local), vec![], None, None, "not local"),
            (TokenFactory, Private, None, vec![], Some(TokenFactory), Some(Containers), "private"),
            (TokenFactory, Private, None, vec![Containers], None, None, "counts as private"),
            (TokenFactory, Private, None, vec![], Some(Containers), None, "down"),
            (TokenFactory, Private, Some(TokenFactory), vec![], None, None, "counts as private"),
            (Containers, Public, None, vec![], None, Some(Containers), "configured"),
            (Containers, Public, None, vec![Containers], None, None, "no containers"),
            (Local, Private, None, vec![], None, Some(Local), "this machine"),
            (Local, Private, None, vec![Local], None, None, "no local"),
            (Local, Private, Some(Containers), vec![], None, None, "not containers"),
        ];
        for (row, (setting, visibility, asked, absent, broken, expected, words)) in
            table.into_iter().enumerate()
        {
            let examine = async |backend: Backend| match backend {
                _ if broken == Some(backend) => Err(Fault::infrastructure("down").into()),
                _ if absent.contains(&backend) => {
                    let fault = Fault::infrastructure(format!("no {}", backend.name()));
                    Err(Unfit::Absent { reason: "not here", fault })
                }
                _ => Ok(()),
            };
            let (backend, text) = match route(setting, visibility, asked, examine).await {
                Ok(route) => (Some(route.backend), route.reason),
                Err(fault) => (None, fault.message),
            };
            assert!(backend == expected && text.contains(words), "row {row}: {backend:?}, {text}");
        }
    }
}
