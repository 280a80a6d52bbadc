//! [`kandev_json`] for JavaScript: strings in, strings out. The npm package adds the types.

use wasm_bindgen::prelude::wasm_bindgen;

/// Runs a stateless method.
#[wasm_bindgen]
pub fn call(method: &str, request: &str) -> String {
    kandev_json::call(method, request)
}

/// An editor, whose document stays in the module between edits.
#[wasm_bindgen]
#[derive(Debug)]
pub struct Editor(kandev_json::JsonEditor);

#[wasm_bindgen]
impl Editor {
    /// Opens a document, or throws the error reply.
    #[wasm_bindgen(constructor)]
    pub fn new(request: &str) -> Result<Self, String> {
        kandev_json::JsonEditor::open(request).map(Self)
    }

    /// Runs one of the editor's methods.
    pub fn call(&mut self, method: &str, request: &str) -> String {
        self.0.call(method, request)
    }
}
