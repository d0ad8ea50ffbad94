//! Whole inputs of each kind.

use std::path::Path;

use crate::ecosystem::Survey;

const WORKFLOW: &str = "on: [push, pull_request]
env: { CI: '1' }
jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/setup-node@v4
        with: { node-version: 22 }
      - run: cd . && A=1 npm test && pytest -q
      - run: |
          go test ./...
          cargo test --all-features
          mvn -B verify
          bundle exec rspec
";

const CONFIG: &str = "timeouts:\n  check: 60\nchecks:\n  - name: test\n    run: make test\n";

/// The kinds of file that no sample has. Each project depends on `a`.
const OTHERS: [&[(&str, &str)]; 8] = [
    &[
        ("requirements.txt", "a==1\npytest\n"),
        (
            ".github/workflows/wrapped.yml",
            "on: push\njobs: { a: { steps: [{ run: \"make set A=1\\njust test -q\\ntask test -- a\\n./run test\\ndocker build -t a .\\ndocker run -v $PWD:/app a pytest\" }] } }",
        ),
        ("Makefile", "export A ?= $(B)\ninclude .env\nset: other\n\t@pip install $(A)\nother:\n\tcp a $$B\n"),
        (
            "justfile",
            "test *args='-v': (other 'a')\n  #!/bin/sh\n  pytest {{ args }}\nother b:\n  sudo {{b}}\n",
        ),
        (
            "Taskfile.yml",
            "vars: { A: b }\ntasks: { a: ['cp {{.A}} c'], test: { dir: ., deps: [a], cmds: ['pytest {{.CLI_ARGS}}'] } }",
        ),
        ("run", "#!/bin/sh\nA=${A:-b}\ntest() {\n  pytest \"$@\" $A\n}\n\"$@\"\n"),
        ("Dockerfile", "FROM python:3\nWORKDIR /app\nCOPY . .\nRUN mkdir -p /vol/a\n"),
    ],
    &[
        (
            "package.json",
            r#"{"packageManager":"pnpm@9.0.0","scripts":{"test":"pnpm -r test"},"engines":{"node":">=20"}}"#,
        ),
        ("pnpm-workspace.yaml", "packages:\n  - 'p/*'\n  - '!p/{x,y}'\noverrides:\n  a: ^1.0.0\n"),
        (
            "pnpm-lock.yaml",
            "lockfileVersion: '9.0'\npackages:\n  a@1.0.0:\n    resolution: {}\n  '@s/b@2.0.0(a@1.0.0)': {}\n",
        ),
        (
            "p/one/package.json",
            r#"{"name":"one","dependencies":{"a":"^1.0.0","c":"npm:@s/b@2"},"scripts":{"test":"jest"}}"#,
        ),
        (".nvmrc", "lts/iron\n"),
    ],
    &[
        (
            "package.json",
            r#"{"dependencies":{"a":"~1.0.0"},"resolutions":{"**/a":"1.0.0"},"scripts":{"test":"mocha"}}"#,
        ),
        (
            "yarn.lock",
            "# yarn lockfile v1\n\n\"a@~1.0.0\", a@^1:\n  version \"1.0.0\"\n\n\"@s/b@2\":\n  version \"2.0.0\"\n",
        ),
        (".github/twinrun.yml", CONFIG),
    ],
    &[
        (
            "pyproject.toml",
            "[tool.poetry]\nname = 'p'\n[tool.poetry.dependencies]\npython = '^3.9'\na = { version = '^1.0' }\n",
        ),
        (
            "poetry.lock",
            "[[package]]\nname = \"a\"\nversion = \"1.0\"\n\n[[package]]\nname = \"b\"\nversion = \"2\"\n[metadata]\n",
        ),
    ],
    &[
        (
            "requirements.txt",
            "-r more/base.txt\n-c pins.txt\na[x,y]>=1,<2 ; python_version > '3' \\\n  --hash=sha256:00 # why\n-e .\n",
        ),
        ("more/base.txt", "b @ https://example.com/b.whl\n"),
        ("setup.cfg", "[options]\ninstall_requires =\n  a>=1\n[options.extras_require]\ntest = pytest\n"),
        ("setup.py", "setup(install_requires=['a>=1'], extras_require={'test': ['pytest']})\n"),
        ("tox.ini", "[testenv]\ndeps = pytest\ncommands = pytest {posargs}\n"),
        (".tool-versions", "python 3.12.1\n"),
    ],
    &[
        (
            "Gemfile",
            "source 'https://rubygems.org'\nruby '3.1.2'\ngemspec\ngem 'a', '~> 1.0', '>= 1.0.1', require: false\n",
        ),
        ("p.gemspec", "Gem::Specification.new do |s|\n  s.add_dependency 'b', '< 3'\nend\n"),
        (
            "Gemfile.lock",
            "GEM\n  remote: https://rubygems.org/\n  specs:\n    a (1.0.1-x86_64-linux)\n      b (< 3)\n\nDEPENDENCIES\n  a (~> 1.0)\n",
        ),
    ],
    &[
        (
            "Cargo.toml",
            "[workspace]\nmembers = ['m/*']\n[workspace.dependencies]\nx = { package = 'a', version = '1' }\n",
        ),
        ("m/n/Cargo.toml", "[package]\nname = 'n'\n[target.'cfg(unix)'.dependencies]\nx.workspace = true\n"),
        ("m/n/src/lib.rs", "#[cfg(test)]\nmod tests {\n    #[test]\n    fn é() {}\n}\n"),
        ("rust-toolchain.toml", "[toolchain]\nchannel = '1.80'\n"),
    ],
    &[
        (
            "package.json",
            r#"{"workspaces":["w"],"overrides":{"a":"$a"},"dependencies":{"a":"1"},"scripts":{"test":"npm run unit","unit":"vitest"}}"#,
        ),
        (
            "npm-shrinkwrap.json",
            r#"{"dependencies":{"a":{"version":"1.0.0","dependencies":{"b":{"version":"1.0.0"}}}}}"#,
        ),
        ("go.work", "go 1.22\nuse (\n\t./g // why\n)\n"),
        (
            "g/go.mod",
            "module g\nrequire example.com/b/v2 v2.0.0 // indirect\nreplace example.com/c => ../c\n",
        ),
    ],
];

