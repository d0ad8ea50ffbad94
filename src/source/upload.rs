//! A source that arrives as one archive, from the CLI or in a request's body.

use std::cell::RefCell;
use std::rc::Rc;

use futures::{StreamExt, stream};
use serde::{Deserialize, Serialize};

use super::scan::{Layout, Scanned, Scanner, Tree, broke_off};
use super::{Archive, GivenConfig, Lineage, Revision, Source};
use crate::ecosystem::Survey;
use crate::evidence::Gap;
use crate::fault::Fault;
use crate::sandbox::http::Broken;
use crate::sandbox::{ByteStream, Clearance, Sandbox, UploadId};

#[derive(Debug, Serialize, Deserialize)]
pub struct Upload {
    id: UploadId,
    base: Tree,
    head: Option<Tree>,
    #[serde(skip)]
    pub lineage: Option<Lineage>,
}

/// Reads an archive of one revision, and sends it nowhere.
pub async fn survey(mut body: ByteStream) -> Result<Tree, Fault> {
    let mut scanner = Scanner::new(Layout::Single);
    while let Some(chunk) = body.next().await {
        scanner.push(&chunk.map_err(|broken| broke_off(format_args!("({broken})")))?)?;
    }
    Ok(scanner.finish()?.base)
}

impl Upload {
    /// Passes `body` on to the sandbox service as it arrives, reading it on the way. A fault in the
    /// archive, even at its very end, aborts the transfer, so the service stores nothing.
    pub async fn receive(
        body: ByteStream,
        layout: Layout,
        sandbox: &impl Sandbox,
        clearance: Clearance,
    ) -> Result<Self, Fault> {
        let verdict = Rc::new(RefCell::new(None));
        let settle = Rc::clone(&verdict);
        let scanned = stream::unfold(Some((body, Scanner::new(layout))), move |state| {
            let settle = Rc::clone(&settle);
            async move {
                let (mut body, mut scanner) = state?;
                let mut end = match body.next().await {
                    Some(Ok(chunk)) => match scanner.push(&chunk) {
                        Ok(()) => return Some((Ok(chunk), Some((body, scanner)))),
                        Err(fault) => Err(fault),
                    },
                    Some(Err(broken)) => Err(broke_off(format_args!("({broken})"))),
                    None => scanner.finish(),
                };
                let last = match &mut end {
                    Ok(scanned) if scanned.appendix.is_empty() => None,
                    Ok(scanned) => Some(Ok(std::mem::take(&mut scanned.appendix).into())),
                    Err(fault) => Some(Err(Broken(fault.to_string()))),
                };
                settle.replace(Some(end));
                Some((last?, None))
            }
        });
        let stored = sandbox.upload(scanned.boxed_local(), clearance).await;
        match (verdict.take().transpose()?, stored?) {
            (Some(Scanned { base, head, .. }), id) => Ok(Self { id, base, head, lineage: None }),
            (None, _) => {
                Err(Fault::infrastructure("the sandbox service answered before it had the whole archive"))
            }
        }
    }

    pub fn with_config(mut self, config: Option<&GivenConfig>) -> Self {
        let Tree { survey, packing, .. } = &mut self.base;
        packing.gaps.extend(config.map(|config| config.apply(survey)));
        self
    }

    fn tree(&self, revision: Revision) -> Result<&Tree, Fault> {
        match revision {
            Revision::Base => Ok(&self.base),
            Revision::Head => {
                self.head.as_ref().ok_or_else(|| Fault::bad_input("the archive has no `head` folder"))
            }
        }
    }
}

impl Source for Upload {
    async fn survey(&self, revision: Revision) -> Result<&Survey, Fault> {
        Ok(&self.tree(revision)?.survey)
    }

    fn gaps(&self) -> &[Gap] {
        &self.base.packing.gaps
    }

    fn unseen_upgrade(&self) -> Option<&str> {
        self.base.packing.unseen_upgrade.as_deref()
    }

    fn focus(&self) -> &str {
        &self.base.packing.focus
    }

    fn nearest_tag(&self) -> Option<&str> {
        self.base.packing.nearest_tag.as_deref()
    }

    fn lineage(&self) -> Option<Lineage> {
        self.lineage.clone()
    }

    async fn deliver(&self, revision: Revision, _: &impl Sandbox) -> Result<Archive, Fault> {
        Ok(Archive { upload: self.id.clone(), folder: self.tree(revision)?.folder.clone() })
    }
}
