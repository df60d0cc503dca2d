//! Turns `api.tsv` into the parts of `src/dispatch.rs` and `src/unsupported.rs` that name each function.

use std::path::PathBuf;
use std::{env, fs, io};

use hip_table::{Function, GENERATIONS, Prototype, Provider};

fn main() -> io::Result<()> {
    let functions = hip_table::functions();
    let out = PathBuf::from(env::var("OUT_DIR").map_err(io::Error::other)?);
    let dispatch = [
        table("runtime", &functions),
        table("compiler", &functions),
        jumps(&functions),
        directory(&functions),
        prototype_checks(&functions),
    ];
    fs::write(out.join("dispatch.rs"), dispatch.concat())?;

    let refused = functions.iter().filter(|function| function.provider(7) == Some(Provider::Refusal));
    let refused: Vec<_> = refused.map(|function| function.symbol).collect();
    println!("cargo::rerun-if-changed=build.rs");
    fs::write(out.join("unsupported.rs"), format!("unsupported! {{ {} }}", refused.join(" ")))
}

/// The function in each slot of a dispatch table. A slot whose function AMD has withdrawn is null.
fn table(name: &str, functions: &[Function]) -> String {
    let mut slots = Vec::new();
    for function in functions {
        let Some(slot) = function.slot.filter(|slot| slot.table == name) else { continue };
        slots.resize(slots.len().max(slot.index + 1), "std::ptr::null()".to_owned());
        slots[slot.index] = format!("crate::{} as Code", function.symbol);
    }
    format!("const {}_FUNCTIONS: [Code; {}] = [{}];\n", name.to_uppercase(), slots.len(), slots.join(",\n"))
}

/// For each function that has a slot, one of the same name that jumps through it.
fn jumps(functions: &[Function]) -> String {
    let mut jumps = String::new();
    for function in functions {
        if let Some(slot) = function.slot {
            jumps += &format!("{} = {} + {};\n", function.symbol, slot.table.to_uppercase(), slot.offset());
        }
    }
    format!("through_slots! {{ {jumps} }}\n")
}

/// Each symbol, with the code that serves it in each generation.
fn directory(functions: &[Function]) -> String {
    let mut entries = String::new();
    for function in functions {
        let code = GENERATIONS.map(|generation| match code(function, generation, functions) {
            Some(path) => format!("{path} as Code"),
            None => "std::ptr::null()".into(),
        });
        entries +=
            &format!("Function {{ symbol: c\"{}\", code: [{}] }},\n", function.symbol, code.join(", "));
    }
    format!("static FUNCTIONS: [Function; {}] = [{entries}];\n", functions.len())
}

fn code(function: &Function, generation: u32, functions: &[Function]) -> Option<String> {
    let symbol = function.symbol;
    Some(match function.provider(generation)? {
        Provider::Hip7 | Provider::Refusal if function.slot.is_some() => format!("through_slot::{symbol}"),
        Provider::Hip7 | Provider::Refusal => format!("crate::{symbol}"),
        Provider::Adapter(generation) => format!("crate::generations::hip{generation}::{symbol}"),
        Provider::Alias(name) => {
            code(functions.iter().find(|other| other.symbol == name)?, generation, functions)?
        }
        Provider::Hiprtc => function.hiprtc_path(6),
    })
}

/// Constants that fail to compile if a function or an adapter does not have its row's prototype.
fn prototype_checks(functions: &[Function]) -> String {
    let mut checks = String::new();
    for function in functions {
        let Some(Prototype { parameters, result }) = &function.prototype else { continue };
        let typed: Vec<_> =
            parameters.iter().enumerate().map(|(index, class)| format!("A{index}: {class}")).collect();
        for generation in GENERATIONS {
            let module = match function.provider(generation) {
                Some(Provider::Hip7) if generation == 7 => "crate".to_owned(),
                Some(Provider::Adapter(own)) if own == generation => format!("crate::generations::hip{own}"),
                _ => continue,
            };
            let result = result.unwrap_or("()");
            checks += &format!(
                "has_prototype!({module}::{}, ({}) -> {result});\n",
                function.symbol,
                typed.join(", ")
            );
        }
    }
    checks
}
