//! Errors of compilers and linters, each with its file and code.

use crate::ecosystem::inside;
use crate::evidence::Diagnostic;
use crate::text::{clip, pattern};

/// `folder` is where the tools ran.
pub fn diagnostics(log: &str, folder: &str) -> Vec<Diagnostic> {
    let forms = [
        // tsc, plain and pretty.
        pattern!(r"^(?:(?<file>.+?)(?:\(\d+,\d+\):|:\d+:\d+ -) )?error (?<code>TS\d+):"),
        // mypy.
        pattern!(r"^(?<file>\S+\.pyi?)(?::\d+)+: error: .*?(?:  \[(?<code>[\w-]+)\])?$"),
        // flake8, and Ruff's concise form.
        pattern!(r"^(?<file>\S+\.pyi?):\d+:\d+: (?<code>[A-Z]+\d+) "),
        // The Go compiler and `go vet`.
        pattern!(r"^(?:vet: )?(?<file>\S+\.go):\d+:\d+: "),
        // javac, through Maven.
        pattern!(r"^\[ERROR\] (?<file>/\S+\.java):\[\d+,\d+\] "),
        // javac and kotlinc, through Gradle.
        pattern!(r"^(?<file>/\S+\.java):\d+: error: "),
        pattern!(r"^e: file://(?<file>/\S+\.kt):\d+:\d+ "),
        // rustc, joined below with the line that names the place.
        pattern!(r"^(?<file>\S+\.rs):\d+:\d+: error(?:\[(?<code>E\d+)\])?: "),
        // RuboCop.
        pattern!(r"^(?<file>\S+):\d+:\d+: [CWEF]: (?:\[\w+\] )?(?<code>\w+/[\w/]+):"),
        // ESLint, under a line that names the file.
        pattern!(r"^\s+\d+:\d+\s+error\s+.*?(?:\s\s(?<code>[\w@/-]+))?$"),
    ];
    let mut heading = "";
    let mut found = Vec::new();
    let log = pattern!(r"(?m)^(error(?:\[E\d+\])?: .*)\n +--> (\S+)$").replace_all(log, "$2: $1");
    // Ruff's full form too names the place on the next line.
    let log = pattern!(r"(?m)^([A-Z]+\d+ .*)\n +--> (\S+)$").replace_all(&log, "$2: $1");
    for line in log.lines() {
        if line.starts_with("/work/") && !line.contains(':') {
            heading = line;
        }
        let line = clip(line, 1000);
        let candidate = ["error", "ERROR", ".py", ".go:", ".kt:", ": C: ", ": W: ", ": E: ", ": F: "]
            .iter()
            .any(|sign| line.contains(sign));
        let Some(parts) = forms.iter().filter(|_| candidate).find_map(|form| form.captures(&line)) else {
            continue;
        };
        let file = parts.name("file").map_or(heading, |file| file.as_str());
        found.push(Diagnostic {
            file: file
                .strip_prefix("/work/")
                .map_or_else(|| inside(folder, file.trim_start_matches("./")), str::to_owned),
            code: parts.name("code").map_or("error", |code| code.as_str()).to_owned(),
            text: line.trim().to_owned(),
        });
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_file_and_code() {
        let log = "src/a b.ts(3,9): error TS2554: Expected 2 arguments.\n\
                   src/c.ts:4:1 - error TS2339: No such property.\n\
                   error TS5023: Unknown option.\n\
                   app/d.py:7: error: Bad keyword [x]  [call-arg]\n\
                   app/d.py:7: note: See the docs\n\
                   ./e.py:1:1: F401 unused import\n\
                   /work/f.js\n  2:5  error  'x' is unused  no-unused-vars\n  3:1  warning  meh  semi\n\
                   an error happened\n\
                   ./g.go:3:1: undefined: x\n    g_test.go:9: got 1\n\
                   [ERROR] /work/H.java:[3,8] cannot find symbol\n\
                   /work/G.java:3: error: cannot find symbol\n\
                   e: file:///work/K.kt:3:8 Unresolved reference 'a'.\n\
                   error[E0425]: cannot find function\n --> src/i.rs:1:2\n\
                   lib/j.rb:1:1: C: [Correctable] Style/Not: Use `!`.\n\
                   E711 [*] Comparison to None\n --> k.py:1:2\n";
        let found: Vec<_> =
            diagnostics(log, "").into_iter().map(|found| format!("{} {}", found.file, found.code)).collect();
        let expected = [
            "src/a b.ts TS2554",
            "src/c.ts TS2339",
            " TS5023",
            "app/d.py call-arg",
            "e.py F401",
            "f.js no-unused-vars",
            "g.go error",
            "H.java error",
            "G.java error",
            "K.kt error",
            "src/i.rs E0425",
            "lib/j.rb Style/Not",
            "k.py E711",
        ];
        assert_eq!(found, expected);
    }
}
