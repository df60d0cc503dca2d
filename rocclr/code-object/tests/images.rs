//! Reads what the installed compiler writes, whole and damaged.

use std::borrow::Cow;
use std::cell::Cell;
use std::process::Command;
use std::sync::LazyLock;

use code_object::*;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const HIP: &str = r#"
    #define DEVICE __attribute__((device))
    #define KERNEL extern "C" __attribute__((global))
    DEVICE int table[3] = {1, 2, 3};
    DEVICE int* cursor = &table[1];
    DEVICE int depth(int n) { return n < 2 ? n : depth(n - 1) * depth(n - 2) + table[n & 1]; }
    KERNEL void scale(char tag, double* values) {
        __attribute__((shared)) double tile[64];
        tile[tag] = values[__builtin_amdgcn_workgroup_size_x()];
        __builtin_amdgcn_s_barrier();
        *values = tile[*cursor] + depth(tag);
    }
"#;

const OPENCL: &str = r#"
    __attribute__((reqd_work_group_size(8, 4, 2)))
    kernel void NAME(global const float* restrict in, local float4* tile, read_only image2d_t image, uint count) {
        printf("%u:\n", count);
    }
"#;

/// Runs a shell script, in a directory that has the two sources, and returns the file `out`.
fn build(script: &str) -> Vec<u8> {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("a.hip"), HIP).unwrap();
    std::fs::write(directory.path().join("a.cl"), OPENCL).unwrap();
    assert!(
        Command::new("sh").args(["-ec", script]).current_dir(&directory).status().unwrap().success(),
        "{script}"
    );
    std::fs::read(directory.path().join("out")).unwrap()
}

fn hip(options: &str) -> Vec<u8> {
    build(&format!("clang -O2 -nogpuinc -nogpulib --offload-device-only -c a.hip -o out {options}"))
}

const TARGETS: &str = "--offload-arch=gfx1030 --offload-arch=gfx90a:xnack+ --offload-arch=gfx90a:xnack- \
    --offload-arch=gfx11-generic --offload-arch=gfx1102 -mcode-object-version=6 -cuid=1";
static BUNDLE: LazyLock<Vec<u8>> = LazyLock::new(|| hip(TARGETS));
static PACKED: LazyLock<Vec<u8>> = LazyLock::new(|| hip(&format!("{TARGETS} --offload-compress")));

fn target(id: &str) -> Target {
    id.parse().unwrap()
}

fn bare_elf() -> Vec<u8> {
    Image::parse(&BUNDLE).unwrap().select(&target("gfx1030")).unwrap().code.into_owned()
}

fn compressed(version: u16, method: u16, stream: &[u8], unpacked: usize) -> Vec<u8> {
    let width = if version == 3 { 8 } else { 4 };
    let total = if version == 1 {
        Vec::new()
    } else {
        (16 + 2 * width + stream.len()).to_le_bytes()[..width].to_vec()
    };
    [
        b"CCOB".as_slice(),
        &version.to_le_bytes(),
        &method.to_le_bytes(),
        &total,
        &unpacked.to_le_bytes()[..width],
        &[0; 8],
        stream,
    ]
    .concat()
}

/// The bundle in every container that holds all of it.
static CONTAINERS: LazyLock<Vec<Vec<u8>>> = LazyLock::new(|| {
    let zstd = &PACKED[PACKED.windows(4).position(|bytes| bytes == b"\x28\xb5\x2f\xfd").unwrap()..];
    let zlib = miniz_oxide::deflate::compress_to_vec_zlib(&BUNDLE, 6);
    let by_version =
        |version| [compressed(version, 0, &zlib, BUNDLE.len()), compressed(version, 1, zstd, BUNDLE.len())];
    // One raw block, under the 128 MiB window that clang asks for in a large bundle.
    let block_header = (BUNDLE.len() << 3 | 1).to_le_bytes();
    let wide = [b"\x28\xb5\x2f\xfd\x00\x88", &block_header[..3], &BUNDLE].concat();
    [BUNDLE.clone(), PACKED.clone(), compressed(1, 1, &wide, BUNDLE.len())]
        .into_iter()
        .chain((1..=3).flat_map(by_version))
        .collect()
});

