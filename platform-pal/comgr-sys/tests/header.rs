//! Holds the constants to the installed comgr's header, as the C compiler sees it.

use std::io::Write;
use std::process::{Command, Stdio};

use comgr_sys::*;

#[test]
fn constants_match_the_header_of_the_installed_version() {
    let api = LIBRARIES.iter().find_map(|soname| Api::open(soname).ok()).expect("comgr");
    let mut major = 0;
    let mut minor = 0;
    // SAFETY: both outputs are writable.
    unsafe { (api.amd_comgr_get_version)(&mut major, &mut minor) };

    let statuses = [
        ("AMD_COMGR_INTERFACE_VERSION_MAJOR", major as u32),
        ("AMD_COMGR_STATUS_SUCCESS", AMD_COMGR_STATUS_SUCCESS),
        ("AMD_COMGR_STATUS_ERROR", AMD_COMGR_STATUS_ERROR),
        ("AMD_COMGR_STATUS_ERROR_INVALID_ARGUMENT", AMD_COMGR_STATUS_ERROR_INVALID_ARGUMENT),
        ("AMD_COMGR_STATUS_ERROR_OUT_OF_RESOURCES", AMD_COMGR_STATUS_ERROR_OUT_OF_RESOURCES),
    ];
    let checks: String = (statuses.into_iter())
        .chain(DataKind::ALL.iter().filter_map(|&(kind, name)| Some((name, kind.number(major)?))))
        .chain(Language::ALL.iter().filter_map(|&(language, name)| Some((name, language.number(major)?))))
        .chain(ActionKind::ALL.iter().filter_map(|&(action, name)| Some((name, action.number(major)?))))
        .map(|(name, number)| format!("_Static_assert({name} == {number}, \"{name}\");\n"))
        .collect();
    assert!(checks.lines().count() > 20);

    let arguments = ["-fsyntax-only", "-include", "amd_comgr/amd_comgr.h", "-xc", "-"];
    let mut compiler =
        Command::new("cc").args(arguments).stdin(Stdio::piped()).spawn().expect("a C compiler");
    compiler.stdin.take().unwrap().write_all(checks.as_bytes()).unwrap();
    assert!(compiler.wait().unwrap().success(), "the constants differ from the header");
}

#[test]
fn another_library_is_refused_by_the_function_it_lacks() {
    assert!(Api::open("libm.so.6").err().unwrap().to_string().contains("amd_comgr_get_version"));
}
