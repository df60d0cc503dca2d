//! comgr, the ROCm compiler as a library. Each action turns one set of named files into another.

use std::ffi::{CStr, CString, OsStr, OsString};
use std::marker::PhantomData;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use comgr_sys::{self as sys, Api};
pub use comgr_sys::{ActionKind, DataKind, Language};

use crate::library;

#[derive(Clone, Debug, thiserror::Error)]
pub enum ComgrError {
    #[error("cannot load comgr, the ROCm compiler library ({names}): {0}", names = sys::LIBRARIES.join(" or "))]
    Missing(String),
    #[error("comgr {major}.{minor} does not support {what}")]
    Unsupported { major: usize, minor: usize, what: String },
    #[error("the compiler does not know the target {target}; it knows {known}")]
    UnknownTarget { target: String, known: String },
    #[error("{0:?} holds a NUL byte")]
    NulByte(OsString),
    #[error("comgr failed with status {status} in {call}")]
    Call { call: &'static str, status: u32 },
    #[error("comgr produced no output of kind {0:?}")]
    NoOutput(DataKind),
}

type Result<T> = std::result::Result<T, ComgrError>;

/// comgr counts references without atomics, so files and the sets that share them stay on one thread.
type OneThread = PhantomData<*const ()>;

/// Calls a comgr function and checks its status.
macro_rules! call {
    ($comgr:expr, $function:ident($($argument:expr),*)) => {
        check(stringify!($function), ($comgr.api.$function)($($argument),*))
    };
}

// After the macro, which it uses.
mod disassembly;

fn check(call: &'static str, status: sys::amd_comgr_status_t) -> Result<()> {
    if status == sys::AMD_COMGR_STATUS_SUCCESS { Ok(()) } else { Err(ComgrError::Call { call, status }) }
}

fn c_string(text: &OsStr) -> Result<CString> {
    CString::new(text.as_bytes()).map_err(|_| ComgrError::NulByte(text.to_owned()))
}

/// The loaded library. It runs one action at a time, behind a lock of its own.
pub struct Comgr {
    api: Api,
    major: usize,
    minor: usize,
}

impl Comgr {
    /// The file that [`Comgr::get`] loads, if it is installed.
    pub fn path() -> Option<&'static Path> {
        static PATH: OnceLock<Option<PathBuf>> = OnceLock::new();
        let locate = || {
            library::locate(&sys::LIBRARIES).or_else(|| {
                // Only loading it shows a directory that is named in ld.so.conf alone.
                sys::LIBRARIES.iter().find_map(|soname| Api::open(soname).ok())?;
                library::locate_loaded(&sys::LIBRARIES)
            })
        };
        PATH.get_or_init(locate).as_deref()
    }

