//! Lifts functions, and keeps the large ones in the cache. The largest in RCCL takes half a second to lift.

use std::ffi::{c_int, c_void};
use std::sync::{LazyLock, OnceLock};

use object::LittleEndian;
use object::elf::{ELF_NOTE_GNU, FileHeader64, NT_GNU_BUILD_ID};
use object::read::elf::NoteIterator;
use softgpu_engine::CodeImage;
use softgpu_ir::{Code, Entry, Function, LiftError, Options};

use crate::cache::{Cache, Key};

/// A function with fewer nodes is lifted in a few milliseconds.
const LEAST_KEPT_NODES: usize = 2000;

/// All that the lifter reads of an image. Only variables follow the code.
pub fn constant_part(code: &CodeImage) -> (&str, &[u8]) {
    (&code.processor, &code.bytes[..code.text.last().map_or(0, |text| text.end)])
}

/// Lifts the functions of one code object.
pub struct Lifter {
    cache: Option<Cache>,
    /// Of the code object's constant part.
    digest: OnceLock<Key>,
}

pub struct Lifted {
    pub function: Function,
    pub is_from_cache: bool,
}

impl Lifter {
    pub fn new(cache: Option<Cache>) -> Self {
        Self { cache, digest: OnceLock::new() }
    }

    /// `code` is any copy of the code object.
    pub fn lift(&self, code: &CodeImage, entry: Entry, options: Options) -> Result<Lifted, LiftError> {
        // Another build of the lifter may give another function, or write it down otherwise.
        let place = self.cache.as_ref().zip(BUILD_ID.as_ref()).map(|(cache, build)| {
            let digest = self.digest.get_or_init(|| Key::of(&constant_part(code)));
            // A linker may put descriptors after the code.
            let descriptor = match entry {
                Entry::Kernel { descriptor } => {
                    code.bytes.get(descriptor as usize..).and_then(<[u8]>::first_chunk::<64>)
                }
                Entry::Resume { .. } => None,
            };
            (cache, Key::of(&(build, digest, descriptor, entry, options)))
        });
        let kept = place.and_then(|(cache, key)| rmp_serde::from_slice(&cache.get(key)?).ok());
        if let Some(function) = kept {
            return Ok(Lifted { function, is_from_cache: true });
        }
        let function =
            softgpu_ir::lift(Code { bytes: &code.bytes, processor: &code.processor }, entry, options)?;
        if let Some((cache, key)) = place
            && function.nodes.len() >= LEAST_KEPT_NODES
            && let Ok(bytes) = rmp_serde::to_vec(&function)
        {
            // The function is good whether or not it can be kept.
            let _ = cache.put(key, &bytes);
        }
        Ok(Lifted { function, is_from_cache: false })
    }
}

/// The linker's digest of the library that holds this code, if it has left one.
static BUILD_ID: LazyLock<Option<Vec<u8>>> = LazyLock::new(|| {
    let mut found = None::<Vec<u8>>;
    // SAFETY: the callback is given the variable that it expects.
    unsafe { libc::dl_iterate_phdr(Some(look_for_build_id), (&raw mut found).cast()) };
    found
});

unsafe extern "C" fn look_for_build_id(
    object: *mut libc::dl_phdr_info,
    _: usize,
    found: *mut c_void,
) -> c_int {
    // SAFETY: the dynamic loader describes an object that stays loaded during this call.
    let object = unsafe { &*object };
    // SAFETY: so many headers lie there.
    let segments = unsafe { std::slice::from_raw_parts(object.dlpi_phdr, object.dlpi_phnum.into()) };
    let start = |segment: &libc::Elf64_Phdr| object.dlpi_addr.wrapping_add(segment.p_vaddr);
    let own_address = look_for_build_id as *const () as u64;
    if !segments.iter().any(|segment| own_address.wrapping_sub(start(segment)) < segment.p_memsz) {
        return 0;
    }
    for segment in segments.iter().filter(|segment| segment.p_type == libc::PT_NOTE) {
        // SAFETY: this library's notes are mapped, and never written.
        let bytes =
            unsafe { std::slice::from_raw_parts(start(segment) as *const u8, segment.p_memsz as usize) };
        let notes = NoteIterator::<FileHeader64<LittleEndian>>::new(LittleEndian, segment.p_align, bytes);
        for note in notes.into_iter().flatten().map_while(Result::ok) {
            if note.name() == ELF_NOTE_GNU && note.n_type(LittleEndian) == NT_GNU_BUILD_ID {
                // SAFETY: `BUILD_ID` passes a variable of this type.
                unsafe { *found.cast::<Option<Vec<u8>>>() = Some(note.desc().to_vec()) };
            }
        }
    }
    1
}