/// Each with an upgrade that it takes.
pub fn projects() -> Vec<(String, Survey)> {
    let survey =
        |files: &[(&str, &str)]| Survey::of(&[files, &[(".github/workflows/ci.yml", WORKFLOW)]].concat());
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("samples");
    let listed: Vec<serde_json::Value> =
        serde_json::from_slice(&std::fs::read(root.join("samples.json")).unwrap()).unwrap();
    let samples = listed.iter().map(|sample| {
        let folder = root.join(sample["folder"].as_str().unwrap());
        let walk = ignore::WalkBuilder::new(&folder).build().map(|entry| entry.unwrap().into_path());
        let read = |path: std::path::PathBuf| {
            Some((
                path.strip_prefix(&folder).ok()?.to_str()?.to_owned(),
                std::fs::read_to_string(&path).ok()?,
            ))
        };
        let files: Vec<_> = walk.filter_map(read).collect();
        let files: Vec<_> = files.iter().map(|(path, text)| (path.as_str(), text.as_str())).collect();
        (sample["upgrade"].as_str().unwrap().to_owned(), survey(&files))
    });
    samples.chain(OTHERS.map(|files| ("a@2.0.0".to_owned(), survey(files)))).collect()
}

pub const REPORTS: [(&str, &str); 5] = [
    (
        "1.jsonl",
        r#"{"kind":"start"}
{"kind":"test","file":"/work/a.js","name":"é > b","status":"failed","message":"no\nway"}
{"kind":"version","name":"a","version":"1.0.0"}
{"kind":"end"}
"#,
    ),
    (
        "1.jest.json",
        r#"{"testResults":[{"name":"/work/a.js","status":"failed","message":"m","assertionResults":[
{"ancestorTitles":["","é"],"title":"\ud83d b","status":"failed","failureMessages":["no",null]}]}]}"#,
    ),
    (
        "1.go.json",
        r#"{"Action":"start","Package":"a"}
{"Action":"run","Package":"a","Test":"TestA/é"}
{"Action":"output","Package":"a","Test":"TestA/é","Output":"got 1\n"}
{"Action":"fail","Package":"a","Test":"TestA/é"}
{"Action":"fail","Package":"a","FailedBuild":"a"}
"#,
    ),
    (
        "1.junit.xml",
        r#"<?xml version="1.0"?><testsuite><testcase classname="A" name="é&lt;"><failure message="m"><![CDATA[t]]>&#27;</failure></testcase>
<testcase classname="A" name="b"><skipped/></testcase></testsuite>"#,
    ),
    (
        "1.libtest",
        "     Running unittests src/lib.rs (target/debug/deps/a-0f)\nrunning 2 tests\ntest é ... ok\ntest b - should panic ... FAILED
failures:\n---- b stdout ----\nno\nfailures:\ntest result: FAILED. 1 passed; 1 failed; 0 ignored; 0 measured\n",
    ),
];

