//! Turns `hiprtcCompileProgram`'s options into clang's.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use code_object::Target;
use rocclr::compiler::{Product, SourceFile};
use rocclr::settings;

use crate::builtins::{Builtins, HEADER_NAME};
use crate::device;

pub(crate) struct Options {
    pub target: Target,
    pub product: Product,
    pub for_clang: Vec<OsString>,
    pub builtin_header: Option<SourceFile<'static>>,
}

impl Options {
    /// An error is a line for the log.
    pub fn new(generation: u32, given: &[OsString]) -> Result<Self, String> {
        let appended = from_environment("HIPRTC_COMPILE_OPTIONS_APPEND");
        let (mut target, mut product, mut wants_header) = (None, Product::Executable, true);
        let mut passed_on = Vec::new();
        // Options that were read from a file may still carry its line ends.
        for option in appended.iter().chain(given).map(|option| option.as_bytes().trim_ascii()) {
            let architecture = option
                .strip_prefix(b"--offload-arch=")
                .or_else(|| option.strip_prefix(b"--gpu-architecture="));
            match (option, architecture) {
                (_, Some(name)) => {
                    let named =
                        String::from_utf8_lossy(name).parse::<Target>().map_err(|bad| bad.to_string())?;
                    let first = target.get_or_insert_with(|| named.clone());
                    if *first != named {
                        return Err(format!(
                            "a program has one target, but the options name {first} and {named}"
                        ));
                    }
                }
                (b"" | b"-hip-pch", _) => {}
                (b"--hiprtc-no-builtin-header", _) => wants_header = false,
                _ => {
                    if option == b"-fgpu-rdc" {
                        product = Product::Bitcode;
                    }
                    passed_on.push(OsStr::from_bytes(option).to_owned());
                }
            }
        }
        let target = match target {
            Some(target) => target,
            None => {
                device::current_target().map_err(|cause| format!("{cause}; name one with --offload-arch="))?
            }
        };

        let builtins = Builtins::get(generation);
        let mut for_clang =
            defaults(generation, builtins.map_or([generation, 0, 0], |builtins| builtins.version));
        if wants_header {
            builtins?;
            for_clang.extend(["-D__HIPCC_RTC__", "-nogpuinc", "-include", HEADER_NAME].map(OsString::from));
        }
        for_clang.append(&mut passed_on);
        let builtin_header =
            builtins.ok().map(|builtins| SourceFile { name: HEADER_NAME.as_ref(), text: builtins.header });
        Ok(Self { target, product, for_clang, builtin_header })
    }
}

/// The words of a variable that holds options.
pub(crate) fn from_environment(variable: &str) -> Vec<OsString> {
    let text = env::var_os(variable).unwrap_or_default();
    let words = text.as_bytes().split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
    words.map(|word| OsStr::from_bytes(word).to_owned()).collect()
}

/// They come first, so the caller's options override them.
fn defaults(generation: u32, [major, minor, patch]: [u32; 3]) -> Vec<OsString> {
    // HIP 7 leaves the standard to clang.
    let standard = if generation < 7 { "-std=c++14" } else { "" };
    let mut options = format!(
        "-O3 {standard} -Wno-gnu-line-marker -Wno-missing-prototypes --hip-version={major}.{minor}.{patch} \
         -DHIP_VERSION_MAJOR={major} -DHIP_VERSION_MINOR={minor} -DHIP_VERSION_PATCH={patch}"
    );
    if settings::switch("GPU_ENABLE_WGP_MODE") == Some(false) {
        options += " -mcumode";
    }
    options.split_whitespace().map(OsString::from).collect()
}
