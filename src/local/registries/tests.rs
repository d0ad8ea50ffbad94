use super::*;
use crate::sandbox::egress::Access;

const VARIABLES: &[(&str, &str)] = &[
    ("HOME", "/h"),
    ("BUNDLE_MIRROR__ALL", "https://SECRET@gems.example"),
    ("BUNDLE_PRO___GEMS__EXAMPLE", "me:SECRET"),
    ("BUNDLE_BUILD__NOKOGIRI", "--use-system-libraries"),
    ("CARGO_REGISTRIES_OWN_INDEX", "sparse+https://own.example/index/"),
    ("CARGO_REGISTRIES_OWN_TOKEN", "SECRET"),
    ("CARGO_REGISTRIES_ELSEWHERE_TOKEN", "SECRET"),
    ("GOPRIVATE", "git.example/team/*,*.corp.example"),
    ("HTTPS_PROXY", "me:SECRET@proxy:3128"),
    ("NPM_TOKEN", "SECRET"),
    ("PIP_CERT", "/ca.pem"),
    ("POETRY_HTTP_BASIC_VERSE_PASSWORD", "SECRET"),
    (
        "TWINRUN_REGISTRIES",
        r#"[{ "url": "http://localhost:8080/a" }, { "url": "https://own.example/b", "authorization": "SECRET" }]"#,
    ),
    ("UV_INDEX_TEAM_PASSWORD", "SECRET"),
    ("UV_INDEX_ELSEWHERE_PASSWORD", "SECRET"),
];
const FILES: &[(&str, &str)] = &[
    (
        "/h/.npmrc",
        "registry = https://me:SECRET@npm.example/\n@a:registry=https://a.example/?key=SECRET\n\
         @b:registry=https://b.example/SECRET4u2/b/\n//c.example/team/:_authToken=${NPM_TOKEN}\n\
         //unset.example/:_authToken=${UNSET}\n;//off.example/:_authToken=SECRET\n//localhost:4873/:_auth=\"U0VDUkVU\"\n\
         //d.example/:username=me\n//d.example/:_password=U0VDUkVU\n//registry.npmjs.org/:_authToken=SECRET",
    ),
    (
        "/h/.yarnrc.yml",
        "npmScopes:\n  y:\n    npmRegistryServer: https://y.example\n    npmAuthToken: ${UNSET:-SECRET}",
    ),
    (
        "/h/.cargo/config.toml",
        "source.crates-io.replace-with = 'm'\nregistries.m.index = 'sparse+https://crates.example/i/'",
    ),
    ("/h/.cargo/credentials.toml", "[registries.m]\ntoken = 'Bearer SECRET'"),
    (
        "/h/.m2/settings.xml",
        "<settings><server><id>m</id><username>me</username><password>${env.NPM_TOKEN}</password></server>\
         <server><id>g</id><httpHeaders><property><name>Job-Token</name><value>SECRET</value></property></httpHeaders></server>\
         <server><id>elsewhere</id><password>SECRET</password></server>\
         <mirror><id>m</id><mirrorOf>central</mirrorOf><url>https://m.example/maven</url></mirror><mirror><id>b</id><mirrorOf>external:http:*</mirrorOf><url>http://0.0.0.0/</url></mirror><activeProfile>p</activeProfile>\
         <profile><id>p</id><properties><key>SECRET</key></properties><repository><id>g</id><url>https://g.example</url></repository></profile></settings>",
    ),
    (
        "/etc/pip.conf",
        "[global]\nindex-url = https://SECRET@pypi.example/simple/\nextra-index-url =\n  https://one.example/simple\n  https://two.example/t/SECRETxy12/simple",
    ),
    ("/h/.config/uv/uv.toml", "[[index]]\nname = 'team'\nurl = 'https://team.example/simple'"),
    ("/h/.config/pypoetry/config.toml", "[repositories.verse]\nurl = 'https://verse.example/simple'"),
    (
        "/h/.netrc",
        "machine one.example login me password SECRET\nmachine git.example\n  login me\n  password SECRET\n\
         machine go.corp.example login me password SECRET\nmachine localhost login me password SECRET\ndefault login me password SECRET",
    ),
    (
        "/ca.pem",
        "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n-----BEGIN PRIVATE KEY-----\nSECRET\n-----END PRIVATE KEY-----",
    ),
];

fn registries() -> Registries {
    let variables = VARIABLES.iter().map(|&(name, value)| (name.into(), value.into())).collect();
    let read = |path: &str| FILES.iter().find(|(name, _)| *name == path).map(|(_, text)| text.to_string());
    Registries::read(&User { variables, read: Box::new(read) }).unwrap()
}

