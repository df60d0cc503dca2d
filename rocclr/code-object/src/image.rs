//! Device code in any of its containers, and the choice of a code object from it.

use std::borrow::Cow;
use std::io::{self, Read};
use std::ops::Range;

use object::read::elf::{FileHeader, SectionHeader};

use crate::compressed::{self, Compressed};
use crate::elf::{self, LE};
use crate::error::Blame;
use crate::source::Source;
use crate::{CodeObject, Error, Fit, Result, Target, bundle};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Container {
    BareElf,
    Bundle,
    CompressedBundle { version: u16 },
}

/// Device code for one or more targets. Only a compressed bundle is copied.
#[derive(Debug)]
pub struct Image<'a> {
    container: Container,
    data: Cow<'a, [u8]>,
    entries: Vec<Entry>,
}

/// The code for one target: an ELF code object, or LLVM bitcode or SPIR-V that is still to be compiled.
#[derive(Clone, Debug)]
pub struct Entry {
    /// As in the bundle, such as `hipv4-amdgcn-amd-amdhsa--gfx1100`.
    pub id: String,
    /// `None` if the code is not for an AMDGPU processor.
    pub target: Option<Target>,
    range: Range<usize>,
}

/// The best code that an image holds for a device.
#[derive(Debug)]
pub struct Selected<'a> {
    /// What the code was compiled for.
    pub target: Target,
    pub fit: Fit,
    /// Ready for the HSA loader: a [`Fit::Sibling`] ELF is relabelled as the device's processor.
    pub code: Cow<'a, [u8]>,
}

impl<'a> Image<'a> {
    /// Reads the image that starts `bytes`, and unpacks it if it is compressed.
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let prefix = |length| bytes.get(..length);
        match Source::new(&prefix).take("the header", 4)? {
            elf::MAGIC => {
                let target = CodeObject::parse(bytes)?.target().clone();
                let id = format!("hipv4-{}", target.isa_name());
                let entries = vec![Entry { id, target: Some(target), range: 0..bytes.len() }];
                Ok(Self { container: Container::BareElf, data: bytes.into(), entries })
            }
            compressed::MAGIC => {
                let packed = Compressed::read(Source::new(&prefix))?;
                Self::from_bundle(
                    Container::CompressedBundle { version: packed.version },
                    packed.unpack()?.into(),
                )
            }
            magic if bundle::MAGIC.starts_with(magic) => Self::from_bundle(Container::Bundle, bytes.into()),
            _ => Err(Error::UnknownFormat),
        }
    }

    fn from_bundle(container: Container, data: Cow<'a, [u8]>) -> Result<Self> {
        let table = bundle::read_table(Source::new(&|length| data.get(..length)))?;
        let entries = Entry::all_of(table);
        Ok(Self { container, data, entries })
    }

    /// Puts together the code objects that a kpack archive holds apart, each with its target id.
    pub fn from_parts(parts: Vec<(String, Vec<u8>)>) -> Self {
        let mut data = Vec::new();
        let mut entries = Vec::new();
        for (id, code) in parts {
            entries.push(Entry { target: id.parse().ok(), id, range: data.len()..data.len() + code.len() });
            data.extend(code);
        }
        Self { container: Container::Bundle, data: data.into(), entries }
    }

    pub fn container(&self) -> Container {
        self.container
    }

    /// Every entry but the host's, with its code.
    pub fn entries(&self) -> impl Iterator<Item = (&Entry, &[u8])> {
        self.entries.iter().map(|entry| (entry, &self.data[entry.range.clone()]))
    }

    /// The SPIR-V that `--offload-arch=amdgcnspirv` makes, which can be compiled for any AMD GPU.
    pub fn spirv(&self) -> Option<&[u8]> {
        self.entries().find(|(entry, _)| entry.id.contains("spirv")).map(|(_, code)| code)
    }

    /// Picks the best [`Fit`], and among equals the entry that names the most features.
    pub fn select(&self, device: &Target) -> Result<Selected<'a>> {
        let (fit, target, range) = best_entry(&self.entries, device)?;
        let code = match &self.data {
            Cow::Borrowed(data) => Cow::Borrowed(&data[range]),
            Cow::Owned(data) => Cow::Owned(data[range].to_vec()),
        };
        Selected::new(target, fit, code, device)
    }
}

fn best_entry(entries: &[Entry], device: &Target) -> Result<(Fit, Target, Range<usize>)> {
    let candidates = entries.iter().filter_map(|entry| {
        let target = entry.target.as_ref()?;
        Some((target.fit(device)?, target.clone(), entry.range.clone()))
    });
    candidates.min_by_key(|(fit, target, _)| (*fit, target.unnamed_features())).ok_or_else(|| {
        Error::NoCodeForDevice {
            device: device.to_string(),
            held: entries.iter().map(Entry::label).collect(),
        }
    })
}

impl<'a> Selected<'a> {
    fn new(target: Target, fit: Fit, mut code: Cow<'a, [u8]>, device: &Target) -> Result<Self> {
        if fit == Fit::Sibling && code.starts_with(elf::MAGIC) {
            elf::relabel(code.to_mut(), device)?;
        }
        Ok(Self { target, fit, code })
    }

