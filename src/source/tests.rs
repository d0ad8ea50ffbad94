use std::io::Write;

use proptest::prelude::*;
use tar::EntryType::{self, Char, Link, Regular, Symlink};

use super::scan::{Layout, Scanner, Tree};
use crate::fault::Fault;

/// Each entry is a path, a type, and its content or link target. Names are written unchecked.
fn tar(entries: &[(&str, EntryType, &str)]) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for &(path, kind, text) in entries {
        let content = if kind == Regular { text } else { "" };
        let mut header = tar::Header::new_gnu();
        header.set_entry_type(kind);
        header.set_size(content.len() as u64);
        if kind != Regular {
            header.set_link_name_literal(text).unwrap();
        }
        header.set_cksum();
        builder.append_pax_extensions([("path", path.as_bytes())]).unwrap();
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
    scanner.finish()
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
