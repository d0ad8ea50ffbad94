//! Tasks that are written in a programming language.

use super::*;

const DEFAULT: &str = "python -m pytest";

const TASKS: &str = r#"from invoke import task

RUNNER = "pytest"

def start(c):
    c.run("docker compose up -d")

@task
def unit_tests(c, fast=False):
    """Run before you deploy.

Or at any time.
    """
    # c.run("sudo true")
    c.run(f"{RUNNER} -q tests")

@task(
    pre=[start],
)
def live(c):
    c.run("pytest live")

@task(unit_tests)
def ci(c):
    print("start")

@task
def fresh(c):
    c.run("pip install -e . && pytest")

@task
def docs(c):
    print("pytest is not run")
    c.run("echo nor is pytest here")

@task(unit_tests)
def tag(c):
    c.run("git push --tags")

@task
def long(c):
    c.run(
        """
        docker compose up -d
        """
    )
    c.run("pytest")

@task
def lenient(c):
    c.run("pytest", warn=True)
"#;

#[test]
fn a_task_of_invoke_runs_if_it_tests_and_needs_nothing_more() {
    for (run, is_taken) in [
        ("invoke unit-tests --fast", true),
        ("uv run inv ci", true),
        ("invoke live", false),
        ("invoke fresh", false),
        ("invoke docs", false),
        ("invoke tag", false),
        ("invoke long", false),
        ("invoke lenient", false),
        ("invoke ci live", false),
        ("invoke missing", false),
        ("invoke ci || true", false),
    ] {
        for tasks in [TASKS.to_owned(), TASKS.replace('\n', "\r\n")] {
            let routine =
                in_one_job(&[PYTHON, ("test_a.py", ""), ("tasks.py", &tasks)], &format!("{{ run: {run} }}"));
            assert_eq!(commands(&routine), [if is_taken { run } else { DEFAULT }], "{run}");
            assert_eq!(crate::ecosystem::task_files::is_read_by(commands(&routine)[0], "tasks.py"), is_taken);
        }
    }
}

#[test]
fn a_task_of_gulp_runs_after_the_jobs_install_of_it() {
    let gulpfile = r#"/**
 * Not "sudo".
 */
function check(done) {
  spawn("python", [
    "manage.py",
    "test",
  ]).on("exit", done);
}
function ship() { exec("aws s3 sync a b"); }
gulp.task("test", check);
gulp.task("all", gulp.series("test", ship));
gulp.task("old", ["all"], check);
export const ci = gulp.series("test");
"#;
    let files = [
        PYTHON,
        ("test_a.py", ""),
        ("gulpfile.js", gulpfile),
        ("package.json", r#"{ "devDependencies": { "gulp": "5" } }"#),
    ];
    for (task, expected) in
        [("test", "npx gulp test"), ("ci", "npx gulp ci"), ("all", DEFAULT), ("old", DEFAULT)]
    {
        let workflow =
            format!("on: push\njobs: {{ a: {{ steps: [{{ run: npm install }}, {{ run: gulp {task} }}] }} }}");
        let survey = Survey::of(&[&files[..], &[(CI, &workflow)]].concat());
        let python =
            discover(&survey).projects.into_iter().find(|one| one.ecosystem.name() == "python").unwrap();
        let routine = Routine::of(&survey, &Config::default(), &python, &[]);
        assert_eq!(commands(&routine), [expected]);
        if expected != DEFAULT {
            assert_eq!(routine.fetches, ["use_node_managers\nnpm install"]);
            assert_eq!(routine.system, ["nodejs=22"]);
        }
    }
}

#[test]
fn a_script_runs_if_it_calls_a_runner() {
    for (script, is_taken) in [
        ("sys.exit(get_runner(settings)().run_tests([]))", true),
        ("execute_from_command_line([sys.argv[0], 'test'])", true),
        ("run(['docker', 'start', 'db'])\npytest.main()", false),
        ("print('done')", false),
    ] {
        let run = "coverage run runtests.py";
        let routine =
            in_one_job(&[PYTHON, ("test_a.py", ""), ("runtests.py", script)], &format!("{{ run: {run} }}"));
        assert_eq!(commands(&routine), [if is_taken { run } else { DEFAULT }], "{script}");
    }
}
