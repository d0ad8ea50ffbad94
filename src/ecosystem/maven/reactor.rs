//! The POMs of a build, read and edited in place.

use std::collections::{BTreeMap, BTreeSet};

use super::pom::{Mention, POM, Pom, Profile, Value};
use crate::ecosystem::{Survey, beside};
use crate::fault::Fault;

/// A property may name another, or itself.
const MOST_LOOK_UPS: usize = 20;

/// Each module's POM by its path.
#[derive(Clone)]
pub struct Reactor {
    poms: BTreeMap<String, Pom>,
}

/// Where a version is written out: the POM, the value, and the last property on the way to it.
type Stated<'a> = (&'a str, &'a Value, Option<&'a str>);

/// Where a POM's profiles state other versions, leaves the one that `version` succeeds: the newest that is not above it.
fn meant<'a>(mut sources: Vec<Stated<'a>>, version: &str) -> Vec<Stated<'a>> {
    let numbers =
        |text: &str| -> Vec<u64> { text.split(['.', '-']).map_while(|part| part.parse().ok()).collect() };
    let with_profiles: BTreeSet<&str> =
        sources.iter().filter(|(_, value, _)| value.profile.is_some()).map(|(path, ..)| *path).collect();
    for pom in with_profiles {
        let versions =
            sources.iter().filter(|(path, ..)| *path == pom).map(|(_, value, _)| numbers(&value.text));
        if let Some(succeeded) = versions.filter(|old| *old <= numbers(version)).max() {
            sources.retain(|(path, value, _)| *path != pom || numbers(&value.text) == succeeded);
        }
    }
    sources
}

impl Reactor {
    pub fn read(survey: &Survey) -> Result<Option<Self>, Fault> {
        let (mut poms, mut pending) = (BTreeMap::new(), vec![POM.to_owned()]);
        while let Some(path) = pending.pop() {
            let Some(text) = survey.manifest(&path)?.filter(|_| !poms.contains_key(&path)) else { continue };
            let pom = Pom::parse(&path, text.to_owned())?;
            pending.extend(
                pom.modules
                    .iter()
                    .map(|module| beside(&path, &format!("{}/{POM}", module.trim_end_matches(POM)))),
            );
            poms.insert(path, pom);
        }
        Ok((!poms.is_empty()).then_some(Self { poms }))
    }

    pub fn has(&self, path: &str) -> bool {
        self.poms.contains_key(path)
    }

