//! Gives a `cdylib` a soname and versioned C symbols.
//!
//! rustc passes the linker a version script of its own, under which `#[no_mangle]` symbols silently stay
//! unversioned. So entry points are plain `extern "C"` functions, and a build script calls [`link`], which
//! writes a jump stub for each. The library includes the stubs with
//! `include!(concat!(env!("OUT_DIR"), "/exports.rs"));`.

use std::fmt::Write;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs, io};

/// One exported function.
#[derive(Clone, Debug)]
pub struct Export {
    pub symbol: String,
    /// `None` leaves the symbol unversioned.
    pub version: Option<String>,
    /// The function or the table, as the library's crate root names it.
    pub path: String,
    /// Where in that table the function's address is.
    pub offset: Option<usize>,
}

impl Export {
    pub fn new(symbol: &str, version: Option<&str>, path: &str) -> Self {
        Self { symbol: symbol.into(), version: version.map(Into::into), path: path.into(), offset: None }
    }

    /// An export that jumps through a slot of a static table, and leaves the slot's address in r11.
    pub fn through(symbol: &str, version: Option<&str>, table: &str, offset: usize) -> Self {
        Self { offset: Some(offset), ..Self::new(symbol, version, table) }
    }
}

/// Writes the stubs and the version script, and prints the link flags. Call it from a build script.
pub fn link(soname: Option<&str>, exports: &[Export]) -> io::Result<()> {
    let out = PathBuf::from(variable("OUT_DIR")?);
    fs::write(out.join("exports.rs"), stubs(exports))?;
    // One script cannot hold both named versions and unversioned symbols.
    let scripts = [
        ("versioned.map", version_script(exports)),
        ("unversioned.map", format!("{{\n{}}};\n", names(exports, None))),
    ];
    // The linker refuses an empty one.
    for (name, script) in scripts.iter().filter(|(_, script)| !script.is_empty()) {
        fs::write(out.join(name), script)?;
        println!("cargo::rustc-link-arg-cdylib=-Xlinker");
        println!("cargo::rustc-link-arg-cdylib=--version-script={}", out.join(name).display());
    }

    // GNU ld refuses named versions beside rustc's anonymous script; the toolchain's own lld takes both.
    let printed = Command::new(variable("RUSTC")?).args(["--print", "target-libdir"]).output()?;
    let library_directory = String::from_utf8_lossy(&printed.stdout);
    let flags = [
        format!("-B{}/../bin/gcc-ld", library_directory.trim_end()),
        "-fuse-ld=lld".into(),
        // Without nodelete, `dlclose` would unmap the code under the library's threads.
        "-Wl,-z,nodelete".into(),
    ];
    // `cargo fuzz` leaves its coverage hooks for the final program to define.
    let all_defined = env::var_os("CARGO_CFG_FUZZING").is_none().then(|| "-Wl,-z,defs".into());
    let soname = soname.map(|name| format!("-Wl,-soname,{name}"));
    for flag in flags.into_iter().chain(soname).chain(all_defined) {
        println!("cargo::rustc-link-arg-cdylib={flag}");
    }
    Ok(())
}

fn variable(name: &str) -> io::Result<String> {
    env::var(name).map_err(|error| io::Error::other(format!("{name}: {error}")))
}

fn stubs(exports: &[Export]) -> String {
    let mut text = String::new();
    for Export { symbol, path, offset, .. } in exports {
        let jump = match offset {
            None => "jmp {}".to_owned(),
            Some(offset) => format!("lea r11, [rip + {{}} + {offset}]; jmp [r11]"),
        };
        let stub = format!(
            ".pushsection .text.{symbol},\\\"ax\\\"\\n.globl {symbol}\\n.type {symbol},@function\\n.p2align 4\\n\
             {symbol}: {jump}\\n.size {symbol}, .-{symbol}\\n.popsection"
        );
        let _ = writeln!(text, "::core::arch::global_asm!(\"{stub}\", sym {path});");
    }
    text
}

fn version_script(exports: &[Export]) -> String {
    let mut script = String::new();
    let mut versions: Vec<_> = exports.iter().filter_map(|export| export.version.as_deref()).collect();
    versions.sort_unstable();
    versions.dedup();
    for version in versions {
        let _ = writeln!(script, "{version} {{\n{}}};", names(exports, Some(version)));
    }
    script
}

fn names(exports: &[Export], version: Option<&str>) -> String {
    let members = exports.iter().filter(|export| export.version.as_deref() == version);
    members.map(|export| format!("  {};\n", export.symbol)).collect()
}
