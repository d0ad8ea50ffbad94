//! `bindgen WASM FOLDER`: writes the module's JavaScript bindings, with the options that Cloudflare's shim needs.
//! wasm-bindgen's own program also has a test runner with a web server, and takes three times as long to compile.

fn main() -> anyhow::Result<()> {
    let [_, wasm, folder] = &std::env::args().collect::<Vec<_>>()[..] else {
        anyhow::bail!("usage: bindgen WASM FOLDER")
    };
    wasm_bindgen_cli_support::Bindgen::new()
        .module(true)?
        .input_path(wasm)
        .out_name("index")
        .typescript(false)
        .reset_state_function(true)
        .force_enable_abort_handler(true)
        .generate(folder)
}
