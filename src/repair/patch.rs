//! The edits so far, as whole files, as hunks and as a diff.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use diffy::{DiffOptions, HunkRange};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Edits {
    /// A file stays here when its edits are undone, as a container may still hold them.
    files: BTreeMap<String, Edited>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Edited {
    pub original: String,
    pub text: String,
}

/// A file's path, and the position among its hunks.
pub type HunkId = (String, usize);

/// Neighbouring lines that differ, with no context.
pub struct Hunk {
    old: Range<usize>,
    pub removed: String,
    pub added: String,
}

fn lines(text: &str) -> Vec<&str> {
    text.split_inclusive('\n').collect()
}

impl Edited {
    pub fn hunks(&self) -> Vec<Hunk> {
        // A diff counts lines from 1, and gives an empty range the number of the line before it.
        let indices = |range: HunkRange| {
            let start = range.start().saturating_sub(usize::from(!range.is_empty()));
            start..start + range.len()
        };
        let (old_lines, new_lines) = (lines(&self.original), lines(&self.text));
        let patch = DiffOptions::new().set_context_len(0).create_patch(&self.original, &self.text);
        let hunk = |hunk: &diffy::Hunk<str>| Hunk {
            old: indices(hunk.old_range()),
            removed: old_lines.get(indices(hunk.old_range())).unwrap_or_default().concat(),
            added: new_lines.get(indices(hunk.new_range())).unwrap_or_default().concat(),
        };
        patch.hunks().iter().map(hunk).collect()
    }

    fn keeping(&self, is_kept: impl Fn(usize) -> bool) -> Self {
        let (hunks, mut parts) = (self.hunks(), lines(&self.original));
        for (_, hunk) in hunks.iter().enumerate().rev().filter(|(index, _)| is_kept(*index)) {
            parts.splice(hunk.old.clone(), [hunk.added.as_str()]);
        }
        Self { original: self.original.clone(), text: parts.concat() }
    }

    /// With no `diff --git` line, after which `git apply` would skip it in a repository's subfolder.
    pub fn diff(&self, path: &str) -> String {
        let patch = diffy::create_patch(&self.original, &self.text);
        let text = diffy::PatchFormatter::new().suppress_blank_empty(false).fmt_patch(&patch).to_string();
        let hunks = text.splitn(3, '\n').nth(2).unwrap_or_default();
        let end = if path.contains(' ') { "\t" } else { "" };
        format!("--- a/{path}{end}\n+++ b/{path}{end}\n{hunks}")
    }

    /// `old` must be there once. A model sees and writes line ends as LF, whatever the file has.
    pub fn replacing(&self, old: &str, new: &str) -> Result<Self, String> {
        let has_crlf = self.text.split_once('\n').is_some_and(|(first, _)| first.ends_with('\r'));
        let as_in_file =
            |text: &str| text.replace("\r\n", "\n").replace('\n', if has_crlf { "\r\n" } else { "\n" });
        let (old, new) = (as_in_file(old), as_in_file(new));
        match (self.text.find(&old), self.text.rfind(&old)) {
            (None, _) => Err("`old` is not in the file; copy it exactly".to_owned()),
            (first, last) if first != last => {
                Err("`old` is there more than once; add lines around it".to_owned())
            }
            _ => Ok(Self { original: self.original.clone(), text: self.text.replacen(&old, &new, 1) }),
        }
    }
}

/// `None` when the diff does not fit the text.
pub fn apply(text: &str, diff: &str) -> Option<String> {
    diffy::apply(text, &diffy::Patch::from_str(diff).ok()?).ok()
}

impl Edits {
    pub fn get(&self, path: &str) -> Option<&Edited> {
        self.files.get(path)
    }

    pub fn set(&mut self, path: &str, file: Edited) {
        self.files.insert(path.to_owned(), file);
    }

    pub fn changed(&self) -> impl Iterator<Item = (&String, &Edited)> {
        self.files.iter().filter(|(_, file)| file.text != file.original)
    }

    pub fn texts(&self) -> Vec<(String, String)> {
        self.files.iter().map(|(path, file)| (path.clone(), file.text.clone())).collect()
    }

    pub fn diff(&self) -> String {
        self.changed().map(|(path, file)| file.diff(path)).collect()
    }

    pub fn hunk_ids(&self) -> BTreeSet<HunkId> {
        let ids = self
            .changed()
            .flat_map(|(path, file)| (0..file.hunks().len()).map(|index| (path.clone(), index)));
        ids.collect()
    }

    pub fn keeping(&self, kept: &BTreeSet<HunkId>) -> Self {
        let file = |(path, file): (&String, &Edited)| {
            (path.clone(), file.keeping(|index| kept.contains(&(path.clone(), index))))
        };
        Self { files: self.files.iter().map(file).collect() }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const TEXT: &str = "(a\n|b\n|c\r\n|\n|-- x\n|@@\n|é\n){0,12}(a|z)?";

    proptest! {
        #![proptest_config(crate::text::seeded(512))]

        #[test]
        fn any_choice_of_hunks_gives_a_diff_that_applies(original in TEXT, text in TEXT, chosen: u16) {
            let file = Edited { original, text };
            prop_assert_eq!(&file.keeping(|_| true).text, &file.text);
            prop_assert_eq!(&file.keeping(|_| false).text, &file.original);
            let part = file.keeping(|index| chosen >> index & 1 == 1);
            prop_assert_eq!(apply(&file.original, &part.diff("a b.py")), Some(part.text));
        }
    }

    #[test]
    fn a_replacement_is_unambiguous_and_keeps_the_line_ends() {
        let file = Edited { original: String::new(), text: "aaa\r\nb\r\nc\r\n".into() };
        assert_eq!(file.replacing("b\nc", "x\ny").unwrap().text, "aaa\r\nx\r\ny\r\n");
        for (old, words) in [("aa", "more than once"), ("", "more than once"), ("d", "not in the file")] {
            assert!(file.replacing(old, "x").unwrap_err().contains(words), "{old}");
        }
    }
}
