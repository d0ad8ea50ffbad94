use std::io::Write;

use proptest::prelude::*;
use tar::EntryType::{self, Char, Link, Regular, Symlink};

use super::scan::{Layout, Scanner, Tree};
use crate::fault::{Fault, FaultKind};

/// Each entry is a path, a type, and its content or link target. Names are written unchecked.
fn tar(entries: &[(&str, EntryType, &str)]) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for &(path, kind, text) in entries {
        let content = if kind == Regular { text } else { "" };
        let mut header = tar::Header::new_gnu();
        header.set_entry_type(kind);
        header.set_size(content.len() as u64);
        let link = (kind != Regular).then_some(("linkpath", text.as_bytes()));
        header.set_cksum();
        builder.append_pax_extensions([("path", path.as_bytes())].into_iter().chain(link)).unwrap();
        builder.append(&header, content.as_bytes()).unwrap();
    }
    builder.into_inner().unwrap()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn scan(archive: &[u8], layout: Layout, piece: usize) -> Result<(Tree, Option<Tree>), Fault> {
    let mut scanner = Scanner::new(layout);
    archive.chunks(piece).try_for_each(|chunk| scanner.push(chunk))?;
    scanner.finish().map(|scanned| (scanned.base, scanned.head))
}

const PROJECT: &[(&str, EntryType, &str)] = &[
    ("./top/package.json", Regular, "\u{feff}{}\r\n"),
    ("./top/src/empty.js", Regular, ""),
    ("./top/src/up", Symlink, "../package.json"),
    ("./top/copy.json", Link, "top/package.json"),
];

#[test]
fn surveys_a_project_inside_one_folder() {
    let (tree, _) = scan(&gzip(&tar(PROJECT)), Layout::Single, 100).unwrap();
    assert_eq!(tree.folder, "top");
    assert_eq!(
        tree.survey.files.keys().collect::<Vec<_>>(),
        ["copy.json", "package.json", "src/empty.js", "src/up"]
    );
    assert_eq!(tree.survey.texts, [("package.json".to_owned(), "{}\n".to_owned())].into());
}

#[test]
fn a_digest_follows_the_mode_and_the_target_but_a_mode_is_no_edit() {
    let survey = |mode, target| {
        let mut builder = tar::Builder::new(Vec::new());
        let mut header = tar::Header::new_gnu();
        header.set_size(0);
        header.set_mode(mode);
        builder.append_data(&mut header, "run", &[][..]).unwrap();
        header.set_entry_type(Symlink);
        builder.append_link(&mut header, "link", target).unwrap();
        scan(&gzip(&builder.into_inner().unwrap()), Layout::Single, 512).unwrap().0.survey
    };
    let (plain, executable) = (survey(0o644, "a"), survey(0o755, "a"));
    assert_ne!(plain.files["run"], executable.files["run"]);
    assert_eq!(plain, survey(0o664, "a"));
    assert!(plain.differences(&executable).is_empty());
    assert_eq!(plain.differences(&survey(0o644, "b")), ["link".to_owned()].into());
}

#[test]
fn reads_an_upload_that_was_stored_without_a_packing() {
    let stored =
        r#"{"id":"a","base":{"folder":"project","survey":{"files":{"a":"1"},"texts":{}}},"head":null}"#;
    assert!(super::Source::gaps(&serde_json::from_str::<super::Upload>(stored).unwrap()).is_empty());
}

#[test]
fn reads_long_names() {
    let path = format!("{}/package.json", "long/".repeat(40).trim_end_matches('/'));
    let archive = crate::sandbox::recipe::archive([(path.as_str(), "{}"), ("a", "")]).unwrap();
    assert!(scan(&gzip(&archive), Layout::Single, 7).unwrap().0.survey.files.contains_key(&path));
}

#[test]
fn refuses_what_leaves_the_repository() {
    let file = ("a", Regular, "");
    for (entries, words) in [
        (vec![("../a", Regular, "")], "leaves the repository"),
        (vec![("/etc/a", Regular, "")], "leaves the repository"),
        (vec![file, ("b", Link, "../a")], "leaves the repository"),
        (vec![file, ("b", Symlink, "/etc/passwd")], "outside the repository"),
        (vec![file, ("b/c", Symlink, "../../a")], "outside the repository"),
        (vec![("here", Symlink, "."), ("out", Symlink, "here/..")], "outside the repository"),
        (vec![("top/a", Regular, ""), ("top/b", Symlink, "../top/a")], "outside the repository"),
        (vec![("b", Symlink, "c"), ("b/file", Regular, "")], "through a link"),
        (vec![("disk", Char, "")], "no file, folder or link"),
        (vec![file, file], "twice"),
    ] {
        let fault = scan(&gzip(&tar(&entries)), Layout::Single, 512).unwrap_err();
        assert!(fault.message.contains(words), "{entries:?}: {fault}");
    }
    let across = tar(&[("base/a", Regular, ""), ("head/a", Symlink, "../base/a")]);
    assert!(scan(&gzip(&across), Layout::BaseAndHead, 512).is_err());
    let looping = tar(&[("a", Symlink, "b"), ("b", Symlink, "a")]);
    assert!(scan(&gzip(&looping), Layout::Single, 512).is_ok());
}

