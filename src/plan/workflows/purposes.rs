//! What a simple command seems to be for, by its text alone.

use std::borrow::Cow;

use super::go_tools;
use crate::ecosystem::paths::inside;
use crate::ecosystem::{Located, Survey};
use crate::text::pattern;

/// Up to its first `|` outside quotes and substitutions.
pub fn before_a_pipe(text: &str) -> &str {
    pattern!(r#"^(?:"[^"]*"|'[^']*'|`[^`]*`|\$\([^()]*\)|[^|])*"#)
        .find(text)
        .map_or(text, |found| found.as_str())
}

/// Whether CI passes whatever the command does.
pub fn may_fail(text: &str) -> bool {
    pattern!(r"\|\| ?(true|:|exit 0|echo\b[^|;&]*)$").is_match(text)
}

/// What follows its first `&`. `None` if it starts nothing in the background.
pub fn in_front(command: &str) -> Option<&str> {
    Some(
        pattern!(r#"^(?:"[^"]*"|'[^']*'|[^"'])*? &( .*)?$"#)
            .captures(command)?
            .get(1)
            .map_or("", |rest| rest.as_str()),
    )
}

pub fn serves(command: &str) -> bool {
    let waits = pattern!(r"^(sleep [\d.]+s?$|(timeout \S+ )?(npx )?(\S*/)?wait-(on|for|port)\S* )");
    in_front(command)
        .map_or_else(|| waits.is_match(command) || asks_this_machine(command), |rest| !seems_to_test(rest))
}

fn asks_this_machine(command: &str) -> bool {
    pattern!(r"^(timeout \S+ )?(curl|wget) [^|]*\b(localhost|127\.0\.0\.1)\b[^|]*$").is_match(command)
}

/// It ships something, needs a daemon, root or the network, or never ends.
pub fn is_unfit(command: &str) -> bool {
    let bare = pattern!(r"^((while|until|if|!) )+").replace(command, "");
    if asks_this_machine(&bare) {
        return false;
    }
    let command = pattern!(r"migrat\w*[ :]deploy").replace_all(command, "migrate");
    pattern!(
        r"(^|[ :])(deploy|publish|upload)\b|--watch\b|(^|[ (|/])(sudo|docker(-compose)?|podman|kubectl|helm|apt(-get)?|brew|curl|wget|ssh|gh|aws|gcloud|tox|nox|virtualenv|venv|codecov|coveralls|pre-commit)( |$)|^git (push|fetch|pull|clone|submodule)|\$GITHUB_(OUTPUT|PATH|STEP)"
    )
    .is_match(&command)
}

pub fn fetches(command: &str) -> bool {
    let by_tool = pattern!(
        r"(^| )(prisma generate( --(schema|generator)\S*( \S+)?| --no-\S+)*$|playwright install( \w+)*$|spacy download|nltk\.downloader)|^cargo install .*\b(sqlx-cli|diesel_cli|sea-orm-cli|refinery_cli)\b"
    );
    let download = pattern!(
        r#"^(curl|wget)( (-[fsSLOoqP]*-?|--(fail|silent|location|output|quiet|retry|show-error)|[\w./:%@~+=?"'$][\w./:%@~+=?"'${}-]*))+( \| tar [\w ./=-]+)?$"#
    );
    by_tool.is_match(command)
        || go_tools::is_downloaded_by(command)
        || (download.is_match(command) && command.contains("https://") && !is_of_no_use(command))
}

/// Of a download. Only root can install Debian's packages.
fn is_of_no_use(command: &str) -> bool {
    pattern!(r"codecov|\.deb\b").is_match(command)
}

pub fn prepares(command: &str) -> bool {
    // A runner may take `--migrations`.
    let without_options = pattern!(r" --\S+").replace_all(command, "");
    let command = if seems_to_test(&without_options) { &without_options } else { command };
    pattern!(
        r"(?x)^(cp|mv|mkdir|touch|ln|tar|unzip|psql|createdb|createuser|mysql|mysqladmin)\  | ^git\ config\ 
        | ^sed\ -i | ^(echo|printf|cat)\ .*>
        | (^|[\ :/_-])(migrate|migrations?|alembic|prisma|generate|codegen|seed|collectstatic|createcachetable|loaddata|pybabel|prestart|precompile|build_ext|init[_-]?db)(\b|_)
        | (manage\.py|django-admin)\ compile
        | \ db[:\ ]\w | \ build:\w"
    )
    .is_match(command)
        && !is_about_something_else(command)
        && !pattern!(r"^(which|type|command -v) | --?version$").is_match(command)
}

fn is_about_something_else(command: &str) -> bool {
    pattern!(r"(\b|_)(docs?|coverage|report|changelog|release.notes|badge|storybook)(\b|_)|(^|[^/\w])(check|lint)\b")
        .is_match(command)
}

/// `is_read` for a wrapper all of whose commands are known.
pub fn runs_own_code(command: &str, is_read: bool) -> bool {
    is_read
        || pattern!(r"^((uv|poetry|pdm|pipenv) run )?(python3? |node |(npx )?(tsx|ts-node) |\./)[\w./-]+\.(py|[cm]?[jt]s)( |$)|^(npm|pnpm|yarn|bun) run \w|^go (run \.|build .*-o )")
            .is_match(command)
}

/// Whether it has one of the project's packages, or the project's own program, make something.
pub fn makes_with_a_program(command: &str, located: &Located, survey: &Survey) -> bool {
    let by_starter = pattern!(
        r"^((uv|poetry|pdm|pipenv) run|(bundle|pnpm) exec|npx|python3? -m|flask|django-admin) |^(\./)?bin/\w"
    );
    let makes = pattern!(
        r"\w [^ ]*\b(compile|init|build|setup|create|make|load|prepare|gen|upgrade|bootstrap|populate|collect)"
    );
    let package = command.split(' ').next().unwrap_or_default().replace('-', "_");
    let has_package =
        |start: &str| survey.has(&inside(&located.folder, &format!("{start}{package}/__init__.py")));
    (by_starter.is_match(command)
        || (located.ecosystem.is_code("a.py") && ["", "src/"].into_iter().any(has_package)))
        && makes.is_match(command)
        && !is_other_work(command)
        && !pattern!(r"-m build|\b(pip|sphinx|mkdocs|vercel|netlify|wrangler)\b").is_match(command)
}

/// It judges the code, installs, or makes what no test needs.
pub fn is_no_preparation(command: &str) -> bool {
    is_about_something_else(command)
        || pattern!(r"(?i)lint|check|valid|audit|format|fmt|prettier|\bvet\b|mypy|flake8|ruff|clippy|tsc\b|knip|secur|licen[cs]e|bench|release|deploy|publish|upload|clean|dist\b|pack|install|download|\bsync\b|\btidy\b|\bdiff\b|\bget\b|GOOS=")
            .is_match(command)
}

/// That language's packages are not installed in this project's sandbox.
pub fn is_of_another_language(command: &str, located: &Located) -> bool {
    // A container's command comes after Docker's own words.
    let mut words =
        command.split([' ', '"', '\'', ';']).take(if command.starts_with("docker") { 50 } else { 1 });
    words.find_map(|program| is_at_home(program, located)) == Some(false)
}

/// `None` for a program of no language.
fn is_at_home(program: &str, located: &Located) -> Option<bool> {
    let language = match program {
        "npm" | "npx" | "pnpm" | "yarn" | "bun" | "bunx" | "node" => "a.js",
        "python" | "python3" | "uv" | "poetry" | "pdm" | "pipenv" | "pytest" | "py.test" | "coverage"
        | "tox" => "a.py",
        "mvn" | "./mvnw" => return Some(located.ecosystem.name() == "maven"),
        "gradle" | "./gradlew" => return Some(located.ecosystem.name() == "gradle"),
        "bundle" | "bin/rails" | "rake" => "a.rb",
        "go" => "a.go",
        "cargo" => "a.rs",
        _ => return None,
    };
    Some(located.ecosystem.is_code(language))
}

pub fn seems_to_test(command: &str) -> bool {
    let of_a_container = pattern!(
        r"^docker(?:-compose| compose)?(?: -[fp] \S+)* (?:inspect|logs|stop|rmi?|kill|down|ps|tag|push|pull|save|load|cp)\b[^&|]*|^(docker(?: buildx)? build\b.*?) (?:-t|--tag)[ =]\S+"
    );
    let command = &*of_a_container.replace(command, "$1");
    pattern!(r"\b(tests?|r?spec|pytest|unittest|tox|nox|jest|vitest|mocha|nextest|verify|e2e)\b|^(\S+ )?[^\s=]*_tests?\b|^\S+ coverage$")
        .is_match(command)
        && !pattern!(
            r"^(echo|test|if|for|mkdir|cp|mv|rm|ls|cat|git|curl|sudo|chmod|sed|go mod|coverage (report|xml|html|combine)|cargo (check|clippy|build|fmt)|(npx )?(prettier|eslint))\b| -run[ =]'?\^\$|\b(install|sync|add)\b|\b[tn]ox( \w+)? -[es] ?(lint|typ|mypy|doc|style|flake|ruff|format|pre-commit|packag|build)[\w-]*$"
        )
        .is_match(command)
}

/// Without what it leaves out, as by `--ignore e2e`.
pub fn picked_by(command: &str) -> Cow<'_, str> {
    pattern!(r"(?i)(-\S*(ignore|exclude|deselect|skip)[\w-]*[ =]|\bnot |!)\S+").replace_all(command, "")
}

/// Whether the project's own tests are no stand-in for it.
pub fn is_other_work(command: &str) -> bool {
    pattern!(r"\b(playwright|cypress|selenium|karma|wdio|puppeteer|browsers?|e2e|deploy|publish|bench\w*)\b")
        .is_match(&picked_by(command))
}
