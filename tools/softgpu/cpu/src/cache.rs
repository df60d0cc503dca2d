//! Lifted functions and LLVM's objects on disk, each named by a digest of all that it depends on.
//!
//! Entries appear by rename and carry a checksum. A cache that cannot be written only costs time.

use std::fs::{self, DirBuilder, File, Metadata};
use std::hash::{Hash, Hasher};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::PathBuf;
use std::time::SystemTime;

use twox_hash::XxHash3_128;

/// Changes with the layout of an entry.
const FOLDER: &str = "clr-rs/softgpu-cpu-1";
const CAPACITY: u64 = 512 << 20;

#[derive(Clone, Copy, Hash)]
pub struct Key(u128);

impl Key {
    pub fn of(source: &(impl Hash + ?Sized)) -> Self {
        let mut hasher = WideHasher(XxHash3_128::new());
        source.hash(&mut hasher);
        Self(hasher.0.finish_128())
    }

    fn checksum(self, contents: &[u8]) -> [u8; 16] {
        Self::of(&(self, contents)).0.to_le_bytes()
    }
}

struct WideHasher(XxHash3_128);

impl Hasher for WideHasher {
    fn write(&mut self, bytes: &[u8]) {
        self.0.write(bytes);
    }

    fn finish(&self) -> u64 {
        self.0.finish_128() as u64
    }
}

/// Whether no other user can write to a file or folder.
fn is_private(status: Metadata) -> bool {
    // SAFETY: the call has no precondition.
    status.uid() == unsafe { libc::geteuid() } && status.mode() & 0o022 == 0
}

#[derive(Clone)]
pub struct Cache {
    folder: PathBuf,
    capacity: u64,
}

/// The cache's place under the user's cache directory.
pub fn user_folder() -> Option<PathBuf> {
    let chosen = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    Some(chosen.or_else(|| Some(std::env::home_dir()?.join(".cache")))?.join(FOLDER))
}

impl Cache {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, capacity: CAPACITY }
    }

    /// Entries are spread over 16 folders, so that trimming reads only a part of the cache.
    fn path(&self, key: Key) -> PathBuf {
        self.folder.join(format!("{:x}/{:032x}", key.0 >> 124, key.0))
    }

    pub fn get(&self, key: Key) -> Option<Vec<u8>> {
        let path = self.path(key);
        let mut file = File::open(&path).ok()?;
        let mut entry = Vec::new();
        // What is read here will be executed.
        if !is_private(file.metadata().ok()?) || !is_private(path.parent()?.metadata().ok()?) {
            return None;
        }
        file.read_to_end(&mut entry).ok()?;
        let (checksum, object) = entry.split_first_chunk()?;
        // The time says which entries are in use. A read-only cache still serves.
        let _ = file.set_modified(SystemTime::now());
        (*checksum == key.checksum(object)).then(|| object.to_vec())
    }

    pub fn put(&self, key: Key, object: &[u8]) -> io::Result<()> {
        let path = self.path(key);
        let shard = path.parent().expect("an entry lies in a folder");
        DirBuilder::new().recursive(true).mode(0o700).create(shard)?;
        let draft = path.with_extension(std::process::id().to_string());
        let mut file = File::options().write(true).create(true).truncate(true).mode(0o600).open(&draft)?;
        file.write_all(&[&key.checksum(object), object].concat())?;
        fs::rename(&draft, &path)?;

        let mut entries: Vec<_> = fs::read_dir(shard)?
            .filter_map(|entry| {
                let entry = entry.ok()?;
                let metadata = entry.metadata().ok()?;
                Some((metadata.modified().ok()?, metadata.len(), entry.path()))
            })
            .collect();
        entries.sort();
        let mut kept = 0;
        for (_, size, old) in entries.iter().rev() {
            kept += size;
            if kept > self.capacity / 16 && *old != path {
                // Another process may have removed it first.
                let _ = fs::remove_file(old);
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_damaged_entry_is_a_miss_until_it_is_written_again() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::new(folder.path().into());
        let key = Key::of("kernel");
        cache.put(key, b"object").unwrap();
        let whole = fs::read(cache.path(key)).unwrap();
        let mut flipped = whole.clone();
        flipped[18] ^= 1;
        for damaged in [&flipped[..], &whole[..whole.len() - 1], &whole[..3], &[]] {
            fs::write(cache.path(key), damaged).unwrap();
            assert_eq!(cache.get(key), None);
        }
        cache.put(key, b"object").unwrap();
        assert_eq!(cache.get(key).unwrap(), b"object");
    }

    #[test]
    fn an_entry_that_others_can_write_to_is_a_miss() {
        use std::os::unix::fs::PermissionsExt;
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::new(folder.path().into());
        let key = Key::of("kernel");
        for (path, mode) in [(cache.path(key), 0o602), (cache.path(key).with_file_name(""), 0o770)] {
            cache.put(key, b"object").unwrap();
            assert!(cache.get(key).is_some());
            fs::set_permissions(path, PermissionsExt::from_mode(mode)).unwrap();
            assert_eq!(cache.get(key), None);
        }
    }

    #[test]
    fn a_full_cache_drops_the_entries_unused_for_longest() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache { folder: folder.path().into(), capacity: 16 * 250 };
        for key in [Key(1), Key(2)] {
            cache.put(key, &[0; 100]).unwrap();
            File::open(cache.path(key)).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
        }
        cache.get(Key(1)).unwrap();
        cache.put(Key(3), &[0; 100]).unwrap();
        assert_eq!([1, 2, 3].map(|key| cache.get(Key(key)).is_some()), [true, false, true]);
    }
}
