//! What comes with a repository's files: word of what is missing from them, and a config from elsewhere.

use serde::{Deserialize, Serialize};

use super::tar_stream::corrupt;
use crate::ecosystem::{CONFIG_PATH, Survey};
use crate::evidence::Gap;
use crate::fault::Fault;
use crate::text::{clip, pattern, printable};

const MOST_GAPS: usize = 50;
const LONGEST_NOTE: usize = 2000;

/// What the packer of an archive says of it. It travels in the archive, as a comment that `tar` passes over.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Packing {
    pub gaps: Vec<Gap>,
    /// A sentence on an upgrade that the change may hold, and that no manifest in the archive shows.
    pub unseen_upgrade: Option<String>,
    /// That of the base revision, for the repository that a sandbox gets.
    pub nearest_tag: Option<String>,
    /// The folder that the user named, where more had to be packed.
    pub focus: String,
}

impl Packing {
    const MARK: &str = "twinrun ";

    /// The body of a global pax header.
    pub fn to_pax(&self) -> Vec<u8> {
        let record = format!(" comment={}{}\n", Self::MARK, serde_json::json!(self));
        // A record starts with its length, which counts its own digits.
        let digits = (record.len() + record.len().to_string().len()).to_string().len();
        format!("{}{record}", record.len() + digits).into_bytes()
    }

    /// Takes in a comment of the archive, unless it is another program's.
    pub(super) fn read(&mut self, comment: &[u8]) -> Result<(), Fault> {
        let Some(json) = comment.strip_prefix(Self::MARK.as_bytes()) else { return Ok(()) };
        let Self { gaps, unseen_upgrade, nearest_tag, focus } =
            serde_json::from_slice(json).map_err(corrupt)?;
        let shown = |text: String| clip(&printable(&text).replace('\n', " "), LONGEST_NOTE);
        self.gaps
            .extend(gaps.into_iter().map(|gap| Gap { note: shown(gap.note), doubt: gap.doubt.map(shown) }));
        self.unseen_upgrade = unseen_upgrade.map(shown).or(self.unseen_upgrade.take());
        self.focus = focus;
        self.nearest_tag = nearest_tag.filter(|tag| pattern!(r"^\w[\w./@+-]{0,99}$").is_match(tag));
        if self.gaps.len() > MOST_GAPS {
            return Err(Fault::too_large(format!("the archive names more than {MOST_GAPS} gaps")));
        }
        Ok(())
    }
}

/// A config that the request brings, in place of the repository's.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct GivenConfig {
    /// What messages call it.
    pub name: String,
    pub text: String,
}

impl GivenConfig {
    /// The files stay as they are, so it is no edit of the change. Returns the note for the receipt.
    pub fn apply(&self, base: &mut Survey) -> Gap {
        base.texts.insert(CONFIG_PATH.to_owned(), self.text.clone());
        base.config_name = Some(self.name.clone());
        Gap::noted(format!("The config is `{}`, given with `--config`, and not the base side's.", self.name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_packing_of_any_length_reads_back() {
        for length in 0..1100 {
            let gaps = vec![Gap::doubted("é".repeat(length / 2) + &"a".repeat(length % 2), "next")];
            let packing = Packing { gaps, ..Packing::default() };
            let (body, mut read) = (packing.to_pax(), Packing::default());
            read.read(tar::PaxExtensions::new(&body).next().unwrap().unwrap().value_bytes()).unwrap();
            assert_eq!(read, packing);
        }
    }
}
