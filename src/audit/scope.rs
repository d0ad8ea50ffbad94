//! What an audit covers, as far as can be told without a sandbox.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{Language, Options};
use crate::ecosystem::paths::{below, folder_of, folders_above, inside};
use crate::ecosystem::{Survey, is_aside};
use crate::evidence::audit::Thresholds;
use crate::fault::Fault;
use crate::plan::Config;
use crate::receipt::Audited;
use crate::request::Request;
use crate::source::{Revision, Source};
use crate::text::{pattern, sha256};

pub struct Scope {
    pub audited: Audited,
    /// Empty for those that the diff reaches.
    pub targets: Vec<String>,
    pub thresholds: Thresholds,
    pub language: Language,
    /// The project's, in the repository.
    pub folder: String,
    pub content: Content,
    pub doubts: Vec<String>,
    pub notes: Vec<String>,
}

pub enum Content {
    /// A digest of the two sides.
    Of(String),
    /// That of the image to replay from.
    Known(String),
}

impl Scope {
    pub async fn new(request: &Request, options: &Options, source: &impl Source) -> Result<Self, Fault> {
        let opening =
            request.opening_audit().ok_or_else(|| Fault::bad_input("an audit takes `base` and `head`"))?;
        let Audited { base, head, .. } = &opening.audited;
        let content = match (&options.content, options.package()) {
            (Some(content), None) => Content::Known(content.clone()),
            _ => Content::Of(json!([options.package(), base, head]).to_string()),
        };
        let mut scope = Self {
            audited: opening.audited,
            targets: options.targets.clone(),
            thresholds: options.thresholds.unwrap_or_default(),
            language: options.language().unwrap_or(Language::Python),
            folder: String::new(),
            content,
            doubts: Vec::new(),
            notes: Vec::new(),
        };
        if request.needs_source() {
            scope.read(
                options,
                source.survey(Revision::Base).await?,
                source.survey(Revision::Head).await?,
            )?;
            for gap in source.gaps() {
                if gap.doubt.is_some() { &mut scope.doubts } else { &mut scope.notes }.push(gap.note.clone());
            }
        }
        Ok(scope)
    }

    fn read(&mut self, options: &Options, base: &Survey, head: &Survey) -> Result<(), Fault> {
        // From base, so that a change cannot relax what judges it.
        let config = Config::audit_settings(base)?;
        self.thresholds = options.thresholds.unwrap_or(config.ratios);
        if self.targets.is_empty() {
            self.targets = config.targets;
        }
        let asked = Options {
            targets: self.targets.clone(),
            thresholds: Some(self.thresholds),
            ..Options::default()
        };
        asked.validate()?;
        let differences = base.differences(head);
        let changed: Vec<&String> = differences.iter().filter(|path| is_library_code(base, path)).collect();
        let (language, folder) = match self.targets.first() {
            Some(target) => project_with(base, target)?,
            None => changed.iter().map(|path| project_of(base, path)).min_by_key(|(language, _)| *language != Language::Python).ok_or_else(|| {
                Fault::nothing_to_verify("the change touches no code of a Python or JavaScript library; to audit a function all the same, name it as the target")
            })?,
        };
        (self.language, self.folder) = (language, folder.to_owned());
        Options { language: Some(language), ..asked }.validate()?;
        if self.targets.is_empty() {
            let is_unseen =
                |path: &&&String| is_compiled(path) || project_of(base, path) != (language, folder);
            let unseen: Vec<&&String> = changed.iter().filter(is_unseen).collect();
            if !unseen.is_empty() {
                let files = super::some_of(&unseen);
                self.doubts.push(format!(
                    "Targets are found only in one project's Python or JavaScript, so name those that use {files}."
                ));
            }
        }
        self.content = Content::Of(sha256(json!([base.files, head.files, self.folder]).to_string()));
        Ok(())
    }
}

fn is_compiled(path: &str) -> bool {
    pattern!(r"\.(pyx|pxd|c|cc|cpp|h|hpp|rs)$").is_match(path)
}

fn is_script(path: &str) -> bool {
    pattern!(r"\.[cm]?[jt]sx?$").is_match(path)
}

fn is_library_code(survey: &Survey, path: &str) -> bool {
    let is_code = match is_script(path) {
        true => package_folder(survey, path).is_some(),
        false => path.ends_with(".py") || is_compiled(path),
    };
    let beside = pattern!(
        r"(^|/)((test_[^/]*|tests?|conftest|setup|noxfile)\.py|(\.[^/]*|tests?|bench\w*|[^/]*\.(test|spec|test-d|d|config))\.[cm]?[jt]sx?)$"
    );
    is_code && !beside.is_match(path) && !is_aside(folder_of(path))
}

/// The name in a folder's `package.json`.
fn package_in(survey: &Survey, folder: &str) -> Option<String> {
    let manifest: Value = serde_json::from_str(survey.texts.get(&inside(folder, "package.json"))?).ok()?;
    Some(manifest.get("name")?.as_str()?.to_owned())
}

fn package_folder<'a>(survey: &Survey, path: &'a str) -> Option<&'a str> {
    folders_above(path).rfind(|folder| package_in(survey, folder).is_some())
}

