//! Telling the commonest kinds of a program's own memory by their address, with no lock and no system call.

use std::cell::Cell;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::LazyLock;
use std::{fs, ptr};

/// True only of addresses that no driver can have mapped: those in the `brk` heap, and in the calling thread's stack.
#[inline]
pub fn is_heap_or_stack(address: usize) -> bool {
    static HEAP_START: LazyLock<usize> = LazyLock::new(|| heap_start().unwrap_or(usize::MAX));
    thread_local! {
        static STACK: Cell<Option<(usize, usize)>> = const { Cell::new(None) };
    }
    // SAFETY: an increment of 0 only reads the break.
    if address >= *HEAP_START && (address as isize) < unsafe { libc::sbrk(0) } as isize {
        return true;
    }
    let (start, end) = STACK.get().unwrap_or_else(|| {
        let stack = thread_stack().unwrap_or_default();
        STACK.set(Some((stack.start, stack.end)));
        (stack.start, stack.end)
    });
    // Only the part in use counts, since the main thread's stack has yet to map the rest. A coroutine is elsewhere.
    let here = ptr::from_ref(&address) as usize;
    start <= here && (here..end).contains(&address)
}

/// `start_brk`, the 47th field of `stat`. The second is a name in brackets, which may hold spaces.
fn heap_start() -> Option<usize> {
    let stat = fs::read("/proc/self/stat").ok()?;
    let stat = String::from_utf8_lossy(&stat);
    stat.rsplit_once(')')?.1.split_whitespace().nth(47 - 3)?.parse().ok().filter(|&start| start != 0)
}

fn thread_stack() -> Option<Range<usize>> {
    let mut attributes = MaybeUninit::uninit();
    let mut start = ptr::null_mut();
    let mut size = 0;
    // SAFETY: the attributes are used only once they are initialised, and the outputs are writable.
    unsafe {
        if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) != 0 {
            return None;
        }
        libc::pthread_attr_getstack(attributes.as_ptr(), &mut start, &mut size);
        libc::pthread_attr_destroy(attributes.as_mut_ptr());
    }
    Some(start as usize..start as usize + size)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pages::Pages;

    #[test]
    fn the_stack_and_the_heap_are_told_from_a_mapping() {
        let local = std::hint::black_box(0u8);
        // Not inlined, so that its frame is below ours, as the runtime's is below the program's.
        let from_a_frame_below: fn(usize) -> bool = std::hint::black_box(is_heap_or_stack);
        assert!(from_a_frame_below(ptr::from_ref(&local) as usize));
        assert!(is_heap_or_stack(heap_start().unwrap()));
        assert!(!is_heap_or_stack(Pages::new(1).unwrap().address()));
    }
}
