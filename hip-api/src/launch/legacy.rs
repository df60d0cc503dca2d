//! The launches of old compilers, which configure, pass each argument, and then start.

use std::cell::RefCell;
use std::mem::{self, ManuallyDrop};

use rocclr::{Arguments, Launch};

use super::configuration::{Configuration, pop, push};
use super::geometry;
use crate::module::kernel_named;
use crate::prelude::*;

const MAX_ARGUMENT_BYTES: usize = 1 << 20;

thread_local! {
    /// A stub passes its arguments and launches with no other launch between. The launch takes the buffer, so the
    /// cell needs no destructor, and still works in the program's static ones.
    static ARGUMENTS: RefCell<ManuallyDrop<Vec<u8>>> = const { RefCell::new(ManuallyDrop::new(Vec::new())) };
}

#[entry]
pub fn hipConfigureCall(blocks: dim3, block: dim3, shared_bytes: usize, stream: StreamHandle) -> Result<()> {
    push(Configuration { blocks, block, shared_bytes, stream })
}

#[entry]
pub fn hipSetupArgument(value: In<u8>, size: usize, offset: usize) -> Result<()> {
    let end =
        offset.checked_add(size).filter(|&end| end <= MAX_ARGUMENT_BYTES).ok_or(hipErrorInvalidValue)?;
    // SAFETY: `size` is that of the value.
    let value = unsafe { value.list(size) }?;
    ARGUMENTS.with_borrow_mut(|bytes| {
        let bytes: &mut Vec<u8> = bytes;
        bytes.resize(bytes.len().max(end), 0);
        bytes[offset..end].copy_from_slice(value);
    });
    Ok(())
}

#[entry]
pub fn hipLaunchByPtr(hip: &Hip, stub: Address) -> Result<()> {
    let bytes: Vec<u8> = ARGUMENTS.with_borrow_mut(|bytes| mem::take(&mut **bytes));
    let Configuration { blocks, block, shared_bytes, stream } = pop()?;
    let stream = hip.launch_stream(stream)?;
    let kernel = kernel_named(stub)
        .resolve(stream.device())
        .recode(hipErrorNotFound, hipErrorInvalidDeviceFunction)?;
    let is_given = |&(offset, size): &(u32, u32)| (offset + size) as usize <= bytes.len();
    ensure(kernel.explicit_arguments().iter().all(is_given), hipErrorInvalidValue)?;
    // SAFETY: the bytes cover every argument.
    let arguments = unsafe { Arguments::packed(bytes.as_ptr()) };
    hip.launch(stream, &Launch::new(kernel_named(stub), geometry(blocks, block, shared_bytes)?, arguments))
}
