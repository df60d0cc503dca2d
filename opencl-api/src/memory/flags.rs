//! The rules for `cl_mem_flags`.

use crate::prelude::*;

pub const KERNEL_ACCESS: cl_mem_flags = CL_MEM_READ_WRITE | CL_MEM_WRITE_ONLY | CL_MEM_READ_ONLY;
const HOST_ACCESS: cl_mem_flags = CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_NO_ACCESS;
const HOST_MEMORY: cl_mem_flags = CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR;
/// AMD's hint for memory that the CPU writes directly. Programs pass it once they see AMD's platform.
const PERSISTENT_AMD: cl_mem_flags = 1 << 6;

/// Returns the flags that an object reports.
pub fn check(flags: cl_mem_flags) -> Result<cl_mem_flags> {
    let hints = PERSISTENT_AMD | CL_MEM_KERNEL_READ_AND_WRITE;
    let is_known = flags & !(KERNEL_ACCESS | HOST_ACCESS | HOST_MEMORY | hints) == 0;
    let is_consistent = (flags & KERNEL_ACCESS).count_ones() <= 1
        && (flags & HOST_ACCESS).count_ones() <= 1
        && (flags & CL_MEM_USE_HOST_PTR == 0 || flags & HOST_MEMORY == CL_MEM_USE_HOST_PTR);
    ensure(is_known && is_consistent, CL_INVALID_VALUE)?;
    Ok(if flags == 0 { CL_MEM_READ_WRITE } else { flags })
}

pub fn check_host_pointer(flags: cl_mem_flags, pointer: usize) -> Result<()> {
    ensure((flags & (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR) == 0) == (pointer == 0), CL_INVALID_HOST_PTR)
}

/// The flags of a view, which may narrow its parent's access but not widen it.
pub fn inherit(flags: cl_mem_flags, parent: cl_mem_flags) -> Result<cl_mem_flags> {
    check(flags)?;
    ensure(flags & HOST_MEMORY == 0, CL_INVALID_VALUE)?;
    let narrowed = |group: u64, widest: u64, narrowest: u64| match (flags & group, parent & group) {
        (0, inherited) => Ok(inherited),
        (own, inherited) if own == inherited || own == narrowest || inherited & !widest == 0 => Ok(own),
        _ => Err(CL_INVALID_VALUE),
    };
    Ok(narrowed(KERNEL_ACCESS, CL_MEM_READ_WRITE, 0)?
        | narrowed(HOST_ACCESS, 0, CL_MEM_HOST_NO_ACCESS)?
        | parent & HOST_MEMORY)
}

pub fn check_host_reads(flags: cl_mem_flags) -> Result<()> {
    ensure(flags & (CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_NO_ACCESS) == 0, CL_INVALID_OPERATION)
}

pub fn check_host_writes(flags: cl_mem_flags) -> Result<()> {
    ensure(flags & (CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_NO_ACCESS) == 0, CL_INVALID_OPERATION)
}

pub fn check_map(flags: cl_map_flags) -> Result<()> {
    ensure(
        flags & !(CL_MAP_READ | CL_MAP_WRITE) == 0 || flags == CL_MAP_WRITE_INVALIDATE_REGION,
        CL_INVALID_VALUE,
    )
}

pub fn check_migration(flags: cl_mem_migration_flags) -> Result<()> {
    ensure(
        flags & !(CL_MIGRATE_MEM_OBJECT_HOST | CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED) == 0,
        CL_INVALID_VALUE,
    )
}
