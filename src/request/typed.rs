//! A list of upgrades as a person types it into one field.

use crate::text::pattern;

/// Commas, semicolons and spaces part them, except within a range such as `a@>=1,<2`.
pub fn upgrades(text: &str) -> Vec<&str> {
    let upgrade = pattern!(r"[^\s,;]+(?:\s*\|\|\s*[^\s,;]+|[\s,]+[<>=!~^][^\s,;]*)*");
    upgrade.find_iter(text).map(|found| found.as_str()).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn any_separator_parts_upgrades_but_not_a_range() {
        for separator in [" ", ",", ", ", " , ", ";", "\n"] {
            let all = ["ms@2.1.3", "@a/b@^1 || ^2", "six@>=1,<2", "7zip", "c@>=1 <3", "g:a@1"];
            assert_eq!(super::upgrades(&format!(" {}{separator}", all.join(separator))), all);
        }
    }
}