    /// Follows a version through properties: the module's own, else another's, which it may inherit. Profiles may
    /// define a property again, and only Maven knows which of them are active.
    fn sources<'a>(&'a self, path: &'a str, value: &'a Value) -> Vec<Stated<'a>> {
        let (mut found, mut pending) = (Vec::new(), vec![(path, value, None)]);
        for _ in 0..MOST_LOOK_UPS {
            let Some((path, value, through)) = pending.pop() else { break };
            let Some(name) = value.property() else {
                found.push((path, value, through));
                continue;
            };
            let mut nearest_first = self
                .poms
                .get_key_value(path)
                .into_iter()
                .chain(self.poms.get_key_value(POM))
                .chain(&self.poms);
            if let Some((path, definitions)) =
                nearest_first.find_map(|(path, pom)| Some((path, pom.properties.get(name)?)))
            {
                let definitions = definitions.iter().take(MOST_LOOK_UPS).rev();
                pending.extend(definitions.map(|definition| (path.as_str(), definition, Some(name))));
            }
        }
        found
    }

    fn name_of(&self, path: &str, mention: &Mention) -> String {
        let filled = |value: &Value| {
            self.sources(path, value).first().map_or(&value.text, |(_, found, _)| &found.text).clone()
        };
        format!("{}:{}", filled(&mention.group), filled(&mention.artifact))
    }

    fn named(&self, list: fn(&Pom) -> &Vec<Mention>) -> impl Iterator<Item = (String, &str, &Mention)> {
        self.poms.iter().flat_map(move |(path, pom)| {
            list(pom).iter().map(move |mention| (self.name_of(path, mention), path.as_str(), mention))
        })
    }

    fn own_artifacts(&self) -> BTreeSet<&String> {
        self.poms.values().map(|pom| &pom.artifact).collect()
    }

    /// Those from outside the build. Where the project's code has a package too, its name means that copy.
    fn tools(&self) -> impl Iterator<Item = (String, &str, &Mention)> {
        let of_code: BTreeSet<String> = self.named(|pom| &pom.dependencies).map(|(name, ..)| name).collect();
        let own = self.own_artifacts();
        self.named(|pom| &pom.tools).filter(move |(name, _, tool)| {
            !of_code.contains(name) && !own.contains(&tool.artifact.text) && !name.contains('$')
        })
    }

    fn each_package(&self) -> impl Iterator<Item = (String, Vec<Stated<'_>>)> {
        self.named(|pom| &pom.dependencies).chain(self.tools()).map(|(name, path, mention)| {
            (name, mention.version.iter().flat_map(|version| self.sources(path, version)).collect())
        })
    }

    fn sources_of(&self, package: &str) -> Vec<Stated<'_>> {
        self.each_package().filter(|(name, _)| *name == package).flat_map(|(_, sources)| sources).collect()
    }

    /// Names, with the versions that the build itself states.
    pub fn declared(&self) -> impl Iterator<Item = (String, Vec<String>)> {
        self.each_package()
            .map(|(name, sources)| (name, sources.iter().map(|(_, value, _)| value.text.clone()).collect()))
    }

    /// The packages for which Maven, a parent or a BOM from outside the build picks the version, unless one is stated.
    pub fn left_to_others(&self) -> BTreeSet<String> {
        let own = self.own_artifacts();
        let is_managed = self.poms.values().flat_map(|pom| &pom.managers).any(|one| !own.contains(one));
        let dependencies = self.named(|pom| &pom.dependencies).filter(|_| is_managed);
        dependencies.chain(self.tools()).map(|(name, ..)| name).collect()
    }

    /// Whether a profile gives some JDKs another version of the package.
    pub fn varies_by_jdk(&self, package: &str) -> bool {
        let sources = self.sources_of(package);
        let mut by_jdk = sources.iter().filter(|(_, value, _)| value.profile == Some(Profile::ByJdk));
        by_jdk.any(|(_, one, _)| sources.iter().any(|(_, other, _)| one.text != other.text))
    }

    /// Every version but those of the build's own modules, by its place.
    pub fn stated(&self) -> BTreeMap<String, String> {
        let all = self
            .poms
            .iter()
            .flat_map(|(path, pom)| pom.versioned.iter().map(move |versioned| (path, versioned)));
        let own = self.own_artifacts();
        let foreign = all.filter(|(_, (artifact, _))| !own.contains(artifact));
        foreign
            .filter_map(|(path, (artifact, version))| {
                let versions =
                    self.sources(path, version).into_iter().map(|(_, value, _)| value.text.clone());
                Some((format!("{path} {artifact}"), versions.reduce(|all, next| format!("{all}, {next}"))?))
            })
            .collect()
    }

    /// Sets the version where it is stated, or else manages it in the root. Returns the properties that it set.
    pub fn set_version(&mut self, package: &str, version: &str) -> Result<BTreeSet<String>, Fault> {
        let sources = meant(self.sources_of(package), version);
        let properties = sources.iter().filter_map(|(.., property)| property.map(str::to_owned)).collect();
        let mut edits: BTreeSet<(String, usize, usize, String)> = sources
            .iter()
            .map(|(path, value, _)| {
                ((*path).to_owned(), value.range.start, value.range.end, version.to_owned())
            })
            .collect();
        // `dependencyManagement` has no say in these.
        let unstated = self.tools().filter(|(name, ..)| name == package && sources.is_empty());
        edits.extend(unstated.map(|(_, path, Mention { version: old, after_artifact: at, .. })| match old {
            Some(old) => (path.to_owned(), old.range.start, old.range.end, version.to_owned()),
            None => (path.to_owned(), *at, *at, format!("<version>{version}</version>")),
        }));
        if let (true, Some(root), Some((group, artifact))) =
            (edits.is_empty(), self.poms.get(POM), package.split_once(':'))
        {
            let (at, tags) = root.management;
            let fields = format!(
                "<groupId>{group}</groupId><artifactId>{artifact}</artifactId><version>{version}</version>"
            );
            let entry = ["dependency"]
                .iter()
                .chain(tags)
                .fold(fields, |inner, tag| format!("<{tag}>{inner}</{tag}>"));
            edits.insert((POM.to_owned(), at, at, entry));
        }
        // From the end, so that the ranges before stay true.
        let edits: Vec<_> = edits.into_iter().rev().collect();
        for edits in edits.chunk_by(|one, other| one.0 == other.0) {
            let Some((path, mut pom)) = edits.first().and_then(|(path, ..)| self.poms.remove_entry(path))
            else {
                continue;
            };
            edits.iter().for_each(|(_, start, end, new)| pom.text.replace_range(start..end, new));
            self.poms.insert(path.clone(), Pom::parse(&path, pom.text)?);
        }
        Ok(properties)
    }

    pub fn edits_since(&self, original: &Self) -> Vec<(String, String)> {
        let edited = self
            .poms
            .iter()
            .filter(|(path, pom)| original.poms.get(*path).is_none_or(|old| old.text != pom.text));
        // They are written as UTF-8, whatever they were.
        let declaration = crate::text::pattern!(r#"^(<\?xml[^>]*encoding=)["'][^"']*["']"#);
        edited
            .map(|(path, pom)| (path.clone(), declaration.replace(&pom.text, "$1\"UTF-8\"").into_owned()))
            .collect()
    }
}