    pub fn get() -> Result<&'static Self> {
        static COMGR: OnceLock<Result<Comgr>> = OnceLock::new();
        COMGR.get_or_init(Self::load).as_ref().map_err(Clone::clone)
    }

    fn load() -> Result<Self> {
        let path = Self::path().unwrap_or(Path::new(sys::LIBRARIES[0]));
        let api = Api::open(path).map_err(|cause| ComgrError::Missing(cause.to_string()))?;
        let mut major = 0;
        let mut minor = 0;
        // SAFETY: both outputs are writable.
        unsafe { (api.amd_comgr_get_version)(&mut major, &mut minor) };
        Ok(Self { api, major, minor })
    }

    fn supported<T>(&self, what: impl std::fmt::Debug, value: Option<T>) -> Result<T> {
        value.ok_or_else(|| ComgrError::Unsupported {
            major: self.major,
            minor: self.minor,
            what: format!("{what:?}"),
        })
    }

    fn kind(&self, kind: DataKind) -> Result<u32> {
        self.supported(kind, kind.number(self.major))
    }

    /// The processors that it can compile for.
    pub fn processors(&self) -> Result<Vec<String>> {
        let mut count = 0;
        // SAFETY: the outputs are writable, each index is below the count, and the names are static.
        unsafe {
            call!(self, amd_comgr_get_isa_count(&mut count))?;
            let processor = |index| {
                let mut name = std::ptr::null();
                call!(self, amd_comgr_get_isa_name(index, &mut name))?;
                let name = CStr::from_ptr(name).to_string_lossy();
                Ok(name.rsplit("--").next().unwrap_or_default().to_owned())
            };
            (0..count).map(processor).collect()
        }
    }

    pub fn data_set(&'static self) -> Result<DataSet> {
        let mut raw = Default::default();
        // SAFETY: `raw` is writable.
        unsafe { call!(self, amd_comgr_create_data_set(&mut raw)) }?;
        Ok(DataSet { comgr: self, raw, _thread: PhantomData })
    }

    /// Settings for actions that target `isa_name`, such as `amdgcn-amd-amdhsa--gfx1100`.
    pub fn action(&'static self, isa_name: &str) -> Result<Action> {
        let name = c_string(isa_name.as_ref())?;
        let mut raw = Default::default();
        // SAFETY: `raw` is writable.
        unsafe { call!(self, amd_comgr_create_action_info(&mut raw)) }?;
        let action = Action { comgr: self, raw };
        // SAFETY: `action` keeps the handle alive.
        unsafe { call!(self, amd_comgr_action_info_set_logging(raw, true)) }?;
        // SAFETY: as above, and comgr copies the name.
        if unsafe { call!(self, amd_comgr_action_info_set_isa_name(raw, name.as_ptr())) }.is_err() {
            return Err(ComgrError::UnknownTarget {
                target: isa_name.to_owned(),
                known: self.processors()?.join(", "),
            });
        }
        Ok(action)
    }
}

pub struct Action {
    comgr: &'static Comgr,
    raw: sys::amd_comgr_action_info_t,
}

impl Action {
    pub fn language(self, language: Language) -> Result<Self> {
        let number = self.comgr.supported(language, language.number(self.comgr.major))?;
        // SAFETY: we own the handle.
        unsafe { call!(self.comgr, amd_comgr_action_info_set_language(self.raw, number)) }?;
        Ok(self)
    }

    /// Arguments for clang's driver, one word each.
    pub fn options(self, options: &[OsString]) -> Result<Self> {
        let options = options.iter().map(|option| c_string(option)).collect::<Result<Vec<_>>>()?;
        let pointers: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
        // SAFETY: we own the handle, and comgr copies the strings, which `options` keeps alive.
        unsafe {
            call!(
                self.comgr,
                amd_comgr_action_info_set_option_list(self.raw, pointers.as_ptr(), pointers.len())
            )
        }?;
        Ok(self)
    }

    /// Links ROCm's device libraries into bitcode that was compiled without them.
    pub fn with_device_libraries(self) -> Result<Self> {
        const NAME: &str = "amd_comgr_action_info_set_device_lib_linking";
        let set = self.comgr.supported(NAME, self.comgr.api.amd_comgr_action_info_set_device_lib_linking)?;
        // SAFETY: we own the handle.
        check(NAME, unsafe { set(self.raw, true) })?;
        Ok(self)
    }

    /// Adds the results to `output`. It receives a log even if the action fails.
    pub fn run(&self, kind: ActionKind, input: &DataSet, output: &mut DataSet) -> Result<()> {
        let number = self.comgr.supported(kind, kind.number(self.comgr.major))?;
        // SAFETY: the three handles are alive, and the two sets are distinct.
        unsafe { call!(self.comgr, amd_comgr_do_action(number, self.raw, input.raw, output.raw)) }
    }
}

impl Drop for Action {
    fn drop(&mut self) {
        // SAFETY: we are the handle's only owner.
        unsafe { (self.comgr.api.amd_comgr_destroy_action_info)(self.raw) };
    }
}

pub struct DataSet {
    comgr: &'static Comgr,
    raw: sys::amd_comgr_data_set_t,
    _thread: OneThread,
}