#[test]
fn every_container_gives_the_same_code() {
    for container in CONTAINERS.iter() {
        let image = Image::parse(container).unwrap();
        assert_eq!(image.entries().count(), 5);
        assert_eq!(image.select(&target("gfx1030")).unwrap().code, bare_elf());
    }
    assert!(matches!(
        Image::parse(&BUNDLE).unwrap().select(&target("gfx1030")).unwrap().code,
        Cow::Borrowed(_)
    ));
}

#[test]
fn measuring_an_image_never_reads_past_it() {
    for image in CONTAINERS.iter().chain([&bare_elf()]) {
        let memory = [image.as_slice(), &[0xff; 4096]].concat();
        let furthest = Cell::new(0);
        let length = image_length(|length| {
            furthest.set(furthest.get().max(length));
            memory.get(..length)
        });
        assert_eq!((length, furthest.get()), (Ok(image.len()), image.len()));
    }
}

#[test]
fn a_host_file_yields_each_of_its_bundles() {
    let file = build(
        "for n in 1 2; do printf '__attribute__((device)) int v%s;' $n > $n.hip
           clang -nogpuinc -nogpulib --offload-arch=gfx110$n $([ $n = 1 ] || echo --offload-compress) -c $n.hip; done
         ld.lld -r 1.o 2.o -o out",
    );
    let section = fat_binary_section(&file).unwrap().unwrap();
    let first_target =
        |image: Result<_>| Image::parse(image.unwrap()).unwrap().entries().next().unwrap().0.label();
    assert_eq!(images(section).map(first_target).collect::<Vec<_>>(), ["gfx1101", "gfx1102"]);
    assert_eq!(fat_binary_section(&bare_elf()), Ok(None));
}

#[test]
fn a_device_gets_exact_then_generic_then_sibling_code() {
    let image = Image::parse(&BUNDLE).unwrap();
    for (device, built_for, fit, labelled) in [
        ("gfx1102", "gfx1102", Fit::Exact, "gfx1102"),
        ("amdgcn-amd-amdhsa--gfx90a:sramecc+:xnack-", "gfx90a:xnack-", Fit::Exact, "gfx90a:xnack-"),
        ("gfx90a:xnack+:sramecc-", "gfx90a:xnack+", Fit::Exact, "gfx90a:xnack+"),
        ("gfx1100", "gfx11-generic", Fit::Generic, "gfx11-generic"),
        ("gfx1031", "gfx1030", Fit::Sibling, "gfx1031"),
    ] {
        let selected = image.select(&target(device)).unwrap();
        assert_eq!((selected.target, selected.fit), (target(built_for), fit), "{device}");
        assert_eq!(CodeObject::parse(&selected.code).unwrap().target(), &target(labelled));
    }
    let refusal = image.select(&target("gfx942:sramecc+:xnack-")).unwrap_err().to_string();
    assert!(
        refusal.contains("no code for gfx942:sramecc+:xnack-") && refusal.contains("gfx90a:xnack+"),
        "{refusal}"
    );
    // gfx1100 code may need more registers than gfx1102 has.
    assert_eq!(target("gfx1100").fit(&target("gfx1102")), None);
    for bad in ["", "gfx", "sm_80", "gfx90a:xnack", "gfx90a:xnack+:xnack-", "gfx1100 "] {
        assert_eq!(bad.parse::<Target>(), Err(Error::BadTarget(bad.into())));
    }
}

#[test]
fn a_bare_elf_names_the_target_that_the_assembler_was_given() {
    let objects = build(
        "for cpu in $(llvm-mc -triple amdgcn -mcpu=help </dev/null 2>&1 | awk '/^  gfx[0-9].*Select the/ {print $1}'); do
           echo $cpu; llvm-mc -triple amdgcn-amd-amdhsa -mcpu=$cpu --amdhsa-code-object-version=6 -filetype=obj -o o </dev/null; cat o
         done > out",
    );
    let mut rest = objects.as_slice();
    let mut count = 0;
    while let Some(line_end) = rest.iter().position(|&byte| byte == b'\n') {
        let name = str::from_utf8(&rest[..line_end]).unwrap();
        let elf = &rest[line_end + 1..];
        assert_eq!(CodeObject::parse(elf).unwrap().target(), &target(name));
        (rest, count) = (&elf[image_length(|length| elf.get(..length)).unwrap()..], count + 1);
    }
    assert!(count > 40);
}