#[test]
fn refuses_paths_and_links_that_take_too_long_to_follow() {
    let (long, deep) = ("a".repeat(4097), format!("{}a", "a/".repeat(101)));
    let chain = format!("{}{}chain", "a/".repeat(800), "../".repeat(800));
    let names: Vec<String> = (0..10).map(|number| number.to_string()).collect();
    let through_chain = names.iter().map(|name| (name.as_str(), Symlink, "chain"));
    for (entries, words) in [
        (vec![(long.as_str(), Regular, "")], "more than 4096 bytes"),
        (vec![("a", Symlink, long.as_str())], "more than 4096 bytes"),
        (vec![(deep.as_str(), Regular, "")], "more than 100 folders deep"),
        (through_chain.chain([("chain", Symlink, chain.as_str())]).collect(), "too many links"),
    ] {
        let fault = scan(&gzip(&tar(&entries)), Layout::Single, 512).unwrap_err();
        assert!(fault.kind == FaultKind::TooLarge && fault.message.contains(words), "{fault}");
    }
}

#[test]
fn a_manifest_weighs_what_it_takes_in_memory() {
    for (text, is_kept) in
        [("a".repeat(3 << 20), true), ("\x01".repeat(3 << 20), false), ("0,".repeat(600_000), false)]
    {
        let (tree, _) = scan(&gzip(&tar(&[("package.json", Regular, &text)])), Layout::Single, 512).unwrap();
        assert_eq!(tree.survey.manifest("package.json").is_ok(), is_kept, "{text:.2}");
    }
}

#[test]
fn refuses_an_archive_cut_anywhere() {
    let (plain, whole) = (tar(PROJECT), gzip(&tar(PROJECT)));
    for length in 0..whole.len() {
        assert!(scan(&whole[..length], Layout::Single, 64).is_err(), "{length} of {}", whole.len());
    }
    for length in (0..plain.len() - 1024).step_by(256) {
        assert!(scan(&gzip(&plain[..length]), Layout::Single, 64).is_err(), "{length} of {}", plain.len());
    }
    assert!(scan(&plain, Layout::Single, 64).unwrap_err().message.contains("gzip"));
}

proptest! {
    #![proptest_config(crate::text::seeded(300))]

    #[test]
    fn the_size_of_the_pieces_does_not_matter(piece in 1..600usize) {
        let archive = gzip(&tar(PROJECT));
        let survey = |piece| scan(&archive, Layout::Single, piece).unwrap().0.survey;
        prop_assert_eq!(survey(piece), survey(archive.len()));
    }

    #[test]
    fn a_damaged_archive_is_refused_or_stays_inside(damage in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..4)) {
        let mut plain = tar(PROJECT);
        for (place, byte) in damage {
            *place.get_mut(&mut plain) = byte;
        }
        if let Ok((tree, _)) = scan(&gzip(&plain), Layout::Single, 333) {
            prop_assert!(tree.survey.files.keys().all(|path| super::links::contained(path).as_ref() == Ok(path)));
        }
    }
}

#[test]
fn the_logins_of_an_archive_are_gone_once_it_is_unpacked() {
    let archive = gzip(&tar(&[
        ("top/requirements.txt", Regular, "-i https://me:SECRET@a.example/simple\nsix\n"),
        ("top/copy.txt", Link, "top/requirements.txt"),
        ("top/a.py", Regular, "a = 1"),
    ]));
    let mut scanner = Scanner::new(Layout::Single);
    scanner.push(&archive).unwrap();
    let scanned = scanner.finish().unwrap();
    assert!(!format!("{:?}", scanned.base).contains("SECRET"));
    assert!(scanned.base.packing.gaps[0].note.contains("`copy.txt` and `requirements.txt`"));

    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("sent"), [archive, scanned.appendix].concat()).unwrap();
    let mut unpack = std::process::Command::new("sh");
    let shown = unpack
        .args(["-c", "tar -xzf sent --ignore-zeros && cat top/*"])
        .current_dir(&folder)
        .output()
        .unwrap();
    assert_eq!(
        String::from_utf8_lossy(&shown.stdout),
        "a = 1".to_owned() + &"-i https://a.example/simple\nsix\n".repeat(2)
    );
}

#[test]
fn a_file_that_is_too_large_to_clean_does_not_pass() {
    let text = " ".repeat(super::cleaned::BUDGET as usize + 1);
    let scanned = scan(&gzip(&tar(&[("yarn.lock", Regular, &text)])), Layout::Single, 1 << 16);
    assert!(scanned.unwrap_err().message.contains("too large to clean"));
}
