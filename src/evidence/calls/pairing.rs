//! Pairs the calls that one test made in two runs, and tells where they differ.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::values::{Comparer, Reads, step};
use super::versions::Versions;
use super::{Call, CallKind, Place, Recording, TestCalls, shown};
use crate::text::pattern;

/// Stands for a part of a value that is unknown.
const CUT: &str = r#"{"$":"cut"}"#;
/// How many calls of a place a recorder keeps in any test.
const FIRST_BATCH: usize = 50;

/// All that bears on a comparison, beside the calls.
#[derive(Default)]
pub struct Setting {
    /// Each moved package's old and new version.
    pub versions: Vec<(String, String)>,
    pub edits: Edits,
}

/// The source files that differ between the sides.
#[derive(Default)]
pub struct Edits {
    pub files: BTreeSet<String>,
    /// A repair must leave the repository's own results as they were. Other edits may be meant to change them.
    pub is_repair: bool,
}

/// A place, as both sides have it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Key(String, i64, CallKind, String);

/// Where a run differs from the reference.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Part {
    pub key: Key,
    /// The call's position in the reference. `None` for how often the place ran.
    pub position: Option<usize>,
    pub path: String,
}

pub struct Found<'c> {
    pub part: Part,
    /// The call that shows it, and when that came in its test.
    pub call: &'c Call,
    pub order: usize,
    pub before: String,
    pub after: String,
    pub has_same_arguments: bool,
    pub is_surely_paired: bool,
    /// A key that one side lacks says less than a value that changed.
    pub is_of_a_key: bool,
    /// It is a count that may be lower only because the code around the place was no longer recorded.
    pub may_be_cut: bool,
}

pub struct Pairer {
    setting: Setting,
    versions: Versions,
    reads: Reads,
    sites: BTreeSet<Key>,
    /// A recording that was cut short lacks calls that were made.
    is_partial: bool,
}

type Numbered<'c> = (usize, &'c Call);

impl Part {
    /// Whether noise here explains a difference at `other`.
    pub fn holds(&self, other: &Self) -> bool {
        self.key == other.key
            && (self.position.is_none()
                || (self.position == other.position && other.path.starts_with(&self.path)))
    }
}

impl Setting {
    fn key(&self, place: &Place) -> Key {
        let is_named = !["function", "lambda", "await", "yield"].contains(&&*place.name);
        let spot = match place.kind {
            _ if !self.edits.files.contains(&place.file) => place.line.into(),
            // The function that a repair edits is the one whose results matter most.
            CallKind::Own if self.edits.is_repair && is_named => 0,
            _ => place.mark,
        };
        Key(place.file.clone(), spot, place.kind, place.name.clone())
    }
}

fn parsed(snapshot: &str) -> Value {
    serde_json::from_str(snapshot).unwrap_or_else(|_| serde_json::json!({ "$": "cut" }))
}

impl Pairer {
    pub fn new(setting: Setting, sides: [&Recording; 2]) -> Self {
        let places = sides.into_iter().flat_map(Recording::calls).map(|call| &call.place);
        let reads: BTreeSet<_> = places
            .filter(|place| place.kind == CallKind::Read)
            .map(|place| (&place.callee, &place.name))
            .collect();
        Self {
            reads: reads.into_iter().map(|(class, field)| (class.clone(), field.clone())).collect(),
            sites: sides.iter().flat_map(|side| &side.sites).map(|site| setting.key(site)).collect(),
            is_partial: sides.iter().any(|side| side.is_partial),
            versions: Versions::new(&setting.versions),
            setting,
        }
    }

    /// How often each place ran.
    pub fn times(&self, test: Option<&TestCalls>) -> BTreeMap<Key, usize> {
        let mut times = BTreeMap::new();
        for call in test.iter().flat_map(|test| &test.calls) {
            *times.entry(self.setting.key(&call.place)).or_default() += 1;
        }
        times
    }

