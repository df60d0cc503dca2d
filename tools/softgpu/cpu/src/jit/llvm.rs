//! Finds libLLVM at run time and turns LLVM assembly into an object file.
//!
//! The library is loaded into a link-map namespace of its own, because comgr may have loaded the same file and
//! resets its global options. That namespace has its own C library, whose thread state is set up only for the
//! loading thread, so an [`Llvm`] never leaves that thread.

use std::ffi::{CStr, CString, OsStr, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::path::PathBuf;
use std::ptr;

use crate::mapping::PAGE;

/// 15 is the first with opaque pointers by default.
const VERSIONS: std::ops::RangeInclusive<u32> = 15..=30;
const TRIPLE: &CStr = c"x86_64-unknown-linux-gnu";
/// Our own passes have done the large-scale work. Passes that hoist would move slow paths into fast ones.
/// Since version 18, instcombine aborts unless told not to check that it has converged; older ones refuse the option.
const PASSES: [&CStr; 2] = [
    c"function(mem2reg,early-cse,instcombine<no-verify-fixpoint>,simplifycfg,adce)",
    c"function(mem2reg,early-cse,instcombine,simplifycfg,adce)",
];

type Handle = *mut c_void;

macro_rules! api {
    ($($name:ident($($parameter:ty),*) $(-> $result:ty)?;)*) => {
        #[allow(non_snake_case)]
        struct Api {
            $($name: unsafe extern "C-unwind" fn($($parameter),*) $(-> $result)?,)*
        }

        impl Api {
            /// # Safety
            /// `library` must be a handle of libLLVM.
            unsafe fn resolve(library: Handle) -> Result<Self, String> {
                Ok(Self {$(
                    // SAFETY: the signature is that of LLVM's C API, which is stable across these versions.
                    $name: unsafe {
                        let symbol = libc::dlsym(library, concat!(stringify!($name), "\0").as_ptr().cast());
                        std::mem::transmute::<Handle, Option<unsafe extern "C-unwind" fn($($parameter),*) $(-> $result)?>>(symbol)
                    }
                    .ok_or(concat!("libLLVM lacks ", stringify!($name)))?,
                )*})
            }
        }
    };
}

api! {
    LLVMInstallFatalErrorHandler(unsafe extern "C-unwind" fn(*const c_char));
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
    LLVMInitializeX86AsmParser();
    LLVMGetTargetFromTriple(*const c_char, *mut Handle, *mut *mut c_char) -> c_int;
    LLVMCreateTargetMachine(Handle, *const c_char, *const c_char, *const c_char, c_int, c_int, c_int) -> Handle;
    LLVMContextCreate() -> Handle;
    LLVMContextDispose(Handle);
    LLVMCreateMemoryBufferWithMemoryRangeCopy(*const u8, usize, *const c_char) -> Handle;
    LLVMParseIRInContext(Handle, Handle, *mut Handle, *mut *mut c_char) -> c_int;
    LLVMVerifyModule(Handle, c_int, *mut *mut c_char) -> c_int;
    LLVMCreatePassBuilderOptions() -> Handle;
    LLVMRunPasses(Handle, *const c_char, Handle, Handle) -> Handle;
    LLVMConsumeError(Handle);
    LLVMTargetMachineEmitToMemoryBuffer(Handle, Handle, c_int, *mut *mut c_char, *mut Handle) -> c_int;
    LLVMGetBufferStart(Handle) -> *const u8;
    LLVMGetBufferSize(Handle) -> usize;
    LLVMDisposeMemoryBuffer(Handle);
    LLVMDisposeMessage(*mut c_char);
}

pub struct Llvm {
    api: Api,
    machine: Handle,
    pass_options: Handle,
}

fn library_names() -> impl Iterator<Item = String> {
    let versioned = VERSIONS.rev().flat_map(|major| {
        [format!("libLLVM.so.{major}.1"), format!("libLLVM-{major}.so.1"), format!("libLLVM-{major}.so")]
    });
    versioned.chain(["libLLVM.so".into()])
}

fn open_isolated(name: &str) -> Option<Handle> {
    let name = CString::new(name).ok()?;
    // SAFETY: the name is a C string. The library is never closed.
    let library = unsafe { libc::dlmopen(libc::LM_ID_NEWLM, name.as_ptr(), libc::RTLD_LAZY) };
    (!library.is_null()).then_some(library)
}

fn open() -> Result<Handle, String> {
    match std::env::var("SOFTGPU_LLVM") {
        Ok(path) => open_isolated(&path).ok_or(format!("cannot load {path}, which SOFTGPU_LLVM names")),
        Err(_) => library_names().find_map(|name| open_isolated(&name)).ok_or(format!(
            "found no libLLVM {} or later: install one, or name it in SOFTGPU_LLVM",
            VERSIONS.start()
        )),
    }
}

/// The libLLVM that the JIT would use, which this loads.
pub fn llvm_path() -> Result<PathBuf, String> {
    let library = open()?;
    // SAFETY: zero is a valid `Dl_info`, and `dladdr` leaves a C string in it when it succeeds.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        match libc::dladdr(Api::resolve(library)?.LLVMContextCreate as *const c_void, &mut info) {
            0 => Err("libLLVM has no path".into()),
            _ => Ok(OsStr::from_bytes(CStr::from_ptr(info.dli_fname).to_bytes()).into()),
        }
    }
}

