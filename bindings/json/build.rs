//! Writes the schema that the method `schemas` gives.

use std::error::Error;
use std::path::Path;
use std::{env, fs};

use serde_json::Value;

fn drop_descriptions(schema: &mut Value) {
    match schema {
        Value::Object(map) => {
            // A field that is named so has a schema, and not text.
            map.retain(|key, value| key != "description" || !value.is_string());
            map.values_mut().for_each(drop_descriptions);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_descriptions),
        _ => {}
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=schema.json");
    let mut schema: Value = serde_json::from_slice(&fs::read("schema.json")?).unwrap_or_default();
    if env::var_os("CARGO_FEATURE_DESCRIPTIONS").is_none() {
        drop_descriptions(&mut schema);
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("schema.json"), schema.to_string())?)
}