#[test]
fn a_sandbox_is_told_the_addresses_and_no_login() {
    let found = registries();
    let trusted = found.rules_for(Client::ImageBuild, false).trusted_inside();
    let told = format!("{:?} {:?} {trusted}", found.env, found.files);
    assert!(!told.contains("SECRET") && !told.contains("PRIVATE KEY"), "{told}");
    for expected in [
        r"@a:registry=https://a.example/\n@b:registry=https://b.example/hidden-",
        r"@y:registry=https://y.example/\nregistry=https://npm.example/\n",
        r#""UV_DEFAULT_INDEX": "https://pypi.example/simple""#,
        r#""UV_EXTRA_INDEX_URL": "https://one.example/simple https://two.example/t/hidden-"#,
        r#""UV_INDEX": "https://team.example/simple""#,
        r#""BUNDLE_MIRROR__ALL": "https://gems.example""#,
        r#"index = \"sparse+https://crates.example/i/\""#,
        "<url>https://m.example/maven</url><mirrorOf>central</mirrorOf>",
        "<repository><id>g</id><url>https://g.example</url></repository>",
        "AAAA",
    ] {
        assert!(told.contains(expected), "{expected} in {told}");
    }
}

#[test]
fn each_login_goes_to_its_own_registry_for_its_own_ecosystem() {
    const ME: &str = "authorization: Basic bWU6U0VDUkVU";
    const BEARER: &str = "authorization: Bearer SECRET";
    const PASSWORD: &str = "authorization: Basic OlNFQ1JFVA==";
    const TOKEN: &str = "authorization: Basic U0VDUkVUOg==";
    let found = registries();
    let sent =
        |client, url| match found.rules_for(client, false).policy.decide(Access::Registries, "GET", url) {
            Ok(forward) => forward.login.map_or("none".to_owned(), |Login { header, value, is_spare }| {
                format!("{}{header}: {value}", if is_spare { "spare " } else { "" })
            }),
            Err(_) => "no registry".to_owned(),
        };
    for (ecosystem, url, expected) in [
        ("npm", "https://npm.example/a", ME),
        ("npm", "https://c.example/team/a", BEARER),
        ("npm", "https://c.example/files/a.tgz", BEARER),
        ("npm", "https://c.example/admin", "no registry"),
        ("npm", "https://c.example:8443/team/a", "no registry"),
        ("npm", "https://d.example/a", ME),
        ("npm", "https://y.example/a", BEARER),
        ("npm", "https://a.example/a", "none"),
        ("npm", "http://localhost:4873/a", "authorization: Basic U0VDUkVU"),
        ("npm", "http://localhost:4874/a", "no registry"),
        ("npm", "https://unset.example/a", "no registry"),
        ("npm", "https://off.example/a", "no registry"),
        ("npm", "https://registry.npmjs.org/a", &format!("spare {BEARER}")),
        ("npm", "https://pypi.example/simple/a/", "none"),
        ("npm", "https://own.example/b/a", "authorization: SECRET"),
        ("python", "https://pypi.example/simple/a/", TOKEN),
        ("python", "https://pypi.example/packages/a.whl", TOKEN),
        ("python", "https://pypi.example/manage", "none"),
        ("python", "https://one.example/simple/a/", ME),
        ("python", "https://team.example/simple/a/", PASSWORD),
        ("python", "https://verse.example/simple/a/", PASSWORD),
        ("python", "http://localhost:8080/a/b", ME),
        ("python", "https://git.example/api/simple/a/", &format!("spare {ME}")),
        ("python", "https://git.example/api/user", "no registry"),
        ("python", "https://any.example/simple/a/", "no registry"),
        ("go", "https://git.example/team/a?go-get=1", ME),
        ("go", "https://git.example/team/a.git/info/refs?service=git-upload-pack", ME),
        ("go", "https://git.example/team/a.git/info/refs?service=git-receive-pack", "no registry"),
        ("go", "https://git.example/other/a.git/git-upload-pack", "no registry"),
        ("go", "https://go.corp.example/a/git-upload-pack", ME),
        ("go", "https://one.example/a?go-get=1", "none"),
        ("cargo", "https://crates.example/i/config.json", BEARER),
        ("cargo", "https://crates.example/api/v1/crates/a/1.0.0/download", BEARER),
        ("cargo", "https://own.example/index/1/a", "authorization: SECRET"),
        ("bundler", "https://gems.example/versions", TOKEN),
        ("bundler", "https://pro-gems.example/versions", &format!("spare {ME}")),
        ("bundler", "https://build.nokogiri/", "no registry"),
        ("maven", "https://m.example/maven/a.pom", ME),
        ("maven", "http://0.0.0.0/", "no registry"),
        ("maven", "https://g.example/a.pom", "Job-Token: SECRET"),
    ] {
        assert_eq!(sent(Client::PrivateCode(ecosystem), url), expected, "{ecosystem} {url}");
        assert!(matches!(&*sent(Client::PublicCode, url), "none" | "no registry"), "{url}");
    }
    let public = Rules { proxies: Proxies::default(), ..found.rules_for(Client::PublicCode, false) };
    assert!(public.authority.is_none() && !serde_json::json!(public).to_string().contains("SECRET"));
}

#[test]
fn a_login_never_leaves_unencrypted_unless_the_config_says_so() {
    let policy = registries().rules_for(Client::PrivateCode("npm"), false).policy;
    for (asked, sent) in [
        ("http://c.example/team/a", "https://c.example/team/a"),
        ("https://localhost:4873/a", "https://localhost:4873/a"),
        ("http://localhost:4873/a", "http://localhost:4873/a"),
    ] {
        assert_eq!(policy.decide(Access::Registries, "GET", asked).unwrap().url, sent);
    }
}
