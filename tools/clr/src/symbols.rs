//! Symbols as people read them.

/// Demangled, or else as it is.
pub fn readable(symbol: &str) -> String {
    // Without the prefix, a C name such as `f` would be read as a type.
    let parsed = symbol.starts_with("_Z").then(|| cpp_demangle::Symbol::new(symbol).ok()).flatten();
    parsed.and_then(|parsed| parsed.demangle().ok()).unwrap_or_else(|| symbol.into())
}
