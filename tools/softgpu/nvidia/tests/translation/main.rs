//! What can be checked of the translation without a card.

mod image;
mod ordering;
mod primitives;
mod warp;

use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use softgpu_engine::CodeImage;
use softgpu_ir::{Convert, Entry, Function, Op, Options, Value, lift};
use softgpu_nvidia::assumptions::Assumptions;
use softgpu_nvidia::divergence::{ThreadCode, thread};
use softgpu_nvidia::program::{GroupShape, Program};
use softgpu_nvidia::ptx;
use softgpu_nvidia::target::Target;

static TANGLES: LazyLock<CodeImage> =
    LazyLock::new(|| compile("tests/programs/execution/divergence.hip", &[]));
static BENCHMARK: LazyLock<CodeImage> = LazyLock::new(|| compile("tools/bench/kernels.hip", &[]));

fn succeed(command: &mut Command) {
    let output = command.output().unwrap_or_else(|cause| panic!("cannot run {command:?}: {cause}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
}

fn compile(source: &str, flags: &[&str]) -> CodeImage {
    compile_for("gfx1100", source, flags)
}

fn compile_for(chip: &str, source: &str, flags: &[&str]) -> CodeImage {
    let output = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    let mut hipcc = Command::new("hipcc");
    hipcc.arg(format!("--offload-arch={chip}"));
    hipcc.args("-std=c++17 -O2 --cuda-device-only --no-gpu-bundle-output -c".split(' '));
    hipcc.args(["-Itests/acceptance", "-Itests/programs", "-Itools/bench", source]).args(flags);
    succeed(hipcc.arg("-o").arg(&output).current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../..")));
    image::lay_out(&fs::read(output).unwrap()).unwrap()
}

/// The names and descriptors of the kernels whose names hold `word`.
fn kernels<'a>(image: &'a CodeImage, word: &str) -> Vec<(&'a str, u64)> {
    let named = image.functions.iter().filter(|function| function.name.contains(word));
    let kernels: Vec<_> =
        named.filter_map(|function| Some((&*function.name, function.descriptor?))).collect();
    assert!(!kernels.is_empty(), "no kernel is named {word}");
    kernels
}

fn count(function: &Function, wanted: impl Fn(Op) -> bool) -> usize {
    function.body_values().filter(|&value| wanted(function[value].op)).count()
}

fn assemble(image: &CodeImage, word: &str, shape: GroupShape, alignment: u32) {
    for (name, descriptor) in kernels(image, word) {
        assemble_text(name, &image::translate(image, descriptor, shape, alignment).unwrap().1);
    }
}

fn assemble_text(name: &str, ptx: &str) {
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join(name), ptx).unwrap();
    succeed(Command::new("ptxas").args(["-arch=sm_90", "-O1", name]).current_dir(&directory));
}

#[test]
fn nvidias_assembler_accepts_every_primitive() {
    let program = Program::of(primitives::kernel(&primitives::all()), WHOLE);
    for native_host_atomics in [false, true] {
        assemble_text(
            "primitives",
            &ptx::write(&program, &Assumptions::default(), Target { native_host_atomics, ..image::HOPPER })
                .ptx,
        );
    }
}

const WHOLE: GroupShape = GroupShape::row(256);
const RAGGED: GroupShape =
    GroupShape { size: [7, 5, 3], has_partial_groups: true, needs_several_launches: true };

#[test]
fn nvidias_assembler_accepts_the_ptx() {
    assemble(&BENCHMARK, "", WHOLE, 16);
    assemble(&compile("tests/programs/execution/addressing.hip", &[]), "", RAGGED, 1);
    assemble(&compile("tests/programs/execution/calls.hip", &[]), "", WHOLE, 4);
    assemble(&compile("tests/programs/execution/wave64.hip", &["-mwavefrontsize64"]), "", RAGGED, 16);
    for program in ["basic_atomics", "basic_wall_clock"] {
        assemble(&compile(&format!("tests/acceptance/{program}.hip"), &[]), "", WHOLE, 16);
    }
}

#[test]
fn nvidias_assembler_accepts_the_ptx_of_other_chips() {
    for chip in ["gfx942", "gfx950", "gfx1201"] {
        assemble(&compile_for(chip, "tests/programs/targets/features.hip", &[]), "", WHOLE, 16);
    }
}

#[test]
fn sums_of_products_stay_in_the_cards_layout_round_their_loop() {
    for chip in ["gfx1100", "gfx942", "gfx1201"] {
        let image = compile_for(chip, "tests/programs/targets/matrices.hip", &[]);
        for (name, descriptor) in kernels(&image, "Halves") {
            let (program, ptx) = image::translate(&image, descriptor, GroupShape::row(128), 16).unwrap();
            assert!(ptx.contains("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32"), "{name} on {chip}");
            assemble_text(name, &ptx);
            let function = &program.pieces[0].code.function;
            let is_product = |value: Value| matches!(function[value].op, Op::Product(..));
            let is_sum = |value: Value| matches!(function[value].op, Op::Part(whole, _) if is_product(whole));
            for block in
                function.blocks.iter().filter(|block| block.body.iter().any(|&value| is_product(value)))
            {
                for op in block.body.iter().map(|&value| function[value].op) {
                    // A change of layout begins with selections by the lane's number.
                    let rearranges = matches!(op, Op::Select(_, a, b) if is_sum(a) && is_sum(b));
                    assert!(!rearranges, "{name} on {chip}:\n{function}");
                }
            }
        }
        assemble(&image, "Bytes", GroupShape::row(128), 16);
    }
}

#[test]
fn arithmetic_in_16_bits_uses_the_cards_own() {
    let image = compile("tests/programs/execution/float16.hip", &[]);
    let (name, descriptor) = kernels(&image, "")[0];
    let (program, ptx) = image::translate(&image, descriptor, WHOLE, 16).unwrap();
    let roundings =
        count(&program.pieces[0].code.function, |op| matches!(op, Op::Convert(Convert::F32ToF16, _)));
    assert!(roundings >= 8 && ptx.contains("fma.rn.f16x2") && !ptx.contains("cvt.rn.f16"), "{ptx}");
    assemble_text(name, &ptx);
}

#[test]
fn threads_that_branch_alone_compute_what_the_wave_does() {
    const RESULTS: u32 = 0x1000;
    const LOGS: u32 = 0x2000;
    let mut state = 1u32;
    let mut votes_before = 0;
    let mut votes_after = 0;
    let mut random = move || {
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        state.rotate_left(13)
    };
    for (name, descriptor) in kernels(&TANGLES, "tangles") {
        for lanes in [warp::LANES, 22] {
            let options =
                Options { group_size: Some([lanes as u16, 1, 1]), native_floats: true, ..Options::default() };
            let code = softgpu_ir::Code { bytes: &TANGLES.bytes, processor: &TANGLES.processor };
            let function = lift(code, Entry::Kernel { descriptor }, options).unwrap();
            let threaded = thread(function.clone());
            let wave = ThreadCode {
                converged: vec![true; function.blocks.len()],
                function,
                sections: Vec::new(),
                copies: threaded.copies,
            };
            votes_before += count(&wave.function, |op| matches!(op, Op::Any(_)));
            votes_after += count(&threaded.function, |op| matches!(op, Op::Any(_)));
            for _ in 0..24 {
                let kernargs = [RESULTS, 0, LOGS, 0, random()];
                let inputs: warp::Memory =
                    (0..lanes as u64).map(|lane| (u64::from(RESULTS) + 4 * lane, random())).collect();
                let [expected, seen] =
                    [&wave, &threaded].map(|code| warp::run(code, lanes, &kernargs, inputs.clone()));
                assert_ne!(expected, inputs, "{name} did nothing");
                assert_eq!(seen, expected, "{name} with {lanes} lanes and {kernargs:x?}");
            }
        }
    }
    assert!(2 * votes_after < votes_before, "{votes_after} of {votes_before} votes are left");
}

#[test]
fn a_loop_that_holds_a_vote_stays_with_the_wave() {
    let (_, descriptor) = kernels(&TANGLES, "count_company")[0];
    let (program, _) = image::translate(&TANGLES, descriptor, WHOLE, 16).unwrap();
    let seen = warp::run(&program.pieces[0].code, warp::LANES, &[0x1000, 0], warp::Memory::new());
    assert_eq!(seen.into_values().collect::<Vec<_>>(), [0, 24, 40, 48].repeat(8));
}

#[test]
fn plain_kernels_need_no_vote_and_no_test_of_an_address() {
    for (name, descriptor) in kernels(&BENCHMARK, "") {
        let (_, ptx) = image::translate(&BENCHMARK, descriptor, WHOLE, 16).unwrap();
        for needless in ["vote.", "shf.r.wrap", "st.global.u8", "fence."] {
            assert!(!ptx.contains(needless), "{name} has {needless}");
        }
    }
}

#[test]
fn a_loop_that_writes_nothing_needs_no_vote_in_a_wave_of_64() {
    let image = compile_for("gfx942", "tools/bench/kernels.hip", &[]);
    let (name, descriptor) = kernels(&image, "collatz")[0];
    let (program, ptx) = image::translate(&image, descriptor, WHOLE, 16).unwrap();
    assert!(program.pieces[0].code.sections.len() == 1 && !ptx.contains("vote."), "{ptx}");
    assemble_text(name, &ptx);
}

#[test]
fn the_compilers_exponential_is_recognised() {
    let (_, descriptor) = kernels(&BENCHMARK, "softplus")[0];
    let (_, ptx) = image::translate(&BENCHMARK, descriptor, WHOLE, 16).unwrap();
    assert!(ptx.contains("0f4b40007f"), "{ptx}");
}

#[test]
fn a_refusal_gives_its_offset_once() {
    const ENTRY_OFFSET_FIELD: usize = 16;
    const S_RFE: u32 = 0xbe80_4a00;
    const S_ENDPGM: u32 = 0xbfb0_0000;
    let mut bytes = vec![0; 64];
    bytes[ENTRY_OFFSET_FIELD] = 64;
    bytes.extend([S_RFE, S_ENDPGM].into_iter().flat_map(u32::to_le_bytes));
    let image =
        CodeImage { address: 0, bytes, processor: "gfx1100".into(), text: Vec::new(), functions: Vec::new() };
    let fault = Program::lift(&lift, &image, 0, WHOLE, image::HOPPER, &[]).err().unwrap();
    assert_eq!(fault.offset, Some(64));
    assert!(fault.detail.starts_with("s_rfe_b64 s0 ("), "{}", fault.detail);
}
