//! Decides what leaves the store: what nothing wants any more, and then the least recently used past the cap.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;
use std::time::Duration;

use anyhow::Result;
use serde::Deserialize;
use uuid::Uuid;

use super::{IMAGE_OVERHEAD_BYTES, Life, Owner, Store, Tag, is_fleeting, read_json};

const HOUR: Duration = Duration::from_secs(3600);
/// What was used this recently may be part of a run that is between two steps.
const RECENT: Duration = Duration::from_secs(600);
/// A run can make an image again, but not an upload.
const RECENT_UPLOAD: Duration = HOUR;
/// How long a lasting server's uploads and untagged images are kept unused.
const UNTAGGED_LIFE: Duration = HOUR.saturating_mul(12);
const FLEETING_TAG_LIFE: Duration = HOUR.saturating_mul(24);
const TAG_LIFE: Duration = HOUR.saturating_mul(30 * 24);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Occasion {
    Routine,
    /// This session's own use no longer counts.
    Closing,
    /// What was never synced may be damaged.
    AfterBoot,
}

/// An image's claim to its room. The stronger of two is the smaller.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Claim {
    InUse,
    Idle(Duration),
}

/// The part of `ImageInfo` that a sweep needs, which is much quicker to read.
#[derive(Deserialize)]
struct Outline {
    layers: Vec<Uuid>,
    operation: Option<Uuid>,
    bytes: Option<u64>,
}

struct Image {
    info: Option<Outline>,
    owner: Option<Owner>,
    idle: Duration,
}

impl Image {
    fn layers(&self) -> &[Uuid] {
        self.info.as_ref().map_or(&[], |info| &info.layers)
    }

    fn bytes(&self) -> u64 {
        IMAGE_OVERHEAD_BYTES + self.info.as_ref().and_then(|info| info.bytes).unwrap_or_default()
    }
}

/// The entries of `folder` that are named by a UUID. A folder that has gone has none.
fn listed(folder: &Path) -> io::Result<BTreeMap<Uuid, PathBuf>> {
    let named = |path: PathBuf| Some((path.file_name()?.to_str()?.parse().ok()?, path));
    match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(BTreeMap::new()),
        entries => entries?.filter_map(|entry| entry.map(|entry| named(entry.path())).transpose()).collect(),
    }
}

fn idle(path: &Path) -> Duration {
    let modified = fs::metadata(path).and_then(|found| found.modified());
    modified.map_or(Duration::MAX, |time| time.elapsed().unwrap_or_default())
}

impl Store {
    /// Moves to the trash what must leave. Returns the images that stay and whose size was never recorded.
    pub fn sweep(&self, occasion: Occasion) -> Result<Vec<Uuid>> {
        let _exclusive = self.exclusive()?;
        self.sweep_locked(occasion)
    }

    pub(super) fn sweep_locked(&self, occasion: Occasion) -> Result<Vec<Uuid>> {
        let sessions = self.sweep_sessions(occasion)?;
        let tags = self.sweep_tags(occasion)?;
        let uploads = self.sweep_uploads(occasion)?;
        let read = |(id, folder): (Uuid, PathBuf)| {
            let (owner, idle) = (read_json(&folder.join("owner")), idle(&folder.join("image.json")));
            (id, Image { info: read_json(&folder.join("image.json")), owner, idle })
        };
        let images: BTreeMap<Uuid, Image> = listed(&self.images_folder())?.into_iter().map(read).collect();
        let claims = self.claims(&images, &sessions, &tags, occasion)?;

        let mut total = uploads.iter().map(|(_, bytes, _)| bytes).sum::<u64>()
            + images.values().map(Image::bytes).sum::<u64>();
        // The weakest claim first, and an image before the layers below it.
        let mut order: Vec<_> = images.iter().map(|(id, image)| (claims.get(id), *id, image)).collect();
        order.sort_by_key(|(claim, _, image)| (claim.map(Reverse), Reverse(image.layers().len())));
        let mut unmeasured = Vec::new();
        for (claim, id, image) in order {
            if claim.is_none_or(|claim| *claim != Claim::InUse && total > self.cap_bytes) {
                self.throw_away(&self.folder(id))?;
                total -= image.bytes();
            } else if image.info.as_ref().is_some_and(|info| info.bytes.is_none()) {
                unmeasured.push(id);
            }
        }
        for (idle, bytes, path) in uploads {
            if total > self.cap_bytes && idle > RECENT_UPLOAD {
                self.throw_away(&path)?;
                total -= bytes;
            }
        }
        for (path, _) in tags.iter().filter(|(_, image)| !self.folder(*image).exists()) {
            fs::remove_file(path)?;
        }
        self.room.store(self.cap_bytes.saturating_sub(total), Ordering::Relaxed);
        Ok(unmeasured)
    }

