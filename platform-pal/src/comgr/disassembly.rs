//! Machine code as text.

use std::ffi::{CStr, c_char, c_void};
use std::ptr;

use super::{Comgr, Result, c_string, check};

/// Instructions start at multiples of this.
const WORD: u64 = 4;

/// What comgr's callbacks read from and write to.
struct Listing<'a> {
    code: &'a [u8],
    instructions: Vec<String>,
}

impl Comgr {
    /// Each instruction of `code`, in the assembler's syntax. A word that is no instruction is left out.
    pub fn disassemble(&self, isa_name: &str, code: &[u8]) -> Result<Vec<String>> {
        let name = c_string(isa_name.as_ref())?;
        let mut info = Default::default();
        // SAFETY: the name is a C string, and `info` is writable.
        unsafe {
            call!(self, amd_comgr_create_disassembly_info(name.as_ptr(), read, print, ignore, &mut info))
        }?;

        let mut listing = Listing { code, instructions: Vec::new() };
        let mut offset = 0;
        while offset < code.len() as u64 {
            let user = ptr::from_mut(&mut listing).cast();
            let mut size = 0;
            // SAFETY: `info` is alive, `size` is writable, and `user` is the listing that the callbacks expect.
            let outcome =
                unsafe { call!(self, amd_comgr_disassemble_instruction(info, offset, user, &mut size)) };
            offset += if outcome.is_ok() { size.max(WORD) } else { WORD };
        }
        // SAFETY: we are the handle's only owner.
        unsafe { call!(self, amd_comgr_destroy_disassembly_info(info)) }?;
        Ok(listing.instructions)
    }
}

/// # Safety
/// `to` has room for `size` bytes, and `user` is a [`Listing`].
unsafe extern "C" fn read(from: u64, to: *mut c_char, size: u64, user: *mut c_void) -> u64 {
    // SAFETY: the caller's promise.
    let listing = unsafe { &*user.cast::<Listing>() };
    let rest = listing.code.get(from as usize..).unwrap_or_default();
    let count = rest.len().min(size as usize);
    // SAFETY: both sides have `count` bytes, and comgr's buffer is not part of the code.
    unsafe { ptr::copy_nonoverlapping(rest.as_ptr(), to.cast(), count) };
    count as u64
}

/// # Safety
/// `text` is a C string, and `user` is a [`Listing`] that nothing else borrows.
unsafe extern "C" fn print(text: *const c_char, user: *mut c_void) {
    // SAFETY: the caller's promise.
    let listing = unsafe { &mut *user.cast::<Listing>() };
    // SAFETY: the caller's promise.
    let text = unsafe { CStr::from_ptr(text) };
    listing.instructions.push(text.to_string_lossy().trim().to_owned());
}

/// comgr requires a callback for the addresses that an instruction names.
extern "C" fn ignore(_address: u64, _user: *mut c_void) {}
