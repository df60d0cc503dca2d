//! A wave sees its own accesses in order across lanes, which on the card takes a meeting of the warp.

use softgpu_ir::*;
use softgpu_nvidia::assumptions::Assumptions;
use softgpu_nvidia::divergence::thread;
use softgpu_nvidia::program::{GroupShape, Piece, Program};
use softgpu_nvidia::ptx;
use softgpu_nvidia::target::Target;

const CONDITION: Value = Value(4);
const LOAD: Value = Value(5);
const STORE: Value = Value(6);

/// The blocks are numbered from 1, behind an entry that defines `CONDITION` and the accesses' operands.
fn function<const N: usize>(blocks: [(&[Value], Terminator); N]) -> Function {
    let [mask, base, zero, group] = [0, 1, 2, 3].map(Value);
    let access = Access { space: Space::Global, base, offset: None, constant: 0, mask, coherent: true };
    let nodes = [
        (Op::Constant(1), Width::Bool),
        (Op::Constant(0x1000), Width::B64),
        (Op::Constant(0), Width::B32),
        (Op::Input(Input::GroupId(0)), Width::B32),
        (Op::Compare(Compare::Eq, group, zero), Width::Bool),
        (Op::Load { access, bytes: 4 }, Width::B32),
        (Op::Store { access, bytes: 4, data: [zero; 4] }, Width::Bool),
    ];
    let entry = [mask, base, zero, group, CONDITION];
    let blocks = [(&entry[..], Terminator::Goto(edge(1)))].into_iter().chain(blocks);
    let blocks =
        blocks.map(|(body, terminator)| Block { parameters: Vec::new(), body: body.into(), terminator });
    let nodes = nodes.map(|(op, width)| Node { op, ty: Type::uniform(width), offset: 0 });
    let function = Function { wave_size: WaveSize::W32, nodes: nodes.into(), blocks: blocks.collect() };
    verify(&function).unwrap();
    function
}

fn edge(target: u32) -> Edge {
    Edge { target: BlockId(target), arguments: Vec::new() }
}

fn branch(taken: u32, not_taken: u32) -> Terminator {
    Terminator::Branch { condition: CONDITION, taken: edge(taken), not_taken: edge(not_taken) }
}

fn meets_before_its_load(program: &Program) -> bool {
    let ptx = ptx::write(
        program,
        &Assumptions::default(),
        Target { native_host_atomics: true, ..crate::image::HOPPER },
    )
    .ptx;
    ptx.split_once("ld.volatile.global").unwrap().0.contains("bar.warp.sync")
}

#[test]
fn a_load_waits_for_a_store_in_an_inner_loop_that_lies_behind_its_own() {
    let nest = |inner_body: &[Value]| {
        let function = function([
            (&[LOAD], Terminator::Goto(edge(2))),
            (&[], branch(5, 3)),
            (&[], branch(1, 4)),
            (&[], Terminator::End),
            (inner_body, Terminator::Goto(edge(2))),
        ]);
        Program::of(function, GroupShape::row(32))
    };
    assert!(meets_before_its_load(&nest(&[STORE])));
    assert!(!meets_before_its_load(&nest(&[])));
}

#[test]
fn a_load_waits_for_the_code_that_jumped_to_it() {
    let mut program = Program::of(function([(&[STORE], Terminator::End)]), GroupShape::row(32));
    let code = thread(function([(&[LOAD], Terminator::End)]));
    program.pieces.push(Piece { code, resumes: Some((0, FloatMode(0))), foreign_image: None });
    assert!(meets_before_its_load(&program));
}
