//! Program binaries: code, and after it a trailer that docs/opencl.md lays out. With the trailer at the end, an
//! executable is still an ELF file to other tools, and to AMD's runtime.

use std::sync::Arc;

use code_object::{CodeObject, Image, Target};
use twox_hash::XxHash3_128;

use crate::prelude::*;

const MAGIC: &[u8; 8] = b"clr-rsCL";
const VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq)]
pub struct Binary {
    pub kind: cl_program_binary_type,
    /// A code object for an executable, and otherwise LLVM bitcode.
    pub code: Arc<[u8]>,
}

fn refusal(cause: impl std::fmt::Display) -> ClError {
    ClError::because(CL_INVALID_BINARY, cause)
}

impl Binary {
    pub fn is_executable(&self) -> bool {
        self.kind == CL_PROGRAM_BINARY_TYPE_EXECUTABLE
    }

    pub fn save(&self, target: &Target) -> Vec<u8> {
        let target = target.to_string();
        let mut bytes =
            [&self.code, target.as_bytes(), &(target.len() as u32).to_le_bytes(), &self.kind.to_le_bytes()]
                .concat();
        bytes.extend(XxHash3_128::oneshot(&bytes).to_le_bytes());
        bytes.extend(VERSION.to_le_bytes());
        bytes.extend(MAGIC);
        bytes
    }

    /// Reads one of ours, or a plain code object or bundle of them.
    pub fn load(bytes: &[u8], device: &Target) -> Result<Self> {
        let Some(sealed) = bytes.strip_suffix(MAGIC) else {
            let length = code_object::image_length(|length| bytes.get(..length)).map_err(refusal)?;
            // What is left of a trailer must not pass for a sound file.
            if bytes.iter().skip(length).any(|&byte| byte != 0) {
                return Err(refusal("the binary has stray bytes after its code object"));
            }
            return Self::executable(bytes, device);
        };
        let damaged = || refusal("the binary is damaged");
        let (sealed, version) = last_number(sealed).ok_or_else(damaged)?;
        if version != VERSION {
            return Err(refusal(format_args!(
                "the binary has format {version}, and this clr-rs reads {VERSION}"
            )));
        }
        let (kind, target, code) = unseal(sealed).ok_or_else(damaged)?;
        if target.fit(device).is_none() {
            return Err(refusal(format_args!("the binary is for {target}, not for {device}")));
        }
        match kind {
            CL_PROGRAM_BINARY_TYPE_EXECUTABLE => Self::executable(code, device),
            CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT | CL_PROGRAM_BINARY_TYPE_LIBRARY => {
                Ok(Self { kind, code: code.into() })
            }
            _ => Err(damaged()),
        }
    }

    fn executable(image: &[u8], device: &Target) -> Result<Self> {
        let code = Image::parse(image).and_then(|image| image.select(device)).map_err(refusal)?.code;
        let object = CodeObject::parse(&code).map_err(refusal)?;
        object.metadata().map_err(refusal)?;
        if !object.is_executable() {
            return Err(refusal("the code object has not been linked"));
        }
        Ok(Self { kind: CL_PROGRAM_BINARY_TYPE_EXECUTABLE, code: code.as_ref().into() })
    }
}

fn last_number(bytes: &[u8]) -> Option<(&[u8], u32)> {
    bytes.split_last_chunk().map(|(rest, number)| (rest, u32::from_le_bytes(*number)))
}

fn unseal(sealed: &[u8]) -> Option<(cl_program_binary_type, Target, &[u8])> {
    let (contents, checksum) = sealed.split_last_chunk()?;
    if XxHash3_128::oneshot(contents).to_le_bytes() != *checksum {
        return None;
    }
    let (rest, kind) = last_number(contents)?;
    let (rest, length) = last_number(rest)?;
    let (code, target) = rest.split_at(rest.len().checked_sub(length as usize)?);
    Some((kind, str::from_utf8(target).ok()?.parse().ok()?, code))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn library() -> (Binary, Target) {
        (
            Binary { kind: CL_PROGRAM_BINARY_TYPE_LIBRARY, code: b"BC".as_slice().into() },
            "gfx1100".parse().unwrap(),
        )
    }

    #[test]
    fn format_1_is_as_documented() {
        let (binary, target) = library();
        let contents = b"BCgfx1100\x07\0\0\0\x02\0\0\0";
        let file =
            [contents, &XxHash3_128::oneshot(contents).to_le_bytes()[..], b"\x01\0\0\0clr-rsCL"].concat();
        assert_eq!(binary.save(&target), file);
        assert_eq!(Binary::load(&file, &target).unwrap(), binary);
    }

    #[test]
    fn any_changed_or_missing_byte_and_any_other_device_is_refused() {
        let (binary, target) = library();
        let file = binary.save(&target);
        let refused =
            |bytes: &[u8], target| Binary::load(bytes, target).unwrap_err().code == CL_INVALID_BINARY;
        for position in 0..file.len() {
            let mut changed = file.clone();
            changed[position] ^= 4;
            assert!(refused(&changed, &target) && refused(&file[..position], &target), "at {position}");
        }
        assert!(refused(&file, &"gfx942".parse().unwrap()));
    }
}