    /// In the order in which the test came to them.
    pub fn differences<'c>(&self, reference: &'c TestCalls, run: &'c TestCalls) -> Vec<Found<'c>> {
        let had_less_room = [reference.had_less_room_than(run), run.had_less_room_than(reference)];
        let is_thinned = reference.is_thinned || run.is_thinned;
        let (spans, reference, run) = ([reference.span, run.span], &reference.calls, &run.calls);
        if reference == run {
            return Vec::new();
        }
        let mut places: BTreeMap<Key, [Vec<Numbered>; 2]> = BTreeMap::new();
        for (position, call) in reference.iter().enumerate() {
            places.entry(self.setting.key(&call.place)).or_default()[0].push((position, call));
        }
        for (position, call) in run.iter().enumerate() {
            places.entry(self.setting.key(&call.place)).or_default()[1].push((position, call));
        }
        let (mut pairs, mut found, mut unique) = (Vec::new(), Vec::new(), BTreeSet::new());
        for (key, [before, after]) in &places {
            let (paired, unpaired) = pair(before, after);
            unique.extend(with_unique_arguments(before));
            pairs.extend(paired.into_iter().map(|(old, new)| (old, new, key)));
            let may_be_cut = match had_less_room {
                [true, _] => before.len() < after.len(),
                [_, is_after] => is_after && after.len() < before.len(),
            };
            let is_cut = is_thinned || (may_be_cut && before.len().min(after.len()) >= FIRST_BATCH);
            if let Some((order, call)) = unpaired.filter(|_| !is_cut && self.counts_how_often(key, &places)) {
                let part = Part { key: key.clone(), position: None, path: String::new() };
                let [before, after] = [before, after].map(|calls| how_often(calls.len()));
                found.push(Found {
                    part,
                    call,
                    order,
                    before,
                    after,
                    has_same_arguments: false,
                    is_surely_paired: false,
                    is_of_a_key: false,
                    may_be_cut,
                });
            }
        }
        pairs.sort_by_key(|((position, _), ..)| *position);
        let mut comparer = Comparer {
            reads: &self.reads,
            versions: &self.versions,
            spans,
            wordings: BTreeSet::new(),
            has_seen_a_version: false,
            excused_growths: BTreeSet::new(),
        };
        // An edit may have set up an object in another way.
        let mut is_disturbed = places.values().any(|[before, after]| before.len() != after.len());
        for (old, new, key) in pairs.into_iter().filter(|((_, old), new, _)| old != new) {
            let [was, is] = [old.1, new].map(|call| parsed(&call.arguments));
            let look_alike = comparer.differences("", &was, &is).is_empty();
            is_disturbed |= !look_alike;
            let has_same_arguments = look_alike && !new.arguments.contains(CUT);
            if self.is_left_alone(&new.place, has_same_arguments, is_disturbed)
                && !self.tells_only_the_version(old.1, new, [&was, &is], look_alike)
            {
                let is_surely_paired = old.1.arguments == new.arguments && unique.contains(&old.0);
                let differences = in_pair(&mut comparer, key, old, new, has_same_arguments);
                found.extend(differences.into_iter().map(|one| Found { is_surely_paired, ..one }));
            }
        }
        found.retain(|one| !follows_from_a_text(one, &comparer.excused_growths));
        found.sort_by_key(|one| (one.order, one.is_of_a_key));
        found
    }

    /// It reads a number of a moved version, or asks whether that version is in some range.
    fn tells_only_the_version(
        &self,
        old: &Call,
        new: &Call,
        [was, is]: [&Value; 2],
        look_alike: bool,
    ) -> bool {
        if new.place.kind == CallKind::Read {
            return self.versions.are_parts(&new.place.name, &parsed(&old.outcome), &parsed(&new.outcome));
        }
        let is_an_answer = |call: &&Call| ["true", "false"].contains(&&*call.outcome);
        let [was, is] = [was, is].map(|arguments| arguments.as_array().into_iter().flatten());
        look_alike
            && [old, new].iter().all(is_an_answer)
            && was.zip(is).any(|(was, is)| self.versions.are(was, is))
    }

    /// Whether no edit can be why the call differs.
    fn is_left_alone(&self, place: &Place, has_same_arguments: bool, is_disturbed: bool) -> bool {
        let Edits { files, is_repair } = &self.setting.edits;
        match place.kind {
            _ if files.is_empty() => true,
            CallKind::Own => *is_repair && has_same_arguments,
            CallKind::Callback => !is_disturbed,
            CallKind::Call | CallKind::Read => has_same_arguments && !(place.has_receiver && is_disturbed),
        }
    }

