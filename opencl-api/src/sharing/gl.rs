//! `cl_khr_gl_sharing`.

use rocclr::ErrorKind;
use rocclr::image::Shape;
use rocclr::interop::gl::{self, Contents, Drawn, Platform, SharedObject};

use super::{Source, gather_images, listed, release};
use crate::context::Context;
use crate::device::Device;
use crate::memory::Memory;
use crate::prelude::*;
use crate::queue::{Order, Queue, Submitter};

/// The properties of a context that name an OpenGL one.
pub const GL_PROPERTIES: std::ops::RangeInclusive<cl_context_properties> =
    CL_GL_CONTEXT_KHR..=CL_CGL_SHAREGROUP_KHR;

/// The OpenGL context that an OpenCL one shares with.
pub struct GlContext {
    context: gl::Context,
    device: Shared<Device>,
}

impl GlContext {
    /// The one that a context's properties name, if they name one. It must draw on one of `devices`.
    pub fn named(properties: &[u64], devices: &[Shared<Device>]) -> Result<Option<Self>> {
        let value = |name: cl_context_properties| {
            properties
                .as_chunks()
                .0
                .iter()
                .find(|[known, _]| *known == name as u64)
                .map_or(0, |&[_, value]| value as usize)
        };
        let other_systems = value(CL_WGL_HDC_KHR) | value(CL_CGL_SHAREGROUP_KHR);
        let (platform, display) = match (value(CL_EGL_DISPLAY_KHR), value(CL_GLX_DISPLAY_KHR), other_systems)
        {
            (0, 0, 0) if value(CL_GL_CONTEXT_KHR) == 0 => return Ok(None),
            (0, display, 0) => (Platform::Glx, display),
            (display, 0, 0) => (Platform::Egl, display),
            _ => {
                return Err(ClError::because(
                    CL_INVALID_OPERATION,
                    "the properties must name one EGL or GLX display",
                ));
            }
        };
        // SAFETY: OpenCL's contract has the program keep its OpenGL context for as long as it shares with it.
        let context = unsafe { gl::Context::named(platform, display, value(CL_GL_CONTEXT_KHR)) };
        let context = context.map_err(|refusal| translate(refusal.into()))?;
        let gpu = gl::device_of(&context, devices.iter().map(|device| device.gpu)).map_err(translate)?;
        Ok(devices
            .iter()
            .find(|device| device.gpu == gpu)
            .map(|device| Self { context, device: device.clone() }))
    }

    fn of(context: &Context) -> Result<&Self> {
        let none = || ClError::because(CL_INVALID_CONTEXT, "the context was not made from an OpenGL context");
        context.gl.as_deref().ok_or_else(none)
    }
}

fn translate(cause: rocclr::Error) -> ClError {
    let code = match cause.kind() {
        ErrorKind::BadHandle => CL_INVALID_GL_SHAREGROUP_REFERENCE_KHR,
        ErrorKind::WrongDevice => CL_INVALID_OPERATION,
        ErrorKind::NotFound => CL_INVALID_GL_OBJECT,
        ErrorKind::NotSupported => CL_INVALID_IMAGE_FORMAT_DESCRIPTOR,
        ErrorKind::OutOfMemory => CL_OUT_OF_RESOURCES,
        _ => return cause.into(),
    };
    ClError { code, cause: Some(cause) }
}

pub fn clGetGLContextInfoKHR(properties: Properties, name: cl_gl_context_info) -> Result<Info> {
    ensure(
        matches!(name, CL_CURRENT_DEVICE_FOR_GL_CONTEXT_KHR | CL_DEVICES_FOR_GL_CONTEXT_KHR),
        CL_INVALID_VALUE,
    )?;
    match GlContext::named(&properties.read(CL_INVALID_VALUE)?, Device::of_type(CL_DEVICE_TYPE_ALL)?) {
        Ok(Some(shared)) => Ok(shared.device.handle().into()),
        Ok(None) => Err(ClError::because(
            CL_INVALID_GL_SHAREGROUP_REFERENCE_KHR,
            "the properties name no OpenGL context",
        )),
        // A context that is on none of our devices has an empty answer.
        Err(ClError { cause: Some(cause), .. }) if cause.kind() == ErrorKind::WrongDevice => {
            Ok(Info::default())
        }
        Err(error) => Err(error),
    }
}

fn create(
    context: Handle<Context>,
    flags: cl_mem_flags,
    target: cl_uint,
    level: cl_int,
    name: cl_uint,
) -> Result<Outgoing<Memory>> {
    let context = context.get()?;
    let shared = GlContext::of(context)?;
    let flags = if flags == 0 { CL_MEM_READ_WRITE } else { flags };
    ensure(matches!(flags, CL_MEM_READ_WRITE | CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY), CL_INVALID_VALUE)?;
    let object =
        SharedObject::new(&shared.context, shared.device.gpu, target, name, flags == CL_MEM_READ_ONLY)
            .map_err(translate)?;
    Outgoing::new(match &object.contents {
        &Contents::Buffer { address, size } => {
            Memory::imported_buffer(context, flags, Vec::new(), Source::Gl { object, level }, address, size)
        }
        Contents::Image(image) => {
            let first = level as u32;
            let image = image
                .levels(first..first.saturating_add(1))
                .map_err(|cause| ClError::because(CL_INVALID_MIP_LEVEL, cause))?;
            Memory::imported_image(context, flags, Vec::new(), Source::Gl { object, level }, image)?
        }
    })
}