pub const LOGS: [&str; 6] = [
    "# pass 3\n# fail 2\n6 specs, 2 failures, 1 pending spec\nTests: 2 failed, 3 passed, 5 total\n",
    "src/é.ts(3,7): error TS2322: Type 'a' is no 'b'.\na.py:1: error: Bad  [arg-type]\n./a.go:3:2: undefined: x\n",
    "error[E0425]: cannot find `x`\n --> src/lib.rs:3:5\n[ERROR] /work/A.java:[3,8] cannot find symbol\n",
    "/work/a.js\n  3:7  error  'x' is unused  no-unused-vars\na.rb:1:1: C: Style/X: é\n",
    "npm error code ETARGET\nnpm error notarget No matching version found for a@2.\n",
    "\x1b[31mconnect ECONNREFUSED 127.0.0.1:5432\x1b[0m\nCould not find gem 'a (= 2)' in rubygems repository\n",
];

pub const NAMES: [&str; 4] = ["@s/a", "A_b.c[x]", "example.com/a/v2", "org.a:b"];
pub const VERSIONS: [&str; 4] = ["1.2.3-rc.1+b", "v0.0.0-20240101-abcdef", "1!2.0.post1", "3.1.0.beta2"];
pub const RANGES: [&str; 6] =
    ["^1.2 || >=2 <3", "~> 1.2, != 1.2.1", ">=1,<2.*", "[1.0,2.0)", "npm:a@1.x", "v1.2.3"];

pub const MESSAGES: [&str; 8] = [
    "upgrade=a%401&upgrade=python:b&name=x&public=true&backend=local&fresh=true",
    "kind=audit&base=a&head=b&target=a.b:c&seed=1&review=1.25&block=2&families=%7B%7D&github=o/r",
    r#"{"action":"created","number":1,"installation":{"id":1},"repository":{"id":1,"full_name":"o/r"},
"issue":{"number":1,"pull_request":{}},"comment":{"id":1,"body":"/twinrun audit a:b"}}"#,
    "Thanks!\n/twinrun audit a.b:c `d:e`",
    "<think>é</think>\n```json\n{\"families\": [{\"a\": 1}]}\n```",
    "https://registry.npmjs.org/@s%2fa/-/a-1.0.0.tgz?x=1",
    "FROM debian:12\nENV A=\"b c\"\nCOPY harness/ /opt/\nRUN a \\\n && b\n",
    "The `test` check of @a <b>#1</b> [c](d)",
];
