//! A script's `if` and `case` on what a matrix has filled in. Only the branch that runs says what the job does.

use crate::text::pattern;

const MOST_CHOICES: usize = 30;

/// The script, with each such choice replaced by its branch that runs.
pub fn taken(script: &str) -> String {
    let mut lines: Vec<&str> = script.lines().collect();
    let mut left = if script.contains("<<") { 0 } else { MOST_CHOICES };
    let mut at = 0;
    while let Some(rest) = lines.get(at..).filter(|rest| !rest.is_empty() && left > 0) {
        let read = match rest.first().and_then(|line| line.trim_start().split_once(' ')) {
            Some(("if", _)) => of_if,
            Some(("case", _)) => of_case,
            _ => {
                at += 1;
                continue;
            }
        };
        left -= 1;
        match read(rest) {
            // The commands after it would be read as if they ran.
            Some((_, branch)) if branch.iter().any(|line| pattern!(r"\b(exit|return)\b").is_match(line)) => {
                at += 1
            }
            // A block around it may not be empty.
            Some((length, branch)) if branch.is_empty() => drop(lines.splice(at..at + length, [":"])),
            Some((length, branch)) => drop(lines.splice(at..at + length, branch)),
            None => at += 1,
        }
    }
    if left == MOST_CHOICES { script.to_owned() } else { lines.join("\n") }
}

/// How many lines the choice has, and those of its branch that runs.
type Choice<'s> = Option<(usize, Vec<&'s str>)>;

fn of_if<'s>(lines: &[&'s str]) -> Choice<'s> {
    let one_line = pattern!(r"^\s*if ([^;]*); *then ([^;]*);(?: *else ([^;]*);)? *fi\s*$");
    if let Some(found) = one_line.captures(lines.first()?) {
        return Some((
            1,
            Vec::from_iter(found.get(if holds(&found[1])? { 2 } else { 3 }).map(|part| part.as_str())),
        ));
    }
    let (mut depth, mut branch, mut is_chosen, mut is_taken) = (0, Vec::new(), false, false);
    for (index, &line) in lines.iter().enumerate() {
        let words = line.trim();
        if depth == 0 && (index == 0 || words.starts_with("elif ") || words == "else") {
            let condition = pattern!(r"^(?:el)?if (.*?)(?: *; *then)?$").captures(words);
            is_taken = !is_chosen && condition.map_or(Some(true), |found| holds(&found[1]))?;
            is_chosen |= is_taken;
        } else if depth == 0 && words == "fi" {
            return Some((index + 1, branch));
        } else if depth == 0 && pattern!(r"(^|; *)else\b").is_match(words) && !words.starts_with("if ") {
            return None;
        } else if depth > 0 || words != "then" {
            depth += pattern!(r"(^|[;&|] *)if ").find_iter(words).count();
            depth = depth.checked_sub(pattern!(r"(^|; *)fi\b").find_iter(words).count())?;
            branch.extend(is_taken.then_some(line));
        }
    }
    None
}

fn of_case<'s>(lines: &[&'s str]) -> Choice<'s> {
    let subject = literal(pattern!(r"^\s*case (\S+) in\s*$").captures(lines.first()?)?.get(1)?.as_str())?;
    let (mut branch, mut is_chosen, mut arm) = (Vec::new(), false, None);
    for (index, &line) in lines.iter().enumerate().skip(1) {
        let mut words = line.trim();
        if words == "esac" {
            return Some((index + 1, branch));
        } else if pattern!(r"\b(case|esac)\b|;&").is_match(words) && !words.starts_with('#') {
            return None;
        } else if words.is_empty() || words.starts_with('#') {
            continue;
        }
        if arm.is_none() {
            let (patterns, rest) = words.trim_start_matches('(').split_once(')')?;
            let fits = |one: &str| Some(one == "*" || literal(one)? == subject);
            let fitting: Option<Vec<bool>> = patterns.split('|').map(|one| fits(one.trim())).collect();
            (arm, words) = (Some(!is_chosen && fitting?.contains(&true)), rest.trim());
            is_chosen |= arm == Some(true);
        }
        let command = words.trim_end_matches(";;").trim_end();
        branch.extend((arm == Some(true) && !command.is_empty()).then_some(command));
        arm = arm.filter(|_| !words.ends_with(";;"));
    }
    None
}

