//! Applies a container image's layer to a folder, so that the whole image becomes one layer of ours.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tar::{Archive, EntryType};

use super::{Privilege, root};

fn open(mut file: &File) -> Result<Archive<Box<dyn Read + '_>>> {
    file.rewind()?;
    let mut reader = BufReader::new(file);
    let is_gzipped = reader.fill_buf()?.starts_with(&[0x1f, 0x8b]);
    Ok(Archive::new(if is_gzipped {
        Box::new(flate2::bufread::MultiGzDecoder::new(reader))
    } else {
        Box::new(reader)
    }))
}

fn remove(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    }
}

/// What a whiteout entry deletes from the layers below; `None` for any other entry.
fn deleted_by(entry: &Path) -> Option<Vec<PathBuf>> {
    let folder = Path::new("/").join(entry.parent()?);
    Some(match entry.file_name()?.to_str()?.strip_prefix(".wh.")? {
        ".wh..opq" => {
            fs::read_dir(folder).into_iter().flatten().flatten().map(|inner| inner.path()).collect()
        }
        name => vec![folder.join(name)],
    })
}

pub fn unpack(archive: &Path, into: &Path, privilege: Privilege) -> Result<()> {
    let file = File::open(archive)?;
    let unpacked = root::inside(into, || {
        // Deletions come first, wherever they stand: they are not about this layer's own files.
        for entry in open(&file)?.entries()? {
            deleted_by(&entry?.path()?).iter().flatten().try_for_each(|path| remove(path))?;
        }
        let mut archive = open(&file)?;
        archive.set_preserve_permissions(true);
        archive.set_preserve_ownerships(privilege.has_owners());
        for entry in archive.entries()? {
            let mut entry = entry?;
            let (path, kind) = (Path::new("/").join(entry.path()?), entry.header().entry_type());
            if deleted_by(&path).is_some()
                || matches!(kind, EntryType::Char | EntryType::Block | EntryType::Fifo)
            {
                continue;
            }
            if !(kind.is_dir() && path.symlink_metadata().is_ok_and(|found| found.is_dir())) {
                remove(&path)?;
            }
            entry.unpack_in("/")?;
        }
        Ok(())
    });
    unpacked.context("cannot unpack a layer, which must be a tar archive, plain or gzipped")
}
