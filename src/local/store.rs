//! Images on disk. Several servers may share a store; each has a session, which it holds by a file lock.
//!
//! ```text
//! images/<uuid>/{owner, image.json, layer/}    image.json is written last, when the layer is whole
//! tags/<hash of the tag>                       touched at each use
//! sessions/<uuid>/{lock, upload-*, trash/}
//! ```

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::helper::HostView;
use crate::{clock, text};

const UNUSED_TAG_LIFE: Duration = Duration::from_secs(30 * 24 * 3600);
/// An overlay's layers must be named within one page of mount options.
const MOST_LAYERS: usize = 80;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ImageInfo {
    /// Topmost first, its own among them.
    pub layers: Vec<Uuid>,
    pub env: BTreeMap<String, String>,
    pub cwd: String,
    pub host: HostView,
    pub created_ms: u64,
    pub operation: Option<Uuid>,
}

#[derive(Serialize, Deserialize)]
struct Owner {
    session: Uuid,
    created_ms: u64,
}

#[derive(Serialize, Deserialize)]
struct Tag {
    tag: String,
    image: Uuid,
}

pub struct Store {
    root: PathBuf,
    session: Uuid,
    session_folder: PathBuf,
    _session_lock: File,
}

fn read_json<T: serde::de::DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}

fn entries(folder: &Path) -> io::Result<Vec<PathBuf>> {
    fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect()
}

fn uuid_of(path: &Path) -> Option<Uuid> {
    path.file_name()?.to_str()?.parse().ok()
}

/// Held while the set of sessions or tags changes, and while it is judged.
fn exclusive(root: &Path) -> io::Result<File> {
    let file = File::create(root.join("lock"))?;
    file.lock()?;
    Ok(file)
}

impl Store {
    pub fn open(root: &Path) -> Result<Self> {
        ["images", "tags", "sessions"].iter().try_for_each(|folder| fs::create_dir_all(root.join(folder)))?;
        // It holds private code, and files whose owners and modes a sandbox chose.
        fs::set_permissions(root, Permissions::from_mode(0o700))?;
        let root = root.canonicalize()?;
        let _exclusive = exclusive(&root)?;
        let session = Uuid::new_v4();
        let session_folder = root.join("sessions").join(session.to_string());
        fs::create_dir(&session_folder)?;
        let session_lock = File::create(session_folder.join("lock"))?;
        session_lock.lock()?;
        Ok(Self { root, session, session_folder, _session_lock: session_lock })
    }

    pub fn session_folder(&self) -> &Path {
        &self.session_folder
    }

    pub fn images_folder(&self) -> PathBuf {
        self.root.join("images")
    }

    pub fn folder(&self, image: Uuid) -> PathBuf {
        self.images_folder().join(image.to_string())
    }

    pub fn image(&self, image: Uuid) -> Option<ImageInfo> {
        read_json(&self.folder(image).join("image.json"))
    }

    /// An empty layer that belongs to this session.
    pub fn new_layer(&self) -> Result<Uuid> {
        let image = Uuid::new_v4();
        let draft = self.session_folder.join(image.to_string());
        fs::create_dir_all(draft.join("layer"))?;
        fs::set_permissions(draft.join("layer"), Permissions::from_mode(0o755))?;
        fs::write(
            draft.join("owner"),
            serde_json::to_vec(&Owner { session: self.session, created_ms: clock::now_ms() })?,
        )?;
        fs::rename(draft, self.folder(image))?;
        Ok(image)
    }

    /// Makes the layer an image, on top of the layers in `info`.
    pub fn commit(&self, image: Uuid, mut info: ImageInfo) -> Result<()> {
        anyhow::ensure!(info.layers.len() < MOST_LAYERS, "an image can have at most {MOST_LAYERS} layers");
        info.layers.insert(0, image);
        self.write_whole(
            &self.folder(image).join("image.json"),
            &ImageInfo { created_ms: clock::now_ms(), ..info },
        )
    }

    /// Makes the layer the base image `name`, whose id follows from its content, unless that exists already.
    pub fn commit_as(&self, layer: Uuid, name: Uuid, info: ImageInfo) -> Result<()> {
        let info = ImageInfo { layers: vec![name], created_ms: clock::now_ms(), ..info };
        self.write_whole(&self.folder(layer).join("image.json"), &info)?;
        self.sync()?;
        let _exclusive = exclusive(&self.root)?;
        if self.image(name).is_none() {
            fs::rename(self.folder(layer), self.folder(name))?;
        }
        self.write_tag(&base_tag(name), name)
    }