impl DataSet {
    /// comgr uses `name` as a path below its temporary directory, and does not check that it stays there.
    pub fn add(&mut self, kind: DataKind, name: &OsStr, bytes: &[u8]) -> Result<()> {
        let comgr = self.comgr;
        let kind = comgr.kind(kind)?;
        let name = c_string(name)?;
        // comgr refuses empty data.
        let bytes = if bytes.is_empty() { b"\n" } else { bytes };
        let mut raw = Default::default();
        // SAFETY: `raw` is writable, and `_owner` keeps it alive until the set has a reference of its own.
        // comgr copies the bytes and the name.
        unsafe {
            call!(comgr, amd_comgr_create_data(kind, &mut raw))?;
            let _owner = Data { comgr, raw, _thread: PhantomData };
            call!(comgr, amd_comgr_set_data(raw, bytes.len(), bytes.as_ptr().cast()))?;
            call!(comgr, amd_comgr_set_data_name(raw, name.as_ptr()))?;
            call!(comgr, amd_comgr_data_set_add(self.raw, raw))
        }
    }

    pub fn all(&self, kind: DataKind) -> Result<Vec<Data>> {
        let comgr = self.comgr;
        let kind = self.comgr.kind(kind)?;
        let mut count = 0;
        // SAFETY: we own the set, and `count` is writable.
        unsafe { call!(comgr, amd_comgr_action_data_count(self.raw, kind, &mut count)) }?;
        let member = |index| {
            let mut raw = Default::default();
            // SAFETY: as above. The call gives us a reference, which `Data` releases.
            unsafe { call!(comgr, amd_comgr_action_data_get_data(self.raw, kind, index, &mut raw)) }?;
            Ok(Data { comgr, raw, _thread: PhantomData })
        };
        (0..count).map(member).collect()
    }

    pub fn last(&self, kind: DataKind) -> Result<Data> {
        self.all(kind)?.pop().ok_or(ComgrError::NoOutput(kind))
    }
}

impl Drop for DataSet {
    fn drop(&mut self) {
        // SAFETY: we are the handle's only owner.
        unsafe { (self.comgr.api.amd_comgr_destroy_data_set)(self.raw) };
    }
}

/// One file.
pub struct Data {
    comgr: &'static Comgr,
    raw: sys::amd_comgr_data_t,
    _thread: OneThread,
}

impl Data {
    pub fn bytes(&self) -> Result<Vec<u8>> {
        // SAFETY: we hold a reference, and `read_sized` passes a null buffer or one of the size it passes.
        read_sized(|size, buffer| unsafe { call!(self.comgr, amd_comgr_get_data(self.raw, size, buffer)) })
    }

    /// The symbol of each expression that this bitcode or executable has a `__amdgcn_name_expr_` array for.
    pub fn symbols_of(&self, expressions: &[OsString]) -> Result<Vec<OsString>> {
        if expressions.is_empty() {
            return Ok(Vec::new());
        }
        // SAFETY: we hold a reference, and the count is writable.
        unsafe { call!(self.comgr, amd_comgr_populate_name_expression_map(self.raw, &mut 0)) }?;
        let symbol_of = |expression: &OsString| {
            let expression = c_string(expression)?;
            // SAFETY: as in `bytes`.
            let symbol = read_sized(|size, buffer| unsafe {
                call!(
                    self.comgr,
                    amd_comgr_map_name_expression_to_symbol_name(self.raw, size, expression.as_ptr(), buffer)
                )
            })?;
            Ok(OsStr::from_bytes(symbol.strip_suffix(b"\0").unwrap_or(&symbol)).to_owned())
        };
        expressions.iter().map(symbol_of).collect()
    }
}

impl Drop for Data {
    fn drop(&mut self) {
        // SAFETY: we hold one reference.
        unsafe { (self.comgr.api.amd_comgr_release_data)(self.raw) };
    }
}

/// Asks for the size with a null buffer, then for the contents.
fn read_sized(get: impl Fn(*mut usize, *mut std::ffi::c_char) -> Result<()>) -> Result<Vec<u8>> {
    let mut size = 0;
    get(&mut size, std::ptr::null_mut())?;
    let mut bytes = vec![0u8; size];
    if size != 0 {
        get(&mut size, bytes.as_mut_ptr().cast())?;
    }
    Ok(bytes)
}