/// Keeps the process's exit from destroying LLVM's globals under a compilation that it does not wait for.
///
/// # Safety
/// `library` must be a handle from `dlmopen` that is never closed.
unsafe fn cancel_destructors(library: Handle) {
    /// The public part of glibc's `link_map`. Each dynamic entry is a tag and a value.
    #[repr(C)]
    struct LinkMap {
        base: usize,
        name: *const c_char,
        dynamic: *mut [u64; 2],
    }

    let mut map: *const LinkMap = ptr::null();
    // SAFETY: `dlinfo` gives the library's own map, whose dynamic section ends with a null tag. The loader
    // reads the size of the destructors' array only at exit.
    unsafe {
        if libc::dlinfo(library, libc::RTLD_DI_LINKMAP, (&raw mut map).cast()) != 0 {
            return;
        }
        let entries = (0..).map(|index| (*map).dynamic.add(index)).take_while(|&entry| (*entry)[0] != 0);
        for entry in entries.filter(|&entry| (*entry)[0] == u64::from(object::elf::DT_FINI_ARRAYSZ)) {
            let size = &raw mut (*entry)[1];
            if libc::mprotect(
                size.map_addr(|address| address / PAGE * PAGE).cast(),
                PAGE,
                libc::PROT_READ | libc::PROT_WRITE,
            ) == 0
            {
                size.write(0);
            }
        }
    }
}

/// LLVM would abort the process if this returned.
unsafe extern "C-unwind" fn give_up(reason: *const c_char) {
    // SAFETY: LLVM passes a C string.
    resume_unwind(Box::new(format!("LLVM: {}", unsafe { CStr::from_ptr(reason) }.to_string_lossy())));
}

impl Llvm {
    pub fn load() -> Result<Self, String> {
        let library = open()?;
        // SAFETY: the handle is open.
        unsafe { cancel_destructors(library) };
        // SAFETY: the calls follow LLVM's C API, and every out-parameter is writable.
        unsafe {
            let api = Api::resolve(library)?;
            (api.LLVMInstallFatalErrorHandler)(give_up);
            (api.LLVMInitializeX86TargetInfo)();
            (api.LLVMInitializeX86Target)();
            (api.LLVMInitializeX86TargetMC)();
            (api.LLVMInitializeX86AsmPrinter)();
            (api.LLVMInitializeX86AsmParser)();
            let mut target = ptr::null_mut();
            api.check(|message| (api.LLVMGetTargetFromTriple)(TRIPLE.as_ptr(), &mut target, message))?;
            // Each function names its own features.
            let cpu = c"x86-64".as_ptr();
            let features = c"".as_ptr();
            let default_level = 2;
            let position_independent = 2;
            let small_model = 3;
            let machine = (api.LLVMCreateTargetMachine)(
                target,
                TRIPLE.as_ptr(),
                cpu,
                features,
                default_level,
                position_independent,
                small_model,
            );
            let pass_options = (api.LLVMCreatePassBuilderOptions)();
            Ok(Self { api, machine, pass_options })
        }
    }

