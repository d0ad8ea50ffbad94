//! The files of one side, listed before any is packed, so that both sides can be held to the same rule.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::git;
use super::store::{Blob, Store};
use super::submodules::{Submodule, git_dirs_for};

pub const GITLINK: &str = "160000";

#[derive(Default)]
pub struct Side {
    pub files: BTreeMap<PathBuf, Entry>,
    pub submodules: BTreeMap<PathBuf, Submodule>,
    /// Those of `files` that git does not track.
    pub untracked: BTreeSet<PathBuf>,
    /// No git repository says which files are the project's.
    pub is_loose: bool,
    /// Untracked, and left out.
    pub secrets: BTreeSet<PathBuf>,
    /// Outside a sparse checkout, and not among git's objects either.
    pub absent: BTreeSet<PathBuf>,
    /// Edited, and kept by git in a form that only a filter can make.
    pub unfiltered: BTreeSet<PathBuf>,
}

#[derive(Clone)]
pub struct Entry {
    pub mode: Mode,
    pub content: Content,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Plain,
    Executable,
    Link,
}

#[derive(Clone)]
pub enum Content {
    Committed(Blob),
    File(PathBuf),
    /// A file whose CRLF git would store as LF.
    Text(PathBuf),
    LinkTarget(PathBuf),
}

impl Mode {
    pub fn in_git(mode: &str) -> Self {
        match mode {
            "120000" => Self::Link,
            "100755" => Self::Executable,
            _ => Self::Plain,
        }
    }
}

impl Content {
    /// Hands `take` its size and its bytes.
    pub fn read<T>(&self, take: impl FnOnce(u64, &mut dyn Read) -> io::Result<T>) -> io::Result<T> {
        let bytes = match self {
            Self::Committed(blob) => return blob.read(take),
            Self::File(path) => {
                let mut file = File::open(path)?;
                return take(file.metadata()?.len(), &mut file);
            }
            Self::Text(path) => {
                let text = fs::read(path)?;
                let next = text.iter().skip(1).chain([&0]);
                text.iter()
                    .zip(next)
                    .filter(|pair| pair != &(&b'\r', &b'\n'))
                    .map(|(byte, _)| *byte)
                    .collect()
            }
            Self::LinkTarget(path) => fs::read_link(path)?.into_os_string().into_vec(),
        };
        take(bytes.len() as u64, &mut bytes.as_slice())
    }

    /// `None` when it is larger, or cannot be read.
    pub fn bytes_up_to(&self, most: u64) -> Option<Vec<u8>> {
        let read = self.read(|size, content| {
            let mut bytes = Vec::new();
            (size <= most).then(|| content.read_to_end(&mut bytes).map(|_| bytes)).transpose()
        });
        read.ok().flatten()
    }
}

impl Side {
    /// `folder` is where its files are checked out, if they are.
    pub fn of_commit(store: &Rc<Store>, commit: &str, folder: &Path) -> Result<Self, String> {
        let mut side = Self::default();
        for record in git::records(&git::run(store.git().args(["ls-tree", "-r", "-z", commit]))?) {
            let (about, path) = git::described_path(record);
            match about[..] {
                [GITLINK, _, commit] => side.add_committed_submodule(store, folder, &path, commit),
                [mode, _, id] => {
                    let content = Content::Committed(Blob { store: Rc::clone(store), id: id.to_owned() });
                    side.files.insert(path, Entry { mode: Mode::in_git(mode), content });
                }
                _ => return Err(format!("git lists `{}` in an unknown form", path.display())),
            }
        }
        Ok(side)
    }

    /// A commit's id fixes its content, so any repository on hand that has it whole will do.
    pub fn add_committed_submodule(&mut self, parent: &Store, folder: &Path, path: &Path, commit: &str) {
        let found = git_dirs_for(parent, folder, path).find_map(|git_dir| {
            let store = Store::at(&git_dir);
            let side = Self::of_commit(&store, commit, &folder.join(path)).ok()?;
            let own = side.files.values().filter_map(|entry| match &entry.content {
                Content::Committed(blob) if Rc::ptr_eq(&blob.store, &store) => Some(blob.id.as_str()),
                _ => None,
            });
            store.sizes(own).is_some().then_some(side)
        });
        self.add_submodule(path, commit, found);
    }

    pub fn add_submodule(&mut self, path: &Path, commit: &str, content: Option<Self>) {
        let submodule =
            Submodule { commit: commit.to_owned(), is_present: content.is_some(), checked_out: None };
        self.submodules.insert(path.to_owned(), submodule);
        let Self { files, submodules, untracked, secrets, absent, unfiltered, .. } =
            content.unwrap_or_default();
        self.files.extend(files.into_iter().map(|(inner, entry)| (path.join(inner), entry)));
        self.submodules.extend(submodules.into_iter().map(|(inner, nested)| (path.join(inner), nested)));
        for (all, own) in [
            (&mut self.untracked, untracked),
            (&mut self.secrets, secrets),
            (&mut self.absent, absent),
            (&mut self.unfiltered, unfiltered),
        ] {
            all.extend(own.into_iter().map(|inner| path.join(inner)));
        }
    }
}
