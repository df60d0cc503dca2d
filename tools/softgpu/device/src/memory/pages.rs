use std::fs::File;

use crate::Result;
use crate::os::{self, Mapping};

/// Host memory behind a range of GPU addresses.
pub struct Pages {
    /// The addresses that kernels and the CPU use.
    pub view: Mapping,
    /// The same bytes at other addresses. Strict mode works through these, so it can close `view` to the CPU.
    shadow: Option<Mapping>,
}

impl Pages {
    pub fn anonymous(size: u64, alignment: u64) -> Result<Self> {
        let view = Mapping::new(size, alignment, os::READ_WRITE, 0)?;
        if size >= os::HUGE_PAGE {
            view.advise(libc::MADV_HUGEPAGE);
        }
        Ok(Self { view, shadow: None })
    }

    /// Followed by `fence` bytes of addresses that nothing else can take.
    pub fn fenced(size: u64, alignment: u64, fence: u64) -> Result<Self> {
        Ok(Self { view: Mapping::new(size + fence, alignment, os::READ_WRITE, 0)?, shadow: None })
    }

    /// Addresses with nothing behind them.
    pub fn reserve(size: u64, alignment: u64, hint: u64, shadowed: bool) -> Result<Self> {
        let view = Mapping::new(size, alignment, libc::PROT_NONE, hint)?;
        let shadow = shadowed.then(|| Mapping::new(size, 0, libc::PROT_NONE, 0)).transpose()?;
        Ok(Self { view, shadow })
    }

    /// Where the device finds the bytes.
    pub fn host(&self) -> u64 {
        self.shadow.as_ref().unwrap_or(&self.view).address
    }

    /// Puts `file` behind a part. `for_cpu` matters only if there is a shadow.
    pub fn attach(&self, offset: u64, size: u64, file: &File, for_cpu: bool) -> Result<()> {
        let Some(shadow) = &self.shadow else {
            return self.view.replace(offset, size, os::READ_WRITE, Some(file));
        };
        shadow.replace(offset, size, os::READ_WRITE, Some(file))?;
        self.view.replace(
            offset,
            size,
            if for_cpu { os::READ_WRITE } else { libc::PROT_NONE },
            Some(file),
        )?;
        self.view.advise(libc::MADV_DONTFORK);
        Ok(())
    }

    pub fn detach(&self, offset: u64, size: u64) -> Result<()> {
        self.shadow
            .iter()
            .chain([&self.view])
            .try_for_each(|it| it.replace(offset, size, libc::PROT_NONE, None))
    }

    /// Opens or closes whole pages to the CPU. Without a shadow the device needs them, so they stay open.
    pub fn set_cpu_access(&self, offset: u64, size: u64, open: bool) -> bool {
        self.shadow.is_some()
            && self.view.protect(offset, size, if open { os::READ_WRITE } else { libc::PROT_NONE })
    }
}
