//! A text that is meant to leave the page, with the buttons that take it.

use base64::Engine;
use maud::{Markup, html};

use crate::ecosystem::paths::file_name;
use crate::text::printable;

/// What is copied is what is shown.
pub fn paste(path: &str, text: &str) -> Markup {
    let text = printable(text);
    with_buttons(
        path,
        &format!("{}\n", text.trim_end()),
        html! { pre.paste tabindex="0" { (text.trim_end()) } },
    )
}

/// The file is in the link itself, so a saved page has it too.
pub fn with_buttons(path: &str, contents: &str, shown: Markup) -> Markup {
    let file =
        format!("data:application/octet-stream;base64,{}", base64::prelude::BASE64_STANDARD.encode(contents));
    html! {
        div.takeaway {
            (shown)
            p.actions {
                button.small.copy type="button" { "Copy" }
                a.button.small download=(file_name(path)) href=(file) { "Download" }
            }
        }
    }
}
