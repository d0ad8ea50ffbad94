//! Real repositories, packed and read back as a run reads them.

use std::process::Command;

use super::*;
use crate::ecosystem::Survey;
use crate::source::{Layout, Scanner};

struct Seen {
    base: Survey,
    head: Survey,
    packing: Packing,
}

impl Seen {
    fn edits(&self) -> Vec<String> {
        self.base.differences(&self.head).into_iter().collect()
    }

    /// Whether the gap with these words prevents `verified`; `None` if there is none.
    fn doubts(&self, words: &str) -> Option<bool> {
        self.packing.gaps.iter().find(|gap| gap.note.contains(words)).map(|gap| gap.doubt.is_some())
    }
}

struct Scratch(tempfile::TempDir);

impl Scratch {
    /// The script starts in the new repository `top`.
    fn with(script: &str) -> Self {
        let scratch = Self(tempfile::tempdir().unwrap());
        std::fs::create_dir(scratch.0.path().join("top")).unwrap();
        scratch.run(&format!("git init -q; {script}"));
        scratch
    }

    fn run(&self, script: &str) {
        let prelude = r#"git() { command git -c user.name=t -c user.email=t@example.com -c protocol.file.allow=always "$@"; }
            save() { git add -A; git commit -q --allow-empty -m "$1"; git tag "$1"; }"#;
        let mut bash = Command::new("bash");
        bash.args(["-ec", &format!("{prelude}\n{script}")]).current_dir(self.0.path().join("top"));
        let ended = bash.env("GIT_CONFIG_GLOBAL", "/dev/null").output().unwrap();
        assert!(ended.status.success(), "{}", String::from_utf8_lossy(&ended.stderr));
    }

    fn pack(&self, folder: &str, base: Option<&str>, head: Option<&str>) -> Seen {
        let folder = self.0.path().join(folder).canonicalize().unwrap();
        let (mut packed, mut bytes) =
            (pack(&folder, base, head, ConfigFrom::Base, Untracked::Go).unwrap(), Vec::new());
        packed.archive.read_to_end(&mut bytes).unwrap();
        let mut scanner = Scanner::new(if base.is_some() { Layout::BaseAndHead } else { Layout::Single });
        scanner.push(&bytes).unwrap();
        let crate::source::Scanned { base, head, .. } = scanner.finish().unwrap();
        let head = head.map_or_else(|| base.survey.clone(), |head| head.survey);
        Seen { base: base.survey, head, packing: base.packing }
    }

    /// The tag `head`, and the folder as it is.
    fn both_ways(&self, folder: &str) -> [Seen; 2] {
        [Some("head"), None].map(|head| self.pack(folder, Some("base"), head))
    }
}

/// `lib` has the submodule `deep`, and the head moves both.
const NESTED: &str = "
    (git init -q ../deep; cd ../deep; echo 1 >d; save one; echo 2 >d; save two)
    (git init -q ../lib; cd ../lib; echo same >l; git submodule -q add ../deep deep
        git -C deep checkout -q one; save one; git -C deep checkout -q two; save two)
    git submodule -q add --name other/name ../lib lib
    at() { git -C lib checkout -q $1; git -C lib submodule -q update --init; }
    at one; save base; at two; save head";

#[test]
fn each_side_has_its_submodules_wherever_the_checkout_keeps_them() {
    let scratch = Scratch::with(NESTED);
    let left_behind = "git -C lib checkout -q one; git -C lib submodule -q update";
    for script in
        ["", left_behind, "git submodule -q deinit -f lib", "rm -r lib", "git worktree add -q ../linked head"]
    {
        scratch.run(script);
        for seen in scratch.both_ways(if script.contains("linked") { "linked" } else { "top" }) {
            assert_eq!(seen.edits(), ["lib/deep/d"], "{script}");
            assert!(
                seen.base.has("lib/l") && seen.packing.gaps.iter().all(|gap| gap.doubt.is_none()),
                "{script}"
            );
            assert!(seen.packing.unseen_upgrade.unwrap().contains("`lib`"));
        }
    }
}

#[test]
fn a_submodule_that_a_side_lacks_is_left_out_of_both() {
    let scratch = Scratch::with(NESTED);
    scratch.run("git clone -q . ../bare; git clone -q . ../shallow; git clone -q --depth 1 file://$PWD/../lib ../shallow/lib");
    for seen in ["bare", "shallow"].into_iter().flat_map(|folder| scratch.both_ways(folder)) {
        assert_eq!((seen.edits(), seen.doubts("whose commits the checkout lacks")), (vec![], Some(true)));
    }
    for base in [Some("head"), None] {
        assert_eq!(scratch.pack("bare", base, None).doubts("left out: `lib`"), Some(false));
    }
}

