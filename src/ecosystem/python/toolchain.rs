//! Which versions of Python a project asks for.

use std::ops::RangeInclusive;

use super::Python;
use super::manifests::PYPROJECT;
use super::marker::Minor;
use super::pipenv::{LOCKFILE, PIPFILE};
use crate::ecosystem::{Survey, Wanted};
use crate::text::{pattern, squeezed};

/// The Pythons that a sandbox may have.
pub const MINORS: RangeInclusive<Minor> = 7..=20;
/// That of the `dockerfiles` image.
const USUAL: Minor = 11;

/// The one that most likely runs.
pub fn expected(survey: &Survey) -> Minor {
    let Some(wanted) = wanted(survey) else { return USUAL };
    let fits = |minor: &Minor| {
        minor_of(&wanted.version) == Some(*minor) || wanted.is_met_by(&format!("3.{minor}.99"), &Python)
    };
    MINORS.filter(fits).min_by_key(|minor| minor.abs_diff(USUAL)).unwrap_or(USUAL)
}

pub fn minor_of(version: &str) -> Option<Minor> {
    version.strip_prefix("3.")?.split('.').next()?.parse().ok()
}

/// The newest Python that uv, Poetry, PDM or pip say is needed, if that is newer than the one that they say there is.
pub fn needed(log: &str) -> Option<String> {
    let log = squeezed(log);
    let numbers =
        |version: &str| -> Vec<u32> { version.split('.').map_while(|part| part.parse().ok()).collect() };
    let first_groups = |sign: &regex_lite::Regex| -> Vec<String> {
        sign.captures_iter(&log).filter_map(|found| Some(found.get(1)?.as_str().to_owned())).collect()
    };
    let asked = first_groups(pattern!(
        r"(?:does not satisfy Python|(?:- \S+|which) requires Python |different Python: \S+ not in '|project's Python requirement: `|No interpreter found for Python |not supported by the project \(|`requires-python` in pyproject\.toml to )(?:[<!]=?[\d.*]+, ?)*(?:>=?|[~=]=|[~^])(3(?:\.\d+)+)"
    ));
    let present = first_groups(pattern!(
        r"(?:Python version \(?|supported Python range \(|different Python: |resolved to Python |project's `requires-python`: |using CPython |You require CPython )(?:>=|==)?(3(?:\.\d+)+)"
    ));
    // A release without a source archive needs the oldest Python that it has a wheel for.
    let by_wheels =
        first_groups(pattern!(r"with the following Python (?:ABI|implementation|version) tags?: `cp3(\d+)"));
    let asked = asked.into_iter().chain(by_wheels.iter().map(|minor| format!("3.{minor}")));
    let oldest_present = present.iter().map(|version| numbers(version)).min().unwrap_or_default();
    let is_newer = |version: &String| numbers(version.trim_end_matches(".0")) > oldest_present;
    asked.filter(is_newer).max_by_key(|version| numbers(version))
}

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
    let for_pipenv =
        Wanted::matched(survey, PIPFILE, pattern!(r#"(?m)^python_(?:full_)?version\s*=\s*["'](3\.[\d.]+)"#));
    let for_pipenv = for_pipenv.filter(|_| survey.has(LOCKFILE) || required.is_none());
    pinned
        .or(for_pipenv)
        .filter(|pin| required.as_ref().is_none_or(|required| allows(pin, required)))
        .or(required)
}

/// The first Python 3 that the project says it supports.
pub fn oldest(survey: &Survey) -> Option<String> {
    let required = required(survey)?.version;
    Some(pattern!(r"(?:^|>=?|[~=]=)\s*(3\.\d+(?:\.\d+)?)").captures(&required)?.get(1)?.as_str().to_owned())
}

fn required(survey: &Survey) -> Option<Wanted> {
    let statement =
        pattern!(r#"\b(?:requires-python|python_requires)\s*=\s*["']?([<>=!~][\d.*, <>=!~]*[\d*])"#);
    let for_poetry = pattern!(r#"(?m)^[ \t]*python\s*=\s*["']([\d.*, <>=!~^]+)["']"#);
    let in_pep_440 = |constraint: &str| {
        let constraint = constraint.replace('^', ">=");
        pattern!(r"^~(\d+\.\d+).*|^(\d+\.\d+)\.\*$").replace(&constraint, "$1$2").into_owned()
    };
    let stated =
        [PYPROJECT, "setup.cfg", "setup.py"].iter().find_map(|file| Wanted::matched(survey, file, statement));
    stated.or_else(|| Some(Wanted::matched(survey, PYPROJECT, for_poetry)?.rewritten(in_pep_440)))
}
