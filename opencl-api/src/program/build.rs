//! Building, compiling and linking. Each call does its work before it returns, and then runs its callback.

use std::ffi::{OsStr, OsString};
use std::mem;
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use code_object::{CodeObject, KernelKind, Symbol, SymbolKind};
use rocclr::compiler::spirv::{Conventions, SpirV};
use rocclr::compiler::{
    Built, Compilation, CompileError, Language, Link, LinkInput, LinkInputKind, Product, SourceFile,
};
use rocclr::{ErrorKind, Kernel, Module};

use super::options::{CompileOptions, LinkOptions};
use super::{Binary, Build, Origin, Program, members};
use crate::context::Context;
use crate::device::{DEFAULT_GROUP_LIMIT, Device, group_limit};
use crate::prelude::*;

type Notify = extern "C" fn(Outgoing<Program>, UserData);

/// Declares AMD's media operations, which clang has only in a header that is slow to parse.
const MEDIA_HEADER: (&str, &[u8]) = ("clr-rs-media.h", include_bytes!("media.h"));

/// A program's code on one device.
pub struct Executable {
    module: Arc<Module>,
    pub kernels: Vec<Arc<Kernel>>,
    pub(super) variable_bytes: usize,
}

impl Executable {
    fn load(device: &Device, code: &[u8]) -> rocclr::Result<Self> {
        let object = CodeObject::parse(code)?;
        let described = object.metadata()?.kernels;
        if described.iter().any(|kernel| kernel.device_enqueue_symbol.is_some()) {
            return Err(rocclr::Error::new(ErrorKind::NotSupported, "device-side enqueue is not supported"));
        }
        let is_writable = |symbol: &Symbol| {
            symbol.kind == SymbolKind::Variable
                && object.segment_holding(symbol.address, symbol.size).is_some_and(|segment| segment.writable)
        };
        let variable_bytes =
            object.symbols()?.into_iter().filter(is_writable).map(|symbol| symbol.size as usize).sum();
        let mut executable =
            Self { module: Module::load(device.gpu, code, |_| Ok(()))?, kernels: Vec::new(), variable_bytes };
        for kernel in described.iter().filter(|kernel| kernel.kind == KernelKind::Normal) {
            executable.kernels.push(executable.module.kernel(&kernel.name)?);
        }
        Ok(executable)
    }

    pub fn kernel(&self, name: &str) -> Option<&Arc<Kernel>> {
        self.kernels.iter().find(|kernel| kernel.metadata.name == name)
    }
}

impl Drop for Executable {
    fn drop(&mut self) {
        self.module.release();
    }
}

/// A binary and its warnings, or an error code and its log.
type Attempt = std::result::Result<(Binary, String), (cl_int, String)>;

fn attempt(
    built: std::result::Result<Built, CompileError>,
    kind: cl_program_binary_type,
    failure: cl_int,
) -> Attempt {
    let Built { code, log, .. } = built.map_err(|error| (failure, error.to_string()))?;
    Ok((Binary { kind, code: code.into() }, log))
}

fn product(kind: cl_program_binary_type) -> Product {
    if kind == CL_PROGRAM_BINARY_TYPE_EXECUTABLE { Product::Executable } else { Product::Bitcode }
}

fn compile(
    device: &Device,
    text: &[u8],
    headers: &[SourceFile],
    options: &CompileOptions,
    kind: cl_program_binary_type,
) -> std::result::Result<Built, CompileError> {
    let source = SourceFile { name: "source.cl".as_ref(), text };
    let media = SourceFile { name: MEDIA_HEADER.0.as_ref(), text: MEDIA_HEADER.1 };
    let mut options = options.for_device(device);
    options.splice(..0, ["-include".into(), media.name.into()]);
    let headers = [headers, &[media]].concat();
    let target = device.gpu.info.target.clone();
    Compilation {
        headers,
        options,
        product: product(kind),
        ..Compilation::new(Language::OpenCl, source, target)
    }
    .run()
}

fn bitcode(binary: &Binary) -> LinkInput {
    LinkInput { name: "program.bc".into(), kind: LinkInputKind::Bitcode, bytes: binary.code.to_vec() }
}

fn spirv(module: &SpirV, options: &CompileOptions) -> LinkInput {
    let largest_group = group_limit().max(DEFAULT_GROUP_LIMIT) as u32;
    let conventions = Conventions { largest_group, rounds_correctly: options.rounds_correctly() };
    LinkInput {
        name: "program.spv".into(),
        kind: LinkInputKind::OpenClSpirV(conventions),
        bytes: module.to_bytes(),
    }
}

