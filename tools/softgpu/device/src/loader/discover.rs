//! Finds the code that a runtime's own loader has put into a bare device's memory.
//!
//! Engines want whole images, and the packet log wants names. Both can be had from memory, since a loaded code
//! object starts with its ELF header and includes its dynamic symbols and its metadata.

use std::ops::Range;
use std::sync::Arc;

use code_object::{CodeObject, KernelDescriptor};
use object::elf::{self, Dyn64, FileHeader64, ProgramHeader64, SectionHeader64};
use object::read::elf::FileHeader;
use object::{LittleEndian as LE, U32, U64, pod};
use softgpu_engine::{CodeImage, Function};

use super::code::{Kernel, image_of};
use super::{KernelRef, LoadedCode};
use crate::{Device, PAGE, lock};

/// The most that a kernel outside any code object is taken to read of its arguments.
const HEADLESS_KERNARG_BYTES: u32 = 256;

fn segments(image: &[u8]) -> Option<&[ProgramHeader64<LE>]> {
    let header = FileHeader64::<LE>::parse(image).ok().filter(|it| it.e_machine(LE) == elf::EM_AMDGPU)?;
    header.program_headers(LE, image).ok()
}

fn section(kind: u32, range: Range<u64>, alignment: u64) -> SectionHeader64<LE> {
    SectionHeader64 {
        sh_name: U32::default(),
        sh_type: U32::new(LE, kind),
        sh_flags: U64::default(),
        sh_addr: U64::new(LE, range.start),
        sh_offset: U64::new(LE, range.start),
        sh_size: U64::new(LE, range.end - range.start),
        // The string table.
        sh_link: U32::new(LE, 1),
        sh_info: U32::default(),
        sh_addralign: U64::new(LE, alignment),
        sh_entsize: U64::default(),
    }
}

/// Makes an ELF file of a loaded image, which lacks the section table and has its segments elsewhere.
fn restore_file(image: &[u8]) -> Option<Vec<u8>> {
    let mut segments = segments(image)?.to_vec();
    segments.iter_mut().for_each(|segment| segment.p_offset = segment.p_vaddr);
    let ranges_of = |kind| {
        let of_kind = segments.iter().filter(move |segment| segment.p_type.get(LE) == kind);
        of_kind.map(|it| it.p_vaddr.get(LE)..it.p_vaddr.get(LE).saturating_add(it.p_filesz.get(LE)))
    };
    let dynamic = ranges_of(elf::PT_DYNAMIC).next()?;
    let dynamic = image.get(dynamic.start as usize..dynamic.end as usize)?;
    let dynamic: &[Dyn64<LE>] = pod::slice_from_all_bytes(dynamic).ok()?;
    let value = |tag| dynamic.iter().find(|it| it.d_tag.get(LE) == u64::from(tag)).map(|it| it.d_val.get(LE));

    let strings = value(elf::DT_STRTAB)?;
    let symbols = value(elf::DT_SYMTAB)?;
    // Nothing gives the symbol table's size, but another table follows it.
    let tables = [elf::DT_STRTAB, elf::DT_HASH, elf::DT_GNU_HASH, elf::DT_VERSYM];
    let room = tables.into_iter().filter_map(|tag| value(tag)?.checked_sub(symbols)).min()?;
    let mut sections = vec![
        section(elf::SHT_NULL, 0..0, 0),
        section(elf::SHT_STRTAB, strings..strings.checked_add(value(elf::DT_STRSZ)?)?, 1),
        section(elf::SHT_DYNSYM, symbols..symbols + room - room % size_of::<elf::Sym64<LE>>() as u64, 8),
    ];
    sections.extend(ranges_of(elf::PT_NOTE).map(|range| section(elf::SHT_NOTE, range, 4)));

    let mut file = image.to_vec();
    file.resize(image.len().next_multiple_of(8), 0);
    let section_table = file.len() as u64;
    file.extend(pod::bytes_of_slice(&sections));
    let (header, _) = pod::from_bytes_mut::<FileHeader64<LE>>(&mut file).ok()?;
    header.e_shoff.set(LE, section_table);
    header.e_shnum.set(LE, sections.len() as u16);
    header.e_shstrndx.set(LE, 1);
    let segment_table = header.e_phoff.get(LE) as usize;
    let segments = pod::bytes_of_slice(&segments);
    file[segment_table..][..segments.len()].copy_from_slice(segments);
    Some(file)
}

