use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use code_object::Target;
use platform_pal::comgr::{self, ActionKind, DataKind, DataSet};

use super::dependencies::Dependencies;
use super::opencl_c::{self, needs_definitions};
use super::session::{Session, temporary_directory_error};
use super::{
    Built, CompileError, Language, Product, SourceFile, cache, installation, sign_extension, workarounds,
};

type Result<T> = std::result::Result<T, CompileError>;

/// One source and what to make of it. Every field is part of the cache's key.
#[derive(Clone, Debug, Hash)]
pub struct Compilation<'a> {
    pub language: Language,
    pub source: SourceFile<'a>,
    pub target: Target,
    /// Found by `#include` before any on disk.
    pub headers: Vec<SourceFile<'a>>,
    pub options: Vec<OsString>,
    /// C++ expressions that name a kernel or variable, to instantiate and to find the symbol of.
    pub name_expressions: Vec<OsString>,
    pub product: Product,
}

impl<'a> Compilation<'a> {
    pub fn new(language: Language, source: SourceFile<'a>, target: Target) -> Self {
        Self {
            language,
            source,
            target,
            headers: Vec::new(),
            options: Vec::new(),
            name_expressions: Vec::new(),
            product: Product::Executable,
        }
    }

    pub fn run(&self) -> Result<Built> {
        cache::get_or_build(self, &self.options, || self.build())
    }

    fn build(&self) -> Result<(Built, Dependencies)> {
        let mut session = Session::new(&self.target)?;
        let mut dependencies = Dependencies::starting_now(&self.options);
        let mut input = session.data_set()?;
        let mut options = self.add_headers(&session, &mut input)?;
        options.extend(workarounds::for_source(&session)?);
        input.add(
            DataKind::Source,
            confined(self.source.name).as_os_str(),
            &self.text_with_name_expressions(),
        )?;

        let listing = session.temporary("dependencies");
        for word in [
            "-dependency-file".as_ref(),
            listing.as_os_str(),
            "-MT".as_ref(),
            "_".as_ref(),
            "-sys-header-deps".as_ref(),
        ] {
            // Not `-Xclang`: a comgr with a cache compiles in a second job, whose listing would replace the first.
            options.extend(["-Xpreprocessor".into(), word.to_owned()]);
        }
        let output = match self.language {
            Language::Hip => self.build_hip(&mut session, &input, options)?,
            Language::OpenCl => self.build_opencl(&mut session, input, options, &mut dependencies)?,
        };
        let in_memory = self.headers.iter().chain([&self.source]).map(|file| file.text);
        dependencies.add_headers(&listing, in_memory, |path| session.is_temporary(path));
        Ok((session.finish(&output, self.product, &self.name_expressions)?, dependencies))
    }

    fn build_hip(
        &self,
        session: &mut Session,
        input: &DataSet,
        mut options: Vec<OsString>,
    ) -> Result<DataSet> {
        options.extend_from_slice(&self.options);
        let compile = |session: &mut Session, kind, further_options: &[OsString]| {
            let action = session.action(&[&options, further_options].concat())?;
            session.run(&action.language(comgr::Language::Hip)?, kind, input)
        };
        if self.product == Product::Bitcode {
            return compile(session, ActionKind::CompileToBitcode, &[]);
        }
        if workarounds::must_see_bitcode(session)? {
            let bitcode = compile(session, ActionKind::CompileToBitcode, &[])?;
            return self.generate_code(session, bitcode);
        }
        sign_extension::make_executable(session, |session, further_options| {
            compile(session, ActionKind::CompileToRelocatable, further_options)
        })
    }

