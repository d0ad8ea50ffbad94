//! Images and uploads on disk. Several servers may share a store; each has a session, which it holds by a file lock.
//!
//! ```text
//! boot                                         the boot in which what is not synced was written
//! images/<uuid>/{owner, image.json, layer/}    image.json is written when the layer is whole, and touched at each use
//! tags/<hash of the tag>                       touched at each use
//! uploads/<uuid>                               those of lasting servers; touched at each use
//! sessions/<uuid>/{lock, uses/<image>, upload-*, scaffold-*, trash/}
//! refuse/<uuid>                                what no server waits for any more, until it is deleted
//! ```

mod sweep;
mod uploads;

use std::collections::BTreeMap;
use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::SystemTime;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;
use uuid::Uuid;

use super::helper::HostView;
use crate::sandbox::FLEETING_TAGS;
use crate::{clock, text};
pub use sweep::Occasion;
pub use uploads::upload_id;

/// In Twinrun's home, with a store for each kind of privilege.
pub const FOLDER: &str = "store-v1";
/// An overlay's layers must be named within one page of mount options.
const MOST_LAYERS: usize = 80;
/// The files and folders beside an image's layer.
const IMAGE_OVERHEAD_BYTES: u64 = 40 << 10;

/// How long a server's uploads and untagged images are kept.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Life {
    /// They go with the server.
    #[default]
    OneRun,
    /// They outlive it, for clients that go on after a restart.
    Lasting,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ImageInfo {
    /// Topmost first, its own among them.
    pub layers: Vec<Uuid>,
    pub env: BTreeMap<String, String>,
    pub cwd: String,
    pub host: HostView,
    pub created_ms: u64,
    pub operation: Option<Uuid>,
    /// Of its own layer. `None` until it is measured.
    pub bytes: Option<u64>,
    /// Whether it holds something that was fetched with a login. Commands on it then reach only registries.
    #[serde(default)]
    pub is_sealed: bool,
}

#[derive(Serialize, Deserialize)]
struct Owner {
    session: Uuid,
    created_ms: u64,
    #[serde(default)]
    life: Life,
    /// The image that the layer's command runs on.
    source: Option<Uuid>,
}

#[derive(Serialize, Deserialize)]
struct Tag {
    tag: String,
    image: Uuid,
}

pub struct Store {
    root: PathBuf,
    life: Life,
    cap_bytes: u64,
    /// What may be added before the next sweep is due.
    room: AtomicU64,
    pub sweep_due: Notify,
    session: Uuid,
    session_folder: PathBuf,
    _session_lock: File,
}

fn read_json<T: serde::de::DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}

fn touch(path: &Path) -> io::Result<()> {
    File::open(path)?.set_modified(SystemTime::now())
}

fn is_fleeting(tag: &str) -> bool {
    tag.starts_with(FLEETING_TAGS)
}

fn locked(root: &Path, lock: fn(&File) -> io::Result<()>) -> io::Result<File> {
    let file = File::options().read(true).append(true).create(true).open(root.join("lock"))?;
    lock(&file)?;
    Ok(file)
}

impl Store {
    pub fn open(root: &Path, life: Life, cap_bytes: u64) -> Result<Self> {
        for folder in ["images", "tags", "uploads", "sessions", "refuse"] {
            fs::create_dir_all(root.join(folder))?;
        }
        // It holds private code, and files whose owners and modes a sandbox chose.
        fs::set_permissions(root, Permissions::from_mode(0o700))?;
        let root = root.canonicalize()?;
        let _exclusive = locked(&root, File::lock)?;
        let session = Uuid::new_v4();
        let session_folder = root.join("sessions").join(session.to_string());
        fs::create_dir_all(session_folder.join("uses"))?;
        let _session_lock = File::create(session_folder.join("lock"))?;
        _session_lock.lock()?;
        let (room, sweep_due) = (AtomicU64::new(0), Notify::new());
        let store = Self { root, life, cap_bytes, room, sweep_due, session, session_folder, _session_lock };

        let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id")?;
        if read_json(&store.root.join("boot")).as_ref() != Some(&boot) {
            store.sweep_locked(Occasion::AfterBoot)?;
            store.write_whole(&store.root.join("boot"), &boot)?;
        }
        Ok(store)
    }