fn link(
    device: &Device,
    inputs: &[LinkInput],
    options: Vec<OsString>,
    kind: cl_program_binary_type,
) -> std::result::Result<Built, CompileError> {
    Link { target: device.gpu.info.target.clone(), inputs, options, product: product(kind) }.run()
}

impl Program {
    /// The places of the devices that a call names: all, if it names none.
    fn chosen(&self, devices: &[Handle<Device>]) -> Result<Vec<usize>> {
        match devices {
            [] => Ok((0..self.devices.len()).collect()),
            devices => devices.iter().map(|device| self.position(device.get()?)).collect(),
        }
    }

    /// Has `make` build for each chosen device, given the binary that it has. `failure` is the code for an executable
    /// that does not load.
    ///
    /// The outer error means that no build began, so the caller's callback must not run. The inner one is a failed build.
    fn rebuild(
        &self,
        chosen: &[usize],
        options: &[u8],
        failure: cl_int,
        make: impl Fn(&Object<Device>, Option<Binary>) -> Attempt,
    ) -> Result<Result<()>> {
        {
            let mut builds = self.builds.lock();
            let is_busy = chosen.iter().any(|&position| builds[position].status == CL_BUILD_IN_PROGRESS);
            ensure(!is_busy && self.kernels.load(Ordering::Acquire) == 0, CL_INVALID_OPERATION)?;
            for &position in chosen {
                builds[position].status = CL_BUILD_IN_PROGRESS;
            }
        }
        let mut result = Ok(());
        for &position in chosen {
            let device = &self.devices[position];
            let given = match self.origin {
                Origin::Binaries => self.builds.lock()[position].binary.clone(),
                _ => None,
            };
            let made = make(device, given.clone()).and_then(|(binary, log)| {
                let executable =
                    binary.is_executable().then(|| Executable::load(device, &binary.code)).transpose();
                let executable = executable.map_err(|error| (failure, format!("{log}error: {error}\n")))?;
                Ok(Build {
                    status: CL_BUILD_SUCCESS,
                    log,
                    executable: executable.map(Arc::new),
                    ..Build::of(Some(binary))
                })
            });
            let build = match made {
                Ok(build) => build,
                Err((code, log)) => {
                    result = Err(ClError::because(code, log.trim_end()));
                    Build { status: CL_BUILD_ERROR, log, ..Build::of(given) }
                }
            };
            let replaced =
                mem::replace(&mut self.builds.lock()[position], Build { options: options.into(), ..build });
            self.context.retire(replaced);
        }
        Ok(result)
    }
}

pub fn clBuildProgram(
    handle: Handle<Program>,
    count: cl_uint,
    devices: In<Handle<Device>>,
    options: Text,
    notify: Option<Notify>,
    data: UserData,
) -> Result<()> {
    const KIND: cl_program_binary_type = CL_PROGRAM_BINARY_TYPE_EXECUTABLE;
    const FAILURE: cl_int = CL_BUILD_PROGRAM_FAILURE;
    let program = handle.get()?;
    let options = options.optional().unwrap_or_default().to_bytes();
    data.check(&notify)?;
    // SAFETY: OpenCL's contract makes the count that of the list.
    let chosen = program.chosen(unsafe { abi::list(&devices, count, CL_INVALID_VALUE) }?)?;
    ensure(!matches!(program.origin, Origin::Link), CL_INVALID_OPERATION)?;
    let result = program.rebuild(&chosen, options, FAILURE, |device, given| {
        let options = CompileOptions::parse(options).map_err(|log| (CL_INVALID_BUILD_OPTIONS, log))?;
        let input = match (&program.origin, given) {
            (Origin::Source(text), _) => {
                return attempt(compile(device, text, &[], &options, KIND), KIND, FAILURE);
            }
            (Origin::SpirV { specialized, .. }, _) => Some(spirv(&specialized.lock(), &options)),
            (_, Some(binary)) if binary.is_executable() => return Ok((binary, String::new())),
            (_, given) => given.as_ref().map(bitcode),
        };
        attempt(link(device, input.as_slice(), options.for_code_generation(), KIND), KIND, FAILURE)
    })?;
    if let Some(notify) = notify {
        notify(program.handle(), data);
    }
    result
}

