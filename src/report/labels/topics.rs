//! Culprits, reach and side effects in words, which the page, the Markdown and the terminal each lay out.

use crate::evidence::calls::ChangedCall;
use crate::evidence::{Evidence, Level};
use crate::receipt::{
    Blame, CulpritKind, CulpritSet, FirstBad, PackageChange, Reach, Receipt, Safety, SideEffects, TrialResult,
};
use crate::text::{counted, in_folder, listed, named};

const MOST_LISTED: usize = 25;
const REACH_LIMITS: &str =
    "Reach shows that the checks use a package. It does not show that they run the code that changed.";

pub struct Topic {
    pub id: &'static str,
    pub heading: String,
    pub items: Vec<Item>,
}

pub enum Item {
    /// Ours, with names between backticks.
    Sentence(String),
    /// A caption and what it is about, which may be any text.
    List(String, Vec<String>),
    /// A caption, a text to copy, and its name as a file.
    Paste(String, String, &'static str),
    Call(ChangedCall),
}

fn list(caption: &str, lines: impl Iterator<Item = String>) -> Option<Item> {
    let mut lines: Vec<String> = lines.collect();
    if let more @ 1.. = lines.len().saturating_sub(MOST_LISTED) {
        lines.truncate(MOST_LISTED);
        lines.push(format!("… and {more} more, in the receipt"));
    }
    (!lines.is_empty()).then(|| Item::List(caption.to_owned(), lines))
}

impl Receipt {
    /// These come before the broken tests.
    pub fn culprit_topics(&self) -> Vec<Topic> {
        self.calls_topic().into_iter().chain(self.outdated_topic()).chain(self.blame_topics(true)).collect()
    }

    fn calls_topic(&self) -> Option<Topic> {
        let calls = &self.findings.changed_calls;
        let more = calls.len().checked_sub(MOST_LISTED).filter(|more| *more > 0);
        let more = more.map(|more| Item::Sentence(format!("{more} more are in the receipt.")));
        let items = calls.iter().take(MOST_LISTED).cloned().map(Item::Call).chain(more).collect();
        (!calls.is_empty()).then(|| Topic { id: "calls", heading: "Changed calls".to_owned(), items })
    }

    /// Without a trial there is no news in who is to blame, and the broken tests matter more.
    fn blame_topics(&self, with_trials: bool) -> impl Iterator<Item = Topic> {
        let own = self.verify.blame.iter().filter(move |blame| blame.trials.is_empty() != with_trials);
        own.map(|blame| {
            let is_single =
                self.upgrades.iter().filter(|upgrade| upgrade.folder == blame.folder).count() == 1;
            let title = if is_single { "Holding it back" } else { "Culprits" };
            Topic {
                id: "culprits",
                heading: format!("{title}{}", in_folder(&blame.folder)),
                items: blame.items(is_single),
            }
        })
    }

    /// Not cut short like other lists, as it is the whole answer.
    fn outdated_topic(&self) -> Option<Topic> {
        let groups = [
            (Safety::Safe, "Safe"),
            (Safety::NotExercised, "Break nothing, but no check needs them"),
            (Safety::Breaks, "Not safe"),
            (Safety::Held, "Cannot move without one that is not safe"),
            (Safety::Unknown, "Not shown to be safe"),
        ];
        let group = |(safety, caption): (Safety, &str)| {
            let own = self.verify.outdated.iter().filter(|one| one.safety == safety);
            let lines: Vec<_> = own
                .map(|one| format!("{} {} → {}{}", one.name, one.from, one.to, in_folder(&one.folder)))
                .collect();
            (!lines.is_empty()).then(|| Item::List(caption.to_owned(), lines))
        };
        let items: Vec<Item> = groups.into_iter().filter_map(group).collect();
        (!items.is_empty()).then(|| Topic {
            id: "outdated",
            heading: "Outdated dependencies".to_owned(),
            items,
        })
    }

    pub fn other_topics(&self) -> Vec<Topic> {
        let mut items: Vec<Item> = self.reach.iter().flat_map(Reach::items).collect();
        items.extend((!items.is_empty()).then(|| Item::Sentence(REACH_LIMITS.to_owned())));
        // Beside a regression it is plain that the checks reach something.
        let reach = Some(Topic { id: "reach", heading: "Reach".to_owned(), items })
            .filter(|_| !self.evidence.is_some_and(Evidence::has_culprits));
        let effects = self.verify.side_effects.iter().map(|effects| Topic {
            id: "side-effects",
            heading: format!("What else changed{}", in_folder(&effects.folder)),
            items: effects.items(),
        });
        self.blame_topics(false).chain(reach).chain(effects).filter(|topic| !topic.items.is_empty()).collect()
    }
}

impl Reach {
    pub fn title(&self) -> String {
        format!("`{}`{}", self.name, in_folder(&self.folder))
    }

