//! Turns OpenCL's build options into clang's.

use std::env;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use rocclr::compiler::code_generation_options;

use super::amd_options;
use crate::device::{DEFAULT_GROUP_LIMIT, Device, HARDWARE_GROUP_LIMIT, group_limit};

/// Those that a link accepts too. They only permit, so a link may leave the code as it was compiled.
const MATH: [&str; 5] = [
    "-cl-denorms-are-zero",
    "-cl-no-signed-zeros",
    "-cl-unsafe-math-optimizations",
    "-cl-finite-math-only",
    "-cl-fast-relaxed-math",
];
const ROUND_CORRECTLY: &str = "-cl-fp32-correctly-rounded-divide-sqrt";
const PASSED_ON: [&str; 7] = [
    "-cl-single-precision-constant",
    ROUND_CORRECTLY,
    "-cl-opt-disable",
    "-cl-mad-enable",
    "-cl-uniform-work-group-size",
    "-w",
    "-g",
];
/// They allow what gains nothing here, or ask for what every build does.
const NEEDLESS: [&str; 3] = ["-cl-no-subgroup-ifp", "-cl-strict-aliasing", "-cl-kernel-arg-info"];
const STANDARDS: [&str; 7] = ["CL1.0", "CL1.1", "CL1.2", "CL2.0", "CL3.0", "CLC++", "CLC++2021"];

const BUILD_VARIABLES: [&str; 2] = ["AMD_OCL_BUILD_OPTIONS", "AMD_OCL_BUILD_OPTIONS_APPEND"];
const LINK_VARIABLES: [&str; 2] = ["AMD_OCL_LINK_OPTIONS", "AMD_OCL_LINK_OPTIONS_APPEND"];

/// An error is a line for the build log.
type Parsed<T> = Result<T, String>;

/// Splits at white space outside double quotes. A backslash keeps a quote or a space that follows it.
fn split(text: &[u8]) -> Parsed<Vec<Vec<u8>>> {
    let mut words = Vec::new();
    // `None` between words, since `""` is a word too.
    let mut word: Option<Vec<u8>> = None;
    let mut quoted = false;
    let mut bytes = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text).iter().copied().peekable();
    while let Some(byte) = bytes.next() {
        if byte.is_ascii_whitespace() && !quoted {
            words.extend(word.take());
            continue;
        }
        let word = word.get_or_insert_default();
        match byte {
            b'\\' => word.push(bytes.next_if(|next| b"\" ".contains(next)).unwrap_or(byte)),
            b'"' => quoted = !quoted,
            _ => word.push(byte),
        }
    }
    words.extend(word);
    if quoted { Err("error: the options end inside quotes\n".into()) } else { Ok(words) }
}

/// The program's words and then those of the variables, since of two options that disagree the later counts.
fn split_with(text: &[u8], variables: [&str; 2]) -> Parsed<Vec<Vec<u8>>> {
    let mut words = split(text)?;
    for value in variables.into_iter().filter_map(env::var_os) {
        words.extend(split(value.as_encoded_bytes())?);
    }
    Ok(words)
}

fn unknown(option: &str) -> String {
    format!("error: unknown option '{option}'\n")
}

#[derive(Default)]
pub struct CompileOptions {
    words: Vec<OsString>,
    standard: String,
}

impl CompileOptions {
    pub fn parse(text: &[u8]) -> Parsed<Self> {
        let mut options = Self::default();
        let mut words = split_with(text, BUILD_VARIABLES)?.into_iter();
        while let Some(word) = words.next() {
            let option = String::from_utf8_lossy(&word).into_owned();
            if let Some(for_clang) = amd_options::translate(&option) {
                options.words.extend(for_clang.into_iter().map(OsString::from));
                continue;
            }
            let starts_with = |starts: &[&str]| starts.iter().any(|start| option.starts_with(start));
            let word = OsString::from_vec(word);
            let mut value = || words.next().ok_or_else(|| format!("error: {option} needs a value\n"));
            match option.as_str() {
                "-D" | "-U" | "-I" | "-mllvm" | "-Xclang" => {
                    options.words.extend([word, OsString::from_vec(value()?)])
                }
                // AMD's runtime, too, goes by `-cl-std` alone.
                "-x" => match &*String::from_utf8_lossy(&value()?) {
                    "clc" | "clc++" | "spir" => {}
                    language => return Err(unknown(&format!("-x {language}"))),
                },
                "-o" => _ = value()?,
                "-create-library" | "-enable-link-options" => {}
                plain if NEEDLESS.contains(&plain) => {}
                _ if starts_with(&["-D", "-U", "-I", "-O", "-W", "-m", "-Rpass"]) => options.words.push(word),
                plain if PASSED_ON.contains(&plain) || MATH.contains(&plain) => options.words.push(word),
                _ => {
                    let standard = option.strip_prefix("-cl-std=").map(str::to_ascii_uppercase);
                    options.standard = standard
                        .filter(|name| STANDARDS.contains(&name.as_str()))
                        .ok_or_else(|| unknown(&option))?;
                }
            }
        }
        Ok(options)
    }

