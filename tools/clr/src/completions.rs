//! The shells' completion scripts.

use clap::Command;
use clap_complete::Shell;

pub fn script(shell: Shell, clr: &Command) -> Vec<u8> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut clr.clone(), "clr", &mut script);
    script
}