#[test]
fn a_checkouts_own_form_of_a_file_is_no_edit() {
    let scratch = Scratch::with(
        r#"printf '*.bat eol=crlf\nsecret filter=turn\nid ident\nraw -text\n' >.gitattributes
        git config filter.turn.clean 'tr a-z n-za-m'; git config filter.turn.smudge 'tr a-z n-za-m'
        mkdir far near; for file in a.bat secret plain raw edited far/test.js near/a; do printf 'a\nb\n' >$file; done
        echo '$Id$' >id; printf 'a\r\n' >crlf; chmod +x plain; ln -s plain link; save base
        git config core.autocrlf true; git config core.fileMode false; git config core.symlinks false
        rm a.bat secret plain id link edited; git checkout -q .; git sparse-checkout set near; chmod -x plain"#,
    );
    let seen = scratch.pack("top", Some("base"), None);
    assert_eq!((&seen.base.files, &seen.packing.gaps), (&seen.head.files, &Vec::new()));
    assert!(scratch.pack("top", None, None).base.has("far/test.js"));

    scratch.run(r"printf 'a\r\nb\r\n' >raw; echo c >>edited; echo c >>secret; rm near/a");
    let seen = scratch.pack("top", Some("base"), None);
    assert_eq!(seen.edits(), ["edited", "near/a", "raw", "secret"]);
    assert_eq!(seen.head.files["edited"], crate::source::content_digest(b"a\nb\nc\n"));
    assert_eq!(seen.doubts("in different forms: `secret`"), Some(true));
}

#[test]
fn a_file_in_lfs_is_real_on_both_sides_or_a_pointer_on_both() {
    let scratch = Scratch::with(
        r#"id() { echo $1 | sha256sum | cut -c-64; }
        point() { printf 'version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize 2\n' $(id $2) >$1.bin; }
        keep() { local id=$(id $1); mkdir -p .git/lfs/objects/${id::2}/${id:2:2}; echo $1 >.git/lfs/objects/${id::2}/${id:2:2}/$id; }
        echo '*.bin filter=lfs' >.gitattributes
        point smudged 1; point moved 2; point half 3; point lost 4; save base
        point moved 5; point half 6; save head
        echo 1 >smudged.bin; keep 2; keep 5; echo 6 >half.bin"#,
    );
    for seen in scratch.both_ways("top") {
        assert_eq!(seen.edits(), ["half.bin", "moved.bin"]);
        assert_eq!(seen.base.lfs_pointers, seen.head.lfs_pointers);
        let gaps = crate::source::lfs::gaps(&seen.base, &seen.head);
        assert!(
            matches!(&gaps[..], [edited, same] if edited.doubt.is_some() && edited.note.contains("edits `half.bin` in")
            && same.doubt.is_none() && same.note.starts_with("Of `lost.bin`,"))
        );
    }
}

#[test]
fn edits_above_the_folder_are_named_and_doubted_if_it_uses_them() {
    let scratch = Scratch::with(
        r#"mkdir -p web/test shared data other; echo {} >web/package.json
        echo 'require("../../shared/a"); read(join(__dirname, "..", "..", "data"))' >web/test/a.js
        write() { for file in shared/a.js data/b.json other/c.js package-lock.json Gemfile; do echo $1 >$file; done; }
        write 1; echo same >shared/a.json; save base; write 2; save head"#,
    );
    let [committed, _] = scratch.both_ways("top/web");
    scratch.run("git reset -q base; touch shared/a.json");
    for seen in [committed, scratch.pack("top/web", Some("base"), None)] {
        assert_eq!(
            seen.doubts("edits `data/b.json`, `package-lock.json` and `shared/a.js`, outside"),
            Some(true)
        );
        assert_eq!(seen.doubts("left out: `Gemfile` and `other/c.js`"), Some(false));
        assert!(seen.packing.unseen_upgrade.is_some());
    }
}

#[test]
fn a_key_stays_out_if_a_repository_leaves_it_untracked() {
    let scratch =
        Scratch::with("touch test.pem; save base; touch own.pem prod.tfvars service-account.json a.json");
    assert_eq!(scratch.pack("top", None, None).base.paths().collect::<Vec<_>>(), ["a.json", "test.pem"]);
    scratch.run("rm -rf .git");
    assert!(scratch.pack("top", None, None).base.has("test.pem"));
}

