//! Reads from git with plumbing alone, so that no filter, hook or monitor of the repository's runs here.
//! `git archive` would run filters, and leave out what `export-ignore` names, which is often the tests.

use std::ffi::OsStr;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::{Packer, unreadable};
use crate::fault::Fault;

fn git(folder: &Path) -> Command {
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
fn output(folder: &Path, arguments: &[&str]) -> Result<Vec<u8>, String> {
    let output = git(folder).args(arguments).output().map_err(|error| {
        format!("cannot run git ({error}); on Debian or Ubuntu: sudo apt-get install git")
    })?;
    if output.status.success() {
        Ok(output.stdout)
    } else {
        Err(String::from_utf8_lossy(&output.stderr).trim().to_owned())
    }
}

fn records(listing: &[u8]) -> impl Iterator<Item = &[u8]> {
    listing.split(|&byte| byte == 0).filter(|record| !record.is_empty())
}

/// The paths below `folder` that git tracks; none outside a repository.
pub fn tracked(folder: &Path) -> Vec<PathBuf> {
    records(&output(folder, &["ls-files", "-z"]).unwrap_or_default())
        .map(|path| OsStr::from_bytes(path).into())
        .collect()
}

/// Whether the folder is in a repository that does not ignore it. If that ignores it, its rules say nothing of the files.
pub fn would_add(folder: &Path) -> bool {
    git(folder)
        .args(["check-ignore", "--quiet", "."])
        .output()
        .is_ok_and(|output| output.status.code() == Some(1))
}

/// Where the current branch left the default one: the commit's short id, and a few words for it.
pub fn merge_base(folder: &Path) -> Result<(String, String), Fault> {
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

pub fn add_revision(packer: &mut Packer, folder: &Path, revision: &str) -> Result<(), Fault> {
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
    let listing = output(folder, &["ls-tree", "-r", "-z", String::from_utf8_lossy(&commit).trim()])
        .map_err(Fault::bad_input)?;
    let reader =
        git(folder).args(["cat-file", "--batch"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
    let mut reader = reader.map_err(|error| unreadable(folder, &error))?;
    let Some((mut requests, blobs)) = reader.stdin.take().zip(reader.stdout.take()) else { return Ok(()) };
    let mut blobs = BufReader::new(blobs);

    let added = records(&listing).try_for_each(|record| {
        // "<mode> <type> <object>\t<path>"
        let mut halves = record.splitn(2, |&byte| byte == b'\t');
        let about = String::from_utf8_lossy(halves.next().unwrap_or_default());
        let path = Path::new(OsStr::from_bytes(halves.next().unwrap_or_default()));
        let [mode, "blob", object] = about.split(' ').collect::<Vec<_>>()[..] else {
            packer.notes.insert(format!("the submodule `{}` is left out", path.display()));
            return Ok(());
        };
        let asked = writeln!(requests, "{object}");
        asked
            .and_then(|()| add_blob(packer, path, mode, &mut blobs))
            .map_err(|error| unreadable(path, &error))
    });
    drop((requests, blobs));
    reader.wait().ok();
    added
}

/// Reads "<object> blob <size>\n<content>\n".
fn add_blob(packer: &mut Packer, path: &Path, mode: &str, blobs: &mut impl BufRead) -> io::Result<()> {
    let mut line = String::new();
    blobs.read_line(&mut line)?;
    let size = line.split_whitespace().nth(2).and_then(|size| size.parse().ok());
    let size = size.ok_or_else(|| io::Error::other("git does not have its content"))?;
    if mode == "120000" {
        let mut target = Vec::new();
        blobs.take(size).read_to_end(&mut target)?;
        packer.add_link(path, Path::new(OsStr::from_bytes(&target)))?;
    } else {
        packer.add_file(path, mode == "100755", size, &mut *blobs)?;
    }
    blobs.read_exact(&mut [0])
}
