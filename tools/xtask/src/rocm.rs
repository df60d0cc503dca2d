//! Finds hipcc and ROCm's libraries: installed on the host, or else in a sysroot.

use std::env;
use std::ffi::OsStr;
use std::path::{self, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::process::{Run, step};
use crate::sysroot::{self, Sysroot};
use crate::toolchain::Toolchain;
use crate::workspace;

pub enum Rocm {
    /// The directories of hipcc and of its clang.
    Installed([PathBuf; 2]),
    Sysroot(Sysroot),
}

impl Rocm {
    /// Sets up whatever is missing.
    pub fn get() -> Result<Self> {
        Self::with_tools(Toolchain::from_environment()?, &[])
    }

    /// `tools` are packages, each with a program that an installed ROCm's machine must have to be used.
    pub fn with_tools(toolchain: Toolchain, tools: &[(&str, &str)]) -> Result<Self> {
        if env::var_os("CLR_SYSROOT").is_none()
            && let Some(directories) = installed(toolchain)
        {
            let path: Vec<_> = directories.iter().cloned().chain(search_path()).collect();
            match tools
                .iter()
                .find(|(_, program)| !path.iter().any(|directory| directory.join(program).is_file()))
            {
                Some((_, program)) => {
                    step(format!("ROCm is installed, but {program} is not: using a sysroot"))
                }
                None => return Ok(Self::Installed(directories)),
            }
        }
        Self::sysroot(toolchain, &tools.iter().map(|(package, _)| *package).collect::<Vec<_>>())
    }

    /// The sysroot, even where ROCm is installed, with `extra` packages.
    pub fn sysroot(toolchain: Toolchain, extra: &[&str]) -> Result<Self> {
        let directory = match env::var_os("CLR_SYSROOT") {
            Some(directory) => path::absolute(directory)?,
            None => workspace::cache()?.join("sysroot"),
        };
        let mut packages = [sysroot::PACKAGES, sysroot::packages_of(toolchain), extra].concat();
        if toolchain == Toolchain::Any {
            packages.extend(sysroot::GRAPHICS_PACKAGES.iter().map(|(package, _)| package));
        }
        Sysroot::with_packages(&directory, toolchain, &packages).map(Self::Sysroot)
    }

    /// Prepares to run `program` where hipcc, LLVM's tools and ROCm's libraries are.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Result<Command> {
        match self {
            Self::Sysroot(sysroot) => sysroot.command(program),
            Self::Installed(directories) => {
                let mut command = Command::new(program);
                command.env("PATH", env::join_paths(directories.iter().cloned().chain(search_path()))?);
                Ok(command)
            }
        }
    }
}

fn search_path() -> Vec<PathBuf> {
    env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect()
}

fn installed(toolchain: Toolchain) -> Option<[PathBuf; 2]> {
    let configured = env::var_os("ROCM_PATH").map(|root| PathBuf::from(root).join("bin"));
    let candidates = configured.into_iter().chain(search_path()).chain(["/opt/rocm/bin".into()]);
    candidates.filter(|directory| directory.join("hipcc").is_file()).find_map(|directory| {
        let hipconfig = |question| Command::new(directory.join("hipconfig")).arg(question).read().ok();
        if parse_version(&hipconfig("--version")?)? < toolchain.oldest_version() {
            return None;
        }
        let clang = hipconfig("--hipclangpath")?.trim().into();
        Some([directory, clang])
    })
}

fn parse_version(text: &str) -> Option<(u32, u32)> {
    let mut numbers = text.trim().split('.').map(|number| number.parse().ok());
    Some((numbers.next()??, numbers.next()??))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_compare_as_numbers() {
        assert!(parse_version("6.10.43484-123eb5128\n").unwrap() > (6, 2));
        assert!(parse_version("5.7.31921-0").unwrap() < (6, 2));
        assert_eq!(parse_version("no HIP here"), None);
    }
}
