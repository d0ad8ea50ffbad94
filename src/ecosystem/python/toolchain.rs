//! Which versions of Python a project asks for.

use super::Python;
use super::manifests::PYPROJECT;
use crate::ecosystem::{Survey, Wanted};
use crate::text::pattern;

/// The one to run.
pub fn wanted(survey: &Survey) -> Option<Wanted> {
    // pyenv also takes the name of a virtual environment.
    let pinned = Wanted::pinned(survey, &[".python-version"], "python")
        .filter(|wanted| wanted.version.starts_with(['2', '3']));
    let required = required(survey);
    // A pin from a folder above may be meant for other projects. Its last number is often left out.
    let allows = |pin: &Wanted, required: &Wanted| {
        [pin.version.clone(), format!("{}.99", pin.version)]
            .iter()
            .any(|version| required.is_met_by(version, &Python))
    };
    pinned.filter(|pin| required.as_ref().is_none_or(|required| allows(pin, required))).or(required)
}

/// The first Python 3 that the project says it supports.
pub fn oldest(survey: &Survey) -> Option<String> {
    let required = required(survey)?.version;
    Some(pattern!(r"(?:^|>=?|[~=]=)\s*(3\.\d+(?:\.\d+)?)").captures(&required)?.get(1)?.as_str().to_owned())
}

fn required(survey: &Survey) -> Option<Wanted> {
    let statement =
        pattern!(r#"\b(?:requires-python|python_requires)\s*=\s*["']?([<>=!~][\d.*, <>=!~]*[\d*])"#);
    let for_poetry = pattern!(r#"(?m)^python\s*=\s*["']([\d.*, <>=!~^]+)["']"#);
    let in_pep_440 = |constraint: &str| {
        let constraint = constraint.replace('^', ">=");
        pattern!(r"^~(\d+\.\d+).*|^(\d+\.\d+)\.\*$").replace(&constraint, "$1$2").into_owned()
    };
    let stated =
        [PYPROJECT, "setup.cfg", "setup.py"].iter().find_map(|file| Wanted::matched(survey, file, statement));
    stated.or_else(|| Some(Wanted::matched(survey, PYPROJECT, for_poetry)?.rewritten(in_pep_440)))
}