#[test]
fn what_stays_out_and_a_config_that_is_not_read_are_noted() {
    let scratch = Scratch::with(
        "echo //r/:_authToken=x >.npmrc; save base; echo A=1 >.env; mkdir .github; echo {} >.github/twinrun.yml",
    );
    let seen = scratch.pack("top", Some("base"), None);
    for words in
        ["stayed out: `.env`", "credentials in `.npmrc`", "not committed. To use it, name it with `--config`"]
    {
        assert_eq!(seen.doubts(words), Some(false), "{words}");
    }
    assert_eq!(scratch.pack("top", None, None).doubts("twinrun.yml"), None);
    scratch.run("save head");
    assert_eq!(scratch.pack("top", Some("head"), None).doubts("twinrun.yml"), None);
    scratch.run("echo 'checks: []' >.github/twinrun.yml");
    assert_eq!(scratch.pack("top", Some("head"), Some("head")).doubts("has another version"), Some(false));
}

#[test]
fn only_what_git_tracks_is_published_and_the_rest_is_named_on_this_machine_alone() {
    let scratch = Scratch::with(
        "echo 1 >kept; save base; echo 2 >staged; git add staged; mkdir new ../loose
        echo PRIVATE | tee new/PRIVATE-notes PRIVATE.env ../loose/.env >/dev/null; echo 3 >../loose/a",
    );
    let published = |folder: &str, base| {
        let folder = scratch.0.path().join(folder).canonicalize().unwrap();
        let (packed, mut text) =
            (pack(&folder, base, None, ConfigFrom::Base, Untracked::Stay)?, String::new());
        flate2::read::GzDecoder::new(packed.archive).read_to_string(&mut text).unwrap();
        Ok::<_, Fault>((text, packed.remarks.join("\n")))
    };
    for base in [None, Some("base")] {
        let (sent, told) = published("top", base).unwrap();
        assert!(sent.contains("/kept") && sent.contains("/staged") && !sent.contains("PRIVATE"));
        assert!(
            sent.contains("lacked 2 files") && told.ends_with("\n  PRIVATE.env\n  new/PRIVATE-notes"),
            "{told}"
        );
    }
    assert!(published("top/new", None).unwrap_err().message.contains("tracks no file"));
    let (sent, told) = published("loose", None).unwrap();
    assert!(sent.contains("project/a") && !sent.contains("PRIVATE"));
    assert!(
        told.contains("No git repository") && told.contains("\n  a\n") && told.ends_with("\n  .env"),
        "{told}"
    );
    assert!(scratch.pack("top", None, None).base.has("new/PRIVATE-notes"));
}

#[test]
fn a_folder_whose_manifest_points_above_it_is_packed_with_what_is_there() {
    let scratch = Scratch::with(
        "mkdir -p go/app alone; echo 'module a' >go/go.mod; echo 'replace a => ../' >go/app/go.mod
        echo 'replace a => ../../outside' >alone/go.mod; save base",
    );
    let seen = scratch.pack("top/go/app", None, None);
    assert_eq!(
        (seen.base.paths().collect::<Vec<_>>(), &*seen.packing.focus),
        (vec!["app/go.mod", "go.mod"], "app")
    );
    assert_eq!(scratch.pack("top/alone", None, None).base.paths().collect::<Vec<_>>(), ["go.mod"]);
}

#[test]
fn only_the_unedited_tip_of_the_default_branch_is_trusted() {
    let start = "git switch -qc main; echo 1 >a; save old; echo 2 >a; save tip";
    for (script, base, is_trusted) in [
        ("true", None, true),
        ("touch -d yesterday a", None, true),
        ("echo 3 >a", None, false),
        ("echo 3 >a; git add a", None, false),
        ("touch b", None, false),
        ("rm a", None, false),
        ("chmod +x a", None, false),
        ("git switch -qc theirs; save head", None, false),
        ("git switch -qc master; save head", None, false),
        ("git update-ref refs/remotes/origin/main HEAD; save head", None, false),
        ("git switch -qc master/theirs; save head", None, false),
        ("git switch -qc theirs; echo 3 >a; save head", Some("tip"), true),
        ("git switch -qc theirs; echo 3 >a; save head", Some("head"), false),
        ("true", Some("old"), false),
        ("rm -rf .git", None, false),
    ] {
        let scratch = Scratch::with(&format!("{start}; {script}"));
        let folder = scratch.0.path().join("top").canonicalize().unwrap();
        let packed = pack(&folder, base, None, ConfigFrom::Base, Untracked::Go).unwrap();
        assert_eq!(packed.lineage.unwrap().is_trusted, is_trusted, "{script}, from {base:?}");
    }
}
