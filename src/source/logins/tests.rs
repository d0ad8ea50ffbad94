use proptest::prelude::*;

use super::*;

fn cleaned(path: &str, file: &[u8]) -> Option<String> {
    let (kind, mut cleaner) = (kind_of(path, file.len() as u64)?, Cleaner::default());
    cleaner.learn(kind, file);
    cleaner.clean(kind, file)
}

/// A file, its text with `§` for the secret, and what is left of it.
const LOGINS: &[(&str, &str, &str)] = &[
    (
        ".npmrc",
        "fund=false\n//a.example/:_authToken=§\n; _auth = §\n",
        "fund=false\n//a.example/:_authToken=\n; _auth = \n",
    ),
    (
        ".npmrc",
        "//a.example/:_password=\"§\"\n//a.example/:_authToken=${§}",
        "//a.example/:_password=\"\"\n//a.example/:_authToken=",
    ),
    (".yarnrc", "\"//a.example/:_authToken\" \"§\"", "\"//a.example/:_authToken\" \"\""),
    (
        ".yarnrc.yml",
        "npmAlwaysAuth: true\nnpmAuthToken: §\na: 1",
        "npmAlwaysAuth: false\nnpmAuthToken: \"\"\na: 1",
    ),
    (".yarnrc.yml", "npmScopes: { a: { npmAuthIdent: 'me:§' } }", "npmScopes: { a: { npmAuthIdent: \"\" } }"),
    (".yarnrc.yml", "npmAuthToken: >-\n  §\na: 1", "npmAuthToken: \"\"\na: 1"),
    (
        "bunfig.toml",
        "a = { url = 'https://a.example', token = '§' }",
        "a = { url = 'https://a.example', token = \"\" }",
    ),
    (
        "package.json",
        r#"{"a":"git+https://§@a.example/a.git","b":"me@a.example"}"#,
        r#"{"a":"git+https://a.example/a.git","b":"me@a.example"}"#,
    ),
    (
        "a/package-lock.json",
        r#""resolved": "https://me:§@a.example/@a/b.tgz""#,
        r#""resolved": "https://a.example/@a/b.tgz""#,
    ),
    (
        "yarn.lock",
        "resolved \"https://a.example/a.tgz?auth_token=§&b=1#c\"",
        "resolved \"https://a.example/a.tgz?auth_token=&b=1#c\"",
    ),
    ("requirements/base.txt", "-i https://me@b.example:§@a.example/simple", "-i https://a.example/simple"),
    ("constraints.txt", "https://§@a.example/a.whl", "https://a.example/a.whl"),
    ("deps/dev.txt", "a @ git+https://§@a.example/a.git@v1", "a @ git+https://a.example/a.git@v1"),
    ("dev.in", "--extra-index-url=https://§@a.example", "--extra-index-url=https://a.example"),
    ("pip.ini", "index-url = https://me:§@a.example/simple", "index-url = https://a.example/simple"),
    (
        "uv.toml",
        "index-url = 'https://a.example/simple?token=§'",
        "index-url = 'https://a.example/simple?token='",
    ),
    (
        "pyproject.toml",
        "[[tool.pdm.source]]\npassword = '§'\n[tool.a]\npassword = 'b'",
        "[[tool.pdm.source]]\npassword = \"\"\n[tool.a]\npassword = 'b'",
    ),
    ("Pipfile", "url = \"https://me:§@a.example\"", "url = \"https://a.example\""),
    (
        "poetry.toml",
        "[http-basic.a]\nusername = '§'\n[pypi-token]\na = '§'\n[b]\nc = 'd'",
        "[http-basic.a]\nusername = \"\"\n[pypi-token]\na = \"\"\n[b]\nc = 'd'",
    ),
    ("poetry.toml", "pypi-token.a = \"\"\"\n§\"\"\"", "pypi-token.a = \"\""),
    (".pypirc", "[pypi]\npassword: §\n", "[pypi]\npassword: \"\"\n"),
    (".cargo/config.toml", "[registries.a]\ntoken = \"Bearer §\"", "[registries.a]\ntoken = \"\""),
    (".cargo/credentials", "[registry]\ntoken = '§'", ""),
    ("Cargo.lock", "source = \"git+ssh://me:§@a.example/a\"", "source = \"git+ssh://me@a.example/a\""),
    (".netrc", "machine a.example login me password §", "machine a.example login me password removed"),
    (
        ".yarnrc",
        "_authToken \"§\"\n_auth §\n//a.example/:_authToken \"§\"",
        "_authToken \"\"\n_auth \"\"\n//a.example/:_authToken \"\"",
    ),
    (
        ".yarnrc.yml",
        "npmScopes: { a: { npmAuthToken: §, b: 1 } }",
        "npmScopes: { a: { npmAuthToken: \"\", b: 1 } }",
    ),
    ("pnpm-workspace.yaml", "'//a.example/:_authToken': §", "'//a.example/:_authToken': \"\""),
    (
        "dev.txt",
        "-r https://me:a'§@a.example/a.txt\nhttps://§@a.example/a.whl",
        "-r https://a.example/a.txt\nhttps://a.example/a.whl",
    ),
    ("environment-dev.yml", "- -i https://§@a.example", "- -i https://a.example"),
    ("settings.xml", "<nexus.password><![CDATA[<§]]></nexus.password>", "<nexus.password></nexus.password>"),
    ("gradle.properties", "nexusPass=a} §\nmavenPassword:§", "nexusPass=\nmavenPassword:\"\""),
    (".gitmodules", "url = https://§@a.example/a.git", "url = https://a.example/a.git"),
    ("Gemfile", "source \"https://me:§@a.example\"", "source \"https://a.example\""),
    ("gemfiles/a.gemfile.lock", "  remote: https://§@a.example/", "  remote: https://a.example/"),
    (
        ".bundle/config",
        "BUNDLE_PATH: \"a\"\nBUNDLE_A__EXAMPLE: \"me:§\"",
        "BUNDLE_PATH: \"a\"\nBUNDLE_A__EXAMPLE: \"\"",
    ),
    (".bundle/config", "BUNDLE_HTTPS://A__EXAMPLE/: §", "BUNDLE_HTTPS://A__EXAMPLE/: \"\""),
    (".gem/credentials", ":rubygems_api_key: §", ""),
    (".mvn/settings.xml", "<id>a</id><password>\n§</password>", "<id>a</id><password></password>"),
    ("ci_settings.xml", "<httpHeaders><value>§</value></httpHeaders>", "<httpHeaders></httpHeaders>"),
    (".mvn/maven.config", "-Drepo.password=§ -B", "-Drepo.password= -B"),
    (
        "pom.xml",
        "<url>https://me:§@a.example</url><password>b</password>",
        "<url>https://a.example</url><password>b</password>",
    ),
    ("gradle.properties", "gpr.key=§\nrepoPassword = §", "gpr.key=\nrepoPassword = "),
    ("build.gradle.kts", "credentials {\n  password = \"§\"\n}", "credentials {\n  password = \"\"\n}"),
    (
        "NuGet.Config",
        r#"<add key="ClearTextPassword" value="§" />"#,
        r#"<add key="ClearTextPassword" value="" />"#,
    ),
    ("auth.json", r#"{ "http-basic": { "a.example": { "password": "§" } } }"#, "{}\n"),
];

#[test]
fn a_login_goes_and_the_rest_stays() {
    for (path, text, left) in LOGINS {
        assert_eq!(cleaned(path, text.replace('§', "SECRET").as_bytes()).as_deref(), Some(*left), "{path}");
        assert_eq!(cleaned(path, left.as_bytes()), None, "{path}");
    }
}

#[test]
fn what_is_no_login_stays() {
    for (path, text) in [
        (
            "package.json",
            r#"{"a":"git+ssh://git@a.example/a.git","test":"DB=postgres://me:pw@localhost/a TOKEN=a jest"}"#,
        ),
        ("package-lock.json", r#""resolved": "https://a.example/@a/b2C3d4E5f6/-/b-1.0.0.tgz""#),
        (
            "uv.lock",
            "sdist = { url = \"https://a.example/ab/cd/0a1b2c3d4e5f60718293a4b5c6d7e8f9/a.tar.gz\" }",
        ),
        ("Gemfile.lock", "  remote: https://a.example/a/x2y3z4w5q6.git"),
        ("tests/urls.txt", "https://me:pw@a.example"),
        ("locales/en/auth.json", r#"{ "password": "Password" }"#),
        ("src/test/resources/settings.xml", "<password>b</password>"),
        ("gradle.properties", "org.gradle.jvmargs=-Xmx2g\nmonkey=1"),
        ("Gemfile.lock", "  remote: https://github.com/x2y3z4w5q6/a"),
        ("lib/npmrc.js", "const token = process.env.T;"),
        ("lib/gem/credentials.rb", "class Credentials; end"),
        ("uv.toml", "constraint-dependencies = [\"tiktoken==0.7.0\", \"a-token==1\"]"),
        (".yarnrc.yml", "jsonwebtoken: \"^9.0.0\"\ncsrf-token: ^1.2.0"),
        (".cargo/config.toml", "[env]\nJWT_SECRET = \"for-tests\""),
        ("index.js", "fetch('https://me:pw@a.example')"),
    ] {
        assert_eq!(cleaned(path, text.as_bytes()), None, "{path}");
    }
}

#[test]
fn a_token_in_a_path_goes_from_the_lockfile_too() {
    let mut cleaner = Cleaner::default();
    cleaner.learn(Kind::Settings, b"@a:registry=https://a.example/x7Kq2mPz9Lw4/team/");
    let lock = cleaner.clean(Kind::Manifest, b"\"resolved\": \"https://a.example/x7Kq2mPz9Lw4/team/a.tgz\"");
    let stand_in = path_tokens::stand_in("x7Kq2mPz9Lw4");
    assert_eq!(lock.unwrap(), format!("\"resolved\": \"https://a.example/{stand_in}/team/a.tgz\""));
}

#[test]
fn a_token_in_a_path_goes_wherever_a_registry_is_named() {
    for (path, text) in [
        ("Pipfile", "[[source]]\nurl = \"https://a.example/§/team/\""),
        ("pip.conf", "extra-index-url =\n  https://a.example/§/team/"),
        ("package-lock.json", "\"resolved\": \"https://npm.fury.io/§/team/a.tgz\""),
        ("environment.yml", "- https://conda.anaconda.org/t/§/team"),
        ("Gemfile", "source 'https://a.example/§/team'"),
        ("dev.txt", "-i https://a.example/§/team"),
    ] {
        let left = text.replace('§', &path_tokens::stand_in("x7Kq2mPz9Lw4"));
        assert_eq!(cleaned(path, text.replace('§', "x7Kq2mPz9Lw4").as_bytes()).as_ref(), Some(&left));
        assert_eq!(cleaned(path, left.as_bytes()), None);
    }
}

proptest! {
    #![proptest_config(crate::text::seeded(24))]

    #[test]
    fn no_secret_is_left_however_the_file_was_saved(secret in "[A-Za-z0-9]{8}[A-Za-z0-9_.~+=-]{0,30}", saved in 0..4) {
        for (path, text, _) in LOGINS {
            let text = text.replace('§', &secret);
            let file = match saved {
                0 => text.into_bytes(),
                1 => text.replace('\n', "\r\n").into_bytes(),
                2 => format!("\u{feff}{text}").into_bytes(),
                _ => format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
            };
            prop_assert!(!cleaned(path, &file).unwrap().contains(secret.get(..8).unwrap()), "{}", path);
        }
    }
}
