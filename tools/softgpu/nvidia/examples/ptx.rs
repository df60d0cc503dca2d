//! Writes the IR and the PTX of each kernel in a code object, for groups of 256, into a directory.

#[path = "../tests/translation/image.rs"]
mod image;

use std::error::Error;
use std::path::Path;
use std::{env, fs};

use softgpu_engine::Fault;
use softgpu_nvidia::program::GroupShape;

fn main() -> Result<(), Box<dyn Error>> {
    let [_, file, directory] = &env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: ptx CODE_OBJECT DIRECTORY".into());
    };
    let image = image::lay_out(&fs::read(file)?)?;
    fs::create_dir_all(directory)?;
    for (number, kernel) in image.functions.iter().enumerate() {
        let Some(descriptor) = kernel.descriptor else { continue };
        let shape = GroupShape::row(256);
        let name: String = kernel.name.chars().filter(char::is_ascii_alphanumeric).take(60).collect();
        let stem = Path::new(directory).join(format!("{number}-{name}"));
        match image::translate(&image, descriptor, shape, 16) {
            Ok((program, ptx)) => {
                let ir: Vec<String> =
                    program.pieces.iter().map(|piece| piece.code.function.to_string()).collect();
                fs::write(stem.with_extension("ir"), ir.join("\n"))?;
                fs::write(stem.with_extension("ptx"), ptx)?;
            }
            Err(fault) => {
                let offset = fault.offset.map(|in_image| in_image - kernel.offset as i64);
                eprintln!("{}", Fault { kernel: kernel.name.clone(), offset, ..fault });
            }
        }
    }
    Ok(())
}
