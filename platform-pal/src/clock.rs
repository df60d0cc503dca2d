//! The time and the thread that a trace records with each event.

/// In nanoseconds, and the same in every process.
pub fn since_boot() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is writable.
    unsafe { libc::clock_gettime(libc::CLOCK_BOOTTIME, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// The kernel's number for this thread.
pub fn thread_id() -> u32 {
    // SAFETY: the call has no precondition. glibc has a function for it only from 2.30 on.
    unsafe { libc::syscall(libc::SYS_gettid) as u32 }
}
