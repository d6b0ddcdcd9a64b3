//! A script's [`Storage`] in the browser's `localStorage`.

use ciranda::{Error, Result};
use wasm_bindgen::prelude::*;

use crate::Storage;

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(catch, js_namespace = localStorage, js_name = getItem)]
    fn get_item(key: &str) -> Result<Option<String>, JsValue>;
    #[wasm_bindgen(catch, js_namespace = localStorage, js_name = setItem)]
    fn set_item(key: &str, text: &str) -> Result<(), JsValue>;
    #[wasm_bindgen(catch, js_namespace = localStorage, js_name = removeItem)]
    fn remove_item(key: &str) -> Result<(), JsValue>;

    type Exception;
    #[wasm_bindgen(method, getter)]
    fn name(this: &Exception) -> Option<String>;
}

/// The item with this key. An item is text, so each byte is kept as the character of that number.
pub(crate) struct LocalStorage(pub(crate) String);

impl Storage for LocalStorage {
    fn read(&self) -> Result<Option<Vec<u8>>> {
        let text = get_item(&self.0).map_err(refusal)?;
        let bytes = text.map(|text| text.chars().map(u8::try_from).collect()).transpose();
        bytes.map_err(|_| Error::runtime("the stored string is damaged"))
    }

    fn write(&self, bytes: Option<&[u8]>) -> Result<()> {
        let text = bytes.map(|bytes| bytes.iter().copied().map(char::from).collect::<String>());
        text.map_or_else(|| remove_item(&self.0), |text| set_item(&self.0, &text)).map_err(refusal)
    }
}

fn refusal(exception: JsValue) -> Error {
    Error::runtime(match exception.unchecked_into::<Exception>().name().as_deref() {
        Some("QuotaExceededError") => "the browser's storage is full",
        _ => "the browser does not let this page use its storage",
    })
}
