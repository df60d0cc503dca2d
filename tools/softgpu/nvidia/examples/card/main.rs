//! The checks that need an NVIDIA card. The argument is how many seeded kernels to run.

#[path = "../../tests/translation/primitives.rs"]
mod primitives;
mod reference;
mod rig;
mod seeded;

use rig::{Home, Rig};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> Result<()> {
    let cases = std::env::args().nth(1).map_or(Ok(100), |count| count.parse())?;
    let rig = &mut Rig::open()?;
    let failures = reference::check_primitives(rig, Home::Device)?
        + reference::check_primitives(rig, Home::Host)?
        + seeded::check_cases(rig, cases)?;
    if failures > 0 { Err(format!("{failures} checks failed").into()) } else { Ok(()) }
}
