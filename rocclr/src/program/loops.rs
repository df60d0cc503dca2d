//! Tells the kernels that surely end at once from those that may run for long, or wait for something.

use crate::device::Jumps;

/// Whether any of `code` may run twice, or other code at all. Every word is taken for an instruction, so a literal can
/// make the answer yes, and nothing can wrongly make it no.
pub(super) fn may_loop(code: &[u8], jumps: &Jumps) -> bool {
    const SOPP: u32 = 0b1_0111_1111;
    const SOP1: u32 = 0b1_0111_1101;
    const SOPK: u32 = 0b1011;
    code.as_chunks().0.iter().map(|&bytes| u32::from_le_bytes(bytes)).any(|word| match word >> 23 {
        SOPP => (word as i16) < 0 && jumps.branches.contains(&(word >> 16 & 0x7f)),
        SOP1 => jumps.indirect.contains(&(word >> 8 & 0xff)),
        prefix => prefix >> 5 == SOPK && jumps.calls.contains(&(prefix & 0x1f)),
    })
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::process::{Command, Stdio};

    use crate::device::Chip;

    /// Whether an instruction, as LLVM encodes it for a processor, is taken for a loop.
    fn may_loop(processor: &str, instruction: &str) -> bool {
        let mut assembler = Command::new("llvm-mc")
            .args(["-triple=amdgcn-amd-amdhsa", "-show-encoding", &format!("-mcpu={processor}")])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        writeln!(assembler.stdin.take().unwrap(), "{instruction}").unwrap();
        let listing = String::from_utf8(assembler.wait_with_output().unwrap().stdout).unwrap();
        let encoding = listing.split_once("encoding: [").unwrap().1.split_once(']').unwrap().0;
        let code: Vec<_> =
            encoding.split(',').map(|byte| u8::from_str_radix(&byte[2..], 16).unwrap()).collect();
        super::may_loop(&code, &Chip::of(&processor.parse().unwrap()).unwrap().jumps.unwrap())
    }

    #[test]
    fn backward_branches_and_calls_are_found_in_every_family() {
        for processor in ["gfx906", "gfx942", "gfx1030", "gfx1100", "gfx1201"] {
            for branch in [
                "branch",
                "cbranch_scc0",
                "cbranch_scc1",
                "cbranch_vccz",
                "cbranch_vccnz",
                "cbranch_execz",
                "cbranch_execnz",
            ] {
                assert!(may_loop(processor, &format!("s_{branch} -3")), "{branch} on {processor}");
                assert!(!may_loop(processor, &format!("s_{branch} 3")), "{branch} on {processor}");
            }
            for jump in ["s_setpc_b64 s[0:1]", "s_swappc_b64 s[2:3], s[0:1]", "s_call_b64 s[0:1], 4"] {
                assert!(may_loop(processor, jump), "{jump} on {processor}");
            }
            for plain in ["s_endpgm", "s_waitcnt 0xffff", "s_getpc_b64 s[0:1]", "s_movk_i32 s0, -1"] {
                assert!(!may_loop(processor, plain), "{plain} on {processor}");
            }
        }
    }
}