/// `None` unless it compares plain words.
fn holds(condition: &str) -> Option<bool> {
    let found = pattern!(r#"^\[\[? (?:(-[nz])|("[^"]*"|\S+) (==?|!=)) ("[^"]*"|\S+) \]\]?$"#)
        .captures(condition.trim())?;
    let right = literal(found.get(4)?.as_str())?;
    match found.get(1) {
        Some(flag) => Some(right.is_empty() == (flag.as_str() == "-z")),
        None => Some((literal(&found[2])? == right) == (&found[3] != "!=")),
    }
}

/// What a shell would not read further.
fn literal(word: &str) -> Option<&str> {
    let found = pattern!(r#"^(?:"([^"$`\\]*)"|'([^'$]*)'|([\w./:-]+))$"#).captures(word)?;
    found.iter().skip(1).flatten().next().map(|text| text.as_str())
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use proptest::prelude::*;

    use super::*;

    #[test]
    fn only_a_choice_between_plain_words_is_made() {
        for (script, expected) in [
            ("a\nif [ \"pg\" = \"pg\" ]; then\n b\nelse\n c\nfi\nd", "a\n b\nd"),
            ("if [[ 'x' != x ]]\nthen\n b\nelif [ -n \"\" ]; then\n c\nfi", ":"),
            ("if [ -z \"\" ]; then a; else b; fi", "a"),
            ("case \"b\" in\n a) x ;;\n # b\n c|\"b\")\n  y\n  ;;\n *) z ;;\nesac", "y"),
        ] {
            assert_eq!(taken(script), expected);
        }
        for script in [
            "if [ \"$DB\" = pg ]; then\n a\nfi",
            "if [ a = b ]; then\n a\nelif [ -f x ]; then\n b\nfi",
            "if [[ abc == a* ]]; then\n a\nfi",
            "if [ a = a ]; then\n a\nfi > log",
            "if [ a = a ] && b; then\n a\nfi",
            "if [ '${{ github.base_ref }}' = main ]; then\n a\nfi",
            "if [ '${{github.base_ref}}' = main ]; then\n a\nfi",
            "if [ -z '' ]; then\n exit 0\nfi\na",
            "case ab in\n a*) x ;;\nesac",
            "cat <<E\nif [ a = a ]; then\n a\nfi\nE",
        ] {
            assert_eq!(taken(script), script);
        }
    }

    fn scripts() -> impl Strategy<Value = String> {
        let word = || prop::sample::select(vec!["a", "\"a\"", "'b'", "\"\"", "\"$HOME\""]);
        let condition = move || (word(), prop::sample::select(vec!["=", "!="]), word());
        (0..100).prop_map(|number| format!("echo {number}")).prop_recursive(3, 20, 3, move |inner| {
            let parts = (condition(), condition(), [inner.clone(), inner.clone(), inner], 0..4);
            parts.prop_map(|((a, is, b), (c, is_too, d), [x, y, z], form)| match form {
                0 => format!("if [ {a} {is} {b} ]; then\n{x}\nfi\n{y}"),
                1 => format!(
                    "if [ {a} {is} {b} ]\nthen\n{x}\nelif [[ {c} {is_too} {d} ]]; then\n{y}\nelse\n{z}\nfi"
                ),
                2 => format!("if [ -n {a} ]; then echo x; else echo y; fi\n{z}"),
                _ => format!("case {a} in\n{b}|{c})\n{x}\n;;\n{d}) echo x ;;\n*)\n{y}\n;;\nesac"),
            })
        })
    }

    proptest! {
        #![proptest_config(crate::text::seeded(100))]
        #[test]
        fn bash_does_the_same_with_what_is_left(script in scripts()) {
            let run = |script: &str| Command::new("bash").args(["-ec", script]).output().unwrap();
            prop_assert_eq!(run(&taken(&script)), run(&script));
        }
    }
}
