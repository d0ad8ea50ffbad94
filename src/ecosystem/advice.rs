//! What a maintainer can paste: the command that applies an upgrade, and the bots' rules that hold one back.

use serde_json::{Value, json};

use super::{ByHand, Ecosystem, Edit, Survey, Upgrade};
use crate::text::quote;

const PATCH_END: &str = "END_OF_PATCH";

/// How Dependabot and Renovate know an ecosystem.
pub struct Bots {
    /// Dependabot's `package-ecosystem`.
    pub dependabot: &'static str,
    /// Renovate's datasource.
    pub renovate: &'static str,
    /// Whether a range is written as an interval, and not with a sign.
    pub has_intervals: bool,
}

/// A shell script for the repository's root. The edit's paths start there.
pub fn command_for(edit: &Edit, folder: &str, base: &Survey) -> String {
    let (files, command) = match &edit.by_hand {
        ByHand::Instead(command) => (&[][..], command),
        ByHand::AfterFiles(command) => (&edit.files[..], command),
    };
    // No line of a patch can end the here-document: each starts with a sign or a space.
    let patch: String = (files.iter())
        .filter_map(|(path, new)| {
            let old = base.texts.get(path).filter(|old| *old != new)?;
            let mut options = diffy::DiffOptions::new();
            options
                .set_original_filename(format!("a/{path}"))
                .set_modified_filename(format!("b/{path}"))
                .set_context_len(1);
            Some(options.create_patch(old, new).to_string())
        })
        .collect();
    let apply = (!patch.is_empty())
        .then(|| format!("git apply --ignore-whitespace <<'{PATCH_END}'\n{patch}{PATCH_END}"));
    let run = (!command.is_empty()).then(|| match folder {
        "" => command.clone(),
        _ => format!("(cd {} && {})", quote(&format!("./{folder}")), command.replace('\n', " && ")),
    });
    apply.into_iter().chain(run).collect::<Vec<_>>().join("\n")
}

/// For `.github/dependabot.yml`. Each package is held below its version.
pub fn dependabot_rule(ecosystem: &dyn Ecosystem, held: &[Upgrade]) -> String {
    let bots = ecosystem.bots();
    let entry = |one: &Upgrade| {
        let version = bare(&one.version);
        let range = if bots.has_intervals { format!("[{version},)") } else { format!(">= {version}") };
        let versions = if is_exact(version) {
            format!("    versions: [{}]\n", Value::from(range))
        } else {
            String::new()
        };
        // A JSON string is a YAML string too.
        format!("  - dependency-name: {}\n{versions}", Value::from(ecosystem.name_at(one)))
    };
    format!(
        "# In the entry for {}:\nignore:\n{}",
        bots.dependabot,
        held.iter().map(entry).collect::<String>()
    )
}

/// For `renovate.json`.
pub fn renovate_rule(ecosystem: &dyn Ecosystem, held: &[Upgrade]) -> String {
    let bots = ecosystem.bots();
    let rule = |one: &Upgrade| {
        let version = bare(&one.version);
        let (key, value) = match (is_exact(version), bots.has_intervals) {
            (false, _) => ("enabled", json!(false)),
            (true, true) => ("allowedVersions", json!(format!("(,{version})"))),
            (true, false) => ("allowedVersions", json!(format!("<{version}"))),
        };
        // Renovate knows a module by the path that it has now, which may be that of an earlier major version.
        let names = match ecosystem.name_at(one) {
            path if path == one.name => json!([path]),
            _ => json!([format!("/^{}([/.]v\\d+)?$/", regex_lite::escape(&one.name))]),
        };
        format!(
            "    {}",
            json!({ "matchDatasources": [bots.renovate], "matchPackageNames": names, key: value })
        )
    };
    format!("{{\n  \"packageRules\": [\n{}\n  ]\n}}\n", held.iter().map(rule).collect::<Vec<_>>().join(",\n"))
}

fn bare(version: &str) -> &str {
    version.trim_start_matches('v').trim_end_matches("+incompatible")
}

fn is_exact(version: &str) -> bool {
    crate::text::pattern!(r"^\d[\w.+-]*$").is_match(version)
}

#[cfg(test)]
mod tests {
    use super::super::{go::Go, maven::Maven, npm::Npm};
    use super::*;

    fn rules(ecosystem: &dyn Ecosystem, held: &str) -> (Value, Value) {
        let held = [held.parse().unwrap()];
        let dependabot: Value = serde_saphyr::from_str(&dependabot_rule(ecosystem, &held)).unwrap();
        let renovate: Value = serde_json::from_str(&renovate_rule(ecosystem, &held)).unwrap();
        (dependabot["ignore"][0].clone(), renovate["packageRules"][0].clone())
    }

    #[test]
    fn each_rule_is_in_its_ecosystems_syntax() {
        let (dependabot, renovate) = rules(&Npm, "@a/b@2.0.0");
        assert_eq!(dependabot, json!({ "dependency-name": "@a/b", "versions": [">= 2.0.0"] }));
        assert_eq!(
            renovate,
            json!({ "matchDatasources": ["npm"], "matchPackageNames": ["@a/b"], "allowedVersions": "<2.0.0" })
        );
        let (dependabot, renovate) = rules(&Maven, "g:a@2.0-jre");
        assert_eq!(
            (&dependabot["versions"][0], &renovate["allowedVersions"]),
            (&json!("[2.0-jre,)"), &json!("(,2.0-jre)"))
        );
        let (dependabot, renovate) = rules(&Go, "x.io/m@v5.1.0");
        assert_eq!(dependabot, json!({ "dependency-name": "x.io/m/v5", "versions": [">= 5.1.0"] }));
        assert_eq!(renovate["matchPackageNames"][0], r"/^x\.io/m([/.]v\d+)?$/");
        let (dependabot, renovate) = rules(&Npm, "a@next");
        assert_eq!((dependabot, &renovate["enabled"]), (json!({ "dependency-name": "a" }), &json!(false)));
    }
}
