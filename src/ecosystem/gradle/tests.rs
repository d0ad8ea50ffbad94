use proptest::prelude::*;

use super::*;

fn project(files: &[(&str, &str)]) -> Box<dyn Project> {
    let settings = [("settings.gradle", "include 'app'")];
    Gradle.detect(&Survey::of(&[&settings, files].concat())).unwrap().unwrap()
}

fn upgraded(files: &[(&str, &str)], name: &str) -> Result<Edit, Fault> {
    project(files).upgrade(&[format!("{name}@22").parse().unwrap()], &Needs::NONE)
}

/// The upgrade must replace each `1.1`, and a head that does so must move that package alone.
fn assert_moves(name: &str, files: &[(&str, &str)]) {
    let after: Vec<_> =
        files.iter().map(|(path, text)| (path.to_string(), text.replace("1.1", "22"))).collect();
    let edited = after.iter().filter(|(_, text)| text.contains("22")).cloned();
    let mut expected: Vec<_> = edited.collect();
    expected.sort();
    assert_eq!(upgraded(files, name).unwrap().files, expected);
    let head = project(&after.iter().map(|(path, text)| (&**path, &**text)).collect::<Vec<_>>());
    let moved = project(files).dependencies().moved_in(head.dependencies());
    assert_eq!(moved.iter().map(|target| &*target.name).collect::<Vec<_>>(), [name], "{files:?}");
}

#[test]
fn moves_a_version_in_each_form_of_a_script() {
    for script in [
        "implementation 'g:a:1.1' // 'g:a:3'\n/* 'g:a:4' */ api(\"g:b:5\")",
        "maven { url 'https://a.example' }; api(platform(\"g:a:1.1\"))",
        "runtimeOnly 'g:a:1.1:linux@jar', 'g:a:1.1!!'",
        "implementation group: 'g', name: 'a', version: '1.1'",
        "api(group = \"g\", name = \"a\", version = v)\nval v: String = \"1.1\"",
        "def v = '1.1'\napi \"g:a:$v\"",
        "ext { versions = [a: '1.1', b: '5'] }\napi \"g:a:${versions.a}\"",
        "ext.v = '1.1'\napi 'g:a:' + rootProject.ext.v",
        "extra[\"a.version\"] = \"1.1\"\nmavenBom(\"g:a:${property(\"a.version\")}\")",
        "ext { set('v', \"1.1\") }\nmavenBom \"g:a:${v}\"",
        "val v by extra(\"1.1\")\napi(\"g:a:$v\")",
    ] {
        assert_moves("g:a", &[("build.gradle", script)]);
    }
    for script in [
        "id 'a.b.c' version '1.1'",
        "id(\"a.b.c\").version(\"1.1\")",
        "id(\"a.b.c\") version v\nval v = \"1.1\"",
    ] {
        assert_moves(&Gradle.canonical_name("a.b.c").unwrap(), &[("build.gradle.kts", script)]);
    }
    assert_moves(
        &mentions::marker_of("org.jetbrains.kotlin.jvm"),
        &[("build.gradle.kts", "kotlin(\"jvm\") version \"1.1\"")],
    );
}

#[test]
fn a_property_is_taken_from_the_nearest_folder_above() {
    let uses = ("app/build.gradle", "api \"g:a:$v\"");
    assert_moves("g:a", &[uses, ("gradle.properties", "v = 1.1\r\n"), ("other/gradle.properties", "v=5")]);
    assert_moves("g:a", &[uses, ("gradle.properties", "v=5"), ("app/gradle.properties", "v=1.1")]);
    assert_moves("g:a", &[uses, ("gradle/versions.gradle", "ext.v = '1.1'")]);
}

#[test]
fn moves_a_version_in_each_form_of_a_catalog() {
    let catalog = |text| ("gradle/libs.versions.toml", text);
    for text in [
        "[libraries]\na = \"g:a:1.1\" # kept\nb = 'g:b:5'",
        "[libraries]\na = { group = 'g', name = 'a', version = { strictly = '1.1' } }",
        "[versions]\nmy-a = '1.1'\n[libraries]\na = { module = 'g:a', version.ref = 'my-a' }",
        "[versions]\nv = { require = '1.1' }\n[libraries.a]\nmodule = 'g:a'\nversion = { ref = 'v' }",
    ] {
        assert_moves("g:a", &[catalog(text)]);
    }
    for text in ["[plugins]\np = 'a.b:1.1'", "[plugins]\np = { id = 'a.b', version = '1.1' }"] {
        assert_moves("a.b:a.b.gradle.plugin", &[catalog(text)]);
    }
    assert_moves(
        "g:a",
        &[catalog("[versions]\nmy-a = '1.1'"), ("build.gradle", "api \"g:a:${libs.versions.my.a.get()}\"")],
    );
}

#[test]
fn what_only_looks_like_a_package_is_none() {
    let script =
        "include 'a:b'\ndependsOn 'a:b:test'\nimage = 'postgres:16'\nargs '-Xlint:all'\napi project(':a')";
    assert!(project(&[("build.gradle", script)]).dependencies().declared.is_empty());
}

