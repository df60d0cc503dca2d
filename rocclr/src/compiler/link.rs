use std::borrow::Cow;
use std::ffi::{OsStr, OsString};

use code_object::{Image, Target};
use platform_pal::comgr::{ActionKind, DataKind};
use serde::{Deserialize, Serialize};

use super::dependencies::Dependencies;
use super::session::Session;
use super::spirv::{self, Conventions, SpirV, Translation};
use super::{Built, CompileError, Product, cache, isolation, workarounds};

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

#[derive(Clone, Debug, Hash, Serialize, Deserialize)]
pub struct LinkInput {
    /// For messages.
    pub name: String,
    pub kind: LinkInputKind,
    pub bytes: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum LinkInputKind {
    /// Bare, or an offload bundle of it.
    Bitcode,
    /// An `ar` archive of offload bundles of bitcode.
    ArchiveOfBundles,
    /// HIP's: bare, or an offload bundle of it.
    SpirV,
    OpenClSpirV(Conventions),
}

impl Link<'_> {
    pub fn run(&self) -> Result<Built> {
        if self.inputs.iter().any(LinkInput::comes_from_spirv) {
            if let Some(built) = cache::get(self, &self.options) {
                return Ok(built);
            }
            if let Some(outcome) = isolation::link(self) {
                return outcome;
            }
        }
        self.run_in_this_process()
    }

    pub(super) fn run_in_this_process(&self) -> Result<Built> {
        cache::get_or_build(self, &self.options, || self.build())
    }

    fn build(&self) -> Result<(Built, Dependencies)> {
        let mut session = Session::new(&self.target)?;
        let mut dependencies = Dependencies::starting_now(&self.options);
        let mut modules = session.data_set()?;
        let mut needs_device_libraries = false;
        for (index, input) in self.inputs.iter().enumerate() {
            // comgr makes a file of the name, so it must be unique and plain.
            let name = OsString::from(format!("{index}-{}", input.name.replace('/', "_")));
            let bytes = input.code_for(&self.target)?;
            let mut translate = |conventions| {
                let module = SpirV::parse(&bytes)?;
                let translation =
                    Translation { module, target: &self.target, options: &self.options, conventions };
                translation.run(&mut session, &mut dependencies, &index.to_string())
            };
            let (kind, code) = match input.kind {
                LinkInputKind::Bitcode => (DataKind::Bitcode, bytes),
                LinkInputKind::ArchiveOfBundles => (DataKind::ArchiveOfBundles, bytes),
                LinkInputKind::SpirV if spirv::is_amds_dialect(&bytes) => {
                    needs_device_libraries = true;
                    let translated = translate_in_comgr(&mut session, &name, &bytes);
                    let translated =
                        translated.map_err(|cause| CompileError::NoAmdTranslator(Box::new(cause)))?;
                    (DataKind::Bitcode, translated.into())
                }
                LinkInputKind::SpirV => (DataKind::Bitcode, translate(Conventions::HIP)?.into()),
                LinkInputKind::OpenClSpirV(conventions) => {
                    (DataKind::Bitcode, translate(conventions)?.into())
                }
            };
            modules.add(kind, &name, &code)?;
        }
        let mut output = session.run(&session.action(&[])?, ActionKind::LinkBitcode, &modules)?;
        if self.product == Product::Executable {
            let mut options = workarounds::for_bitcode(&session)?;
            options.extend_from_slice(&self.options);
            output = workarounds::generate_code(&mut session, &options, needs_device_libraries, output)?;
        }
        Ok((session.finish(&output, self.product, &[])?, dependencies))
    }
}

fn translate_in_comgr(session: &mut Session, name: &OsStr, module: &[u8]) -> Result<Vec<u8>> {
    let mut input = session.data_set()?;
    input.add(DataKind::SpirV, name, module)?;
    let output = session.run(&session.action(&[])?, ActionKind::TranslateSpirV, &input)?;
    Ok(output.last(DataKind::Bitcode)?.bytes()?)
}

impl LinkInput {
    fn comes_from_spirv(&self) -> bool {
        match self.kind {
            LinkInputKind::SpirV | LinkInputKind::OpenClSpirV(_) => true,
            LinkInputKind::Bitcode => spirv::is_translated(&self.bytes),
            LinkInputKind::ArchiveOfBundles => false,
        }
    }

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