    fn build_opencl(
        &self,
        session: &mut Session,
        mut input: DataSet,
        mut options: Vec<OsString>,
        dependencies: &mut Dependencies,
    ) -> Result<DataSet> {
        let standard =
            self.options.iter().rev().find_map(|option| option.as_bytes().strip_prefix(b"-cl-std="));
        let is_1_x = standard.is_none_or(|standard| standard.to_ascii_uppercase().starts_with(b"CL1"));
        let language = if is_1_x { comgr::Language::OpenCl12 } else { comgr::Language::OpenCl20 };
        // comgr's precompiled header is the second choice: it cannot compile a constant sampler.
        if let Some(header) = installation::opencl_base_header() {
            dependencies.add_file(&header);
            options.extend([
                "-include".into(),
                header.into(),
                "-Xclang".into(),
                "-fdeclare-opencl-builtins".into(),
            ]);
        } else {
            input = session.run(
                &session.action(&[])?.language(language)?,
                ActionKind::AddPrecompiledHeaders,
                &input,
            )?;
        }
        for (name, text) in opencl_c::DEFINITIONS {
            input.add(DataKind::Include, name.as_ref(), text)?;
        }
        let saturation = opencl_c::saturation_header();
        for (name, text) in [opencl_c::EXTENSIONS, ("clr-rs-saturation.h", saturation.as_bytes())] {
            input.add(DataKind::Include, name.as_ref(), text)?;
            options.extend(["-include".into(), name.into()]);
        }
        let compile = |session: &mut Session, with_definitions: bool| {
            let mut options = options.clone();
            if with_definitions {
                options.extend(
                    opencl_c::DEFINITIONS.iter().flat_map(|(name, _)| ["-include".into(), name.into()]),
                );
            }
            options.extend_from_slice(&self.options);
            session.run(&session.action(&options)?.language(language)?, ActionKind::CompileToBitcode, &input)
        };
        let with_definitions = needs_definitions(self.source.text);
        let mut bitcode = compile(session, with_definitions)?;
        // The calls may come from a header or a macro.
        if !with_definitions && needs_definitions(&bitcode.last(DataKind::Bitcode)?.bytes()?) {
            session.clear_log();
            bitcode = compile(session, true)?;
        }
        if self.product == Product::Bitcode {
            return Ok(bitcode);
        }
        self.generate_code(session, bitcode)
    }

    fn generate_code(&self, session: &mut Session, bitcode: DataSet) -> Result<DataSet> {
        let options = code_generation_options(&self.options);
        workarounds::generate_code(session, &options, false, bitcode)
    }

    /// Returns the options by which the compiler finds the headers.
    fn add_headers(&self, session: &Session, input: &mut DataSet) -> Result<Vec<OsString>> {
        let climb = |header: &SourceFile| {
            Path::new(header.name).components().filter(|&part| part == Component::ParentDir).count()
        };
        let deepest_climb = self.headers.iter().map(climb).max().unwrap_or(0);
        if deepest_climb == 0 {
            for header in &self.headers {
                input.add(DataKind::Include, header.name, header.text)?;
            }
            return Ok(Vec::new());
        }
        // comgr would write `../../name` outside its directory, so we write the headers, deep enough inside ours.
        let root = session.temporary("include/".repeat(deepest_climb + 1));
        let write = |header: &SourceFile| {
            let name = Path::new(header.name);
            let path = root.join(name.strip_prefix("/").unwrap_or(name));
            path.parent().map_or(Ok(()), fs::create_dir_all)?;
            fs::write(path, header.text)
        };
        fs::create_dir_all(&root)
            .and_then(|()| self.headers.iter().try_for_each(write))
            .map_err(temporary_directory_error)?;
        Ok(vec!["-I".into(), root.into()])
    }

    /// comgr finds an expression's symbol through a specially named array of its text and its address. A hash
    /// of the source goes into symbol names, so even the spacing here decides whether they equal AMD's.
    fn text_with_name_expressions(&self) -> Vec<u8> {
        let mut text = self.source.text.to_vec();
        if text.ends_with(b"\\") {
            text.push(b'\n');
        }
        for (number, expression) in (1..).zip(&self.name_expressions) {
            let array = format!("__amdgcn_name_expr_{number}");
            let expression = expression.to_string_lossy();
            let quoted = expression
                .replace('\\', "\\\\")
                .replace('"', "\\\"")
                .replace('\n', "\\n")
                .replace('\r', "\\r");
            text.extend(
                format!(
                    "\n static __device__ const void* {array}[]= {{\"{quoted}\", (void*)&{expression}}};"
                )
                .bytes(),
            );
            text.extend(format!("\n static auto __amdgcn_name_expr_stub_{number} = {array};\n").bytes());
        }
        text
    }
}

/// The name as a relative path that cannot leave the directory it is joined to.
fn confined(name: &OsStr) -> PathBuf {
    let parts = Path::new(name).components().filter(|part| matches!(part, Component::Normal(_)));
    let path: PathBuf = parts.collect();
    if path.file_name().is_some() { path } else { "source".into() }
}

/// The options that the back end must be given again when it runs apart from the front end.
pub fn code_generation_options(options: &[OsString]) -> Vec<OsString> {
    let mut kept = vec![OsString::from("-O3")];
    let mut words = options.iter();
    while let Some(option) = words.next() {
        match option.as_bytes() {
            b"-mllvm" => kept.extend([option].into_iter().chain(words.next()).cloned()),
            b"-Xclang" | b"-D" | b"-I" => _ = words.next(),
            b"-cl-opt-disable" => kept.push("-O0".into()),
            [b'-', b'O' | b'm' | b'R', ..] => kept.push(option.clone()),
            _ => {}
        }
    }
    kept
}