    /// Whether the base image `name` exists. If so, it is kept for another while.
    pub fn has_base(&self, name: Uuid) -> bool {
        self.find_tag(&base_tag(name)).is_some()
    }

    pub fn tag(&self, tag: &str, image: Uuid) -> Result<()> {
        self.sync()?;
        let _exclusive = exclusive(&self.root)?;
        self.image(image).context("the image is gone")?;
        self.write_tag(tag, image)
    }

    pub fn find_tag(&self, tag: &str) -> Option<Uuid> {
        let _exclusive = exclusive(&self.root).ok()?;
        let path = self.tag_path(tag);
        let Tag { image, .. } = read_json(&path)?;
        File::open(path).and_then(|file| file.set_modified(SystemTime::now())).ok()?;
        self.image(image).map(|_| image)
    }

    pub fn tag_of(&self, image: Uuid) -> Option<String> {
        let tags =
            entries(&self.root.join("tags")).ok()?.into_iter().filter_map(|path| read_json::<Tag>(&path));
        tags.filter(|tag| tag.image == image && tag.tag != base_tag(image)).map(|tag| tag.tag).min()
    }

    /// Moves out of use the sessions that have ended, and the images that no tag or live session needs.
    /// This session's own are needed only if made since `oldest_ms`. Returns the folder to remove.
    pub fn set_aside_unused(&self, oldest_ms: u64) -> Result<Option<PathBuf>> {
        let _exclusive = exclusive(&self.root)?;
        let is_held =
            |folder: &PathBuf| File::open(folder.join("lock")).is_ok_and(|lock| lock.try_lock().is_err());
        let (live, mut unused): (Vec<_>, Vec<_>) =
            entries(&self.root.join("sessions"))?.into_iter().partition(is_held);
        let live: BTreeSet<Uuid> = live.iter().filter_map(|folder| uuid_of(folder)).collect();

        let mut needed = BTreeSet::new();
        for path in entries(&self.root.join("tags"))? {
            let is_stale = fs::metadata(&path)?.modified()?.elapsed().is_ok_and(|age| age > UNUSED_TAG_LIFE);
            match read_json::<Tag>(&path).filter(|_| !is_stale) {
                Some(tag) => needed.extend([tag.image]),
                None => fs::remove_file(path)?,
            }
        }
        let images = entries(&self.images_folder())?;
        let is_owned = |folder: &&PathBuf| {
            read_json(&folder.join("owner")).is_some_and(|Owner { session, created_ms }| {
                live.contains(&session) && (session != self.session || created_ms >= oldest_ms)
            })
        };
        needed.extend(images.iter().filter(is_owned).filter_map(|folder| uuid_of(folder)));
        let below: Vec<Uuid> =
            needed.iter().filter_map(|image| self.image(*image)).flat_map(|info| info.layers).collect();
        needed.extend(below);
        unused.extend(
            images.into_iter().filter(|folder| uuid_of(folder).is_none_or(|image| !needed.contains(&image))),
        );

        let trash = self.session_folder.join("trash");
        for path in &unused {
            fs::create_dir_all(&trash)?;
            // A server that is closing may be removing its own session.
            match fs::rename(path, trash.join(Uuid::new_v4().to_string())) {
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error.into()),
                _ => {}
            }
        }
        Ok(trash.exists().then_some(trash))
    }

    pub fn free_bytes(&self) -> Result<u64> {
        let disk = rustix::fs::statvfs(&self.root)?;
        Ok(disk.f_bavail.saturating_mul(disk.f_frsize))
    }

    /// Layers are written without syncing, which only one that outlives its session needs.
    fn sync(&self) -> Result<()> {
        Ok(rustix::fs::syncfs(File::open(&self.root)?)?)
    }

    fn tag_path(&self, tag: &str) -> PathBuf {
        self.root.join("tags").join(text::sha256(tag))
    }

    fn write_tag(&self, tag: &str, image: Uuid) -> Result<()> {
        self.write_whole(&self.tag_path(tag), &Tag { tag: tag.to_owned(), image })
    }

    fn write_whole(&self, path: &Path, value: &impl Serialize) -> Result<()> {
        let draft = self.session_folder.join(Uuid::new_v4().to_string());
        fs::write(&draft, serde_json::to_vec(value)?)?;
        Ok(fs::rename(draft, path)?)
    }
}

fn base_tag(image: Uuid) -> String {
    format!("base {image}")
}

/// The id of a base image with this content.
pub fn content_id(description: &str) -> Uuid {
    let digest = <sha2::Sha256 as sha2::Digest>::digest(description);
    uuid::Builder::from_random_bytes(digest.first_chunk().copied().unwrap_or_default()).into_uuid()
}
