//! A bad kernel comes back as a fault, and leaves the process and its signal handlers as they were.

use std::ffi::{c_int, c_void};
use std::os::unix::process::ExitStatusExt;
use std::ptr;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use softgpu_cpu::Executor;
use softgpu_cpu::standalone::{Gpu, Launch, Module};
use softgpu_engine::{Access, Fault, FaultKind, Observer, Probe};

use crate::{KERNELS, in_a_child, in_each_executor, launch, passes_in_a_child};

const UNMAPPED: *const u32 = 0x1000 as _;

fn copy(module: &Module, to: *const u32, from: *const u32) -> Result<(), Fault> {
    launch(module, "copy", &Launch::new(1, 64).pointer(to).pointer(from))
}

/// The first word of the instruction that a fault names.
fn instruction(module: &Module, fault: &Fault) -> u32 {
    let address = module.address(&fault.kernel).unwrap().wrapping_add_signed(fault.offset.unwrap());
    // SAFETY: the module is loaded, and the offset is at most its kernel's length.
    unsafe { (address as *const u32).read() }
}

#[test]
fn a_wild_address_names_its_instruction_and_the_next_kernel_runs() {
    // Bits 16 to 31 of global_load_b32 and global_store_b32.
    let load = 0xdc52;
    let store = 0xdc6a;
    in_each_executor(|_, module| {
        let mut to = [0u32; 64];
        let from = [9u32; 64];
        for (to, from, write, opcode) in
            [(to.as_ptr(), UNMAPPED, false, load), (UNMAPPED, from.as_ptr(), true, store)]
        {
            let fault = copy(module, to, from).unwrap_err();
            let FaultKind::Memory { address: 0x1000..0x1100, write: wrote } = fault.kind else {
                panic!("{fault}")
            };
            assert_eq!(
                (wrote, &fault.kernel[..], instruction(module, &fault) >> 16),
                (write, "copy", opcode)
            );
        }
        let not_canonical = (1usize << 60) as *const u32;
        let fault =
            launch(module, "copy", &Launch::new(5000, 64).pointer(not_canonical).pointer(not_canonical));
        assert!(matches!(fault.unwrap_err().kind, FaultKind::Memory { .. }));
        copy(module, to.as_mut_ptr(), from.as_ptr()).unwrap();
        assert_eq!(to, from);
    });
}

#[test]
fn a_trap_ends_the_dispatch_although_waves_wait_at_a_barrier() {
    in_each_executor(|_, module| {
        let mut out = 0u32;
        let fault = launch(module, "trap", &Launch::new(8, 128).pointer(&raw mut out)).unwrap_err();
        assert_eq!((fault.kind, instruction(module, &fault)), (FaultKind::Trap { id: 2 }, 0xbf90_0002));
        assert_eq!(fault.detail, "thread (40, 0, 0) of block (3, 0, 0)");
    });
}

#[test]
fn an_illegal_instruction_is_named() {
    in_each_executor(|_, module| {
        let fault = launch(module, "illegal", &Launch::new(1, 1)).unwrap_err();
        assert_eq!((fault.kind, instruction(module, &fault)), (FaultKind::IllegalInstruction, u32::MAX));
    });
}

#[test]
fn a_wild_call_and_a_stack_overflow_are_faults() {
    in_each_executor(|_, module| {
        let mut out = [0u32; 32];
        let mut call = |address: u64| {
            let call = Launch { dynamic_scratch: 64, ..Launch::new(1, 32) }.pointer(out.as_mut_ptr());
            launch(module, "call", &call.argument(&address.to_le_bytes())).unwrap_err().kind
        };
        assert_eq!(call(0x1000), FaultKind::Memory { address: 0x1000, write: false });
        assert!(matches!(
            call(module.address("fibonacci").unwrap()),
            FaultKind::ScratchOverrun { offset: 60.. }
        ));
    });
}

fn read_lds_from(index: u32, out: *const u32) -> Launch<'static> {
    Launch { dynamic_lds: 128, ..Launch::new(1, 32) }.pointer(out).argument(&index.to_le_bytes())
}

#[test]
fn reads_beyond_the_lds_give_zero() {
    in_each_executor(|_, module| {
        let mut out = [7u32; 32];
        launch(module, "read_lds", &read_lds_from(128, out.as_mut_ptr())).unwrap();
        assert_eq!(out, [0; 32]);
    });
}

