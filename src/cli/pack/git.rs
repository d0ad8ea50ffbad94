//! Reads from git with plumbing alone, so that no filter, hook or monitor of the repository's runs here.
//! `git archive` would run filters, and leave out what `export-ignore` names, which is often the tests.

use std::ffi::OsStr;
use std::io::{self, Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::fault::Fault;

/// The names that the default branch may have, the surest first.
const DEFAULTS: [&str; 9] = [
    "refs/remotes/upstream/HEAD",
    "refs/remotes/origin/HEAD",
    "refs/remotes/upstream/main",
    "refs/remotes/upstream/master",
    "refs/remotes/origin/main",
    "refs/remotes/origin/master",
    "refs/heads/main",
    "refs/heads/master",
    "refs/heads/trunk",
];

pub fn git(folder: &Path) -> Command {
    let mut command = Command::new("git");
    command
        .args(["-c", "core.fsmonitor=false", "--no-optional-locks", "-C"])
        .arg(folder)
        .stdin(Stdio::null());
    // Set when a git hook is what runs us; they would name that hook's repository.
    command.env_remove("GIT_DIR").env_remove("GIT_WORK_TREE").env_remove("GIT_INDEX_FILE");
    command
}

/// Its standard output, or what it said on failing.
pub fn run(command: &mut Command) -> Result<Vec<u8>, String> {
    let output = command.output().map_err(|error| {
        format!("cannot run git ({error}); on Debian or Ubuntu: sudo apt-get install git")
    })?;
    if output.status.success() {
        Ok(output.stdout)
    } else {
        Err(String::from_utf8_lossy(&output.stderr).trim().to_owned())
    }
}

/// The input comes from a file, as two pipes would wait for each other.
pub fn run_with(command: &mut Command, input: &[u8]) -> Result<Vec<u8>, String> {
    let stored = || -> io::Result<_> {
        let mut file = tempfile::tempfile()?;
        file.write_all(input)?;
        file.rewind().map(|()| file)
    };
    run(command.stdin(stored().map_err(|error| error.to_string())?))
}

pub fn output(folder: &Path, arguments: &[&str]) -> Result<Vec<u8>, String> {
    run(git(folder).args(arguments))
}

/// An answer of one line; `None` when git has none.
pub fn line(folder: &Path, arguments: &[&str]) -> Option<String> {
    Some(String::from_utf8_lossy(&output(folder, arguments).ok()?).trim_end_matches('\n').to_owned())
}

pub fn records(listing: &[u8]) -> impl Iterator<Item = &[u8]> {
    listing.split(|&byte| byte == 0).filter(|record| !record.is_empty())
}

pub fn path_of(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}

/// The words of a record before its tab, and the path after it.
pub fn described_path(record: &[u8]) -> (Vec<&str>, PathBuf) {
    let mut halves = record.splitn(2, |&byte| byte == b'\t');
    let about = str::from_utf8(halves.next().unwrap_or_default()).unwrap_or_default();
    (about.split_whitespace().collect(), path_of(halves.next().unwrap_or_default()))
}

/// Whether the folder is in a repository that does not ignore it. If that ignores it, its rules say nothing of the files.
pub fn would_add(folder: &Path) -> bool {
    git(folder)
        .args(["check-ignore", "--quiet", "."])
        .output()
        .is_ok_and(|output| output.status.code() == Some(1))
}

pub fn commit_named(folder: &Path, revision: &str) -> Result<String, Fault> {
    let commit = output(
        folder,
        &["rev-parse", "--verify", "--quiet", "--end-of-options", &format!("{revision}^{{commit}}")],
    );
    let commit = commit.map_err(|why| match why.as_str() {
        "" => Fault::bad_input(format!(
            "`{revision}` is no revision of the git repository at `{}`",
            folder.display()
        )),
        why => Fault::bad_input(format!("cannot read the revision `{revision}`: {why}")),
    })?;
    Ok(String::from_utf8_lossy(&commit).trim().to_owned())
}

pub fn is_default_tip(folder: &Path, commit: &str) -> bool {
    let listing =
        line(folder, &[&["for-each-ref", "--format=%(objectname) %(refname)"], &DEFAULTS[..]].concat());
    let listing = listing.unwrap_or_default();
    // A name also matches the branches below it, such as `main/theirs`.
    let tip_of = |name: &&str| listing.lines().find_map(|line| line.strip_suffix(name)?.strip_suffix(' '));
    // Only the first counts, as a pull request's branch may have one of the later names.
    DEFAULTS.iter().find_map(tip_of) == Some(commit)
}

/// Where the current branch left the default one: the commit's short id, and a few words for it.
pub fn merge_base(folder: &Path) -> Result<(String, String), Fault> {
    let text = |arguments: &[&str]| {
        output(folder, arguments).map(|out| String::from_utf8_lossy(&out).trim().to_owned())
    };
    let unnamed = |why: &str| {
        Fault::bad_input(format!("{why}; name the change, as with `--base REF` or `--upgrade NAME`"))
    };
    let last = text(&["rev-parse", "--verify", "--quiet", "--short=12", "HEAD"]).map_err(|why| match why
        .as_str()
    {
        "" => unnamed("the repository has no commit yet"),
        why => {
            unnamed(&format!("there is no branch to compare ({})", why.lines().next().unwrap_or_default()))
        }
    })?;
    let current = text(&["symbolic-ref", "--quiet", "HEAD"]).unwrap_or_default();
    let others: Vec<&str> = DEFAULTS
        .into_iter()
        .filter(|name| *name != current && text(&["rev-parse", "--verify", "--quiet", name]).is_ok())
        .collect();
    if others.is_empty() {
        return match DEFAULTS.contains(&current.as_str()) {
            true => Ok((last, "the last commit".to_owned())),
            false => Err(unnamed("the repository has no `main`, `master` or `origin/HEAD`")),
        };
    }
    // Given several, git takes the nearest.
    let commit = text(&[&["merge-base", "HEAD"], &others[..]].concat())
        .map_err(|_| unnamed("this branch shares no commit with the default one, as in a shallow clone"))?;
    Ok((format!("{commit:.12}"), "the merge base with the default branch".to_owned()))
}