    fn items(&self) -> Vec<Item> {
        let Some(level) = self.level else { return Vec::new() };
        let what = match level {
            Level::Loaded => "the checks run it",
            Level::Idle => "the checks load it or compile against it, and run none of its code",
            Level::Tool => "a check runs it as a tool",
            Level::Needed => "a check fails without it, though none was seen to load it",
            Level::Compiled => "the checks compile against it, and no test was seen to run it",
            Level::RunnerOnly => "only a test runner or another tool loads it, for itself",
            Level::Unseen => "no check was seen to load it, and they were not tried without it alone",
            Level::Unused => "the checks never use it, and pass without it",
        };
        let calls =
            self.tests_calling.map(|count| format!("; calls into it come from {}", counted(count, "test")));
        let unimported = if level.is_needed() != Some(true) && self.importers.is_empty() {
            " No file imports it."
        } else {
            ""
        };
        let sentence =
            Item::Sentence(format!("{}: {what}{}.{unimported}", self.title(), calls.unwrap_or_default()));
        let importers = self.importers.iter().filter(|_| level >= Level::Compiled).cloned();
        let unrun = self.calls.iter().flat_map(|calls| &calls.places_never_run).cloned();
        let lists = [
            list(&format!("Files that import `{}`", self.name), importers),
            list(&format!("Places that call `{}` and never ran", self.name), unrun),
        ];
        [sentence].into_iter().chain(lists.into_iter().flatten()).collect()
    }
}

impl Blame {
    fn items(&self, is_single: bool) -> Vec<Item> {
        let mut sentences: Vec<String> =
            self.culprits.iter().filter(|_| !is_single).map(CulpritSet::sentence).collect();
        let is_innocent = |name: &&String| self.culprits.iter().all(|set| !set.packages.contains(name));
        let bound: Vec<String> = self.held.iter().filter(is_innocent).cloned().collect();
        sentences.extend(
            (!bound.is_empty()).then(|| format!("{} cannot move while that is held back.", named(&bound))),
        );
        sentences.extend(self.first_bad.iter().map(FirstBad::sentence).chain(self.notes.iter().cloned()));
        let mut items: Vec<Item> = sentences.into_iter().map(Item::Sentence).collect();
        if let Some(safe) = &self.safe {
            let result = match safe.evidence {
                Evidence::Verified => "`verified`.".to_owned(),
                other => format!("no regression, but `{}`. {}", other.name(), safe.reason),
            };
            let (held, rest) = (named(&self.held), counted(safe.upgrades.len(), "upgrade"));
            items.push(Item::Sentence(format!("Without {held}, a run of the rest ({rest}) gave {result}")));
            items.push(Item::Paste(
                "To apply the rest, on the base branch".to_owned(),
                safe.command.clone(),
                "upgrade.sh",
            ));
        }
        let rules = [(".github/dependabot.yml", &self.dependabot), ("renovate.json", &self.renovate)];
        items.extend(rules.into_iter().filter_map(|(file, rule)| {
            Some(Item::Paste(format!("To hold back {}, in `{file}`", named(&self.held)), rule.clone()?, file))
        }));
        let trials = self.trials.iter().map(|trial| {
            let result = match trial.result {
                TrialResult::Holds => "holds",
                TrialResult::Breaks => "breaks",
                TrialResult::DoesNotInstall => "does not install",
                TrialResult::Unclear => "is unclear",
            };
            format!("trial {} {result}: {}", trial.number, listed(&trial.upgrades))
        });
        items.extend(list("Trials", trials));
        items
    }
}

impl CulpritSet {
    fn sentence(&self) -> String {
        let names = self.packages.iter().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(" and ");
        match self.kind {
            CulpritKind::Alone => format!("{names} breaks it by itself."),
            CulpritKind::OnlyTogether => format!("{names} break it only together."),
            CulpritKind::Inseparable => format!("{names} break it, and can only move together."),
        }
    }
}

impl FirstBad {
    fn sentence(&self) -> String {
        let Self { name, last_good, first_bad, untested } = self;
        match untested.len() {
            0 => format!("`{name}` passes at {last_good} and first fails at {first_bad}."),
            count => format!(
                "`{name}` passes at {last_good} and fails at {first_bad}; {} between them could not be judged.",
                counted(count, "release")
            ),
        }
    }
}

impl SideEffects {
    fn items(&self) -> Vec<Item> {
        let line = |PackageChange { name, from, to }: &PackageChange| match (from.join(", "), to.join(", ")) {
            (from, to) if from.is_empty() => format!("{name} {to}, added"),
            (from, to) if to.is_empty() => format!("{name} {from}, removed"),
            (from, to) => format!("{name} {from} → {to}"),
        };
        let unlisted = || Item::Sentence("The other packages could not be listed.".to_owned());
        let items = [
            list("These now run a script as they install or build", self.new_install_scripts.iter().cloned()),
            list("Only the new install contacted", self.new_hosts.iter().cloned()),
            list("New deprecation warnings", self.new_deprecations.iter().cloned()),
            self.packages
                .as_ref()
                .map_or_else(|| Some(unlisted()), |all| list("Other packages", all.iter().map(line))),
        ];
        items.into_iter().flatten().collect()
    }
}
