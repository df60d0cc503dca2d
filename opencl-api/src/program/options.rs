//! Turns OpenCL's build options into clang's.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use crate::device::Device;

/// Those that a link accepts too. They only permit, so a link may leave the code as it was compiled.
const MATH: [&str; 6] = [
    "-cl-denorms-are-zero",
    "-cl-no-signed-zeros",
    "-cl-unsafe-math-optimizations",
    "-cl-finite-math-only",
    "-cl-fast-relaxed-math",
    "-cl-no-subgroup-ifp",
];
const PASSED_ON: [&str; 9] = [
    "-cl-single-precision-constant",
    "-cl-fp32-correctly-rounded-divide-sqrt",
    "-cl-opt-disable",
    "-cl-mad-enable",
    "-cl-uniform-work-group-size",
    "-cl-kernel-arg-info",
    "-w",
    "-g",
    "-save-temps",
];
const STANDARDS: [&str; 7] = ["CL1.0", "CL1.1", "CL1.2", "CL2.0", "CL3.0", "CLC++", "CLC++2021"];
/// Beginnings of options that change nothing here: mostly for AMD's earlier compilers, whose clients still pass them.
const IGNORED: [&str; 6] =
    ["-cl-no-subgroup-ifp", "-cl-strict-aliasing", "-fbin-", "-fno-bin-", "-legacy", "-m64"];

/// An error is a line for the build log.
type Parsed<T> = Result<T, String>;

/// Splits at white space outside double quotes. A backslash keeps a quote or a space that follows it.
fn split(text: &[u8]) -> Parsed<Vec<Vec<u8>>> {
    let (mut words, mut word, mut quoted) = (Vec::new(), None::<Vec<u8>>, false);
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
        let (mut options, mut words) = (Self::default(), split(text)?.into_iter());
        while let Some(word) = words.next() {
            let option = String::from_utf8_lossy(&word).into_owned();
            let starts_with = |starts: &[&str]| starts.iter().any(|start| option.starts_with(start));
            let word = OsString::from_vec(word);
            match option.as_str() {
                _ if starts_with(&IGNORED) => {}
                "-D" | "-U" | "-I" | "-mllvm" | "-Xclang" => {
                    let value = words.next().ok_or_else(|| format!("error: {option} needs a value\n"))?;
                    options.words.extend([word, OsString::from_vec(value)]);
                }
                "-O4" | "-O5" => options.words.push("-O3".into()),
                // AMD's ways to reach the front end and the back end.
                _ if starts_with(&["-Wf,"]) => options.words.push(option[4..].into()),
                _ if starts_with(&["-Wb,"]) => options.words.extend(["-mllvm".into(), option[4..].into()]),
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

    /// The device's options, and then the program's.
    pub fn for_device(&self, device: &Device) -> Vec<OsString> {
        let standard = if self.standard.is_empty() { "CL1.2" } else { &self.standard };
        let mut words = vec![format!("-cl-std={standard}")];
        words.extend(["-O3", "-D__OPENCL_VERSION__=300"].map(String::from));
        words.extend(device.has_images().then(|| "-D__IMAGE_SUPPORT__=1".into()));
        if !standard.starts_with("CL1") {
            words.push(format!("-DCL_DEVICE_MAX_GLOBAL_VARIABLE_SIZE={}", device.max_allocation()));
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

/// Whether the options of a link ask for a library.
pub fn links_library(text: &[u8]) -> Parsed<bool> {
    let words: Vec<_> = split(text)?.iter().map(|word| String::from_utf8_lossy(word).into_owned()).collect();
    let is_library = words.iter().any(|word| word == "-create-library");
    for word in &words {
        match word.as_str() {
            "-enable-link-options" if !is_library => {
                return Err("error: -enable-link-options needs -create-library\n".into());
            }
            "-create-library" | "-enable-link-options" | "-cl-kernel-arg-info" | "-g" => {}
            option if MATH.contains(&option) => {}
            option => return Err(unknown(option)),
        }
    }
    Ok(is_library)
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
    fn bad_options_are_named() {
        let error = |text: &str| CompileOptions::parse(text.as_bytes()).err().unwrap();
        assert_eq!(error("-w -cl-std=CL4.0"), "error: unknown option '-cl-std=CL4.0'\n");
        assert_eq!(error("-D"), "error: -D needs a value\n");
        assert_eq!(error("-I \"a"), "error: the options end inside quotes\n");
        assert_eq!(links_library(b"-DX"), Err(unknown("-DX")));
    }
}
