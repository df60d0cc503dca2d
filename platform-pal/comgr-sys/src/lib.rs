//! The part of comgr's C interface that clr-rs uses.
//!
//! comgr 3 renumbered the actions and languages, and a number from the wrong version silently runs another
//! action. So those two are enums here, and have a number only together with a major version.

#![allow(non_camel_case_types)]

use std::ffi::{OsStr, c_char, c_uint, c_void};
use std::mem::ManuallyDrop;

pub use libloading::Error as OpenError;

/// The sonames that this crate understands, best first.
pub const LIBRARIES: [&str; 2] = ["libamd_comgr.so.3", "libamd_comgr.so.2"];

pub type amd_comgr_status_t = c_uint;
pub const AMD_COMGR_STATUS_SUCCESS: amd_comgr_status_t = 0;
pub const AMD_COMGR_STATUS_ERROR: amd_comgr_status_t = 1;
pub const AMD_COMGR_STATUS_ERROR_INVALID_ARGUMENT: amd_comgr_status_t = 2;
pub const AMD_COMGR_STATUS_ERROR_OUT_OF_RESOURCES: amd_comgr_status_t = 3;

macro_rules! handles {
    ($($name:ident)*) => {$(
        #[repr(C)]
        #[derive(Clone, Copy, Debug, Default)]
        pub struct $name {
            pub handle: u64,
        }
    )*};
}

handles!(amd_comgr_data_t amd_comgr_data_set_t amd_comgr_action_info_t amd_comgr_disassembly_info_t);

/// Rows are the Rust name, the C name, and the numbers in comgr 2 and comgr 3.
macro_rules! constants {
    ($($enumeration:ident { $($name:ident $c_name:ident $in_2:expr, $in_3:expr;)* })*) => {$(
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum $enumeration {
            $($name,)*
        }

        impl $enumeration {
            pub const ALL: &[(Self, &str)] = &[$((Self::$name, stringify!($c_name)),)*];

            /// `None` if that version of comgr lacks it.
            pub fn number(self, major_version: usize) -> Option<c_uint> {
                match (self, major_version) {
                    $((Self::$name, 2) => $in_2.into(), (Self::$name, 3) => $in_3.into(),)*
                    _ => None,
                }
            }
        }
    )*};
}

constants! {
    DataKind {
        Source AMD_COMGR_DATA_KIND_SOURCE 1, 1;
        Include AMD_COMGR_DATA_KIND_INCLUDE 2, 2;
        Log AMD_COMGR_DATA_KIND_LOG 5, 5;
        Bitcode AMD_COMGR_DATA_KIND_BC 6, 6;
        Relocatable AMD_COMGR_DATA_KIND_RELOCATABLE 7, 7;
        Executable AMD_COMGR_DATA_KIND_EXECUTABLE 8, 8;
        ArchiveOfBundles AMD_COMGR_DATA_KIND_AR_BUNDLE 0x13, 0x13;
        SpirV AMD_COMGR_DATA_KIND_SPIRV None, 0x15;
    }
    Language {
        OpenCl12 AMD_COMGR_LANGUAGE_OPENCL_1_2 1, 1;
        OpenCl20 AMD_COMGR_LANGUAGE_OPENCL_2_0 2, 2;
        Hip AMD_COMGR_LANGUAGE_HIP 4, 3;
    }
    ActionKind {
        Preprocess AMD_COMGR_ACTION_SOURCE_TO_PREPROCESSOR 0, 0;
        AddPrecompiledHeaders AMD_COMGR_ACTION_ADD_PRECOMPILED_HEADERS 1, 1;
        LinkBitcode AMD_COMGR_ACTION_LINK_BC_TO_BC 4, 3;
        GenerateCode AMD_COMGR_ACTION_CODEGEN_BC_TO_RELOCATABLE 6, 4;
        LinkExecutable AMD_COMGR_ACTION_LINK_RELOCATABLE_TO_EXECUTABLE 9, 7;
        CompileToBitcode AMD_COMGR_ACTION_COMPILE_SOURCE_WITH_DEVICE_LIBS_TO_BC 15, 12;
        CompileToRelocatable AMD_COMGR_ACTION_COMPILE_SOURCE_TO_RELOCATABLE 16, 13;
        TranslateSpirV AMD_COMGR_ACTION_TRANSLATE_SPIRV_TO_BC None, 0x13;
    }
}

