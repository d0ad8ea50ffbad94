pub const CUT: &str = r#"{"$":"cut"}"#;
const LONGEST_TEXT: usize = 8000;

pub fn quote(text: &str) -> String {
    let mut quoted = String::from('"');
    for sign in text.chars() {
        match sign {
            '"' | '\\' => quoted.extend(['\\', sign]),
            '\0'..='\x1f' => quoted += &format!("\\u{:04x}", sign as u32),
            _ => quoted.push(sign),
        }
    }
    quoted + "\""
}

pub fn text(text: &str) -> String {
    let Some((end, _)) = text.char_indices().nth(LONGEST_TEXT) else { return quote(text) };
    let words = text.split_inclusive(|sign: char| !sign.is_ascii_digit() && sign != '.');
    let kept = words.filter(|word| word.matches('.').count() < 2).flat_map(str::bytes);
    let digest = kept.fold(0u64, |digest, byte| digest.wrapping_mul(1_000_003) ^ u64::from(byte));
    typed("text", &format!(r#"{{"start":{},"rest":"{digest:x}"}}"#, quote(&text[..end])))
}

pub fn typed(name: &str, value: &str) -> String {
    format!(r#"{{"$":"typed","type":{},"value":{value}}}"#, quote(name))
}

pub fn error(tag: &str, class: &str, message: &str) -> String {
    let (class, message) = (quote(class), quote(&message.chars().take(LONGEST_TEXT).collect::<String>()));
    format!(r#"{{"$":"{tag}","class":{class},"family":[{class}],"message":{message}}}"#)
}

pub fn list(items: &[String]) -> String {
    format!("[{}]", items.join(","))
}

pub fn map(entries: &[(&str, String)]) -> String {
    let entry = |(key, value): &(&str, String)| quote(if *key == "$" { "$$" } else { key }) + ":" + value;
    format!("{{{}}}", entries.iter().map(entry).collect::<Vec<_>>().join(","))
}
