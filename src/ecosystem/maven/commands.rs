//! What a command line asks of Maven.

use crate::ecosystem::Check;
use crate::evidence::CheckKind;
use crate::text::{pattern, quote_all};

/// A call of Maven whose options are all known. Any other may pick some modules, or need a file of the workflow's.
struct Call {
    /// The program and its options.
    options: Vec<String>,
    goals: Vec<String>,
}

impl Call {
    fn read(command: &str) -> Option<Self> {
        let mut words = shlex::split(command)?.into_iter();
        let program = words.next().filter(|program| program == "mvn" || program == "./mvnw")?;
        let is_plain = pattern!(
            r"^(-[BCUVceqo]|-ntp|-nsu|-fae|-ff|--(batch-mode|show-version|errors|quiet|offline|no-transfer-progress|fail-at-end|fail-fast|update-snapshots|no-snapshot-updates|(strict|lax)-checksums|color=\w+|threads=[\d.]+C?|file=(\./)?pom\.xml)|-T[\d.]+C?|-[DP].+)$"
        );
        let (mut options, mut goals) = (vec![program], Vec::new());
        while let Some(word) = words.next() {
            let joined = match word.as_str() {
                "-D" | "--define" => format!("-D{}", words.next()?),
                "-P" | "--activate-profiles" => format!("-P{}", words.next()?),
                "-T" | "--threads" => format!("-T{}", words.next()?),
                "-f" | "--file" => format!("--file={}", words.next()?),
                "--color" => format!("--color={}", words.next()?),
                _ => word,
            };
            if !joined.starts_with('-') {
                goals.push(joined);
            } else if is_plain.is_match(&joined)
                && !pattern!(r"(?i)^-P(.*,)?([^!,-][^,]*)?(release|deploy|publish|sign)").is_match(&joined)
            {
                options.push(joined);
            } else {
                return None;
            }
        }
        Some(Self { options, goals })
    }

    fn sets(&self, property: &regex_lite::Regex) -> bool {
        self.options.iter().any(|option| property.is_match(option) && !option.ends_with("=false"))
    }

    fn skips_tests(&self) -> bool {
        self.sets(pattern!(r"^-D(skipTests|maven\.test\.skip)\b"))
    }

    fn reaches_tests(&self) -> bool {
        self.goals
            .iter()
            .any(|goal| pattern!(r"^(test|package|integration-test|verify|install)$").is_match(goal))
    }

    fn kind(&self) -> Option<CheckKind> {
        let is_report = pattern!(r"^(org\.)?jacoco(:jacoco-maven-plugin(:[\d.]+)?)?:[\w-]+$");
        let is_known = |goal: &String| is_phase(goal) || is_lint(goal) || is_report.is_match(goal);
        let picks_tests = self.sets(pattern!(r"^-D(it\.)?test="));
        if picks_tests || !self.goals.iter().all(is_known) {
            None
        } else if self.reaches_tests() && !self.skips_tests() {
            Some(CheckKind::Test)
        } else {
            self.goals.iter().any(|goal| is_lint(goal)).then_some(CheckKind::Lint)
        }
    }
}

fn is_phase(goal: &str) -> bool {
    pattern!(r"^(clean|validate|(test-)?compile|test|package|integration-test|verify|install)$")
        .is_match(goal)
}

fn is_lint(goal: &str) -> bool {
    pattern!(r"^((checkstyle|spotless|pmd|spotbugs|ktlint|detekt|fmt|license|apache-rat):(cpd-)?check|(spring-javaformat|formatter):validate|enforcer:enforce)$")
        .is_match(goal)
}

pub fn kind_of(command: &str) -> Option<CheckKind> {
    Call::read(command)?.kind()
}

/// Whether it only fetches, or builds without tests.
pub fn is_install(command: &str) -> bool {
    let fetches = pattern!(r"^dependency:(go-offline|resolve(-plugins)?)$");
    Call::read(command).is_some_and(|call| {
        !call.goals.is_empty()
            && call.goals.iter().all(|goal| is_phase(goal) || fetches.is_match(goal))
            && (call.skips_tests() || !call.reaches_tests())
    })
}

/// The tests of a command that goes on to send their results to some service.
pub fn without_uploads(command: &str) -> Option<String> {
    let mut call = Call::read(command)?;
    let is_upload = pattern!(r"(^|:)sonar$|^coveralls:|coveralls-maven-plugin");
    let (uploads, goals): (Vec<_>, _) = call.goals.into_iter().partition(|goal| is_upload.is_match(goal));
    call.goals = goals;
    call.options.retain(|option| !pattern!(r"^-D(sonar\.|repoToken)").is_match(option));
    let (program, options) = call.options.split_first()?;
    (!uploads.is_empty() && call.kind() == Some(CheckKind::Test))
        .then(|| format!("{program} {}", quote_all(options.iter().chain(&call.goals))))
}

/// The commands that fetch all that these checks need.
pub fn to_fetch_for(checks: &[Check], program: &str) -> Vec<String> {
    let call = pattern!(r"(?m)(?:^|[ \t])((?:mvn|\./mvnw) [^\n;&|<>\\]*)$");
    let calls = |check: &Check| -> Vec<String> {
        let found =
            call.captures_iter(&check.command).filter_map(|found| Some(found.get(1)?.as_str().trim()));
        found.map(str::to_owned).collect()
    };
    let (builds, others): (Vec<_>, Vec<_>) = checks.iter().partition(|check| check.kind == CheckKind::Build);
    let mut commands: Vec<String> = others.iter().copied().flat_map(calls).collect();
    if !others.iter().any(|check| check.kind == CheckKind::Test && !calls(check).is_empty()) {
        // A script may run either, and each Maven has its own default plugins.
        commands.extend([program, "mvn"].map(|program| format!("{program} -B test")));
    }
    for build in builds.into_iter().flat_map(calls) {
        let is_same_program = |other: &String| other.split(' ').next() == build.split(' ').next();
        if !build.ends_with("compile") || !commands.iter().any(is_same_program) {
            commands.push(build);
        }
    }
    commands.dedup();
    commands
}
