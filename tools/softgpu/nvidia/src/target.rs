//! The features of a card that change how a kernel is translated.

#[derive(Clone, Copy, Debug)]
pub struct Target {
    /// Whether its atomics on host memory are atomic to the CPU. If not, kernels have the host do them.
    pub native_host_atomics: bool,
    /// Whether its tensor cores take every type that the lifter gives them, and it rounds two floats to halves at once.
    pub is_ampere_or_later: bool,
}