    /// Returns those that count as live.
    pub(super) fn sweep_sessions(&self, occasion: Occasion) -> Result<BTreeMap<Uuid, PathBuf>> {
        let is_held =
            |folder: &Path| File::open(folder.join("lock")).is_ok_and(|lock| lock.try_lock().is_err());
        let mut sessions = listed(&self.root.join("sessions"))?;
        for (_, folder) in sessions.extract_if(.., |_, folder| !is_held(folder)) {
            self.throw_away(&folder)?;
        }
        sessions.retain(|id, _| occasion != Occasion::Closing || *id != self.session);
        Ok(sessions)
    }

    /// Returns the files of those that stay, each with its image.
    fn sweep_tags(&self, occasion: Occasion) -> Result<Vec<(PathBuf, Uuid)>> {
        let mut kept = Vec::new();
        for entry in fs::read_dir(self.root.join("tags"))? {
            let path = entry?.path();
            let is_alive = |Tag { tag, .. }: &Tag| match is_fleeting(tag) {
                true => occasion != Occasion::AfterBoot && idle(&path) < FLEETING_TAG_LIFE,
                false => idle(&path) < TAG_LIFE,
            };
            match read_json(&path).filter(is_alive) {
                Some(tag) => kept.push((path, tag.image)),
                None => fs::remove_file(path)?,
            }
        }
        Ok(kept)
    }

    /// Returns those that stay, least recently used first, each with its idle time and its size.
    fn sweep_uploads(&self, occasion: Occasion) -> Result<Vec<(Duration, u64, PathBuf)>> {
        let mut kept = Vec::new();
        for path in listed(&self.root.join("uploads"))?.into_values() {
            match idle(&path) {
                idle if idle > UNTAGGED_LIFE || occasion == Occasion::AfterBoot => self.throw_away(&path)?,
                idle => kept.push((idle, fs::metadata(&path)?.len(), path)),
            }
        }
        kept.sort_by_key(|(idle, ..)| Reverse(*idle));
        Ok(kept)
    }

    /// Each layer has the strongest claim of any image that it is part of. One that nothing wants has none.
    fn claims(
        &self,
        images: &BTreeMap<Uuid, Image>,
        sessions: &BTreeMap<Uuid, PathBuf>,
        tags: &[(PathBuf, Uuid)],
        occasion: Occasion,
    ) -> Result<BTreeMap<Uuid, Claim>> {
        let mut in_use = BTreeSet::new();
        for folder in sessions.values() {
            let uses = listed(&folder.join("uses"))?;
            in_use.extend(uses.iter().filter(|(_, path)| idle(path) < RECENT).map(|(id, _)| *id));
        }
        let mut wanted: BTreeSet<Uuid> = tags.iter().map(|(_, image)| *image).collect();
        for (id, image) in images {
            let Some(owner) = &image.owner else { continue };
            let is_live = sessions.contains_key(&owner.session);
            match (&image.info, owner.life) {
                // A command is running in it.
                (None, _) if is_live => in_use.extend([*id].into_iter().chain(owner.source)),
                (Some(_), Life::OneRun) if is_live => in_use.extend([*id]),
                (Some(_), Life::Lasting) if occasion != Occasion::AfterBoot => {
                    // By its own time, as its server may be restarting.
                    in_use.extend((image.idle < RECENT).then_some(*id));
                    wanted.extend((image.idle < UNTAGGED_LIFE).then_some(*id));
                }
                _ => {}
            }
        }
        let mut claims = BTreeMap::new();
        for (id, image) in in_use.union(&wanted).filter_map(|id| images.get_key_value(id)) {
            // No operation made the host's image. It holds next to nothing, and a server cannot run without it.
            let is_host = image.info.as_ref().is_some_and(|info| info.operation.is_none());
            let claim = if is_host || in_use.contains(id) { Claim::InUse } else { Claim::Idle(image.idle) };
            for layer in image.layers().iter().chain([id]) {
                claims.entry(*layer).and_modify(|known| *known = claim.min(*known)).or_insert(claim);
            }
        }
        Ok(claims)
    }
}