#[test]
fn a_version_that_the_build_does_not_state_is_added() {
    let script = [("build.gradle", "api('g:a')\napi \"g:own:$version\"\nversion = '3'")];
    assert!(upgraded(&script, "g:a").unwrap().files[0].1.starts_with("api('g:a:22')\n"));
    let forced = &upgraded(&script, "g:transitive").unwrap().files[0].1;
    assert!(forced.starts_with(script[0].1) && forced.contains(r#"== "g:transitive") useVersion("22")"#));
    assert!(upgraded(&script, "a.b:a.b.gradle.plugin").is_err());
    assert_eq!(project(&script).registry_packages(), [""; 0]);
}

#[test]
fn a_lockfile_tells_what_the_code_has_and_follows_an_upgrade() {
    let lock = "# Generated\ng:a:1.1=compileClasspath,testRuntimeClasspath\ng:a:0.5=checkstyle\nempty=annotationProcessor\n";
    let files = [("app/build.gradle", "api 'g:a:1.1'"), ("app/gradle.lockfile", lock)];
    assert_eq!(project(&files).dependencies().locked, Some([("g:a".into(), ["1.1".into()].into())].into()));
    let by_hand = ByHand::AfterFiles("gradle :app:dependencies :dependencies --update-locks g:a".into());
    assert_eq!(upgraded(&files, "g:a").unwrap().by_hand, by_hand);
}

#[test]
fn a_build_owns_its_projects_and_included_builds_but_not_androids_or_mavens() {
    let java = "plugins { id 'java' }";
    let survey = Survey::of(&[
        ("a/settings.gradle", "includeBuild 'logic'\ninclude ':app'"),
        ("a/app/build.gradle", java),
        ("a/logic/settings.gradle", ""),
        ("a/buildSrc/settings.gradle", ""),
        ("a/examples/one/build.gradle", java),
        ("a/tool/settings.gradle.kts", ""),
        ("a/app/src/test/resources/build.gradle", java),
        ("android/settings.gradle", ""),
        ("android/app/build.gradle", "apply plugin: 'com.android.application'"),
        ("both/pom.xml", "<project> </project>"),
        ("both/build.gradle", java),
    ]);
    let found = discover(&survey).projects;
    let places: Vec<_> = found.iter().map(|one| format!("{}:{}", one.ecosystem.name(), one.folder)).collect();
    assert_eq!(places, ["gradle:a", "gradle:a/examples/one", "gradle:a/tool", "maven:both", "gradle:both"]);
}

#[test]
fn reads_which_java_a_build_asks_for() {
    for (script, gradle, expected) in [
        ("languageVersion = JavaLanguageVersion.of(21)", "8.5", Some("21")),
        ("kotlin { jvmToolchain(17) } // jvmToolchain(21)", "8.5", Some("17")),
        ("sourceCompatibility = JavaVersion.VERSION_1_8", "8.5", Some(">=8")),
        ("sourceCompatibility = '21'", "8.5", Some(">=21")),
        ("sourceCompatibility = 1.8", "6.9.4", Some("11")),
        ("", "8.5", None),
    ] {
        let address =
            format!("distributionUrl=https\\://services.gradle.org/distributions/gradle-{gradle}-bin.zip");
        let files = [("build.gradle", script), (WRAPPER_SETTINGS, &address)];
        assert_eq!(
            Gradle.wanted_toolchain(&Survey::of(&files)).map(|one| one.version).as_deref(),
            expected,
            "{script}"
        );
        assert_eq!(project(&files).programs(&Needs::NONE), [format!("gradle={gradle}")]);
    }
}

#[test]
fn takes_only_a_whole_build_from_a_workflow() {
    use CheckKind::{Lint, Test};
    for (command, kind, is_install) in [
        ("./gradlew build", Some(Test), false),
        (
            "gradle clean check jacocoTestReport --no-daemon --console plain -Pci -x checkstyleMain",
            Some(Test),
            false,
        ),
        ("./gradlew integrationTest", Some(Test), false),
        ("./gradlew spotlessCheck checkstyleTest", Some(Lint), false),
        ("./gradlew build -x test", None, true),
        ("./gradlew assemble --scan", None, true),
        ("./gradlew :app:test", None, false),
        ("./gradlew test --tests A", None, false),
        ("./gradlew test --dry-run", None, false),
        ("./gradlew build publish", None, false),
        ("./gradlew --version", None, false),
    ] {
        assert_eq!(
            (commands::kind_of(command), commands::is_install(command)),
            (kind, is_install),
            "{command}"
        );
    }
    let translated = commands::for_a_sandbox("./gradlew build sonar --scan --configuration-cache --info");
    assert_eq!(translated.as_deref(), Some("./gradlew build --info"));
}

#[test]
fn tells_an_unknown_version_from_an_outage() {
    let upgrades = ["g:a@9".parse::<Upgrade>().unwrap(), "a.b:a.b.gradle.plugin@9".parse().unwrap()];
    let unknown = |index: usize| InstallFailure::Unknown(upgrades[index].clone());
    for (log, expected) in [
        ("   > Could not find g:a:9.\n     Searched in the following locations:", unknown(0)),
        ("Plugin [id: 'a.b', version: '9'] was not found in any of the following sources:", unknown(1)),
        ("> Could not find g:b:9.", InstallFailure::Project),
        (
            "> Could not GET 'https://r.example/a.pom'. Received status code 503 from server",
            InstallFailure::RegistryDown,
        ),
        (
            "> Could not GET 'https://r.example/a.pom'.\n   > r.example: Name or service not known",
            InstallFailure::RegistryDown,
        ),
    ] {
        assert_eq!(Gradle.diagnose(log, &upgrades), expected, "{log}");
    }
}

proptest! {
    #![proptest_config(crate::text::seeded(200))]

    #[test]
    fn no_script_breaks_an_edit(script in r#"(api |'|"|g:a|:|1\.1|\$v|\$\{|\}|v = |é|//|/\*|\*/|\n| \+ |\\){0,30}"#) {
        let edit = upgraded(&[("build.gradle", &script)], "g:a").unwrap();
        prop_assert!(edit.files[0].1.contains("22"));
    }
}
