use crate::hsa_status_t;

/// The soname that [`Api::open`](crate::Api::open) asks the dynamic loader for.
pub const LIBRARY: &str = "libhsa-runtime64.so.1";

/// What a function answers when the loaded runtime is too old to have it. No runtime uses this value.
pub const STATUS_FUNCTION_MISSING: hsa_status_t = 0xffff;

/// The library is absent, cannot be loaded, or is no HSA runtime.
#[derive(Debug)]
pub struct OpenError(pub(crate) libloading::Error);

impl std::fmt::Display for OpenError {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "cannot load the HSA runtime: {}", self.0)
    }
}

impl std::error::Error for OpenError {}

/// Declares the table. `optional` functions all return a status.
macro_rules! api {
    (
        required { $($required:ident($($argument:ident: $type:ty),*) $(-> $result:ty)?;)* }
        optional { $($optional:ident($($optional_argument:ident: $optional_type:ty),*);)* }
    ) => {
        /// The runtime's functions. The library stays loaded for the life of the process.
        pub struct Api {
            $(pub $required: unsafe extern "C" fn($($argument: $type),*) $(-> $result)?,)*
            $(pub $optional: unsafe extern "C" fn($($optional_argument: $optional_type),*) -> hsa_status_t,)*
        }

        impl Api {
            /// Loads whichever HSA runtime the dynamic loader finds. Does not call `hsa_init`.
            pub fn open() -> Result<Self, $crate::OpenError> {
                Self::open_path($crate::LIBRARY)
            }

            pub fn open_path(path: impl AsRef<std::ffi::OsStr>) -> Result<Self, $crate::OpenError> {
                // SAFETY: an HSA runtime's initialisers have no preconditions, each type is its header's
                // prototype, and the library is never unloaded.
                unsafe {
                    let library = libloading::Library::new(path).map_err($crate::OpenError)?;
                    let library = std::mem::ManuallyDrop::new(library);
                    Ok(Self {
                        $($required: *library
                            .get(concat!(stringify!($required), "\0").as_bytes())
                            .map_err($crate::OpenError)?,)*
                        $($optional: {
                            unsafe extern "C" fn missing($(_: $optional_type),*) -> hsa_status_t {
                                $crate::STATUS_FUNCTION_MISSING
                            }
                            match library.get(concat!(stringify!($optional), "\0").as_bytes()) {
                                Ok(function) => *function,
                                Err(_) => missing,
                            }
                        },)*
                    })
                }
            }
        }
    };
}
pub(crate) use api;
