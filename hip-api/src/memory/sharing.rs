//! Memory, pools and events that other processes or APIs also have.

use std::fmt::Debug;
use std::fs::File;
use std::io::Write;
use std::os::fd::IntoRawFd;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use rocclr::memory::{Access, Allocation, MemoryKind, MemoryPool, MemoryTicket, duplicate, memory_file};
use rocclr::stream::{EventTicket, SharedEvent};
use rocclr::{Device, Error};

use super::{Pool, PoolHandle};
use crate::event::{Event, EventHandle};
use crate::handle::{Handle, object};
use crate::prelude::*;

const _: () = assert!(size_of::<MemoryTicket>() == size_of::<hipIpcMemHandle_t>());
const _: () = assert!(size_of::<MemoryTicket>() == size_of::<hipMemPoolPtrExportData>());
const _: () = assert!(size_of::<SharedEventHandle>() == size_of::<hipIpcEventHandle_t>());

/// Our own copy of a descriptor that the program passed.
pub(super) fn open_descriptor(number: Address) -> Result<File> {
    let file = duplicate(c_int::try_from(number).or(Err(hipErrorInvalidValue))?);
    Ok(file.map_err(|error| Error::invalid(error).about(format_args!("descriptor {number}")))?)
}

/// As in CUDA, the handle names the whole allocation, wherever in it `address` is.
#[entry]
pub fn hipIpcGetMemHandle(hip: &Hip, out: Out<MemoryTicket>, address: Address) -> Result<()> {
    out.required()?;
    out.set(hip.allocation(address)?.export()?)
}

#[entry]
pub fn hipIpcOpenMemHandle(hip: &Hip, out: Out<Address>, ticket: MemoryTicket, flags: c_uint) -> Result<()> {
    ensure(
        !out.is_null() && flags == hipIpcMemLazyEnablePeerAccess && !ticket.is_blank(),
        hipErrorInvalidValue,
    )?;
    ensure(!ticket.is_own(), hipErrorInvalidContext)?;
    out.set(hip.current_device().attach(&ticket).recode(hipErrorInvalidValue, hipErrorInvalidDevicePointer)?)
}

#[entry]
pub fn hipIpcCloseMemHandle(hip: &Hip, address: Address) -> Result<()> {
    let allocation = hip.allocation(address)?;
    ensure(allocation.kind == MemoryKind::Imported, hipErrorInvalidValue)?;
    Ok(allocation.free()?)
}

/// What `hipIpcEventHandle_t` holds.
#[repr(C)]
pub struct SharedEventHandle {
    ticket: EventTicket,
    unused: [u8; 52],
}

#[entry]
pub fn hipIpcGetEventHandle(out: Out<SharedEventHandle>, event: EventHandle) -> Result<()> {
    ensure(!out.is_null() && !event.is_null(), hipErrorInvalidValue)?;
    let mut event = event.lock()?;
    ensure(event.flags & hipEventInterprocess != 0, hipErrorInvalidConfiguration)?;
    let shared = match &event.shared {
        Some(shared) => shared.clone(),
        None => SharedEvent::new(event.recorded.as_ref().map(|mark| mark.point))?,
    };
    out.set(SharedEventHandle { ticket: event.shared.insert(shared).ticket(), unused: [0; 52] })
}

#[entry]
pub fn hipIpcOpenEventHandle(hip: &Hip, out: Out<EventHandle>, handle: SharedEventHandle) -> Result<()> {
    out.required()?;
    let shared = SharedEvent::open(&handle.ticket)?;
    ensure(!handle.ticket.is_own(), hipErrorInvalidContext)?;
    let event = Event::new(hip.current_device(), hipEventInterprocess | hipEventDisableTiming);
    out.set(Handle::new(Event { shared: Some(shared), ..event })?)
}

/// The file of an exported pool is this line, and then one for the owner and for each GPU with access.
const POOL_FORMAT: &str = "clr-rs pool 1\n";

/// Names the GPU by its place, since its ordinal may differ in another process.
fn pool_line(device: &Device, role: impl Debug) -> String {
    let rocclr::PciAddress { domain, bus, device, function } = device.info.pci;
    format!("{domain:04x}:{bus:02x}:{device:02x}.{function:x} {role:?}\n")
}

fn describe_pool(hip: &Hip, pool: &MemoryPool) -> String {
    let grants = hip.devices.iter().map(|state| pool_line(state.device, pool.access(state.device)));
    [POOL_FORMAT.into(), pool_line(pool.device(), "owner")].into_iter().chain(grants).collect()
}