macro_rules! api {
    ($($name:ident($($argument:ident: $type:ty),*);)*) => {
        /// comgr's functions. The library stays loaded for the life of the process.
        pub struct Api {
            pub amd_comgr_get_version: unsafe extern "C" fn(major: *mut usize, minor: *mut usize),
            /// From comgr 2.9.
            pub amd_comgr_action_info_set_device_lib_linking:
                Option<unsafe extern "C" fn(info: amd_comgr_action_info_t, link: bool) -> amd_comgr_status_t>,
            $(pub $name: unsafe extern "C" fn($($argument: $type),*) -> amd_comgr_status_t,)*
        }

        impl Api {
            pub fn open(path: impl AsRef<OsStr>) -> Result<Self, OpenError> {
                // SAFETY: comgr's initialisers have no preconditions, each type is its header's prototype, and
                // the library is never unloaded.
                unsafe {
                    let library = ManuallyDrop::new(libloading::Library::new(path)?);
                    let optional = library.get(b"amd_comgr_action_info_set_device_lib_linking");
                    Ok(Self {
                        amd_comgr_get_version: *library.get(b"amd_comgr_get_version")?,
                        amd_comgr_action_info_set_device_lib_linking: optional.ok().map(|function| *function),
                        $($name: *library.get(stringify!($name).as_bytes())?,)*
                    })
                }
            }
        }
    };
}

api! {
    amd_comgr_get_isa_count(count: *mut usize);
    amd_comgr_get_isa_name(index: usize, name: *mut *const c_char);

    amd_comgr_create_data(kind: c_uint, data: *mut amd_comgr_data_t);
    amd_comgr_release_data(data: amd_comgr_data_t);
    amd_comgr_set_data(data: amd_comgr_data_t, size: usize, bytes: *const c_char);
    amd_comgr_set_data_name(data: amd_comgr_data_t, name: *const c_char);
    amd_comgr_get_data(data: amd_comgr_data_t, size: *mut usize, bytes: *mut c_char);
    amd_comgr_populate_name_expression_map(data: amd_comgr_data_t, count: *mut usize);
    amd_comgr_map_name_expression_to_symbol_name(
        data: amd_comgr_data_t, size: *mut usize, expression: *const c_char, symbol: *mut c_char);

    amd_comgr_create_data_set(set: *mut amd_comgr_data_set_t);
    amd_comgr_destroy_data_set(set: amd_comgr_data_set_t);
    amd_comgr_data_set_add(set: amd_comgr_data_set_t, data: amd_comgr_data_t);
    amd_comgr_action_data_count(set: amd_comgr_data_set_t, kind: c_uint, count: *mut usize);
    amd_comgr_action_data_get_data(
        set: amd_comgr_data_set_t, kind: c_uint, index: usize, data: *mut amd_comgr_data_t);

    amd_comgr_create_action_info(info: *mut amd_comgr_action_info_t);
    amd_comgr_destroy_action_info(info: amd_comgr_action_info_t);
    amd_comgr_action_info_set_isa_name(info: amd_comgr_action_info_t, name: *const c_char);
    amd_comgr_action_info_set_language(info: amd_comgr_action_info_t, language: c_uint);
    amd_comgr_action_info_set_option_list(
        info: amd_comgr_action_info_t, options: *const *const c_char, count: usize);
    amd_comgr_action_info_set_logging(info: amd_comgr_action_info_t, logging: bool);
    amd_comgr_do_action(
        kind: c_uint, info: amd_comgr_action_info_t, input: amd_comgr_data_set_t, output: amd_comgr_data_set_t);

    amd_comgr_create_disassembly_info(
        isa_name: *const c_char,
        read_memory: unsafe extern "C" fn(from: u64, to: *mut c_char, size: u64, user: *mut c_void) -> u64,
        print_instruction: unsafe extern "C" fn(text: *const c_char, user: *mut c_void),
        print_address: unsafe extern "C" fn(address: u64, user: *mut c_void),
        info: *mut amd_comgr_disassembly_info_t);
    amd_comgr_destroy_disassembly_info(info: amd_comgr_disassembly_info_t);
    amd_comgr_disassemble_instruction(
        info: amd_comgr_disassembly_info_t, address: u64, user: *mut c_void, size: *mut u64);
}
