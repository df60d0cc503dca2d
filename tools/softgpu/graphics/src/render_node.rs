//! The sync objects of a render node. Requests take one object at a time, and none waits.

use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, IntoRawFd};
use std::os::unix::fs::FileExt;
use std::sync::{Arc, Mutex};

use crate::files::{self, Fence, Node, invalid};
use crate::nvidia;
use crate::sync_object::{SyncObject, lock};

const CREATE: u8 = 0xbf;
const DESTROY: u8 = 0xc0;
const HANDLE_TO_FD: u8 = 0xc1;
const FD_TO_HANDLE: u8 = 0xc2;
const RESET: u8 = 0xc4;
const SIGNAL: u8 = 0xc5;
const TIMELINE_WAIT: u8 = 0xca;
const TIMELINE_SIGNAL: u8 = 0xcd;

const CREATE_SIGNALLED: u32 = 1;
const AS_SYNC_FILE: u32 = 1;

pub static NODE: Node = Node::new(c"softgpu-render-node");

/// Only the link by PCI address is ours. Graphics drivers and monitors open the real nodes, by their numbers.
pub fn is_render_node(path: &[u8]) -> bool {
    let bus =
        path.strip_prefix(b"/dev/dri/by-path/pci-0000:0").and_then(|rest| rest.strip_suffix(b":00.0-render"));
    matches!(bus, Some([b'1'..=b'8']))
}

/// A sync object that the node made. Its file holds what other processes can see.
struct NodeObject {
    file: File,
    /// A fence that was imported into it, and may not have fired.
    fence: Mutex<Option<Fence>>,
}

/// Where an object's file has 1 if it was signalled, and the latest point of its timeline.
const IS_SIGNALLED: u64 = 0;
const POINT: u64 = 8;

impl NodeObject {
    fn over(file: File) -> Arc<dyn SyncObject> {
        Arc::new(Self { file, fence: Mutex::default() })
    }

    fn read(&self, offset: u64) -> io::Result<u64> {
        let mut bytes = [0; 8];
        self.file.read_exact_at(&mut bytes, offset)?;
        Ok(u64::from_ne_bytes(bytes))
    }

    fn write(&self, offset: u64, value: u64) -> io::Result<()> {
        self.file.write_all_at(&value.to_ne_bytes(), offset)
    }
}

impl SyncObject for NodeObject {
    fn file(&self) -> &File {
        &self.file
    }

    fn fence(&self) -> io::Result<Option<Fence>> {
        if self.read(IS_SIGNALLED)? != 0 {
            return Fence::fired().map(Some);
        }
        match &*lock(&self.fence) {
            Some(fence) => Ok(Some(Fence(fence.0.try_clone()?))),
            None => Ok(None),
        }
    }

    fn set_fence(&self, fence: Option<Fence>) -> io::Result<()> {
        *lock(&self.fence) = fence;
        self.write(IS_SIGNALLED, 0)
    }

    fn signal(&self, point: u64) -> io::Result<()> {
        match point {
            0 => self.write(IS_SIGNALLED, 1),
            _ => self.write(POINT, point.max(self.read(POINT)?)),
        }
    }

    fn has_reached(&self, point: u64) -> io::Result<bool> {
        match point {
            0 => Ok(self.fence()?.is_some_and(|fence| fence.has_fired())),
            _ => Ok(self.read(POINT)? >= point),
        }
    }
}

/// The start of `drm_syncobj_handle`. Creating and destroying have only these fields.
#[repr(C)]
struct Handle {
    handle: u32,
    flags: u32,
}

/// `drm_syncobj_handle`.
#[repr(C)]
struct Transfer {
    object: Handle,
    descriptor: c_int,
}

/// `drm_syncobj_array`.
#[repr(C)]
struct Objects {
    handles: *const u32,
    count: u32,
}

/// `drm_syncobj_timeline_array`.
#[repr(C)]
struct Points {
    handles: *const u32,
    points: *const u64,
    count: u32,
}

/// `drm_syncobj_timeline_wait`.
#[repr(C)]
struct Wait {
    handles: *const u32,
    points: *const u64,
    deadline: i64,
    count: u32,
}