    /// As [`Image::parse`] and then [`Image::select`], but a large compressed bundle is unpacked only as far as the device's
    /// code, and nothing else of it is kept.
    pub fn from_image(bytes: &'a [u8], device: &Target) -> Result<Self> {
        /// A table of some hundreds of targets fits.
        const HEAD_BYTES: u64 = 64 << 10;
        let whole = || Image::parse(bytes)?.select(device);
        let Some(packed) = read_compressed(bytes) else { return whole() };
        let Some(mut reader) = packed.reader() else { return whole() };
        let mut head = Vec::new();
        reader.by_ref().take(HEAD_BYTES).read_to_end(&mut head).blame(compressed::BUNDLE)?;
        let Ok(table) =
            bundle::read_table_alone(Source::new(&|length| head.get(..length)), packed.unpacked_size)
        else {
            return whole();
        };
        let (fit, target, range) = best_entry(&Entry::all_of(table), device)?;

        let mut reader = head.as_slice().chain(reader);
        let mut code = Vec::new();
        io::copy(&mut reader.by_ref().take(range.start as u64), &mut io::sink()).blame(compressed::BUNDLE)?;
        code.try_reserve_exact(range.len()).blame(compressed::BUNDLE)?;
        reader.take(range.len() as u64).read_to_end(&mut code).blame(compressed::BUNDLE)?;
        if code.len() != range.len() {
            return Err(Error::damaged(compressed::BUNDLE, format!("it ends before its code for {target}")));
        }
        Self::new(target, fit, code.into(), device)
    }
}

fn read_compressed(bytes: &[u8]) -> Option<Compressed<'_>> {
    let prefix = |length| bytes.get(..length);
    bytes.starts_with(compressed::MAGIC).then(|| Compressed::read(Source::new(&prefix)).ok())?
}

/// What a compressed bundle says of its contents: their size, and the start of their MD5. `None` if it states no hash.
pub fn stated_contents(image: &[u8]) -> Option<(usize, &[u8])> {
    let packed = read_compressed(image).filter(|packed| packed.hash != [0; 8])?;
    Some((packed.unpacked_size, packed.hash))
}

impl Entry {
    /// Every row but the host's.
    fn all_of(table: bundle::Table) -> Vec<Self> {
        let device_rows = table.rows.into_iter().filter(|(id, _)| !id.starts_with(b"host-"));
        let entry = |(id, range)| {
            let id = String::from_utf8_lossy(id).into_owned();
            let target = id.split_once('-').and_then(|(_offload_kind, isa)| isa.parse().ok());
            Self { id, target, range }
        };
        device_rows.map(entry).collect()
    }

    /// The target id if there is one, or else the whole id.
    pub fn label(&self) -> String {
        self.target.as_ref().map_or_else(|| self.id.clone(), Target::to_string)
    }
}

/// Finds the length of an image that came as a bare pointer.
///
/// `prefix(n)` gives the image's first `n` bytes, or `None` if that many cannot be read. It is asked only for
/// bytes that the ones before them declare to exist, so a sound image is never overrun.
pub fn image_length<'a>(prefix: impl Fn(usize) -> Option<&'a [u8]>) -> Result<usize> {
    let source = Source::new(&prefix);
    match source.up_to("the header", 4)? {
        elf::MAGIC => elf::length(source),
        compressed::MAGIC => Ok(Compressed::read(source)?.length),
        magic if bundle::MAGIC.starts_with(magic) => Ok(bundle::read_table(source)?.bundle_length),
        _ => Err(Error::UnknownFormat),
    }
}

/// The images of a `.hip_fatbin` section, which lie one after another with zeros between. An error ends them.
pub fn images(section: &[u8]) -> impl Iterator<Item = Result<&[u8]>> {
    let mut rest = section;
    std::iter::from_fn(move || {
        let start = &rest[rest.iter().position(|&byte| byte != 0)?..];
        let length = image_length(|length| start.get(..length));
        rest = length.as_ref().map_or(&[], |&length| &start[length..]);
        Some(length.map(|length| &start[..length]))
    })
}

/// The section of a host file that holds its images.
pub fn fat_binary_section(host_elf: &[u8]) -> Result<Option<&[u8]>> {
    host_section(host_elf, ".hip_fatbin")
}

/// A section of a host executable, library or object file, if it has one.
pub fn host_section<'a>(host_elf: &'a [u8], name: &str) -> Result<Option<&'a [u8]>> {
    const FILE: &str = "ELF file";
    let prefix = |length| host_elf.get(..length);
    let reach = |what, end| Source::new(&prefix).up_to(what, end);
    let header = elf::Header::parse(reach("the ELF header", size_of::<elf::Header>() as u64)?).blame(FILE)?;
    let table_size = u64::from(header.e_shnum(LE)) * u64::from(header.e_shentsize(LE));
    reach("the section table", header.e_shoff(LE).saturating_add(table_size))?;
    let sections = header.sections(LE, host_elf).blame(FILE)?;
    let section = sections.section_by_name(LE, name.as_bytes());
    section.map(|(_, section)| section.data(LE, host_elf).blame(FILE)).transpose()
}
