//! The runtimes and devices that programs run on.

use anyhow::{Result, bail};

#[derive(Clone, Copy, PartialEq)]
enum Tier {
    /// Runs in `cargo xtask test`.
    Quick,
    /// Runs the programs in [`SAMPLE`] in `cargo xtask test`, and all with `--on full`.
    Sampled,
    /// Runs with `--on full`.
    Full,
    /// Runs only when named.
    Named,
}

pub struct Configuration {
    pub name: &'static str,
    tier: Tier,
    /// For `clr run`, unless they start with another command.
    flags: &'static str,
    /// Those in which kernels may run. None means that the device is real.
    pub executors: &'static [&'static str],
}

const fn row(
    name: &'static str,
    tier: Tier,
    flags: &'static str,
    executors: &'static [&'static str],
) -> Configuration {
    Configuration { name, tier, flags, executors }
}

const CPU: &[&str] = &["interpreter", "jit"];

/// Between them they use each service of the kernel driver.
const SAMPLE: &[&str] = &[
    "acceptance/basic_scratch_recursion",
    "acceptance/cl_local_memory",
    "acceptance/event_query_elapsed",
    "acceptance/memory_",
    "acceptance/multigpu_",
    "acceptance/printf_formats",
    "acceptance/stream_callback_order",
    "acceptance/texture_",
    "programs/launch/services",
    "programs/memory/sharing",
];

#[rustfmt::skip]
const CONFIGURATIONS: &[Configuration] = &[
    row("interpreter", Tier::Quick, "--device cpu --executor interpreter", &["interpreter"]),
    row("jit", Tier::Quick, "--device cpu --executor jit", &["jit"]),
    row("strict", Tier::Quick, "--device cpu --executor interpreter --strict", &["interpreter"]),
    row("harsh", Tier::Quick, "--device cpu --executor interpreter --strict --profile harsh", &["interpreter"]),
    row("lean", Tier::Quick, "--device cpu --executor interpreter --strict --profile no-atomics,no-images,no-peers,wave64,fine-vram", &["interpreter"]),
    row("auto", Tier::Full, "--device cpu", CPU),
    row("amd", Tier::Full, "--device cpu --runtime amd", CPU),
    row("kfd", Tier::Sampled, "--device kfd --executor interpreter", &["interpreter"]),
    row("kfd-harsh", Tier::Full, "--device kfd --executor interpreter --strict --profile harsh", &["interpreter"]),
    row("kfd-amd", Tier::Named, "--device kfd --runtime amd", CPU),
    row("null", Tier::Named, "--device null", &["null"]),
    row("valgrind", Tier::Named, "--device cpu --executor interpreter", &["interpreter"]),
    row("check", Tier::Named, "check --ignore leaks", &["interpreter"]),
    row("nvidia", Tier::Named, "--device nvidia", &["nvidia"]),
    row("hardware", Tier::Named, "--device amd", &[]),
];

impl Configuration {
    pub fn flags(&self) -> Vec<&'static str> {
        self.flags.split(' ').collect()
    }

    /// The command that the program is an argument of, if any.
    pub fn wrapper(&self) -> &'static [&'static str] {
        // valgrind misses the real malloc beside a loader module's copy of it.
        // The frame limit tells a switch to another wave's stack from a call.
        const MEMCHECK: &[&str] = &[
            "env",
            "-u",
            "LD_AUDIT",
            "valgrind",
            "--quiet",
            "--error-exitcode=99",
            concat!("--suppressions=", env!("CARGO_MANIFEST_DIR"), "/runner/valgrind.supp"),
            "--fair-sched=yes",
            "--max-stackframe=500000",
        ];
        if self.name == "valgrind" { MEMCHECK } else { &[] }
    }

    pub fn uses_our_runtime(&self) -> bool {
        !self.flags.contains("--runtime amd")
    }

    pub fn uses_software_gpu(&self) -> bool {
        !self.executors.is_empty()
    }

    /// Whether the installed ROCr runs, over the emulated kernel driver.
    pub fn uses_kernel_driver(&self) -> bool {
        self.flags.contains("--device kfd")
    }

    /// Whether a run on `names` takes this configuration's tests of a program.
    pub fn takes(&self, program: &str, names: &[String]) -> bool {
        let is_whole =
            self.tier != Tier::Sampled || names.iter().any(|name| name == "full" || name == self.name);
        is_whole || SAMPLE.iter().any(|prefix| program.starts_with(prefix))
    }

    /// Whether `word` is this configuration's name or a value of its flags, such as its profile.
    pub fn answers_to(&self, word: &str) -> bool {
        word == self.name
            || (self.uses_software_gpu() && self.flags.split([' ', ',']).any(|part| part == word))
    }
}

/// `names` are those of configurations, `quick` or `full`.
pub fn select(names: &[String]) -> Result<Vec<&'static Configuration>> {
    let matches = |configuration: &Configuration, name: &str| match name {
        "quick" => matches!(configuration.tier, Tier::Quick | Tier::Sampled),
        "full" => configuration.tier != Tier::Named,
        name => configuration.name == name,
    };
    if let Some(unknown) = names.iter().find(|name| !CONFIGURATIONS.iter().any(|row| matches(row, name))) {
        let known: Vec<_> = CONFIGURATIONS.iter().map(|row| row.name).collect();
        bail!("no configuration is named {unknown}; there are quick, full, {}", known.join(", "));
    }
    Ok(CONFIGURATIONS.iter().filter(|row| names.iter().any(|name| matches(row, name))).collect())
}
