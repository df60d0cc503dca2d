//! `cargo install` copies programs and nothing else, so a `clr` built that way carries its libraries inside.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

fn main() {
    println!("cargo::rerun-if-env-changed=CLR_EMBED");
    let output = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let archive = output.join("libraries.tar");
    // Cargo leaves this file in the checkouts that it makes for `--git`.
    if env::var("CLR_EMBED").map_or(root.join(".cargo-ok").exists(), |value| value == "1") {
        println!("cargo::rerun-if-changed={}", root.display());
        let target = output.join("target");
        let mut cargo = Command::new(env::var_os("CARGO").expect("cargo sets CARGO"));
        run(cargo
            .args(["xtask", "dist"])
            .current_dir(root)
            .env("CARGO_TARGET_DIR", &target)
            .env("CLR_EMBED", "0"));
        run(Command::new("tar")
            .arg("-cf")
            .arg(&archive)
            .args(["--exclude=./bin", "."])
            .current_dir(target.join("dist")));
    } else {
        fs::write(&archive, []).expect("OUT_DIR is writable");
    }
    let mut hasher = DefaultHasher::new();
    fs::read(archive).expect("the archive was just written").hash(&mut hasher);
    println!("cargo::rustc-env=LIBRARIES_HASH={:016x}", hasher.finish());
}

fn run(command: &mut Command) {
    let status = command.stdout(std::io::stderr()).status();
    assert!(status.as_ref().is_ok_and(|status| status.success()), "{command:?}: {status:?}");
}
