//! Program objects: creating them from source, SPIR-V or binaries, and the queries on them.

mod amd_options;
mod binary;
mod build;
mod options;

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

pub use binary::Binary;
pub use build::{Executable, clBuildProgram, clCompileProgram, clLinkProgram};
use rocclr::compiler::spirv::{SpirV, SpirVError};
use rocclr::sync::Mutex;
use smallvec::SmallVec;

use crate::context::Context;
use crate::device::{Device, takes_spirv};
use crate::prelude::*;

pub struct Program {
    pub context: Shared<Context>,
    pub devices: Vec<Shared<Device>>,
    origin: Origin,
    /// One for each device.
    builds: Mutex<Vec<Build>>,
    /// How many kernel objects exist. While there are any, the program cannot be built again.
    pub kernels: AtomicUsize,
}

enum Origin {
    Source(Vec<u8>),
    /// As it was given, and with its specialization constants set.
    SpirV {
        given: Vec<u8>,
        specialized: Mutex<SpirV>,
    },
    Binaries,
    Link,
}

#[derive(Clone)]
struct Build {
    status: cl_build_status,
    options: Vec<u8>,
    log: String,
    binary: Option<Binary>,
    executable: Option<Arc<Executable>>,
}

impl Build {
    fn of(binary: Option<Binary>) -> Self {
        Self { status: CL_BUILD_NONE, options: Vec::new(), log: String::new(), binary, executable: None }
    }
}

impl Kind for Program {
    const INVALID: cl_int = CL_INVALID_PROGRAM;

    fn pool() -> &'static Pool<Self> {
        static POOL: Pool<Program> = Pool::new();
        &POOL
    }

    fn end(self, _: Outgoing<Self>) {
        self.context.retire(self.builds);
    }
}

impl Program {
    fn new(context: &Object<Context>, devices: Vec<Shared<Device>>, origin: Origin) -> Self {
        let builds = Mutex::new(vec![Build::of(None); devices.len()]);
        Self { context: context.share(), devices, origin, builds, kernels: AtomicUsize::new(0) }
    }

    fn position(&self, device: &Object<Device>) -> Result<usize> {
        Ok(self.devices.iter().position(|member| **member == *device).ok_or(CL_INVALID_DEVICE)?)
    }

    fn build_for(&self, device: &Object<Device>) -> Result<Build> {
        Ok(self.builds.lock()[self.position(device)?].clone())
    }

    /// The executable for each of the context's devices. It is an error if none has one.
    pub fn executables(&self) -> Result<SmallVec<[Option<Arc<Executable>>; 1]>> {
        let builds = self.builds.lock();
        let of = |device: &Shared<Device>| builds[self.position(device).ok()?].executable.clone();
        let executables: SmallVec<[_; 1]> = self.context.devices.iter().map(of).collect();
        ensure(executables.iter().any(Option::is_some), CL_INVALID_PROGRAM_EXECUTABLE).map(|()| executables)
    }

    /// The kernels that every executable has.
    pub fn kernel_names(&self) -> Result<Vec<String>> {
        let executables: Vec<_> = self.executables()?.into_iter().flatten().collect();
        let names = executables[0].kernels.iter().map(|kernel| kernel.metadata.name.clone());
        Ok(names
            .filter(|name| executables.iter().all(|executable| executable.kernel(name).is_some()))
            .collect())
    }

    fn saved_binaries(&self) -> Vec<Vec<u8>> {
        let save = |(build, device): (&Build, &Shared<Device>)| {
            build.binary.as_ref().map(|binary| binary.save(&device.gpu.info.target)).unwrap_or_default()
        };
        self.builds.lock().iter().zip(&self.devices).map(save).collect()
    }
}

fn members(context: &Context, devices: &[Handle<Device>]) -> Result<Vec<Shared<Device>>> {
    devices.iter().map(|device| Ok(context.devices[context.position(device)?].clone())).collect()
}

