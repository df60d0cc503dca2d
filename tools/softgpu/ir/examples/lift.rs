//! Lifts and verifies the kernels of a code object: `lift FILE [NAME]` also prints those whose name contains NAME.

use std::error::Error;
use std::time::Instant;

use code_object::CodeObject;
use softgpu_ir::{Entry, Options, lift, verify};

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let file = std::fs::read(arguments.next().ok_or("usage: lift FILE [NAME]")?)?;
    let shown = arguments.next();
    let object = CodeObject::parse(&file)?;
    let mut image = vec![0; object.load_size() as usize];
    for segment in object.segments() {
        image[segment.address as usize..][..segment.data.len()].copy_from_slice(segment.data);
    }
    for symbol in object.dynamic_symbols()?.iter().filter(|symbol| symbol.name.ends_with(".kd")) {
        let options = Options { group_size: shown.as_ref().map(|_| [256, 1, 1]), native_floats: false };
        let start = Instant::now();
        let function = lift(&image, Entry::Kernel { descriptor: symbol.address }, options)?;
        println!("{}: {} values in {:?}", symbol.name, function.nodes.len(), start.elapsed());
        if shown.as_ref().is_some_and(|name| symbol.name.contains(name)) {
            println!("{function}");
        }
        verify(&function)?;
    }
    Ok(())
}