#[test]
fn each_version_gives_a_loader_what_it_needs() {
    for version in 4..=6 {
        let elf =
            hip(&format!("--offload-arch=gfx1100 --no-gpu-bundle-output -mcode-object-version={version}"));
        let object = CodeObject::parse(&elf).unwrap();
        assert_eq!((object.version(), object.is_executable()), (version, true));

        let kernel = object.metadata().unwrap().kernels.remove(0);
        let explicit: Vec<_> =
            kernel.explicit_args().map(|arg| (arg.offset, arg.size, arg.value_kind)).collect();
        assert_eq!(explicit, [(0, 1, ValueKind::ByValue), (8, 8, ValueKind::GlobalBuffer)]);
        assert_eq!((kernel.group_segment_fixed_size, kernel.wavefront_size), (512, 32));
        let group_size = kernel.args.iter().find(|arg| arg.value_kind == ValueKind::HiddenGroupSizeX);
        assert_eq!(group_size.map(|arg| arg.offset), (version > 4).then_some(16 + 12));
        assert_eq!(kernel.uses_dynamic_stack, version > 4);
        assert!(kernel.args.iter().all(|arg| arg.value_kind != ValueKind::Unknown));

        let symbols = object.dynamic_symbols().unwrap();
        let symbol = |name: &str| *symbols.iter().find(|symbol| symbol.name == name).unwrap();
        let address = symbol(&kernel.symbol).address;
        let descriptor = object.descriptor(address).unwrap();
        assert_eq!(symbol("scale.kd").kind, SymbolKind::KernelDescriptor);
        assert_eq!(descriptor.entry(address), symbol("scale").address);
        assert_eq!((descriptor.group_segment_fixed_size, descriptor.wavefront_size()), (512, 32));
        assert!(descriptor.sgpr_kernarg_segment_ptr() && descriptor.private_segment());

        let table = symbol("table");
        assert_eq!((table.kind, table.size), (SymbolKind::Variable, 12));
        assert_eq!(object.data_at(table.address).unwrap()[4], 2);
        let relocations = object.relocations().unwrap();
        let cursor =
            relocations.iter().find(|relocation| relocation.address == symbol("cursor").address).unwrap();
        assert_eq!((cursor.kind, cursor.addend as u64), (RelocationKind::Relative64, table.address + 4));
    }
}

#[test]
fn every_note_is_read_with_its_opencl_fields() {
    let elf = build(
        "for name in one two; do
           clang -target amdgcn-amd-amdhsa -mcpu=gfx942 -nogpulib -cl-kernel-arg-info -DNAME=$name -c a.cl -o $name.o; done
         ld.lld -shared one.o two.o -o out",
    );
    let metadata = CodeObject::parse(&elf).unwrap().metadata().unwrap();
    assert_eq!(metadata.kernels.iter().map(|kernel| &kernel.name).collect::<Vec<_>>(), ["one", "two"]);
    assert_eq!(metadata.printf, [r"1:1:4:%u\72\n"; 2]);
    let kernel = &metadata.kernels[1];
    assert_eq!((kernel.reqd_workgroup_size, kernel.wavefront_size), (Some([8, 4, 2]), 64));
    let [input, tile, image, ..] = &kernel.args[..] else { panic!("too few arguments") };
    assert_eq!((input.name.as_deref(), input.type_name.as_deref()), (Some("in"), Some("float*")));
    assert!(input.is_const && input.is_restrict && input.address_space == Some(AddressSpace::Global));
    assert_eq!(
        (tile.value_kind, tile.size, tile.pointee_align),
        (ValueKind::DynamicSharedPointer, 4, Some(16))
    );
    assert_eq!((image.value_kind, image.access), (ValueKind::Image, Some(Access::ReadOnly)));
}