pub fn clCreateFromGLBuffer(
    context: Handle<Context>,
    flags: cl_mem_flags,
    name: cl_uint,
) -> Result<Outgoing<Memory>> {
    create(context, flags, gl::ARRAY_BUFFER, 0, name)
}

pub fn clCreateFromGLRenderbuffer(
    context: Handle<Context>,
    flags: cl_mem_flags,
    name: cl_uint,
) -> Result<Outgoing<Memory>> {
    create(context, flags, gl::RENDERBUFFER, 0, name)
}

pub fn clCreateFromGLTexture(
    context: Handle<Context>,
    flags: cl_mem_flags,
    target: cl_uint,
    level: cl_int,
    name: cl_uint,
) -> Result<Outgoing<Memory>> {
    // A cube map is shared face by face.
    let others = [gl::ARRAY_BUFFER, gl::RENDERBUFFER, gl::TEXTURE_CUBE_MAP, gl::TEXTURE_CUBE_MAP_ARRAY];
    ensure(!others.contains(&target), CL_INVALID_VALUE)?;
    create(context, flags, target, level, name)
}

fn gl_source(source: Option<&Source>) -> Result<(&SharedObject, cl_int)> {
    match source {
        Some(Source::Gl { object, level }) => Ok((object, *level)),
        _ => Err(ClError::because(CL_INVALID_GL_OBJECT, "the object was not made from one of OpenGL's")),
    }
}

pub fn clGetGLObjectInfo(
    memory: Handle<Memory>,
    kind: Out<cl_gl_object_type>,
    name: Out<cl_uint>,
) -> Result<()> {
    let (object, _) = gl_source(memory.get()?.source())?;
    kind.set_if_wanted(match &object.contents {
        Contents::Buffer { .. } => CL_GL_OBJECT_BUFFER,
        _ if object.target() == gl::RENDERBUFFER => CL_GL_OBJECT_RENDERBUFFER,
        Contents::Image(image) => match image.description().shape {
            Shape::D1 => CL_GL_OBJECT_TEXTURE1D,
            Shape::D2 => CL_GL_OBJECT_TEXTURE2D,
            Shape::D3 => CL_GL_OBJECT_TEXTURE3D,
            Shape::D1Array => CL_GL_OBJECT_TEXTURE1D_ARRAY,
            Shape::D2Array => CL_GL_OBJECT_TEXTURE2D_ARRAY,
            Shape::D1Buffer => CL_GL_OBJECT_TEXTURE_BUFFER,
        },
    });
    name.set_if_wanted(object.name());
    Ok(())
}

pub fn clGetGLTextureInfo(memory: Handle<Memory>, name: cl_gl_texture_info) -> Result<Info> {
    let (object, level) = gl_source(memory.get()?.source())?;
    ensure(![gl::ARRAY_BUFFER, gl::RENDERBUFFER].contains(&object.target()), CL_INVALID_GL_OBJECT)?;
    match name {
        CL_GL_TEXTURE_TARGET => Ok(object.target().into()),
        CL_GL_MIPMAP_LEVEL => Ok(level.into()),
        _ => Err(CL_INVALID_VALUE.into()),
    }
}

fn gl_objects(queue: &Queue, count: cl_uint, objects: &In<Handle<Memory>>) -> Result<Vec<Shared<Memory>>> {
    GlContext::of(&queue.context)?;
    listed(queue, count, objects, |source| gl_source(source).map(drop))
}

/// If the OpenGL context is this thread's, the queue waits for its commands so far.
pub fn clEnqueueAcquireGLObjects(
    queue: Handle<Queue>,
    count: cl_uint,
    objects: In<Handle<Memory>>,
    order: Order,
) -> Result<()> {
    let queue = queue.get()?;
    let objects = gl_objects(queue, count, &objects)?;
    let ticket = queue.admit(CL_COMMAND_ACQUIRE_GL_OBJECTS, &order)?;
    let shared = objects.iter().flat_map(|memory| gl_source(memory.source())).map(|(object, _)| object);
    let drawn = Drawn::so_far(&GlContext::of(&queue.context)?.context, shared);
    ticket.submit(Submitter::GoesOn, move |stream| {
        drawn.hold(stream)?;
        gather_images(&objects, stream)
    })
}

pub fn clEnqueueReleaseGLObjects(
    queue: Handle<Queue>,
    count: cl_uint,
    objects: In<Handle<Memory>>,
    order: Order,
) -> Result<()> {
    let queue = queue.get()?;
    let objects = gl_objects(queue, count, &objects)?;
    queue
        .admit(CL_COMMAND_RELEASE_GL_OBJECTS, &order)?
        .submit(Submitter::GoesOn, move |stream| release(&objects, stream))
}