    /// A place that one side never names may have run there all the same, with a callee or a caller that is not
    /// seen to be a package's.
    fn counts_how_often(&self, key: &Key, places: &BTreeMap<Key, [Vec<Numbered>; 2]>) -> bool {
        let is_on_both =
            |key: &Key| places.get(key).is_some_and(|sides| sides.iter().all(|calls| !calls.is_empty()));
        let Key(file, spot, kind, name) = key;
        match kind {
            _ if self.is_partial || !self.setting.edits.files.is_empty() => false,
            CallKind::Call => is_on_both(key) || self.sites.contains(key),
            CallKind::Callback => {
                is_on_both(key) || !is_on_both(&Key(file.clone(), *spot, CallKind::Own, name.clone()))
            }
            CallKind::Read | CallKind::Own => false,
        }
    }
}

/// It is a response's length or digest, and an excused text can be that response.
fn follows_from_a_text(found: &Found, growths: &BTreeSet<i64>) -> bool {
    let is_named = |name: &regex_lite::Regex| {
        [&*found.part.path, &found.call.place.name, &found.call.arguments]
            .iter()
            .any(|text| name.is_match(text))
    };
    let number = |shown: &str| shown.trim_matches(['"', '[', ']']).parse::<i64>().ok();
    let growth = || number(&found.after)?.checked_sub(number(&found.before)?);
    let is_of_a_value = found.part.position.is_some() && !found.is_of_a_key;
    is_of_a_value
        && !growths.is_empty()
        && (is_named(pattern!(r#"(?i)^(\[")?(etag|content-md5)("\])?$|[."](etag|content-md5)("\])?\x1f"#))
            || (growth().is_some_and(|bytes| growths.contains(&bytes))
                && is_named(pattern!(r"(?i)content[-_]?length"))))
}

/// The positions of the calls that have arguments, and not those of another.
fn with_unique_arguments<'c>(calls: &[Numbered<'c>]) -> impl Iterator<Item = usize> + use<'c> {
    let mut positions: BTreeMap<&'c str, Option<usize>> = BTreeMap::new();
    for (position, call) in calls.iter().filter(|(_, call)| &*call.arguments != "[]") {
        positions.entry(&call.arguments).and_modify(|one| *one = None).or_insert(Some(*position));
    }
    positions.into_values().flatten()
}

/// By their arguments, and the rest in their order. With the first call that is left over.
fn pair<'c>(
    before: &[Numbered<'c>],
    after: &[Numbered<'c>],
) -> (Vec<(Numbered<'c>, &'c Call)>, Option<Numbered<'c>>) {
    let mut waiting: BTreeMap<&str, Vec<Numbered>> = BTreeMap::new();
    for one in after.iter().rev() {
        waiting.entry(&one.1.arguments).or_default().push(*one);
    }
    let (mut pairs, mut rest) = (Vec::new(), Vec::new());
    for old in before {
        match waiting.get_mut(&*old.1.arguments).and_then(Vec::pop) {
            Some((_, new)) => pairs.push((*old, new)),
            None => rest.push(*old),
        }
    }
    let mut others: Vec<Numbered> = waiting.into_values().flatten().collect();
    others.sort_by_key(|(position, _)| *position);
    pairs.extend(rest.iter().zip(&others).map(|(old, (_, new))| (*old, *new)));
    (pairs, rest.get(others.len()).or(others.get(rest.len())).copied())
}

fn in_pair<'c>(
    comparer: &mut Comparer,
    key: &Key,
    (order, old): Numbered<'c>,
    new: &'c Call,
    has_same_arguments: bool,
) -> Vec<Found<'c>> {
    let mut compared = vec![(step("", ""), &old.outcome, &new.outcome)];
    if [old, new].iter().any(|call| call.arguments_after != call.arguments) {
        compared.push((step("", "arguments"), &old.arguments_after, &new.arguments_after));
    }
    let mut found = Vec::new();
    for (root, before, after) in compared.into_iter().filter(|(_, before, after)| before != after) {
        let (before, after) = (parsed(before), parsed(after));
        found.extend(comparer.differences(&root, &before, &after).into_iter().map(|one| {
            let (before, after) = shown::pair(one.before, one.after);
            let is_of_a_key = one.before.is_none() || one.after.is_none();
            let part = Part { key: key.clone(), position: Some(order), path: one.path };
            Found {
                part,
                call: new,
                order,
                before,
                after,
                has_same_arguments,
                is_surely_paired: false,
                is_of_a_key,
                may_be_cut: false,
            }
        }));
    }
    found
}

fn how_often(count: usize) -> String {
    if count == 0 {
        "never called".to_owned()
    } else {
        format!("called {}", crate::text::counted(count, "time"))
    }
}
