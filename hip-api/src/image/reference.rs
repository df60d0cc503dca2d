//! Texture references: a structure on the host, with a twin among each device's variables. Binding makes a texture
//! object from the structure's settings, and copies the structure, which points to that object, to the twin.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use rocclr::image::ROW_ALIGNMENT;
use rocclr::memory::Allocation;
use rocclr::sync::Mutex;
use rocclr::{Device, Extent, Place};

use super::array::{Array, ArrayHandle};
use super::driver::{from_flags, to_flags};
use super::format::Element;
use super::invalid;
use super::mipmap::{Mipmap, MipmapHandle};
use super::object::{Resource, Texture, check_new_border, destroy_texture};
use crate::memory::{Completion, checked_copy, submit_copy};
use crate::module::{ModuleHandle, nonempty};
use crate::prelude::*;
use crate::registry;

/// Null or valid, like every pointer that a caller passes. Binding writes to it even where HIP declares it constant.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Reference(*mut textureReference);

/// What the structure has no field for.
#[derive(Default)]
struct Extra {
    /// By device: the texture object, and how many bytes it starts before the address that was bound.
    bound: BTreeMap<usize, (Address, usize)>,
    border: [f32; 4],
    /// The twin of a module's reference. Those of fat binaries are registered.
    twin: Option<Weak<Allocation>>,
}

/// By the address of the structure.
static EXTRAS: Mutex<BTreeMap<Address, Extra>> = Mutex::new(BTreeMap::new());

impl Reference {
    fn get(self, hip: &Hip) -> Result<textureReference> {
        self.update(hip, |settings| *settings)
    }

    fn update<T>(self, hip: &Hip, change: impl FnOnce(&mut textureReference) -> T) -> Result<T> {
        // SAFETY: HIP's contract makes a pointer that is not null valid during the call.
        let settings = unsafe { self.0.as_mut() }.ok_or(hipErrorInvalidValue)?;
        hip.need_images().map(|()| change(settings))
    }

    fn extra<T>(self, action: impl FnOnce(&mut Extra) -> T) -> T {
        action(EXTRAS.lock().entry(self.0 as Address).or_default())
    }

    fn twin(self, hip: &Hip) -> Result<Arc<Allocation>> {
        let in_module = EXTRAS.lock().get(&(self.0 as Address)).and_then(|extra| extra.twin.clone());
        let twin = match in_module {
            Some(twin) => twin.upgrade().ok_or(hipErrorInvalidSymbol)?,
            None => registry::variable(self.0 as Address, hip.current_device())?,
        };
        ensure(twin.size >= size_of::<textureReference>(), hipErrorInvalidSymbol).map(|()| twin)
    }

    /// Leaves the old binding in place if the new one is refused.
    fn bind(
        self,
        hip: &Hip,
        resource: Resource,
        view: Option<hipResourceViewDesc>,
        offset: usize,
    ) -> Result<()> {
        let twin = self.twin(hip)?;
        let settings = self.get(hip)?;
        let sampling = hipTextureDesc {
            addressMode: settings.addressMode,
            filterMode: settings.filterMode,
            readMode: settings.readMode,
            sRGB: settings.sRGB,
            normalizedCoords: settings.normalized,
            maxAnisotropy: settings.maxAnisotropy,
            mipmapLevelBias: settings.mipmapLevelBias,
            borderColor: self.extra(|extra| extra.border),
            ..Default::default()
        };
        let object = Texture { resource, sampling, view }.create(twin.device)?;
        self.update(hip, |settings| settings.textureObject = object as _)?;
        let old = self.extra(|extra| extra.bound.insert(twin.device.index(), (object, offset)));
        old.map_or(Ok(()), |(object, _)| destroy_texture(object))?;

        let to = Place::linear(twin.address);
        let from = Place::linear(self.0 as Address);
        let extent = Extent::linear(size_of_val(&settings));
        // SAFETY: the source is the program's texture reference, and the copy is awaited.
        let copy = unsafe { checked_copy(hip, to, from, extent, hipMemcpyHostToDevice) }?;
        let stream = rocclr::Stream::default_of(twin.device)?;
        copy.map_or(Ok(()), |copy| submit_copy(stream, &copy, Completion::Awaited))
    }