    pub fn rounds_correctly(&self) -> bool {
        self.words.iter().any(|word| word == ROUND_CORRECTLY)
    }

    /// For a program that is past the front end.
    pub fn for_code_generation(&self) -> Vec<OsString> {
        code_generation_options(&self.words)
    }

    /// The device's options, and then the program's.
    pub fn for_device(&self, device: &Device) -> Vec<OsString> {
        let standard = if self.standard.is_empty() { "CL1.2" } else { &self.standard };
        let mut words = vec![format!("-cl-std={standard}")];
        words.extend(["-O3", "-cl-kernel-arg-info", "-D__OPENCL_VERSION__=300"].map(String::from));
        words.extend(device.has_images().then(|| "-D__IMAGE_SUPPORT__=1".into()));
        if !standard.starts_with("CL1") {
            words.push(format!("-DCL_DEVICE_MAX_GLOBAL_VARIABLE_SIZE={}", device.max_allocation()));
        }
        if group_limit() > DEFAULT_GROUP_LIMIT {
            // Clang has no option for this. The bound must also admit any size that a kernel requires.
            let attribute =
                format!("__attribute__((amdgpu_flat_work_group_size(1, {HARDWARE_GROUP_LIMIT})))");
            words.extend([format!("-D__kernel=__kernel {attribute}"), "-Dkernel=__kernel".into()]);
        }
        // Clang assumes these of every AMD GPU.
        let mut switches = String::from(
            "-cl-ext=-cl_khr_mipmap_image,-cl_khr_mipmap_image_writes,-cl_khr_3d_image_writes,\
             -__opencl_c_3d_image_writes,-__opencl_c_images",
        );
        switches
            .extend(device.language_extensions().chain(device.features()).map(|name| format!(",+{name}")));
        words.extend(["-Xclang".into(), switches]);
        if matches!(standard, "CL3.0" | "CLC++2021") {
            // Some features are not the compiler's to switch, and only its headers look for them.
            words.extend(device.features().map(|name| format!("-D{name}=1")));
        }
        words.into_iter().map(OsString::from).chain(self.words.iter().cloned()).collect()
    }
}

#[derive(Debug, PartialEq)]
pub struct LinkOptions {
    pub is_library: bool,
    pub for_code_generation: Vec<OsString>,
}

impl LinkOptions {
    pub fn parse(text: &[u8]) -> Parsed<Self> {
        let words = split_with(text, LINK_VARIABLES)?;
        let is_library = words.iter().any(|word| word == b"-create-library");
        let mut for_clang = Vec::new();
        for word in &words {
            match &*String::from_utf8_lossy(word) {
                "-enable-link-options" if !is_library => {
                    return Err("error: -enable-link-options needs -create-library\n".into());
                }
                "-create-library" | "-enable-link-options" | "-cl-uniform-work-group-size" | "-g" => {}
                option if MATH.contains(&option) || NEEDLESS.contains(&option) => {}
                option => {
                    let translated = amd_options::translate(option).ok_or_else(|| unknown(option))?;
                    for_clang.extend(translated.into_iter().map(OsString::from));
                }
            }
        }
        Ok(Self { is_library, for_code_generation: code_generation_options(&for_clang) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_and_escapes_keep_words_whole() {
        let options =
            CompileOptions::parse("\u{feff}-I \"/a b/é\"\r\n-DS=\\\"x\\ y\\\" -DP=a\\b -O5".as_bytes());
        assert_eq!(options.unwrap().words, ["-I", "/a b/é", "-DS=\"x y\"", "-DP=a\\b", "-O3"]);
    }

    #[test]
    fn amds_options_become_clangs_or_nothing() {
        let text =
            "-x clc++ -fno-alias -O -Wb,-a,-b -m32 -scopt=2 -fuse-native=sin -o out -code-object-version=4";
        let for_clang = "-O3 -mllvm -a -mllvm -b -mllvm -amdgpu-use-native=sin -mcode-object-version=4";
        assert_eq!(CompileOptions::parse(text.as_bytes()).unwrap().words.join(" ".as_ref()), for_clang);
    }

    #[test]
    fn bad_options_are_named() {
        let error = |text: &str| CompileOptions::parse(text.as_bytes()).err().unwrap();
        assert_eq!(error("-w -cl-std=CL4.0"), "error: unknown option '-cl-std=CL4.0'\n");
        assert_eq!(error("-D"), "error: -D needs a value\n");
        assert_eq!(error("-I \"a"), "error: the options end inside quotes\n");
        assert_eq!(LinkOptions::parse(b"-DX"), Err(unknown("-DX")));
        assert_eq!(error("-x fortran"), unknown("-x fortran"));
        assert_eq!(error("-fno-sc-such-thing"), unknown("-fno-sc-such-thing"));
    }
}
