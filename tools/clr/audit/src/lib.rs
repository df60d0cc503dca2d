//! The `LD_AUDIT` module of `clr run`.
//!
//! `LD_LIBRARY_PATH` loses to a program's `DT_RPATH` and to `dlopen` with a full path. Preloading would put
//! every soname of HIP into every child process, all with the same symbols. An auditor sees each request
//! first, and redirects just those for ROCm's runtime to the directories in `CLR_LIBRARY_PATH`.

use std::collections::BTreeMap;
use std::env;
use std::ffi::{CStr, CString, OsStr, OsString, c_char, c_uint};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;
use std::sync::OnceLock;

const LIBRARIES: [&str; 6] = [
    "libamdhip64.so",
    "libhiprtc.so",
    "libamdocl64.so",
    "libhsa-runtime64.so",
    "libsoftgpu-",
    "libclr-roctx.so",
];

/// What `clr run --runtime amd` lists as the only OpenCL driver where AMD's is not installed.
const MISSING_DRIVER: &str = "libclr-missing-amdocl64.so";

/// Marks the name as the program gave it, before any search path is applied.
const LA_SER_ORIG: c_uint = 1;

/// Our libraries' full paths, by file name.
static REPLACEMENTS: OnceLock<BTreeMap<OsString, CString>> = OnceLock::new();

/// Runs before the program does, so the environment is still as `clr run` set it.
#[unsafe(no_mangle)]
pub extern "C" fn la_version(_newest: c_uint) -> c_uint {
    REPLACEMENTS.get_or_init(|| {
        let path = env::var_os("CLR_LIBRARY_PATH").unwrap_or_default();
        let files = env::split_paths(&path).flat_map(std::fs::read_dir).flatten().flatten();
        let mut replacements = BTreeMap::new();
        for file in files {
            let name = file.file_name();
            if LIBRARIES.iter().any(|stem| name.as_bytes().starts_with(stem.as_bytes()))
                && let Ok(path) = CString::new(file.path().into_os_string().into_vec())
            {
                replacements.insert(name, path);
            }
        }
        replacements
    });
    1
}

/// # Safety
/// `name` is a C string, as the loader guarantees.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn la_objsearch(
    name: *const c_char,
    _cookie: *mut usize,
    stage: c_uint,
) -> *const c_char {
    if stage != LA_SER_ORIG {
        return name;
    }
    // SAFETY: the caller's promise.
    let requested = Path::new(OsStr::from_bytes(unsafe { CStr::from_ptr(name) }.to_bytes()));
    if requested == Path::new(MISSING_DRIVER) {
        eprintln!(
            "clr: --runtime amd: AMD's OpenCL driver is not installed (Debian's package is rocm-opencl-icd)"
        );
        std::process::exit(1);
    }
    replacement(requested).map_or(name, CStr::as_ptr)
}

/// `libamdhip64.so.6.4.60403` is served by our `libamdhip64.so.6`, but `.so.8` never by `.so`.
fn replacement(requested: &Path) -> Option<&'static CStr> {
    let name = requested.file_name()?.to_str()?;
    let replacements = REPLACEMENTS.get()?;
    // A name with no version is served by the newest. The file of that name will not do: a wheel holds no
    // symbolic links, so there it is a script that only the linker can read.
    if name.ends_with(".so") {
        let newest = replacements.iter().rfind(|(ours, _)| ours.as_bytes().starts_with(name.as_bytes()));
        return newest.map(|(_, path)| path.as_c_str());
    }
    let soname = name.match_indices('.').nth(2).map_or(name, |(end, _)| &name[..end]);
    replacements.get(OsStr::new(soname)).map(CString::as_c_str)
}
