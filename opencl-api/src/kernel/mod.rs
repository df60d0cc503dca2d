//! Kernel objects.

mod arguments;
mod info;
mod launch;

use std::sync::Arc;
use std::sync::atomic::Ordering;

use smallvec::SmallVec;

use arguments::{ArgumentCell, Arguments, Parameter};
pub use arguments::{clSetKernelArg, clSetKernelArgSVMPointer, clSetKernelExecInfo};
pub use info::*;
pub use launch::{clCommandNDRangeKernelKHR, clEnqueueNDRangeKernel, clEnqueueTask};

use crate::prelude::*;
use crate::program::Program;

pub struct Kernel {
    program: Shared<Program>,
    /// For each of the context's devices that the program was built for.
    code: SmallVec<[Option<Arc<rocclr::Kernel>>; 1]>,
    /// One of those. They agree on the parameters.
    model: Arc<rocclr::Kernel>,
    parameters: Vec<Parameter>,
    arguments: ArgumentCell,
}

impl Kind for Kernel {
    const INVALID: cl_int = CL_INVALID_KERNEL;

    #[inline]
    fn pool() -> &'static Pool<Self> {
        static POOL: Pool<Kernel> = Pool::new();
        &POOL
    }
}

impl Kernel {
    fn new(program: &Object<Program>, name: &str) -> Result<Self> {
        let executables = program.executables()?;
        let code: SmallVec<[_; 1]> =
            executables.iter().map(|executable| executable.as_ref()?.kernel(name).cloned()).collect();
        let model = code.iter().flatten().next().ok_or(CL_INVALID_KERNEL_NAME)?.clone();
        let mut parameters = Vec::with_capacity(model.explicit_arguments().len());
        parameters.extend(model.metadata.explicit_args().map(Parameter::new));
        let agrees = |kernel: &&Arc<rocclr::Kernel>| {
            Arc::ptr_eq(kernel, &model)
                || kernel.metadata.explicit_args().map(Parameter::new).eq(parameters.iter().cloned())
        };
        let agreeing = code.iter().flatten().filter(agrees).count();
        ensure(agreeing == executables.iter().flatten().count(), CL_INVALID_KERNEL_DEFINITION)?;
        program.kernels.fetch_add(1, Ordering::AcqRel);
        let arguments = Arguments::unset(&parameters).into();
        Ok(Self { program: program.share(), code, model, parameters, arguments })
    }
}

impl Drop for Kernel {
    fn drop(&mut self) {
        self.program.kernels.fetch_sub(1, Ordering::AcqRel);
    }
}

pub fn clCreateKernel(program: Handle<Program>, name: Text) -> Result<Outgoing<Kernel>> {
    let program = program.get()?;
    let name = name.get()?.to_bytes();
    Outgoing::new(Kernel::new(program, &String::from_utf8_lossy(name))?)
}

pub fn clCreateKernelsInProgram(
    program: Handle<Program>,
    room: cl_uint,
    list: Out<Outgoing<Kernel>>,
    count: Out<cl_uint>,
) -> Result<()> {
    let program = program.get()?;
    // Those that the devices disagree on are left out.
    let kernels: Vec<_> =
        program.kernel_names()?.iter().flat_map(|name| Kernel::new(program, name)).collect();
    ensure(list.is_null() || room as usize >= kernels.len(), CL_INVALID_VALUE)?;
    count.set_if_wanted(kernels.len() as cl_uint);
    if !list.is_null() {
        let handles = kernels.into_iter().map(Outgoing::new).collect::<Result<Vec<_>>>()?;
        // SAFETY: OpenCL's contract gives the list that much room.
        unsafe { list.set_first(&handles, room as usize) };
    }
    Ok(())
}

pub fn clCloneKernel(kernel: Handle<Kernel>) -> Result<Outgoing<Kernel>> {
    let kernel = kernel.get()?;
    let mut clone = Kernel::new(&kernel.program, &kernel.model.metadata.name)?;
    clone.arguments = kernel.arguments.get().clone().into();
    Outgoing::new(clone)
}