fn described_pool(hip: &Hip, description: &str) -> Result<Arc<MemoryPool>> {
    let devices = || hip.devices.iter().map(|state| state.device);
    let owner = devices()
        .find(|device| description.starts_with(&(POOL_FORMAT.to_owned() + &pool_line(device, "owner"))));
    let pool = MemoryPool::new(
        owner.ok_or_else(|| Error::invalid("the descriptor names no pool on a visible GPU"))?,
        0,
    );
    for (device, access) in devices().flat_map(|device| [(device, Access::Read), (device, Access::ReadWrite)])
    {
        if description.contains(&pool_line(device, access)) {
            pool.grant(device, access)?;
        }
    }
    Ok(pool)
}

#[entry]
pub fn hipMemPoolExportToShareableHandle(
    hip: &Hip,
    out: Out<c_int>,
    pool: PoolHandle,
    handle_type: hipMemAllocationHandleType,
    flags: c_uint,
) -> Result<()> {
    let pool = pool.lock()?;
    let offered = handle_type == hipMemHandleTypePosixFileDescriptor && pool.handle_types & handle_type != 0;
    ensure(!out.is_null() && flags == 0 && offered, hipErrorInvalidValue)?;
    let write = |mut file: File| file.write_all(describe_pool(hip, &pool.memory).as_bytes()).map(|()| file);
    let file = memory_file(c"clr-rs pool")
        .and_then(write)
        .map_err(|error| Error::new(rocclr::ErrorKind::OutOfMemory, error))?;
    out.set(file.into_raw_fd())
}

#[entry]
pub fn hipMemPoolImportFromShareableHandle(
    hip: &Hip,
    out: Out<PoolHandle>,
    descriptor: Address,
    handle_types: hipMemAllocationHandleType,
    flags: c_uint,
) -> Result<()> {
    let is_descriptor = descriptor != 0 && handle_types == hipMemHandleTypePosixFileDescriptor;
    ensure(!out.is_null() && flags == 0 && is_descriptor, hipErrorInvalidValue)?;
    let mut description = [0; 4096];
    let length = open_descriptor(descriptor)?.read_at(&mut description, 0).map_err(Error::invalid)?;
    let memory = described_pool(hip, &String::from_utf8_lossy(&description[..length]))?;
    out.set(Handle::new(Pool { memory, handle_types, imported: true })?)
}

#[entry]
pub fn hipMemPoolExportPointer(hip: &Hip, out: Out<MemoryTicket>, address: Address) -> Result<()> {
    out.required()?;
    out.set(hip.allocation(address)?.export()?)
}

#[entry]
pub fn hipMemPoolImportPointer(out: Out<Address>, pool: PoolHandle, data: In<MemoryTicket>) -> Result<()> {
    out.required()?;
    let device = pool.lock()?.memory.device();
    out.set(device.attach(&data.read()?)?)
}

/// It holds one opening of the memory, and each buffer mapped from it holds another.
pub struct External {
    pub(crate) memory: Arc<Allocation>,
}

object!(External, ExternalMemory, hipErrorInvalidValue);
pub type ExternalHandle = Handle<External>;

/// As in AMD's runtime, the descriptor stays open.
#[entry]
pub fn hipImportExternalMemory(
    hip: &Hip,
    out: Out<ExternalHandle>,
    source: In<hipExternalMemoryHandleDesc>,
) -> Result<()> {
    let source = source.get()?;
    let known = source.type_ == hipExternalMemoryHandleTypeOpaqueFd
        && source.flags & !hipExternalMemoryDedicated == 0;
    ensure(!out.is_null() && known && source.size != 0, hipErrorInvalidValue)?;
    // SAFETY: the type says which member is set.
    let file = open_descriptor(unsafe { source.handle.fd } as Address)?;
    out.set(Handle::new(External { memory: hip.current_device().import_file(&file, source.size as usize)? })?)
}

#[entry]
pub fn hipExternalMemoryGetMappedBuffer(
    out: Out<Address>,
    external: ExternalHandle,
    buffer: In<hipExternalMemoryBufferDesc>,
) -> Result<()> {
    let (&hipExternalMemoryBufferDesc { offset, size, flags, .. }, external) =
        (buffer.get()?, external.lock()?);
    let fits = offset.saturating_add(size.max(1)) <= external.memory.size as u64;
    ensure(!out.is_null() && flags == 0 && fits && external.memory.reopen(), hipErrorInvalidValue)?;
    out.set(external.memory.address + offset as usize)
}

#[entry]
pub fn hipDestroyExternalMemory(external: ExternalHandle) -> Result<()> {
    Ok(external.remove()?.memory.free()?)
}