/// The nearest folder above the file that can be installed, or else the root.
fn project_of<'a>(survey: &Survey, path: &'a str) -> (Language, &'a str) {
    let is_project = |folder: &&str| {
        !survey.has(&inside(folder, "__init__.py"))
            && ["pyproject.toml", "setup.py"].iter().any(|name| survey.has(&inside(folder, name)))
    };
    match is_script(path) {
        true => (Language::JavaScript, package_folder(survey, path).unwrap_or("")),
        false => (Language::Python, folders_above(path).rfind(is_project).unwrap_or("")),
    }
}

fn project_with<'a>(survey: &'a Survey, target: &str) -> Result<(Language, &'a str), Fault> {
    let offers_it = |folder: &&str| {
        let name = package_in(survey, folder).filter(|_| !is_aside(folder));
        name.is_some_and(|name| target.strip_prefix(&name).is_some_and(|rest| rest.starts_with([':', '/'])))
    };
    let manifests = survey.paths().filter(|path| path.ends_with("package.json"));
    match (module_file(survey, target), manifests.map(folder_of).find(offers_it)) {
        (Some(path), _) => Ok(project_of(survey, path)),
        (None, Some(folder)) => Ok((Language::JavaScript, folder)),
        _ if survey.paths().any(|path| path.ends_with(".py")) => Ok((Language::Python, "")),
        _ => Err(Fault::bad_input(format!(
            "base has no `.py` file, and no `package.json` with the name that `{target}` starts with"
        ))),
    }
}

fn module_file<'a>(survey: &'a Survey, target: &str) -> Option<&'a str> {
    let module = target.split(':').next()?.replace('.', "/");
    let endings: BTreeSet<String> = [format!("{module}.py"), format!("{module}/__init__.py")].into();
    let is_module = |path: &&str| {
        folders_above(path)
            .any(|folder| !is_aside(folder) && below(folder, path).is_some_and(|rest| endings.contains(rest)))
    };
    survey.paths().filter(is_module).min_by_key(|path| path.len())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fault::FaultKind;

    const FILES: [&str; 9] = [
        "web/package.json",
        "web/src/index.ts",
        "web/src/index.test.ts",
        "pyproject.toml",
        "top.py",
        "libs/a/setup.py",
        "libs/a/src/alpha/core.py",
        "libs/a/fast.c",
        "tests/test_a.py",
    ];

    fn scope(query: &str, config: &str, edited: &[&str]) -> Result<Scope, Fault> {
        let survey = |edited: &[&str], config| {
            let files =
                FILES.map(|path| (path, if edited.contains(&path) { "#" } else { r#"{"name": "@a/web"}"# }));
            Survey::of(&[&files[..], &[(crate::ecosystem::CONFIG_PATH, config)]].concat())
        };
        let request = Request::from_query(&format!("kind=audit&base=a&content={}&{query}", "0".repeat(32)))?;
        let options = request.audit.as_ref().unwrap();
        let mut scope = futures::executor::block_on(Scope::new(&request, options, &crate::source::NoSource))?;
        scope.read(options, &survey(&[], config), &survey(edited, "audit: {ratios: {block: 99}}"))?;
        Ok(scope)
    }

    #[test]
    fn finds_the_project_and_doubts_what_it_cannot_follow() {
        for (query, edited, folder, doubts) in [
            ("target=alpha.core:f", &[][..], "libs/a", 0),
            ("target=top:f", &["libs/a/fast.c"], "", 0),
            ("", &["libs/a/src/alpha/core.py", "tests/test_a.py"], "libs/a", 0),
            ("", &["libs/a/src/alpha/core.py", "top.py"], "libs/a", 1),
            ("", &["libs/a/fast.c"], "libs/a", 1),
            ("target=@a/web/sub:default", &[], "web", 0),
            ("", &["web/src/index.ts", "web/src/index.test.ts"], "web", 0),
            ("", &["web/src/index.ts", "top.py"], "", 1),
        ] {
            let found = scope(query, "", edited).unwrap();
            assert_eq!((found.folder.as_str(), found.doubts.len()), (folder, doubts), "{query} {edited:?}");
            assert_eq!(found.language == Language::JavaScript, folder == "web");
        }
        assert_eq!(scope("", "", &["tests/test_a.py"]).err().unwrap().kind, FaultKind::NothingToVerify);
    }

    #[test]
    fn takes_its_settings_from_base() {
        let found = scope("", "audit:\n  targets: [top:f]\n  ratios: {block: 3}", &[]).unwrap();
        assert_eq!(
            (found.targets, found.thresholds),
            (vec!["top:f".to_owned()], Thresholds { review: 1.25, block: 3.0 })
        );
        for (query, config, words) in [
            ("", "audit: {targets: [top.f]}", "pkg.mod:name"),
            ("target=top:f", "audit: {ratios: {block: 1.1}}", "ratio"),
            ("", "audit: {ratio: 2}", "line 1"),
            ("target=a:b;rm", "", "pkg.mod:name"),
            ("target=top:f&target=@a/web:f", "", "pkg.mod:name"),
            ("npm=a;b", "", "no version of a package on npm"),
            ("seed=-1", "", "seed"),
        ] {
            let message = scope(query, config, &["top.py"]).err().unwrap().message;
            assert!(message.contains(words), "{message}");
        }
    }
}