impl Device {
    fn read_range(&self, gpu: usize, address: u64, size: u64) -> Option<Vec<u8>> {
        self.locate(gpu, address, size, false)?;
        let mut bytes = vec![0; size as usize];
        self.read_as(gpu, address, &mut bytes).ok().map(|()| bytes)
    }

    /// The code object that has been loaded at `address`, if one has.
    fn code_object_at(&self, gpu: usize, address: u64) -> Option<(CodeImage, Vec<Kernel>)> {
        let first_page = self.read_range(gpu, address, PAGE)?;
        let loaded = segments(&first_page)?.iter().filter(|segment| segment.p_type.get(LE) == elf::PT_LOAD);
        let size = loaded.map(|it| it.p_vaddr.get(LE).saturating_add(it.p_memsz.get(LE))).max()?;
        let bytes = self.read_range(gpu, address, size)?;
        let file = restore_file(&bytes)?;
        let object = CodeObject::parse(&file).ok()?;
        let (functions, kernels) = self.find_kernels(&object).ok()?;
        Some((image_of(&object, address, bytes, functions), kernels))
    }

    /// A descriptor with its code right behind it and within its page, as ROCr's copy and fill kernels are.
    fn headless_kernel_at(&self, gpu: usize, address: u64) -> Option<(CodeImage, Vec<Kernel>)> {
        let bytes = self.read_range(gpu, address, PAGE - address % PAGE)?;
        let descriptor = *bytes.first_chunk()?;
        let entry = KernelDescriptor::from_bytes(&descriptor).entry(0);
        let size = (bytes.len() as u64).checked_sub(entry).filter(|_| entry >= descriptor.len() as u64)?;
        let functions = vec![Function { name: "(unnamed)".into(), offset: entry, size, descriptor: Some(0) }];
        let text = std::iter::once(entry as usize..bytes.len()).collect();
        let image = CodeImage { address, bytes, processor: self.target.processor.clone(), text, functions };
        let kernarg_size = HEADLESS_KERNARG_BYTES;
        Some((
            image,
            vec![Kernel {
                offset: 0,
                function: 0,
                descriptor,
                kernarg_size,
                is_headless: true,
                metadata: None,
            }],
        ))
    }

    fn admit(&self, gpu: usize, (image, kernels): (CodeImage, Vec<Kernel>)) -> Option<()> {
        let region = self.region_at(image.address)?;
        let image = Arc::new(image);
        let mut loaded = lock(&self.loader.0);
        if let std::collections::btree_map::Entry::Vacant(place) = loaded.entry(image.address) {
            self.engine.load(&image).ok()?;
            place.insert(Arc::new(LoadedCode { gpu, image, storage: 0..0, region, kernels }));
        }
        Some(())
    }

    /// Looks for a kernel that the device has not met yet. `None` unless the device is bare.
    pub(crate) fn discover_kernel(&self, gpu: usize, descriptor: u64) -> Option<KernelRef> {
        self.bare.as_ref()?;
        let start = self.region_at(descriptor)?.address;
        let pages = (start / PAGE..=descriptor / PAGE).rev().map(|page| page * PAGE);
        let mut candidates = pages.filter_map(|address| self.code_object_at(gpu, address));
        let holder =
            candidates.next().filter(|(image, _)| descriptor - image.address < image.bytes.len() as u64);
        self.admit(gpu, holder.or_else(|| self.headless_kernel_at(gpu, descriptor))?)?;
        self.kernel_at(descriptor)
    }

    /// Forgets the images that overlap `range` and are `stale`.
    pub(crate) fn forget_code(&self, range: Range<u64>, stale: impl Fn(&LoadedCode) -> bool) {
        lock(&self.loader.0).retain(|&start, code| {
            let overlaps = start < range.end && range.start < start + code.image.bytes.len() as u64;
            let goes = overlaps && stale(code);
            if goes {
                self.engine.unload(&code.image);
            }
            !goes
        });
    }

    /// Invalidates the instruction caches for a range. Until then a GPU goes on running the code that was there.
    pub(crate) fn refresh_code(&self, gpu: usize, range: Range<u64>) {
        self.forget_code(range.clone(), |LoadedCode { gpu: owner, image, .. }| {
            // Only variables follow the code.
            let constant = &image.bytes[..image.text.last().map_or(0, |text| text.end)];
            *owner == gpu
                && self.read_range(gpu, image.address, constant.len() as u64).as_deref() != Some(constant)
        });
        // Other code may call this one's functions before any of its kernels is launched.
        self.code_object_at(gpu, range.start).and_then(|code| self.admit(gpu, code));
    }
}