pub fn clCreateProgramWithSource(
    context: Handle<Context>,
    count: cl_uint,
    strings: In<In<u8>>,
    lengths: In<usize>,
) -> Result<Outgoing<Program>> {
    let context = context.get()?;
    // SAFETY: OpenCL's contract makes the count that of each list.
    let (strings, lengths) = unsafe { (abi::items(&strings, count)?, lengths.optional_list(count as usize)) };
    let mut source = Vec::new();
    for (index, string) in strings.iter().enumerate() {
        let terminated;
        let text = match lengths.map_or(0, |lengths| lengths[index]) {
            0 => {
                // SAFETY: OpenCL's contract ends a string that has no length with a NUL.
                terminated = unsafe { string.as_text() };
                terminated.get()?.to_bytes()
            }
            // SAFETY: OpenCL's contract makes the length that of the string.
            length => unsafe { string.list(length) }?,
        };
        // Strings are often whole files, and a length often counts the terminator.
        let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
        source.extend(text.strip_suffix(&[0]).unwrap_or(text));
    }
    Outgoing::new(Program::new(context, context.devices.clone(), Origin::Source(source)))
}

pub fn clCreateProgramWithBinary(
    context: Handle<Context>,
    count: cl_uint,
    devices: In<Handle<Device>>,
    lengths: In<usize>,
    binaries: In<In<u8>>,
    statuses: Out<cl_int>,
) -> Result<Outgoing<Program>> {
    let context = context.get()?;
    // SAFETY: OpenCL's contract makes the count that of the list.
    let devices = members(context, unsafe { abi::items(&devices, count) }?)?;
    // SAFETY: and that of these.
    let (lengths, binaries) = unsafe { (abi::items(&lengths, count)?, abi::items(&binaries, count)?) };
    let load = |(device, (&length, bytes)): (&Shared<Device>, (&usize, &In<u8>))| {
        ensure(length != 0, CL_INVALID_VALUE)?;
        // SAFETY: OpenCL's contract makes the length that of the binary.
        Binary::load(unsafe { bytes.list(length) }?, &device.gpu.info.target)
    };
    let loaded: Vec<_> = devices.iter().zip(lengths.iter().zip(binaries)).map(load).collect();
    let codes: Vec<_> =
        loaded.iter().map(|result| result.as_ref().err().map_or(CL_SUCCESS, |error| error.code)).collect();
    // SAFETY: OpenCL's contract gives the list room for each device.
    unsafe { statuses.set_first(&codes, codes.len()) };
    let builds = loaded.into_iter().map(|binary| Ok(Build::of(Some(binary?)))).collect::<Result<_>>()?;
    Outgoing::new(Program { builds: Mutex::new(builds), ..Program::new(context, devices, Origin::Binaries) })
}

/// No device has built-in kernels, so any list of names is invalid.
pub fn clCreateProgramWithBuiltInKernels(
    context: Handle<Context>,
    count: cl_uint,
    devices: In<Handle<Device>>,
    _names: Text,
) -> Result<Outgoing<Program>> {
    // SAFETY: OpenCL's contract makes the count that of the list.
    members(context.get()?, unsafe { abi::items(&devices, count) }?)?;
    Err(CL_INVALID_VALUE.into())
}

fn check_translator() -> Result<()> {
    const CAUSE: &str = "SPIR-V needs Khronos' translator, and PATH has no llvm-spirv";
    if takes_spirv() { Ok(()) } else { Err(ClError::because(CL_INVALID_OPERATION, CAUSE)) }
}

impl From<SpirVError> for ClError {
    fn from(cause: SpirVError) -> Self {
        let code = if matches!(cause, SpirVError::NoSuchConstant(_)) {
            CL_INVALID_SPEC_ID
        } else {
            CL_INVALID_VALUE
        };
        Self::because(code, cause)
    }
}