    /// A texture starts at an aligned address, and kernels must add the `offset` to their coordinates.
    fn bind_memory(
        self,
        hip: &Hip,
        offset: Out<usize>,
        address: Address,
        resource: impl FnOnce(Address, usize) -> Resource,
    ) -> Result<()> {
        let skew = address % ROW_ALIGNMENT;
        if skew != 0 && offset.is_null() {
            return Err(invalid(format_args!("{address:#x} is not aligned, so the offset is needed")));
        }
        self.bind(hip, resource(address - skew, skew), None, skew).map(|()| offset.set_if_wanted(skew))
    }

    fn bind_linear(
        self,
        hip: &Hip,
        offset: Out<usize>,
        address: Address,
        element: Element,
        size: usize,
    ) -> Result<()> {
        // The C++ wrappers' default, which stands for the rest of the allocation.
        let size = match hip.identify(address) {
            Some(memory) if size == c_uint::MAX as usize => size.min(memory.size - memory.offset_of(address)),
            _ => size,
        };
        self.bind_memory(hip, offset, address, |address, skew| Resource::Linear {
            address,
            element,
            bytes: size.saturating_add(skew),
        })
    }

    /// `format` is that of the elements as the kernel reads them.
    fn bind_array(self, hip: &Hip, resource: Resource, format: &In<hipChannelFormatDesc>) -> Result<()> {
        let format = Element::from_runtime(format.get()?)?.view_format();
        self.bind(
            hip,
            resource,
            Some(hipResourceViewDesc { format, lastMipmapLevel: c_uint::MAX, ..Default::default() }),
            0,
        )
    }

    /// Binds, and takes the array's format.
    fn set_array(self, hip: &Hip, resource: Resource, array: &Array, flags: c_uint) -> Result<()> {
        ensure(flags == HIP_TRSA_OVERRIDE_FORMAT, hipErrorInvalidValue)?;
        self.bind(hip, resource, None, 0).recode(hipErrorInvalidSymbol, hipErrorNotFound)?;
        let element = array.layout.element;
        self.update(hip, |settings| {
            (settings.format, settings.numChannels) = (element.driver_format(), element.channels as c_int)
        })
    }

    fn resource(self, hip: &Hip) -> Result<Resource> {
        Ok(Texture::find(self.get(hip)?.textureObject as Address)?.resource)
    }
}

pub(super) fn forget_bindings(device: &Device) {
    EXTRAS.lock().values_mut().for_each(|extra| _ = extra.bound.remove(&device.index()));
}

/// The reference that stands for a module's variable. It lives as long as the module.
fn module_reference(variable: &Arc<Allocation>) -> Result<Reference> {
    ensure(variable.size == size_of::<textureReference>(), hipErrorNotFound)?;
    let twin = Arc::downgrade(variable);
    let is_dead =
        |_: &Address, extra: &mut Extra| extra.twin.as_ref().is_some_and(|twin| twin.strong_count() == 0);
    let dead: Vec<_> = EXTRAS.lock().extract_if(.., is_dead).collect();
    for (address, extra) in dead {
        // SAFETY: it was boxed below, and its module has been unloaded.
        drop(unsafe { Box::from_raw(address as *mut textureReference) });
        extra.bound.into_values().for_each(|(object, _)| _ = destroy_texture(object));
    }

    let mut extras = EXTRAS.lock();
    let known = extras.iter().find(|(_, extra)| extra.twin.as_ref().is_some_and(|known| known.ptr_eq(&twin)));
    if let Some((&address, _)) = known {
        return Ok(Reference(address as _));
    }
    let settings = Box::into_raw(Box::new(textureReference {
        readMode: hipReadModeNormalizedFloat,
        addressMode: [hipAddressModeClamp; 3],
        format: HIP_AD_FORMAT_FLOAT,
        numChannels: 1,
        ..Default::default()
    }));
    extras.insert(settings as Address, Extra { twin: Some(twin), ..Extra::default() });
    Ok(Reference(settings))
}

#[entry]
pub fn hipModuleGetTexRef(hip: &Hip, out: Out<Reference>, module: ModuleHandle, name: Text) -> Result<()> {
    let name = out.required().and(nonempty(&name))?;
    let variable = module.for_lookup()?.module.variable(&name.to_string_lossy())?;
    hip.need_images()?;
    out.set(module_reference(&variable)?)
}

