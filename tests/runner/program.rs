//! Finds the test programs, and reads their cases and options. docs/testing.md describes the format.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context, Result, anyhow, bail};

use crate::configuration::Configuration;

const DIRECTORIES: [&str; 3] = ["tests/acceptance", "tests/programs", "tools/examples"];

#[derive(Clone, Default)]
pub struct Options {
    pub gpus: Option<String>,
    pub seconds: Option<u32>,
    pub needs_comgr: bool,
    pub runs_no_kernel: bool,
    pub variables: Vec<(String, String)>,
    /// Words that configurations answer to, each with the reason to leave them out.
    pub skips: Vec<(String, String)>,
    /// Texts that must appear on stderr.
    pub messages: Vec<String>,
}

impl Options {
    fn set(&mut self, key: &str, value: &str) -> Result<()> {
        let pair = |separator, form| {
            let (left, right) = value.split_once(separator).with_context(|| format!("expected {form}"))?;
            anyhow::Ok((left.to_owned(), right.to_owned()))
        };
        match (key, value) {
            ("gpus", _) => self.gpus = Some(value.to_owned()),
            ("seconds", _) => self.seconds = Some(value.parse()?),
            ("needs", "comgr") => self.needs_comgr = true,
            ("kernels", "none") => self.runs_no_kernel = true,
            ("env", _) => self.variables.push(pair("=", "NAME=VALUE")?),
            ("skip", _) => self.skips.push(pair(", because ", "CONFIGURATION, because REASON")?),
            ("stderr", _) => self.messages.push(value.to_owned()),
            _ => bail!("no such option"),
        }
        Ok(())
    }
}

/// One process's worth of a program.
pub struct Case {
    /// None if the program has its own `main`.
    pub name: Option<String>,
    pub options: Options,
}

impl Case {
    pub fn reason_to_skip(&self, configuration: &Configuration) -> Option<&String> {
        self.options.skips.iter().find(|(word, _)| configuration.answers_to(word)).map(|(_, reason)| reason)
    }
}

pub struct Program {
    /// Relative to the root.
    pub source: PathBuf,
    pub cases: Vec<Case>,
    flags: Vec<String>,
    /// The other chips that this run takes it to. One executable holds code for them all.
    pub other_targets: Vec<&'static str>,
    /// For the default chip, and for the others.
    compiled: [OnceLock<Result<PathBuf>>; 2],
}

impl Program {
    pub fn discover() -> Result<Vec<Self>> {
        let mut sources = Vec::new();
        for directory in DIRECTORIES {
            find_sources(Path::new(directory), &mut sources)?;
        }
        sources.sort();
        sources.into_iter().map(Self::read).collect()
    }

    fn read(source: PathBuf) -> Result<Self> {
        let text = fs::read_to_string(clr_tests::root().join(&source))?;
        let (mut cases, mut flags) = (Vec::new(), Vec::new());
        // The options in the comment at the top are the program's; later ones belong to the next case.
        let (mut shared, mut next) = (Options::default(), None);
        for (index, line) in text.lines().enumerate() {
            if let Some(option) = line.strip_prefix("// test-") {
                let result = match option.split_once(": ") {
                    Some(("flags", value)) => {
                        flags.extend(value.split_whitespace().map(str::to_owned));
                        Ok(())
                    }
                    Some((key, value)) => next.as_mut().unwrap_or(&mut shared).set(key, value.trim()),
                    None => Err(anyhow!("expected `// test-KEY: VALUE`")),
                };
                result.with_context(|| format!("{}:{}: {line}", source.display(), index + 1))?;
            } else if let Some((name, _)) = line.strip_prefix("CASE(").and_then(|rest| rest.split_once(')')) {
                let options = next.replace(shared.clone()).unwrap_or_else(|| shared.clone());
                // Whether a case should launch anything cannot be told from the file.
                cases.push(Case {
                    name: Some(name.to_owned()),
                    options: Options { runs_no_kernel: true, ..options },
                });
            } else if line.starts_with("#include") && next.is_none() {
                next = Some(shared.clone());
            }
        }
        if cases.is_empty() {
            let mut options = next.unwrap_or(shared);
            options.runs_no_kernel |=
                !["__global__", "clEnqueueNDRangeKernel"].iter().any(|mark| text.contains(mark));
            cases.push(Case { name: None, options });
        }
        Ok(Self { source, cases, flags, other_targets: Vec::new(), compiled: Default::default() })
    }

    /// Such as `acceptance/basic_math`.
    pub fn name(&self) -> String {
        self.source.with_extension("").iter().skip(1).collect::<PathBuf>().display().to_string()
    }

    pub fn flags(&self) -> Vec<&str> {
        self.flags.iter().map(String::as_str).collect()
    }

    pub fn is_opencl(&self) -> bool {
        self.source.extension().is_some_and(|extension| extension == "c")
    }

    /// Notes the chips of those configurations that run a case of it. It may not compile for the rest.
    pub fn choose_targets(&mut self, configurations: &[&Configuration]) {
        let runs = |it: &&&Configuration| self.cases.iter().any(|case| case.reason_to_skip(it).is_none());
        let targets: BTreeSet<_> = configurations.iter().filter(runs).filter_map(|it| it.target()).collect();
        self.other_targets = targets.into_iter().collect();
    }

    pub fn executable(&self, for_other_targets: bool) -> Result<&Path> {
        let targets = if for_other_targets { &self.other_targets[..] } else { &[] };
        let compile = || clr_tests::compile_for(targets, &self.source, &self.flags());
        let compiled = self.compiled[usize::from(for_other_targets)].get_or_init(compile);
        compiled.as_deref().map_err(|error| anyhow!("{error:#}"))
    }
}

fn find_sources(directory: &Path, sources: &mut Vec<PathBuf>) -> Result<()> {
    for entry in fs::read_dir(clr_tests::root().join(directory))? {
        let entry = entry?;
        let path = directory.join(entry.file_name());
        if entry.file_type()?.is_dir() {
            find_sources(&path, sources)?;
        } else if path.extension().is_some_and(|extension| extension == "hip" || extension == "c") {
            sources.push(path);
        }
    }
    Ok(())
}
