use std::borrow::Cow;
use std::ffi::OsString;

use code_object::{Image, Target};
use platform_pal::comgr::{ActionKind, DataKind};

use super::dependencies::Dependencies;
use super::session::Session;
use super::{Built, CompileError, Product, cache, workarounds};

type Result<T> = std::result::Result<T, CompileError>;

/// Separately compiled modules, and what to make of them. Every field is part of the cache's key.
#[derive(Clone, Debug, Hash)]
pub struct Link<'a> {
    pub target: Target,
    pub inputs: &'a [LinkInput],
    /// For code generation, such as `-O3`.
    pub options: Vec<OsString>,
    pub product: Product,
}

#[derive(Clone, Debug, Hash)]
pub struct LinkInput {
    /// For messages.
    pub name: String,
    pub kind: LinkInputKind,
    pub bytes: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LinkInputKind {
    /// Bare, or an offload bundle of it.
    Bitcode,
    /// An `ar` archive of offload bundles of bitcode.
    ArchiveOfBundles,
    /// Bare, or an offload bundle of it.
    SpirV,
}

impl Link<'_> {
    pub fn run(&self) -> Result<Built> {
        cache::get_or_build(self, &self.options, || self.build())
    }

    fn build(&self) -> Result<(Built, Dependencies)> {
        let mut session = Session::new(&self.target)?;
        let dependencies = Dependencies::starting_now(&self.options);
        let mut modules = session.data_set()?;
        for (index, input) in self.inputs.iter().enumerate() {
            // comgr makes a file of the name, so it must be unique and plain.
            let name = OsString::from(format!("{index}-{}", input.name.replace('/', "_")));
            let bytes = input.code_for(&self.target)?;
            match input.kind {
                LinkInputKind::Bitcode => modules.add(DataKind::Bitcode, &name, &bytes)?,
                LinkInputKind::ArchiveOfBundles => modules.add(DataKind::ArchiveOfBundles, &name, &bytes)?,
                LinkInputKind::SpirV => {
                    let mut spirv = session.data_set()?;
                    spirv.add(DataKind::SpirV, &name, &bytes)?;
                    let translated = session
                        .run(&session.action(&[])?, ActionKind::TranslateSpirV, &spirv)
                        .map_err(|cause| CompileError::SpirV(Box::new(cause)))?;
                    modules.add(DataKind::Bitcode, &name, &translated.last(DataKind::Bitcode)?.bytes()?)?;
                }
            }
        }
        let mut output = session.run(&session.action(&[])?, ActionKind::LinkBitcode, &modules)?;
        if self.product == Product::Executable {
            let mut options = workarounds::for_bitcode(&session, &self.target)?;
            options.extend_from_slice(&self.options);
            let mut action = session.action(&options)?;
            if self.inputs.iter().any(|input| input.kind == LinkInputKind::SpirV) {
                action = action.with_device_libraries()?;
            }
            let relocatable = session.run(&action, ActionKind::GenerateCode, &output)?;
            output = session.link_executable(&relocatable, &[])?;
        }
        Ok((session.finish(&output, self.product, &[])?, dependencies))
    }
}

impl LinkInput {
    fn code_for(&self, target: &Target) -> Result<Cow<'_, [u8]>> {
        let unbundled = match Image::parse(&self.bytes) {
            Err(code_object::Error::UnknownFormat) => Ok(Cow::from(&self.bytes)),
            Err(damage) => Err(damage),
            Ok(image) => match image.spirv() {
                Some(spirv) if self.kind == LinkInputKind::SpirV => Ok(spirv.to_vec().into()),
                _ => image.select(target).map(|selected| selected.code),
            },
        };
        unbundled.map_err(|cause| CompileError::LinkInput { name: self.name.clone(), cause })
    }
}