    /// Held while the store is judged, and while a base image gets its name.
    fn exclusive(&self) -> io::Result<File> {
        locked(&self.root, File::lock)
    }

    /// Held from finding something until its use is recorded, so that no sweep comes between.
    fn shared(&self) -> io::Result<File> {
        locked(&self.root, File::lock_shared)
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

    fn image(&self, image: Uuid) -> Option<ImageInfo> {
        read_json(&self.folder(image).join("image.json"))
    }

    /// `None` when there is no such image. If there is, no server evicts it for a while.
    pub fn use_image(&self, image: Uuid) -> Option<ImageInfo> {
        let _shared = self.shared().ok()?;
        self.use_locked(image)
    }

    fn use_locked(&self, image: Uuid) -> Option<ImageInfo> {
        let info = self.image(image)?;
        // On a full disk the image is still there to be used.
        touch(&self.folder(image).join("image.json")).ok();
        File::create(self.session_folder.join("uses").join(image.to_string())).ok();
        Some(info)
    }

    /// An empty layer that belongs to this session. Until it is committed or discarded, `source` stays.
    pub fn new_layer(&self, source: Option<Uuid>) -> Result<Uuid> {
        let image = Uuid::new_v4();
        let draft = self.session_folder.join(image.to_string());
        fs::create_dir(&draft)?;
        fs::create_dir(draft.join("layer"))?;
        fs::set_permissions(draft.join("layer"), Permissions::from_mode(0o755))?;
        let owner = Owner { session: self.session, created_ms: clock::now_ms(), life: self.life, source };
        fs::write(draft.join("owner"), serde_json::to_vec(&owner)?)?;
        fs::rename(draft, self.folder(image))?;
        Ok(image)
    }

    /// Makes the layer an image, on top of the layers in `info`.
    pub fn commit(&self, image: Uuid, mut info: ImageInfo) -> Result<()> {
        anyhow::ensure!(info.layers.len() < MOST_LAYERS, "an image can have at most {MOST_LAYERS} layers");
        info.layers.insert(0, image);
        info.created_ms = clock::now_ms();
        let _shared = self.shared()?;
        self.write_whole(&self.folder(image).join("image.json"), &info)?;
        self.grow(IMAGE_OVERHEAD_BYTES + info.bytes.unwrap_or_default());
        Ok(())
    }

    /// Makes the layer the base image `name`, whose id follows from its content, unless that exists already.
    pub fn commit_as(&self, layer: Uuid, name: Uuid, info: ImageInfo) -> Result<()> {
        let info = ImageInfo { layers: vec![name], created_ms: clock::now_ms(), bytes: None, ..info };
        self.write_whole(&self.folder(layer).join("image.json"), &info)?;
        self.sync()?;
        let _exclusive = self.exclusive()?;
        if self.image(name).is_none() {
            fs::rename(self.folder(layer), self.folder(name))?;
        } else {
            self.throw_away(&self.folder(layer))?;
        }
        self.use_locked(name);
        // The sweep has it measured.
        self.sweep_due.notify_one();
        self.write_tag(&base_tag(name), name)
    }

    /// Gives up a layer that will not become an image. `bytes` is the most that it may hold.
    pub fn discard(&self, layer: Uuid, bytes: u64) -> Result<()> {
        let _shared = self.shared()?;
        self.throw_away(&self.folder(layer))?;
        self.grow(bytes.saturating_add(IMAGE_OVERHEAD_BYTES));
        Ok(())
    }

    pub fn record_size(&self, image: Uuid, bytes: u64) -> Result<()> {
        let _shared = self.shared()?;
        let path = self.folder(image).join("image.json");
        let Some(info) = self.image(image) else { return Ok(()) };
        let mut draft = tempfile::NamedTempFile::new_in(&self.session_folder)?;
        io::Write::write_all(&mut draft, &serde_json::to_vec(&ImageInfo { bytes: Some(bytes), ..info })?)?;
        draft.as_file().set_modified(fs::metadata(&path)?.modified()?)?;
        // It replaces a file that may have been synced.
        draft.as_file().sync_all()?;
        Ok(draft.persist(path).map(drop)?)
    }

    /// Whether the base image `name` exists. If so, it is kept for another while.
    pub fn has_base(&self, name: Uuid) -> bool {
        self.find_tag(&base_tag(name)).is_some()
    }

    pub fn tag(&self, tag: &str, image: Uuid) -> Result<()> {
        if !is_fleeting(tag) {
            self.sync()?;
        }
        let _shared = self.shared()?;
        self.use_locked(image).context("the image is gone")?;
        self.write_tag(tag, image)
    }

    pub fn find_tag(&self, tag: &str) -> Option<Uuid> {
        let _shared = self.shared().ok()?;
        let path = self.tag_path(tag);
        let Tag { image, .. } = read_json(&path)?;
        // A fleeting tag's day counts from when it was set.
        if !is_fleeting(tag) {
            touch(&path).ok()?;
        }
        self.use_locked(image).map(|_| image)
    }

    pub fn tag_of(&self, image: Uuid) -> Option<String> {
        let files = fs::read_dir(self.root.join("tags")).ok()?.flatten();
        let tags = files.filter_map(|file| read_json::<Tag>(&file.path()));
        tags.filter(|tag| tag.image == image && tag.tag != base_tag(image)).map(|tag| tag.tag).min()
    }

    /// The folder that holds all that was thrown away so far, for the caller to remove.
    pub fn take_trash(&self) -> Result<Option<PathBuf>> {
        let _exclusive = self.exclusive()?;
        let trash = self.session_folder.join("trash");
        if !trash.exists() {
            return Ok(None);
        }
        let taken = self.session_folder.join(format!("trash-{}", Uuid::new_v4()));
        fs::rename(&trash, &taken)?;
        Ok(Some(taken))
    }

    /// All in it is to be deleted, by whoever comes first.
    pub fn refuse_folder(&self) -> PathBuf {
        self.root.join("refuse")
    }

    pub fn move_to_refuse(&self, folder: &Path) -> io::Result<()> {
        let _shared = self.shared()?;
        fs::rename(folder, self.refuse_folder().join(Uuid::new_v4().to_string()))
    }

    /// Moves every image, tag and upload to the trash, unless another server has the store open.
    pub fn empty(&self) -> Result<()> {
        let _exclusive = self.exclusive()?;
        let others = self.sweep_sessions(Occasion::Closing)?;
        anyhow::ensure!(
            others.is_empty(),
            "a run or `twinrun sandboxd` is using it; try again when that has ended"
        );
        for folder in ["tags", "images", "uploads"] {
            for entry in fs::read_dir(self.root.join(folder))? {
                self.throw_away(&entry?.path())?;
            }
        }
        Ok(())
    }

    fn throw_away(&self, path: &Path) -> io::Result<()> {
        let trash = self.session_folder.join("trash");
        fs::create_dir_all(&trash)?;
        match fs::rename(path, trash.join(Uuid::new_v4().to_string())) {
            // A server that is closing may be removing its own session.
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            result => result,
        }
    }

    fn grow(&self, bytes: u64) {
        let less = |room: u64| Some(room.saturating_sub(bytes));
        if self.room.fetch_update(Ordering::Relaxed, Ordering::Relaxed, less).is_ok_and(|room| room < bytes) {
            self.sweep_due.notify_one();
        }
    }

    /// Layers are written without syncing, which only one that outlives the boot needs.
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

/// The id of a base image or an upload with this content.
pub fn content_id(description: &str) -> Uuid {
    let digest = <sha2::Sha256 as sha2::Digest>::digest(description);
    uuid::Builder::from_random_bytes(digest.first_chunk().copied().unwrap_or_default()).into_uuid()
}