#[entry]
pub fn hipGetTextureReference(hip: &Hip, out: Out<Address>, symbol: Address) -> Result<()> {
    out.required().and(hip.need_images())?;
    out.set(symbol)
}

#[entry]
pub fn hipBindTexture(
    hip: &Hip,
    offset: Out<usize>,
    reference: Reference,
    address: Address,
    format: In<hipChannelFormatDesc>,
    size: usize,
) -> Result<()> {
    reference.twin(hip)?;
    reference.bind_linear(hip, offset, address, Element::from_runtime(format.get()?)?, size)
}

#[entry]
pub fn hipBindTexture2D(
    hip: &Hip,
    offset: Out<usize>,
    reference: Reference,
    address: Address,
    format: In<hipChannelFormatDesc>,
    width: usize,
    height: usize,
    pitch: usize,
) -> Result<()> {
    reference.twin(hip)?;
    let element = Element::from_runtime(format.get()?)?;
    reference.bind_memory(hip, offset, address, |address, skew| Resource::Pitched {
        address,
        element,
        size: [width.saturating_add(skew / element.bytes()), height],
        pitch,
    })
}

#[entry]
pub fn hipBindTextureToArray(
    hip: &Hip,
    reference: Reference,
    array: ArrayHandle,
    format: In<hipChannelFormatDesc>,
) -> Result<()> {
    reference.get(hip)?;
    reference.bind_array(hip, Resource::Array(array.bits()), &format)
}

#[entry]
pub fn hipBindTextureToMipmappedArray(
    hip: &Hip,
    reference: Reference,
    mipmap: MipmapHandle,
    format: In<hipChannelFormatDesc>,
) -> Result<()> {
    reference.twin(hip)?;
    reference.bind_array(hip, Resource::Mipmap(mipmap.bits()), &format)
}

#[entry]
pub fn hipUnbindTexture(hip: &Hip, reference: Reference) -> Result<()> {
    reference.update(hip, |settings| settings.textureObject = std::ptr::null_mut())?;
    let bound = reference.extra(|extra| extra.bound.remove(&hip.current_device().index()));
    bound.map_or(Ok(()), |(object, _)| destroy_texture(object))
}

#[entry]
pub fn hipGetTextureAlignmentOffset(hip: &Hip, out: Out<usize>, reference: Reference) -> Result<()> {
    reference.get(hip)?;
    out.set(
        reference.extra(|extra| extra.bound.get(&hip.current_device().index()).map_or(0, |bound| bound.1)),
    )
}

#[entry]
pub fn hipTexRefSetAddress(
    hip: &Hip,
    offset: Out<usize>,
    reference: Reference,
    address: Address,
    size: usize,
) -> Result<()> {
    let settings = reference.get(hip)?;
    reference.twin(hip).recode(hipErrorInvalidSymbol, hipErrorNotFound)?;
    let element = Element::from_driver(settings.format, settings.numChannels as c_uint)?;
    reference.bind_linear(hip, offset, address, element, size)
}

#[entry]
pub fn hipTexRefSetAddress2D(
    hip: &Hip,
    reference: Reference,
    rows: In<HIP_ARRAY_DESCRIPTOR>,
    address: Address,
    pitch: usize,
) -> Result<()> {
    let rows = reference.get(hip).and(rows.get())?;
    let element = Element::from_driver(rows.Format, rows.NumChannels)?;
    let size = [rows.Width, rows.Height];
    let resource = Resource::Pitched { address, element, size, pitch };
    reference.bind(hip, resource, None, 0).recode(hipErrorInvalidSymbol, hipErrorNotFound)
}

#[entry]
pub fn hipTexRefSetArray(hip: &Hip, reference: Reference, array: ArrayHandle, flags: c_uint) -> Result<()> {
    reference.get(hip)?;
    reference.set_array(hip, Resource::Array(array.bits()), &Array::named(array.raw())?, flags)
}

#[entry]
pub fn hipTexRefSetMipmappedArray(
    hip: &Hip,
    reference: Reference,
    mipmap: MipmapHandle,
    flags: c_uint,
) -> Result<()> {
    reference.get(hip)?;
    reference.set_array(hip, Resource::Mipmap(mipmap.bits()), &Mipmap::levels_of(mipmap.bits(), 0..1)?, flags)
}

