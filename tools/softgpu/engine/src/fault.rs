use std::fmt;

/// What stopped a kernel. The queue runs nothing afterwards.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub kind: FaultKind,
    /// The kernel's name, if known. The device fills in an empty one with the latest kernel's.
    pub kernel: String,
    /// Bytes from the kernel's entry to the instruction, if known.
    pub offset: Option<i64>,
    /// Anything else that helps, such as the instruction.
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    /// An access to memory that is not mapped. The address is 0 if it is unknown.
    Memory { address: u64, write: bool },
    /// An access beyond the group's LDS. Hardware ignores it, so only an observed dispatch reports it.
    LdsOverrun { offset: u64 },
    /// An access beyond the lane's scratch, as when a dynamic stack overflows.
    ScratchOverrun { offset: u64 },
    /// An encoding that is no instruction, or one that this engine cannot execute.
    IllegalInstruction,
    /// `s_trap`, as in a failed `assert`.
    Trap { id: u8 },
    /// The dispatch needs more than the engine has.
    OutOfResources,
    /// The engine itself failed.
    Engine,
}

impl Fault {
    pub fn new(kind: FaultKind, detail: impl Into<String>) -> Self {
        Self { kind, kernel: String::new(), offset: None, detail: detail.into() }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.kind {
            FaultKind::Memory { address: 0, .. } => write!(out, "memory fault at a null or unknown address"),
            FaultKind::Memory { address, write: true } => write!(out, "memory fault writing {address:#x}"),
            FaultKind::Memory { address, write: false } => write!(out, "memory fault reading {address:#x}"),
            FaultKind::LdsOverrun { offset } => write!(out, "access beyond the group's LDS at {offset:#x}"),
            FaultKind::ScratchOverrun { offset } => {
                write!(out, "access beyond the lane's scratch at {offset:#x}")
            }
            FaultKind::IllegalInstruction => write!(out, "illegal instruction"),
            FaultKind::Trap { id } => write!(out, "trap {id}"),
            FaultKind::OutOfResources => write!(out, "out of resources"),
            FaultKind::Engine => write!(out, "executor failure"),
        }?;
        write!(out, " in kernel {}", self.kernel)?;
        if let Some(offset) = self.offset {
            write!(out, " at offset {}{:#x}", if offset < 0 { "-" } else { "" }, offset.unsigned_abs())?;
        }
        if !self.detail.is_empty() {
            write!(out, ": {}", self.detail)?;
        }
        Ok(())
    }
}

impl std::error::Error for Fault {}
