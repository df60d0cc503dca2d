//! Generates the exports of `libamdhip64.so.7` from the API table.

use hip_table::Provider;
use versioned_exports::Export;

fn main() -> std::io::Result<()> {
    let functions = hip_table::functions();
    let mut exports = vec![
        Export::new("clrFunction", Some("clr_private"), "hip_api::dispatch::clrFunction"),
        Export::new("clrVersion", Some("clr_private"), "platform_pal::library::own_version"),
    ];
    for function in &functions {
        let target = match function.provider(7) {
            None => continue,
            Some(Provider::Alias(name)) => {
                functions.iter().find(|other| other.symbol == name).expect("an alias names a row of api.tsv")
            }
            Some(_) => function,
        };
        let version = Some(function.version);
        exports.push(match target.slot {
            Some(slot) => {
                let table = format!("hip_api::dispatch::{}", slot.table.to_uppercase());
                Export::through(function.symbol, version, &table, slot.offset())
            }
            None => Export::new(function.symbol, version, &format!("hip_api::{}", target.symbol)),
        });
    }
    println!("cargo::rerun-if-changed=build.rs");
    versioned_exports::link(Some("libamdhip64.so.7"), &exports)
}
