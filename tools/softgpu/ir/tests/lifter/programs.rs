//! Generated programs give the same results on the host and on the GPU, however they are compiled.

use std::process::Command;

use softgpu_cpu::standalone::Launch;

use crate::generator::{Generator, INPUT_WORDS, VARIABLES};
use crate::toolchain::{clang, code_object, interesting_word, processors, run};

const GROUPS: u32 = 3;
/// At -O0 with 16-bit registers, LLVM 21 copies some whole words with `v_mov_b16`.
const BUILDS: [&str; 6] = [
    "-O2",
    "-O0 -Xclang -target-feature -Xclang -real-true16",
    "-O3 -mwavefrontsize64",
    "-O1 -Xclang -target-feature -Xclang -real-true16",
    "-Os",
    "-O0 -Xclang -target-feature -Xclang -real-true16 -mwavefrontsize64",
];
const EXACT: &str = "-w -fwrapv -fno-strict-aliasing -ffp-contract=off -fno-math-errno";

/// A processor, and the compiler's flags.
type Build<'a> = (&'a str, &'a str);

struct Program {
    source: String,
    statements: u32,
    group: u16,
    input: Vec<u32>,
}

impl Program {
    fn new(seed: u64, omitted: &[u32]) -> Self {
        // The second size leaves the last wave partly empty.
        let group = [128, 80][seed as usize % 2];
        let mut generator = Generator::new(seed, omitted);
        let mut random = fastrand::Rng::with_seed(seed);
        let source = format!(
            "#define GROUP {group}\n#define GROUPS {GROUPS}\n#define RESULTS {VARIABLES}\n{}{}{}PROGRAM(program, first, second)\n",
            include_str!("prelude.h"),
            generator.phase("first"),
            generator.phase("second"),
        );
        let input = (0..INPUT_WORDS).map(|_| interesting_word(&mut random)).collect();
        Self { source, statements: generator.statements(), group, input }
    }

    fn on_host(&self) -> Vec<u64> {
        let words = format!("{:?}", self.input).replace(['[', ']'], "");
        let source =
            format!("{}int main(void) {{ static const u32 in[] = {{{words}}}; program(in); }}", self.source);
        let directory = clang("host.c", &source, &format!("{EXACT} -O0 -lm"));
        let printed = Command::new(directory.path().join("a.out")).output().unwrap().stdout;
        assert_eq!(
            printed.len(),
            8 * GROUPS as usize * usize::from(self.group) * VARIABLES,
            "the host program failed"
        );
        printed.as_chunks().0.iter().map(|&bytes| u64::from_le_bytes(bytes)).collect()
    }

    fn first_difference(&self, expected: &[u64], (processor, flags): Build) -> Option<String> {
        let elf = code_object(
            processor,
            "device.c",
            &self.source,
            &format!("{EXACT} -nogpulib -fvisibility=hidden {flags}"),
        );
        let mut results = vec![0u64; expected.len()];
        run(
            &elf,
            "program",
            Launch { dynamic_scratch: 4096, ..Launch::new(GROUPS, self.group) },
            &self.input,
            &mut results,
        );
        let at = (0..expected.len()).find(|&at| results[at] != expected[at])?;
        Some(format!(
            "item {} has v{} = {:#x}, not {:#x}",
            at / VARIABLES,
            at % VARIABLES,
            results[at],
            expected[at]
        ))
    }
}

/// Leaves out every statement that the difference does not need, and saves what remains.
fn shrink(seed: u64, build: Build) -> String {
    let mut smallest = Program::new(seed, &[]);
    let mut omitted = Vec::new();
    for statement in 1..=smallest.statements {
        let smaller = Program::new(seed, &[&omitted[..], &[statement]].concat());
        if smaller.source != smallest.source && smaller.first_difference(&smaller.on_host(), build).is_some()
        {
            smallest = smaller;
            omitted.push(statement);
        }
    }
    let path = format!("{}/seed-{seed}.c", env!("CARGO_TARGET_TMPDIR"));
    std::fs::write(&path, &smallest.source).unwrap();
    format!("{} in {path}", smallest.first_difference(&smallest.on_host(), build).unwrap_or_default())
}

fn check(seed: u64) {
    let program = Program::new(seed, &[]);
    let expected = program.on_host();
    let flags = |step: usize| BUILDS[(seed as usize / 2 * 2 + step) % BUILDS.len()];
    let mut builds = vec![("gfx1100", flags(0)), ("gfx1100", flags(1))];
    // The other families take turns, unless one is asked for.
    let wanted = std::env::var("SOFTGPU_TEST_TARGET").ok();
    let others: Vec<_> = processors().filter(|&processor| processor != "gfx1100").collect();
    match &wanted {
        Some(processor) => builds = vec![(processor, flags(seed as usize % 2))],
        None => {
            builds.extend([0, 3].map(|step| (others[(seed as usize + step) % others.len()], flags(step % 2))))
        }
    }
    for build in builds {
        if let Some(difference) = program.first_difference(&expected, build) {
            panic!("seed {seed}, {build:?}: {difference}; shrunk, {}", shrink(seed, build));
        }
    }
}

#[test]
fn generated_programs_agree_with_the_host() {
    let range = std::env::var("SOFTGPU_TEST_SEEDS").unwrap_or("0..6".into());
    let (first, end) = range.split_once("..").expect("SOFTGPU_TEST_SEEDS should be like 0..500");
    let seeds = first.parse().unwrap()..end.parse().unwrap();
    let failed: Vec<u64> = seeds.filter(|&seed| std::panic::catch_unwind(|| check(seed)).is_err()).collect();
    assert!(failed.is_empty(), "seeds {failed:?} failed");
}