#[derive(Default)]
struct Handles {
    live: BTreeMap<u32, Arc<dyn SyncObject>>,
    latest: u32,
}

/// Held throughout a request, which makes each atomic within the process.
static HANDLES: Mutex<Handles> = Mutex::new(Handles { live: BTreeMap::new(), latest: 0 });

impl Handles {
    fn add(&mut self, object: Arc<dyn SyncObject>) -> u32 {
        self.latest += 1;
        self.live.insert(self.latest, object);
        self.latest
    }

    fn get(&self, handle: u32) -> io::Result<&dyn SyncObject> {
        Ok(&**self.live.get(&handle).ok_or(io::Error::from_raw_os_error(libc::ENOENT))?)
    }

    /// # Safety
    /// The list has `count` handles.
    unsafe fn only(&self, handles: *const u32, count: u32) -> io::Result<&dyn SyncObject> {
        // SAFETY: the caller's promise.
        if count == 1 { self.get(unsafe { *handles }) } else { Err(invalid()) }
    }

    fn create(&mut self, request: &mut Handle) -> io::Result<()> {
        let file = files::memory_file(c"softgpu-sync-object")?;
        file.set_len(POINT + 8)?;
        let object = NodeObject::over(file);
        if request.flags & CREATE_SIGNALLED != 0 {
            object.signal(0)?;
        }
        request.handle = self.add(object);
        Ok(())
    }

    fn export(&self, request: &mut Transfer) -> io::Result<()> {
        let object = self.get(request.object.handle)?;
        let file = match request.object.flags {
            AS_SYNC_FILE => object.fence()?.ok_or_else(invalid)?.0,
            _ => object.file().try_clone()?,
        };
        request.descriptor = file.into_raw_fd();
        Ok(())
    }

    fn import(&mut self, request: &mut Transfer) -> io::Result<()> {
        let descriptor = request.descriptor;
        if request.object.flags == AS_SYNC_FILE {
            return self.get(request.object.handle)?.set_fence(Some(Fence::import(descriptor)?));
        }
        let name = files::name_of(descriptor);
        let object = if name.starts_with("/dev/nvidia") {
            nvidia::Semaphore::over(files::duplicate(descriptor)?)
        } else if name.starts_with("/memfd:softgpu-sync-object") {
            let identity = files::identity(descriptor);
            match self.live.values().find(|known| files::identity(known.file().as_raw_fd()) == identity) {
                Some(known) => known.clone(),
                None => NodeObject::over(files::duplicate(descriptor)?),
            }
        } else {
            return Err(invalid());
        };
        request.object.handle = self.add(object);
        Ok(())
    }
}

/// # Safety
/// The arguments are those of the request.
pub unsafe fn serve(request: u8, arguments: *mut c_void) -> io::Result<()> {
    let mut handles = lock(&HANDLES);
    // SAFETY: the caller's promise.
    unsafe {
        match request {
            CREATE => handles.create(&mut *arguments.cast()),
            DESTROY => {
                handles.live.remove(&(*arguments.cast::<Handle>()).handle).map(drop).ok_or_else(invalid)
            }
            HANDLE_TO_FD => handles.export(&mut *arguments.cast()),
            FD_TO_HANDLE => handles.import(&mut *arguments.cast()),
            RESET | SIGNAL => {
                let list = &*arguments.cast::<Objects>();
                let object = handles.only(list.handles, list.count)?;
                if request == RESET { object.set_fence(None) } else { object.signal(0) }
            }
            TIMELINE_SIGNAL => {
                let list = &*arguments.cast::<Points>();
                handles.only(list.handles, list.count)?.signal(*list.points)
            }
            TIMELINE_WAIT => {
                let wait = &*arguments.cast::<Wait>();
                match handles.only(wait.handles, wait.count)?.has_reached(*wait.points)? {
                    true => Ok(()),
                    false if wait.deadline == 0 => Err(io::Error::from_raw_os_error(libc::ETIME)),
                    false => Err(invalid()),
                }
            }
            _ => Err(invalid()),
        }
    }
}
