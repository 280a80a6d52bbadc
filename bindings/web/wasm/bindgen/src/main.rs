//! `kandev-web-bindgen MODULE.wasm FOLDER`

use std::error::Error;

use wasm_bindgen_cli_support::Bindgen;

fn main() -> Result<(), Box<dyn Error>> {
    let [_, module, folder] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: kandev-web-bindgen MODULE.wasm FOLDER".into());
    };
    let mut bindgen = Bindgen::new();
    bindgen
        .input_path(module)
        .out_name("kandev")
        .web(true)?
        .typescript(true)
        .omit_default_module_path(true);
    Ok(bindgen.generate(folder)?)
}