#[test]
fn impossible_sizes_are_refused_before_any_work() {
    let huge = compressed(3, 1, b"", 1 << 50);
    assert!(matches!(Image::parse(&huge), Err(Error::PastLimit { value, .. }) if value == 1 << 50));
    let crowded = [&BUNDLE[..24], &u64::MAX.to_le_bytes()].concat();
    assert!(matches!(Image::parse(&crowded), Err(Error::PastLimit { value: u64::MAX, .. })));
    let zlib = miniz_oxide::deflate::compress_to_vec_zlib(&BUNDLE, 1);
    for stated in [BUNDLE.len() - 1, BUNDLE.len() + 1] {
        assert!(matches!(Image::parse(&compressed(2, 0, &zlib, stated)), Err(Error::Damaged { .. })));
    }
    assert_eq!(Image::parse(b"#!/bin/sh").unwrap_err(), Error::UnknownFormat);
}

/// Reads all that a runtime and a loader do, and checks the promises that they index memory by.
fn read_everything(bytes: &[u8]) -> Result<()> {
    let length = image_length(|length| bytes.get(..length))?;
    let code = Image::parse(&bytes[..length])?.select(&target("gfx1031"))?.code;
    let object = CodeObject::parse(&code)?;
    for segment in object.segments() {
        assert!(segment.address + segment.data.len() as u64 <= object.load_size());
    }
    for kernel in object.metadata()?.kernels {
        assert!(kernel.args.iter().all(|arg| arg.offset + arg.size <= kernel.kernarg_segment_size));
    }
    for relocation in object.relocations()? {
        assert!(relocation.address + relocation.kind.width() as u64 <= object.load_size());
    }
    for symbol in object.symbols()?.iter().filter(|symbol| symbol.kind == SymbolKind::KernelDescriptor) {
        assert!(object.descriptor(symbol.address)?.entry(symbol.address) < object.load_size());
    }
    Ok(())
}

fn any_image() -> impl Strategy<Value = Vec<u8>> {
    prop_oneof![Just(bare_elf()), proptest::sample::select(CONTAINERS.as_slice())]
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 4000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_truncated_image_says_so(image in any_image(), cut: prop::sample::Index) {
        let outcome = read_everything(&image[..cut.index(image.len())]);
        prop_assert!(matches!(outcome, Err(Error::Truncated { .. })), "{outcome:?}");
    }

    #[test]
    fn damage_gives_an_error_or_an_object_that_is_safe_to_load(
        mut image in any_image(),
        changes in prop::collection::vec((any::<prop::sample::Index>(), prop_oneof![Just(600), Just(usize::MAX)], any::<u8>()), 1..6),
    ) {
        prop_assert_eq!(read_everything(&image), Ok(()));
        for (place, reach, byte) in changes {
            let place = place.index(image.len().min(reach));
            image[place] = byte;
        }
        if let Err(error) = read_everything(&image) {
            prop_assert!(!error.to_string().is_empty());
        }
    }
}

#[test]
fn a_compressed_bundle_is_held_to_its_hash() {
    let mut packed = PACKED.clone();
    let stream = packed.windows(4).position(|bytes| bytes == 0xfd2f_b528u32.to_le_bytes()).unwrap();
    packed[stream - 1] ^= 1;
    assert!(Image::parse(&packed).unwrap_err().to_string().contains("hash"));
}

#[test]
fn a_large_bundle_is_unpacked_only_as_far_as_the_devices_code() {
    let image = build(
        "seq 1 400000 > first; seq 5 400000 > second; T=hipv4-amdgcn-amd-amdhsa-
         clang-offload-bundler --type=o --compress --output=out --input=/dev/null --input=first --input=second \
             --targets=host-x86_64-unknown-linux-gnu,$T-gfx1030,$T-gfx1100",
    );
    for device in ["gfx1030", "gfx1100", "gfx1101"].map(target) {
        let whole = Image::parse(&image).unwrap().select(&device).unwrap();
        assert_eq!(Selected::from_image(&image, &device).unwrap().code, whole.code);
    }
    assert!(matches!(Selected::from_image(&image, &target("gfx942")), Err(Error::NoCodeForDevice { .. })));
    assert!(stated_contents(&image).is_some_and(|(size, _)| size > 5_000_000));
}
