//! Which GPUs an API shows, going by its visible-devices variables.

use std::env;
use std::sync::atomic::{AtomicU64, Ordering};

use super::{Device, Key, Runtime};

/// One bit for each device that an API has left out of its list.
static HIDDEN: Key<AtomicU64> = Key::new();

impl Runtime {
    /// The devices that the first of these variables that is set lists. An empty list hides them all.
    pub fn visible_devices(&self, variables: &[&str]) -> Vec<&'static Device> {
        let devices = self.devices();
        let Some(list) = variables.iter().find_map(env::var_os) else { return devices.to_vec() };
        let uuids: Vec<_> = devices.iter().map(|device| device.info.uuid.as_str()).collect();
        let visible: Vec<_> =
            pick(&list.to_string_lossy(), &uuids).into_iter().map(|index| devices[index]).collect();
        self.state(&HIDDEN).store(!Device::bits(visible.iter().copied()), Ordering::Relaxed);
        visible
    }

    /// One bit for each device that the program can use.
    pub(crate) fn shown_devices(&self) -> u64 {
        Device::bits(self.devices().iter().copied()) & !self.state(&HIDDEN).load(Ordering::Relaxed)
    }
}

/// Each entry is an index, or the start of a UUID. The first that names no device ends the list.
fn pick(list: &str, uuids: &[&str]) -> Vec<usize> {
    let find = |entry: &str| match entry.starts_with("GPU-") {
        true => uuids.iter().position(|uuid| uuid.starts_with(entry)),
        false => entry.parse().ok().filter(|&index| index < uuids.len()),
    };
    let mut picked = Vec::new();
    for index in list.split(',').map(str::trim).map_while(find) {
        if !picked.contains(&index) {
            picked.push(index);
        }
    }
    picked
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_list_reorders_devices_and_ends_at_its_first_bad_entry() {
        let pick = |list| super::pick(list, &["GPU-aa", "GPU-bb", "GPU-bc"]);
        assert_eq!(pick("2,0"), [2, 0]);
        assert_eq!(pick("1, 1,GPU-bc\r"), [1, 2]);
        assert_eq!(pick("0,3,1"), [0]);
        assert_eq!(pick("-1"), []);
        assert_eq!(pick(""), []);
    }
}