pub fn clCompileProgram(
    handle: Handle<Program>,
    count: cl_uint,
    devices: In<Handle<Device>>,
    options: Text,
    header_count: cl_uint,
    header_programs: In<Handle<Program>>,
    header_names: In<Text>,
    notify: Option<Notify>,
    data: UserData,
) -> Result<()> {
    const KIND: cl_program_binary_type = CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT;
    const FAILURE: cl_int = CL_COMPILE_PROGRAM_FAILURE;
    let program = handle.get()?;
    let options = options.optional().unwrap_or_default().to_bytes();
    data.check(&notify)?;
    // SAFETY: OpenCL's contract makes the count that of the list.
    let chosen = program.chosen(unsafe { abi::list(&devices, count, CL_INVALID_VALUE) }?)?;
    let mut headers = Vec::<SourceFile>::new();
    // SAFETY: OpenCL's contract makes the count that of the list.
    let names = unsafe { abi::list(&header_names, header_count, CL_INVALID_VALUE) }?;
    // SAFETY: and that of this one.
    let header_programs = unsafe { abi::list(&header_programs, header_count, CL_INVALID_VALUE) }?;
    for (header, name) in header_programs.iter().zip(names) {
        let name = OsStr::from_bytes(name.get()?.to_bytes());
        let Origin::Source(text) = &header.get()?.origin else { return Err(CL_INVALID_OPERATION.into()) };
        // Of two with one name, the first counts.
        if headers.iter().all(|earlier| earlier.name != name) {
            headers.push(SourceFile { name, text });
        }
    }
    let (text, module) = match &program.origin {
        Origin::Source(text) => (&text[..], None),
        Origin::SpirV { specialized, .. } => (&[][..], Some(specialized.lock().clone())),
        _ => return Err(CL_INVALID_OPERATION.into()),
    };
    let result = program.rebuild(&chosen, options, FAILURE, |device, _| {
        let options = CompileOptions::parse(options).map_err(|log| (CL_INVALID_COMPILER_OPTIONS, log))?;
        let built = match &module {
            Some(module) => link(device, &[spirv(module, &options)], options.for_code_generation(), KIND),
            None => compile(device, text, &headers, &options, KIND),
        };
        attempt(built, KIND, FAILURE)
    })?;
    if let Some(notify) = notify {
        notify(program.handle(), data);
    }
    result
}

pub fn clLinkProgram(
    context: Handle<Context>,
    count: cl_uint,
    devices: In<Handle<Device>>,
    options: Text,
    input_count: cl_uint,
    inputs: In<Handle<Program>>,
    notify: Option<Notify>,
    data: UserData,
) -> Result<(Outgoing<Program>, cl_int)> {
    const FAILURE: cl_int = CL_LINK_PROGRAM_FAILURE;
    let context = context.get()?;
    let options = options.optional().unwrap_or_default().to_bytes();
    data.check(&notify)?;
    // SAFETY: OpenCL's contract makes the count that of the list.
    let devices = match unsafe { abi::list(&devices, count, CL_INVALID_VALUE) }? {
        [] => context.devices.clone(),
        devices => members(context, devices)?,
    };
    // SAFETY: OpenCL's contract makes the count that of the list.
    let inputs = unsafe { abi::items(&inputs, input_count) }?;
    let inputs = inputs.iter().map(Handle::get).collect::<Result<Vec<_>>>()?;
    let LinkOptions { is_library, for_code_generation } = LinkOptions::parse(options)
        .map_err(|log| ClError::because(CL_INVALID_LINKER_OPTIONS, log.trim_end()))?;
    let kind = if is_library { CL_PROGRAM_BINARY_TYPE_LIBRARY } else { CL_PROGRAM_BINARY_TYPE_EXECUTABLE };

    let objects = |device: &Object<Device>| -> Vec<_> {
        let builds = inputs.iter().flat_map(|input| input.build_for(device));
        builds.filter_map(|build| build.binary).filter(|binary| !binary.is_executable()).collect()
    };
    // A device is linked for if every input was compiled for it, and left out if none was.
    let counts: Vec<_> = devices.iter().map(|device| objects(device).len()).collect();
    let chosen: Vec<_> = (0..devices.len()).filter(|&position| counts[position] != 0).collect();
    let are_complete = chosen.iter().all(|&position| counts[position] == inputs.len());
    ensure(are_complete && !chosen.is_empty(), CL_INVALID_OPERATION)?;

    let program = Shared::new(Program::new(context, devices, Origin::Link))?;
    let result = program.rebuild(&chosen, options, FAILURE, |device, _| {
        let inputs: Vec<_> = objects(device).iter().map(bitcode).collect();
        attempt(link(device, &inputs, for_code_generation.clone(), kind), kind, FAILURE)
    })?;
    let handle = program.export();
    if let Some(notify) = notify {
        notify(handle, data);
    }
    Ok((handle, result.err().map_or(CL_SUCCESS, |error| error.code)))
}