#[entry]
pub fn hipTexRefGetAddress(hip: &Hip, out: Out<Address>, reference: Reference) -> Result<()> {
    match reference.resource(hip)? {
        Resource::Linear { address, .. } | Resource::Pitched { address, .. } => out.set(address),
        _ => Err(invalid("the reference is bound to an array")),
    }
}

#[entry]
pub fn hipTexRefGetArray(hip: &Hip, out: Out<Address>, reference: Reference) -> Result<()> {
    match reference.resource(hip)? {
        Resource::Array(array) => out.set(array),
        _ => Err(invalid("the reference is not bound to an array")),
    }
}

#[entry]
pub fn hipTexRefGetMipMappedArray(hip: &Hip, out: Out<Address>, reference: Reference) -> Result<()> {
    match reference.resource(hip)? {
        Resource::Mipmap(mipmap) => out.set(mipmap),
        _ => Err(invalid("the reference is not bound to a mipmapped array")),
    }
}

/// Settings that take effect at the next binding, which also checks them.
macro_rules! settings {
    ($($set:ident, $get:ident($($field:ident as $out:ident: $type:ty),*);)*) => {$(
        #[entry]
        pub fn $set(hip: &Hip, reference: Reference, $($field: $type),*) -> Result<()> {
            reference.update(hip, |settings| { $(settings.$field = $field;)* })
        }

        #[entry]
        pub fn $get(hip: &Hip, $($out: Out<$type>,)* reference: Reference) -> Result<()> {
            $($out.required()?;)*
            let settings = reference.get(hip)?;
            $($out.set(settings.$field)?;)*
            Ok(())
        }
    )*};
}

settings! {
    hipTexRefSetFilterMode, hipTexRefGetFilterMode(filterMode as out: hipTextureFilterMode);
    hipTexRefSetFormat, hipTexRefGetFormat(format as format: hipArray_Format, numChannels as channels: c_int);
    hipTexRefSetMaxAnisotropy, hipTexRefGetMaxAnisotropy(maxAnisotropy as out: c_uint);
    hipTexRefSetMipmapFilterMode, hipTexRefGetMipmapFilterMode(mipmapFilterMode as out: hipTextureFilterMode);
    hipTexRefSetMipmapLevelBias, hipTexRefGetMipmapLevelBias(mipmapLevelBias as out: f32);
    hipTexRefSetMipmapLevelClamp, hipTexRefGetMipmapLevelClamp(minMipmapLevelClamp as least: f32, maxMipmapLevelClamp as most: f32);
}

#[entry]
pub fn hipTexRefSetAddressMode(
    hip: &Hip,
    reference: Reference,
    axis: c_int,
    mode: hipTextureAddressMode,
) -> Result<()> {
    ensure((0..3).contains(&axis), hipErrorInvalidValue)?;
    reference.update(hip, |settings| settings.addressMode[axis as usize] = mode)
}

#[entry]
pub fn hipTexRefGetAddressMode(
    hip: &Hip,
    out: Out<hipTextureAddressMode>,
    reference: Reference,
    axis: c_int,
) -> Result<()> {
    // As documented, the third axis can be set but not read.
    ensure((0..2).contains(&axis), hipErrorInvalidValue)?;
    out.set(reference.get(hip)?.addressMode[axis as usize])
}

#[entry]
pub fn hipTexRefSetFlags(hip: &Hip, reference: Reference, flags: c_uint) -> Result<()> {
    reference
        .update(hip, |settings| (settings.readMode, settings.normalized, settings.sRGB) = from_flags(flags))
}

#[entry]
pub fn hipTexRefGetFlags(hip: &Hip, out: Out<c_uint>, reference: Reference) -> Result<()> {
    let settings = reference.get(hip)?;
    out.set(to_flags(settings.readMode, settings.normalized, settings.sRGB))
}

#[entry]
pub fn hipTexRefSetBorderColor(hip: &Hip, reference: Reference, colour: In<[f32; 4]>) -> Result<()> {
    let colour = *reference.get(hip).and(colour.get())?;
    for (object, _) in reference.extra(|extra| extra.bound.clone()).into_values() {
        check_new_border(object, colour)?;
    }
    reference.extra(|extra| extra.border = colour);
    Ok(())
}

#[entry]
pub fn hipTexRefGetBorderColor(hip: &Hip, out: Out<[f32; 4]>, reference: Reference) -> Result<()> {
    reference.get(hip)?;
    out.set(reference.extra(|extra| extra.border))
}
