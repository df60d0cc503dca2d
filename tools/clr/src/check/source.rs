//! Finds the function and the source line of an instruction, in a program, a library or a code object.

use std::collections::HashMap;
use std::fs::File;
use std::path::{Path, PathBuf};

use addr2line::Context;
use addr2line::gimli::{Dwarf, EndianSlice, LittleEndian};
use object::read::elf::ElfFile64;
use object::{Object, ObjectSection, ObjectSymbol};
use softgpu_device::check::Frame;

use crate::symbols::readable;

/// More calls than this rarely help.
const DEPTH: usize = 6;
/// The libraries between the program and the checker.
const RUNTIME: [&str; 3] = ["libamdhip64", "libamdocl64", "libOpenCL"];

struct Binary {
    elf: ElfFile64<'static, object::LittleEndian>,
    lines: Option<Context<EndianSlice<'static, LittleEndian>>>,
}

/// A call, which the compiler may have inlined.
struct Call {
    function: Option<String>,
    /// A file and a line, or with no debug information a binary and an offset.
    place: String,
}

#[derive(Default)]
pub struct Sources(HashMap<PathBuf, Option<Binary>>);

impl Binary {
    /// The file stays mapped until clr ends.
    fn open(path: &Path) -> Option<Self> {
        // SAFETY: as for any program that is running, nobody may shorten the file.
        let bytes = Box::leak(Box::new(unsafe { memmap2::Mmap::map(&File::open(path).ok()?) }.ok()?));
        let elf = ElfFile64::parse(&bytes[..]).ok()?;
        let section = |name| elf.section_by_name(name).and_then(|section| section.data().ok());
        let dwarf = Dwarf::load(|id| {
            Ok::<_, ()>(EndianSlice::new(section(id.name()).unwrap_or_default(), LittleEndian))
        });
        Some(Self { lines: dwarf.ok().and_then(|dwarf| Context::from_dwarf(dwarf).ok()), elf })
    }

    fn described(&self, address: u64) -> Option<Vec<Call>> {
        let (mut frames, mut calls) =
            (self.lines.as_ref()?.find_frames(address).skip_all_loads().ok()?, Vec::new());
        while let Some(frame) = frames.next().ok()? {
            let location = frame.location?;
            // The optimiser leaves code that it has merged from several lines with none.
            let line = location.line.map(|line| format!(":{line}")).unwrap_or_default();
            let function = frame.function.and_then(|function| Some(function.raw_name().ok()?.into_owned()));
            calls.push(Call { function, place: format!("{}{line}", location.file?) });
        }
        Some(calls).filter(|calls| !calls.is_empty())
    }

    /// The function that holds an address, and the offset in it.
    fn symbol(&self, address: u64) -> Option<(String, u64)> {
        let mut symbols = self.elf.symbols().chain(self.elf.dynamic_symbols());
        let symbol = symbols.find(|symbol| address.wrapping_sub(symbol.address()) < symbol.size())?;
        Some((symbol.name().ok()?.into(), address - symbol.address()))
    }
}

impl Sources {
    fn calls(&mut self, Frame { file, address }: &Frame) -> Vec<Call> {
        let binary = self.0.entry(file.clone()).or_insert_with(|| Binary::open(file)).as_ref();
        binary.and_then(|binary| binary.described(*address)).unwrap_or_else(|| {
            vec![match binary.and_then(|binary| binary.symbol(*address)) {
                Some((function, offset)) => {
                    Call { function: Some(function), place: format!("offset {offset:#x}") }
                }
                None => Call { function: None, place: format!("{}+{address:#x}", file.display()) },
            }]
        })
    }

    /// One line for each call that is the program's own, innermost first.
    pub fn describe(&mut self, frames: &[Frame]) -> Vec<String> {
        let is_in = |frame: &Frame, libraries: &[&str]| {
            let name = frame.file.file_name().unwrap_or_default().to_string_lossy();
            libraries.iter().any(|library| name.starts_with(library))
        };
        let own = frames
            .iter()
            .skip_while(|frame| is_in(frame, &RUNTIME))
            .take_while(|frame| !is_in(frame, &["libc.so"]));
        let mut calls: Vec<_> = own.take(DEPTH).flat_map(|frame| self.calls(frame)).collect();
        let in_headers = calls.iter().take_while(|call| call.place.contains("/include/hip/")).count();
        calls.drain(..in_headers.min(calls.len().saturating_sub(1)));
        let here =
            std::env::current_dir().map(|directory| format!("{}/", directory.display())).unwrap_or_default();
        let line = |Call { function, place }: Call| {
            let function = function.map(|name| format!(" in {}", readable(&name))).unwrap_or_default();
            format!("at {}{function}", place.strip_prefix(&here).unwrap_or(&place))
        };
        calls.into_iter().take(DEPTH).map(line).collect()
    }
}