#[test]
fn lds_comes_in_whole_blocks() {
    in_each_executor(|_, module| {
        let mut out = [0u32; 32];
        let one_word = Launch { dynamic_lds: 4, ..read_lds_from(0, out.as_mut_ptr()) };
        launch(module, "read_lds", &one_word).unwrap();
        assert_eq!(out, std::array::from_fn(|index| index as u32 + 1));
    });
}

/// Keeps the GPU's addresses from `UNMAPPED` on in a buffer.
struct Recorder(Mutex<(Vec<u32>, Seen)>);
type Seen = Vec<(u64, u64, Access)>;

impl Observer for Recorder {
    fn probe(&self) -> Box<dyn Probe + '_> {
        Box::new(self)
    }
}

impl Probe for &Recorder {
    fn access(&mut self, address: u64, size: u64, access: Access) -> Option<*mut u8> {
        let (memory, seen) = &mut *self.0.lock().unwrap();
        let offset = address - UNMAPPED as u64;
        seen.push((offset, size, access));
        (offset + size <= 4 * memory.len() as u64)
            .then(|| memory.as_mut_ptr().cast::<u8>().wrapping_add(offset as usize))
    }
}

#[test]
fn an_observer_sees_and_redirects_every_global_access() {
    let gpu = Gpu::new(Executor::Jit);
    let recorder = Recorder(Mutex::new(((0..104).collect(), Vec::new())));
    let module = gpu.load(&KERNELS).unwrap();
    let observed = |kernel, what| launch(&module, kernel, &Launch { observer: Some(&recorder), ..what });
    let copy =
        |items| observed("copy", Launch::new(1, items).pointer(UNMAPPED.wrapping_add(64)).pointer(UNMAPPED));
    copy(40).unwrap();
    let (memory, seen) = recorder.0.lock().unwrap().clone();
    assert_eq!(memory[64..], memory[..40]);
    assert_eq!(
        seen,
        [
            (0, 128, Access::Read),
            (256, 128, Access::Write),
            (128, 32, Access::Read),
            (384, 32, Access::Write)
        ]
    );
    assert!(matches!(copy(41).unwrap_err().kind, FaultKind::Memory { write: true, .. }));
    assert_eq!(
        observed("read_lds", read_lds_from(1, UNMAPPED)).unwrap_err().kind,
        FaultKind::LdsOverrun { offset: 128 }
    );
}

fn fault_in_a_kernel() {
    let gpu = Gpu::new(Executor::Interpreter);
    assert!(copy(&gpu.load(&KERNELS).unwrap(), UNMAPPED, UNMAPPED).is_err());
}

#[test]
fn a_handler_that_the_program_installs_later_gets_only_its_own_faults() {
    static HANDLED: AtomicU32 = AtomicU32::new(0);
    unsafe extern "C" fn unprotect(_: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
        HANDLED.fetch_add(1, SeqCst);
        // SAFETY: the test faults only on the first byte of its own page.
        unsafe { libc::mprotect((*info).si_addr(), 4096, libc::PROT_WRITE) };
    }
    passes_in_a_child(&[], || {
        for round in 1..20 {
            // SAFETY: the handler fits its flags, and makes the write to the new page succeed.
            unsafe {
                let sa_sigaction = unprotect as *const () as usize;
                let action =
                    libc::sigaction { sa_sigaction, sa_flags: libc::SA_SIGINFO, ..std::mem::zeroed() };
                fault_in_a_kernel();
                libc::sigaction(libc::SIGSEGV, &action, ptr::null_mut());
                fault_in_a_kernel();
                let page =
                    libc::mmap(ptr::null_mut(), 4096, 0, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, -1, 0);
                page.cast::<u8>().write_volatile(1);
            }
            assert_eq!(HANDLED.load(SeqCst), round);
        }
    });
}

#[test]
fn a_crash_of_the_program_itself_still_kills_it() {
    if let Some(child) = in_a_child(&[]) {
        return assert_eq!(child.status.signal(), Some(libc::SIGSEGV));
    }
    // SAFETY: nothing is mapped there, so the read ends this child, and it leaves no core file.
    unsafe {
        libc::prctl(libc::PR_SET_DUMPABLE, 0);
        libc::signal(libc::SIGSEGV, libc::SIG_DFL);
        fault_in_a_kernel();
        UNMAPPED.read_volatile();
    }
}