    pub fn compile(&self, assembly: &str) -> Result<Vec<u8>, String> {
        // SAFETY: the context outlives everything made in it, and takes the module with it. After a fatal error
        // it is in no state to be disposed of.
        let compiled = catch_unwind(AssertUnwindSafe(|| unsafe {
            let context = (self.api.LLVMContextCreate)();
            let object = self.compile_in(context, assembly);
            (self.api.LLVMContextDispose)(context);
            object
        }));
        compiled.unwrap_or_else(|reason| {
            Err(reason.downcast().map_or_else(|_| "LLVM failed".into(), |reason| *reason))
        })
    }

    unsafe fn compile_in(&self, context: Handle, assembly: &str) -> Result<Vec<u8>, String> {
        let api = &self.api;
        let return_status = 2;
        let object_file = 1;
        let mut module = ptr::null_mut();
        let mut buffer = ptr::null_mut();
        // SAFETY: the calls follow LLVM's C API. The parser takes the text's buffer.
        unsafe {
            let text = (api.LLVMCreateMemoryBufferWithMemoryRangeCopy)(
                assembly.as_ptr(),
                assembly.len(),
                c"".as_ptr(),
            );
            api.check(|message| (api.LLVMParseIRInContext)(context, text, &mut module, message))?;
            // LLVM aborts the process on a module that is not valid.
            api.check(|message| (api.LLVMVerifyModule)(module, return_status, message))?;
            for passes in PASSES {
                let error = (api.LLVMRunPasses)(module, passes.as_ptr(), self.machine, self.pass_options);
                if error.is_null() {
                    break;
                }
                (api.LLVMConsumeError)(error);
            }
            api.check(|message| {
                (api.LLVMTargetMachineEmitToMemoryBuffer)(
                    self.machine,
                    module,
                    object_file,
                    message,
                    &mut buffer,
                )
            })?;
            let object =
                std::slice::from_raw_parts((api.LLVMGetBufferStart)(buffer), (api.LLVMGetBufferSize)(buffer))
                    .to_vec();
            (api.LLVMDisposeMemoryBuffer)(buffer);
            Ok(object)
        }
    }
}

impl Api {
    /// Makes a call that returns non-zero, and leaves a message, when it fails.
    fn check(&self, call: impl FnOnce(*mut *mut c_char) -> c_int) -> Result<(), String> {
        let mut message = ptr::null_mut();
        let failed = call(&mut message) != 0;
        let mut text = String::new();
        if !message.is_null() {
            // SAFETY: LLVM left a C string that is ours to dispose of.
            unsafe {
                text = CStr::from_ptr(message).to_string_lossy().into_owned();
                (self.LLVMDisposeMessage)(message);
            }
        }
        if failed { Err(format!("LLVM: {}", text.trim_end())) } else { Ok(()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_module_that_llvm_cannot_compile_is_an_error_and_the_next_one_compiles() {
        let llvm = Llvm::load().unwrap();
        assert!(llvm.compile("define nonsense").unwrap_err().contains("expected"));
        let for_another_target = "declare i32 @llvm.amdgcn.workitem.id.x()
            define i32 @wave() { %id = call i32 @llvm.amdgcn.workitem.id.x() ret i32 %id }";
        assert!(llvm.compile(for_another_target).unwrap_err().contains("Cannot select"));
        assert!(llvm.compile("define void @wave() { ret void }").unwrap().starts_with(b"\x7fELF"));
    }
}
