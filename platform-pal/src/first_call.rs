//! Tables of jumps that are filled by the first call through them.

/// Defines `$name`, which every slot of such a table starts with. It calls `$fill`, an `extern "C" fn()` that must
/// replace them all, and then jumps through the slot again with the caller's arguments.
///
/// A jump through a slot must leave the slot's address in r11, and pass at most two floating-point arguments.
#[macro_export]
macro_rules! first_call {
    ($name:ident, $fill:path) => {
        #[unsafe(naked)]
        unsafe extern "C" fn $name() {
            std::arch::naked_asm!(
                "push r11; push rdi; push rsi; push rdx; push rcx; push r8; push r9",
                "sub rsp, 16; movq [rsp], xmm0; movq [rsp + 8], xmm1",
                "call {}",
                "movq xmm1, [rsp + 8]; movq xmm0, [rsp]; add rsp, 16",
                "pop r9; pop r8; pop rcx; pop rdx; pop rsi; pop rdi; pop r11",
                "jmp [r11]",
                sym $fill,
            )
        }
    };
}
