//! Damages an input as editors, encodings, broken transfers and ill will do.

use fastrand::Rng;

const TOKENS: [&[u8]; 44] = [
    b"\0",
    b"\r",
    b"\r\n",
    b"\n",
    b"\t",
    b" ",
    b"\x1b[31m",
    b"\x1e",
    b"\xef\xbb\xbf",
    b"\xff\xfe",
    b"\xc3",
    "é".as_bytes(),
    "İ".as_bytes(),
    "語".as_bytes(),
    "😀".as_bytes(),
    "\u{202e}".as_bytes(),
    b"\\ud800",
    b"\\",
    b"\"",
    b"'",
    b"`",
    b"[",
    b"]",
    b"{",
    b"}",
    b"(",
    b"<a>",
    b"</",
    b"&a;",
    b"&#0;",
    b"${",
    b"*",
    b"../",
    b"/",
    b".",
    b":",
    b"@",
    b"=",
    b"#",
    b",",
    b"-1",
    b"18446744073709551615",
    b"1e999",
    b"null",
];

pub fn mutate(rng: &mut Rng, input: &[u8]) -> Vec<u8> {
    let mut bytes = input.to_vec();
    for _ in 0..rng.usize(1..4) {
        let start = rng.usize(..=bytes.len());
        let span = start..bytes.len().min(start + rng.choice([0, 0, 1, 4, 30]).unwrap());
        let token = rng.choice(TOKENS).unwrap();
        let replacement = match rng.u8(..20) {
            0 => {
                bytes.truncate(start);
                continue;
            }
            1 => token.repeat(rng.usize(..1000)),
            2 => bytes[span.clone()].repeat(rng.usize(..200)),
            3..6 => input.iter().skip(rng.usize(..=input.len())).take(rng.usize(..80)).copied().collect(),
            6..9 => vec![rng.u8(..)],
            9..11 => Vec::new(),
            _ => token.to_vec(),
        };
        bytes.splice(span, replacement);
    }
    bytes
}