pub fn clCreateProgramWithIL(
    context: Handle<Context>,
    code: In<u8>,
    length: usize,
) -> Result<Outgoing<Program>> {
    let context = context.get()?;
    check_translator()?;
    // SAFETY: OpenCL's contract makes the length that of the code.
    let given = unsafe { code.list(length) }?.to_vec();
    let specialized = Mutex::new(SpirV::parse(&given)?);
    Outgoing::new(Program::new(context, context.devices.clone(), Origin::SpirV { given, specialized }))
}

pub fn clSetProgramSpecializationConstant(
    program: Handle<Program>,
    id: cl_uint,
    size: usize,
    value: In<u8>,
) -> Result<()> {
    let program = program.get()?;
    check_translator()?;
    let Origin::SpirV { specialized, .. } = &program.origin else { return Err(CL_INVALID_PROGRAM.into()) };
    // SAFETY: OpenCL's contract makes the size that of the value.
    Ok(specialized.lock().specialize(id, unsafe { value.list(size) }?)?)
}

pub fn clGetProgramInfo(
    program: Handle<Program>,
    name: cl_program_info,
    room: usize,
    value: Out<u8>,
    size: Out<usize>,
) -> Result<()> {
    let program = program.get()?;
    let info = match name {
        CL_PROGRAM_REFERENCE_COUNT => program.reference_count().into(),
        CL_PROGRAM_CONTEXT => program.context.handle().into(),
        CL_PROGRAM_NUM_DEVICES => (program.devices.len() as cl_uint).into(),
        CL_PROGRAM_DEVICES => Info::list(program.devices.iter().map(|device| device.handle())),
        CL_PROGRAM_SOURCE => {
            Info::text(if let Origin::Source(source) = &program.origin { &source[..] } else { &[] })
        }
        CL_PROGRAM_IL => match &program.origin {
            Origin::SpirV { given, .. } => Info::bytes(given.clone()),
            _ => Info::default(),
        },
        CL_PROGRAM_BINARY_SIZES => Info::list(program.saved_binaries().iter().map(Vec::len)),
        CL_PROGRAM_BINARIES => {
            let needed = program.devices.len() * size_of::<usize>();
            ensure(value.is_null() || room >= needed, CL_INVALID_VALUE)?;
            // SAFETY: the value is the program's own list of places, each null or of the size that it was told.
            unsafe {
                let places = value.cast::<Out<u8>>().readable();
                let places = places.optional_list(program.devices.len()).unwrap_or_default();
                for (place, bytes) in places.iter().zip(program.saved_binaries()) {
                    place.set_first(&bytes, bytes.len());
                }
            }
            size.set_if_wanted(needed);
            return Ok(());
        }
        CL_PROGRAM_NUM_KERNELS => program.kernel_names()?.len().into(),
        CL_PROGRAM_KERNEL_NAMES => Info::text(program.kernel_names()?.join(";")),
        CL_PROGRAM_SCOPE_GLOBAL_CTORS_PRESENT | CL_PROGRAM_SCOPE_GLOBAL_DTORS_PRESENT => false.into(),
        _ => return Err(CL_INVALID_VALUE.into()),
    };
    // SAFETY: OpenCL's contract gives the value that much room.
    unsafe { info.deliver(room, value, size) }
}

pub fn clGetProgramBuildInfo(
    program: Handle<Program>,
    device: Handle<Device>,
    name: cl_program_build_info,
) -> Result<Info> {
    let build = program.get()?.build_for(device.get()?)?;
    Ok(match name {
        CL_PROGRAM_BUILD_STATUS => build.status.into(),
        CL_PROGRAM_BUILD_OPTIONS => Info::text(build.options),
        CL_PROGRAM_BUILD_LOG => Info::text(build.log),
        CL_PROGRAM_BINARY_TYPE => {
            build.binary.map_or(CL_PROGRAM_BINARY_TYPE_NONE, |binary| binary.kind).into()
        }
        CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE => {
            build.executable.map_or(0, |code| code.variable_bytes).into()
        }
        _ => return Err(CL_INVALID_VALUE.into()),
    })
}
