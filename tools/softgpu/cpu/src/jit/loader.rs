//! Puts an object file from LLVM into executable memory.

use object::elf::{R_X86_64_PC32, R_X86_64_PLT32};
use object::read::elf::ElfFile64;
use object::{
    LittleEndian, Object, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget, SectionKind,
};

use crate::mapping::Mapping;

/// Compiled code refers to nothing outside itself: it reaches the runtime through its argument.
pub struct Loaded {
    memory: Mapping,
    entry: usize,
}

impl Loaded {
    pub fn new(object: &[u8], entry: &str) -> Result<Self, Box<dyn std::error::Error>> {
        let file = ElfFile64::<LittleEndian>::parse(object)?;
        let wanted = |kind| {
            matches!(kind, SectionKind::Text | SectionKind::ReadOnlyData | SectionKind::ReadOnlyString)
        };
        let mut image = Vec::new();
        let mut starts = Vec::new();
        for section in file.sections().filter(|section| wanted(section.kind())) {
            image.resize(image.len().next_multiple_of(section.align().max(1) as usize), 0);
            starts.push((section.index(), image.len()));
            image.extend_from_slice(section.data()?);
        }
        let locate = |symbol: object::read::elf::ElfSymbol64<LittleEndian>| {
            let start = starts.iter().find(|(index, _)| Some(*index) == symbol.section_index());
            let (_, start) =
                start.ok_or_else(|| format!("compiled code needs {}", symbol.name().unwrap_or("?")))?;
            Ok::<_, String>(start + symbol.address() as usize)
        };
        for &(index, start) in &starts {
            for (offset, relocation) in file.section_by_index(index)?.relocations() {
                let (
                    RelocationFlags::Elf { r_type: R_X86_64_PC32 | R_X86_64_PLT32 },
                    RelocationTarget::Symbol(symbol),
                ) = (relocation.flags(), relocation.target())
                else {
                    return Err(format!("compiled code has the relocation {:?}", relocation.flags()).into());
                };
                let place = start + offset as usize;
                let distance =
                    locate(file.symbol_by_index(symbol)?)? as i64 + relocation.addend() - place as i64;
                let field = image.get_mut(place..place + 4).ok_or("a relocation lies outside its section")?;
                field.copy_from_slice(&i32::try_from(distance)?.to_le_bytes());
            }
        }
        let entry = locate(file.symbol_by_name(entry).ok_or("compiled code has no entry")?)?;
        Ok(Self::of_image(&image, entry)?)
    }

    pub fn of_image(image: &[u8], entry: usize) -> std::io::Result<Self> {
        let memory = Mapping::new(image.len())?;
        // SAFETY: the mapping is new, and at least as long as the image.
        unsafe { memory.start().copy_from_nonoverlapping(image.as_ptr(), image.len()) };
        memory.protect(0..memory.size(), libc::PROT_READ | libc::PROT_EXEC)?;
        Ok(Self { memory, entry })
    }

    pub fn entry(&self) -> *const u8 {
        self.memory.start().wrapping_add(self.entry)
    }
}
