//! Code objects that are loaded on a GPU, and their symbols.

use std::ffi::CString;
use std::ptr;

use hsa_sys::*;

use super::{Agent, Result, attribute, call, read};

/// A code object loaded on one GPU.
pub struct Executable {
    agent: Agent,
    raw: hsa_executable_t,
    reader: Reader,
}

/// ROCr does not copy the ELF, and reads it until the executable is destroyed.
struct Reader {
    agent: Agent,
    raw: hsa_code_object_reader_t,
    elf: Vec<u8>,
}

impl Executable {
    /// Blocks until the code and its data are on the GPU.
    pub fn load(agent: Agent, elf: Vec<u8>) -> Result<Self> {
        let hsa = agent.hsa;
        let profile = agent.get(attribute::PROFILE)?;
        let mut reader = Default::default();
        let mut raw = Default::default();
        let rounding = HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT;
        // SAFETY: the outputs are writable, the options may be null, and the bytes live as long as the reader.
        unsafe {
            call!(
                hsa,
                hsa_code_object_reader_create_from_memory(elf.as_ptr().cast(), elf.len(), &mut reader)
            )?;
            let owned_reader = Reader { agent, raw: reader, elf };
            call!(hsa, hsa_executable_create_alt(profile, rounding, ptr::null(), &mut raw))?;
            let executable = Self { agent, raw, reader: owned_reader };
            call!(
                hsa,
                hsa_executable_load_agent_code_object(raw, agent.raw, reader, ptr::null(), ptr::null_mut())
            )?;
            call!(hsa, hsa_executable_freeze(raw, ptr::null()))?;
            Ok(executable)
        }
    }

    pub fn elf(&self) -> &[u8] {
        &self.reader.elf
    }

    /// The value for a dispatch packet, given the descriptor's symbol.
    pub fn kernel_object(&self, symbol: &str) -> Result<Option<u64>> {
        let Some(symbol) = self.symbol(symbol, HSA_SYMBOL_KIND_KERNEL)? else { return Ok(None) };
        // SAFETY: a kernel object is a u64.
        unsafe { self.info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT) }.map(Some)
    }

    /// A global variable's address in the GPU's memory, and its size.
    pub fn variable(&self, name: &str) -> Result<Option<(usize, usize)>> {
        let Some(symbol) = self.symbol(name, HSA_SYMBOL_KIND_VARIABLE)? else { return Ok(None) };
        // SAFETY: the address is a u64, and the size a u32.
        unsafe {
            let address: u64 = self.info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ADDRESS)?;
            let size: u32 = self.info(symbol, HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_SIZE)?;
            Ok(Some((address as usize, size as usize)))
        }
    }

    fn symbol(&self, name: &str, kind: hsa_symbol_kind_t) -> Result<Option<hsa_executable_symbol_t>> {
        let Ok(name) = CString::new(name) else { return Ok(None) };
        let mut symbol = Default::default();
        let hsa = self.agent.hsa;
        let agent = &self.agent.raw;
        // SAFETY: the executable is live, `symbol` is writable, and a symbol's kind is a 32-bit enum.
        unsafe {
            match call!(hsa, hsa_executable_get_symbol_by_name(self.raw, name.as_ptr(), agent, &mut symbol)) {
                Err(error) if error.status == HSA_STATUS_ERROR_INVALID_SYMBOL_NAME => return Ok(None),
                result => result?,
            }
            Ok((self.info::<u32>(symbol, HSA_EXECUTABLE_SYMBOL_INFO_TYPE)? == kind).then_some(symbol))
        }
    }

    /// # Safety
    /// `T` must be the attribute's type.
    unsafe fn info<T: Default>(
        &self,
        symbol: hsa_executable_symbol_t,
        attribute: hsa_executable_symbol_info_t,
    ) -> Result<T> {
        // SAFETY: the symbol is this executable's, and the caller vouches for the width.
        read(|value| unsafe {
            call!(self.agent.hsa, hsa_executable_symbol_get_info(symbol, attribute, value))
        })
    }
}

impl Drop for Executable {
    fn drop(&mut self) {
        // SAFETY: we are the only owner, and whoever dispatches a kernel keeps its executable until it completes.
        unsafe { (self.agent.hsa.api.hsa_executable_destroy)(self.raw) };
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        // SAFETY: we are the only owner, and a field is dropped after its executable has been destroyed.
        unsafe { (self.agent.hsa.api.hsa_code_object_reader_destroy)(self.raw) };
    }
}
