use super::*;

fn dependency(artifact: &str, version: &str) -> String {
    format!("<dependency><groupId>g</groupId><artifactId>{artifact}</artifactId>{version}</dependency>")
}

fn upgraded(files: &[(&str, &str)], upgrade: &str) -> Vec<(String, String)> {
    let project = Maven.detect(&Survey::of(files)).unwrap().unwrap();
    project.upgrade(&[upgrade.parse().unwrap()], &Needs::NONE).unwrap().files
}

#[test]
fn sets_a_version_where_it_is_stated() {
    let root = format!(
        "<project xmlns='x'><modules><module>m</module></modules><properties><one>${{two}}</one><two>OLD</two></properties>\
         <build><plugin>{}</plugin></build></project>",
        dependency("a", "<version>0</version>")
    );
    let module = format!(
        "<project>{}{}</project>",
        dependency("a", "<version>${one}</version>"),
        dependency("a", "<version>OLD</version>")
    );
    let expected = [("m/pom.xml", &module), ("pom.xml", &root)]
        .map(|(path, text)| (path.to_owned(), text.replace("OLD", "22")));
    assert_eq!(upgraded(&[("pom.xml", &root), ("m/pom.xml", &module)], "g:a@22"), expected);
}

#[test]
fn manages_a_version_that_the_build_does_not_state() {
    let managed = |entries: &str| {
        format!("<dependencyManagement><dependencies>{entries}</dependencies></dependencyManagement>")
    };
    let (bom, new) = (dependency("bom", "<version>1</version>"), dependency("a", "<version>2</version>"));
    for (before, after) in
        [(" ".to_owned(), managed(&new) + " "), (managed(&bom), managed(&format!("{new}{bom}")))]
    {
        assert_eq!(
            upgraded(&[("pom.xml", &format!("<project>{before}</project>"))], "g:a@2")[0].1,
            format!("<project>{after}</project>")
        );
    }
}

#[test]
fn a_mistake_names_its_line() {
    let fault = Maven.detect(&Survey::of(&[("pom.xml", "<project>\n</projekt>")])).err().unwrap();
    assert!(fault.message.contains("at 2:1"), "{fault}");
}

#[test]
fn reads_what_maven_reads() {
    let pom = |encoding, version: &str| {
        let dependency = dependency("a", &format!("<version>{version}</version>"));
        format!(
            "<?xml version='1.0' encoding={encoding}?><!DOCTYPE project><project><name>&oslash;&amp;</name>{dependency}</project>"
        )
    };
    assert_eq!(upgraded(&[("pom.xml", &pom("'UTF-16'", "1"))], "g:a@2")[0].1, pom("\"UTF-8\"", "2"));
}

#[test]
fn takes_only_a_whole_build_from_a_workflow() {
    use CheckKind::{Lint, Test};
    for (command, kind, is_install) in [
        ("mvn -B package --file pom.xml", Some(Test), false),
        ("./mvnw -ntp clean verify -Dgpg.skip -Pcoverage", Some(Test), false),
        (
            "./mvnw -B -U -T 1C verify -P ci,!release -D checkstyle.skip=true -DskipTests=false",
            Some(Test),
            false,
        ),
        ("mvn --color always spotless:check test jacoco:report -DskipITs", Some(Test), false),
        ("./mvnw -B checkstyle:check", Some(Lint), false),
        ("mvn install -DskipTests", None, true),
        ("./mvnw -B dependency:go-offline", None, true),
        ("mvn deploy", None, false),
        ("mvn deploy -DskipTests", None, false),
        ("mvn test -pl a", None, false),
        ("mvn test -Dtest=A", None, false),
        ("mvn test -f other/pom.xml", None, false),
        ("mvn spotless:apply test", None, false),
        ("mvn verify sonar:sonar", None, false),
        ("mvn -Prelease verify", None, false),
        ("mvn -P ci,ossrh-release verify", None, false),
        ("mvn -v", None, false),
    ] {
        assert_eq!(
            (commands::kind_of(command), commands::is_install(command)),
            (kind, is_install),
            "{command}"
        );
    }
    let scanned = "mvn -B verify org.sonarsource.scanner.maven:sonar-maven-plugin:sonar -Dsonar.projectKey=a";
    assert_eq!(commands::without_uploads(scanned).as_deref(), Some("mvn -B verify"));
    assert_eq!(commands::without_uploads("mvn deploy sonar:sonar"), None);
}

#[test]
fn a_newer_maven_is_fetched_where_the_project_asks_and_has_no_wrapper() {
    let pom = |range| {
        format!("<project><requireMavenVersion>\n<version>{range}</version></requireMavenVersion></project>")
    };
    for (range, versions, expected) in
        [("[3.9.6,)", "", "maven=3.9"), ("3.6.3", "", ""), ("3.6.3", "java 17\nmaven 3.9.9", "maven=3.9")]
    {
        let survey = Survey::of(&[("pom.xml", &pom(range)), (".tool-versions", versions)]);
        assert_eq!(Maven.detect(&survey).unwrap().unwrap().programs(&Needs::NONE).concat(), expected);
    }
}

#[test]
fn the_wrapper_runs_the_default_checks_and_is_fetched_for_any_check_that_needs_it() {
    let files =
        [("pom.xml", "<project> </project>"), ("mvnw", ""), (".mvn/wrapper/maven-wrapper.properties", "")];
    let mut checks = Maven.detect(&Survey::of(&files)).unwrap().unwrap().checks();
    assert_eq!(commands::to_fetch_for(&checks, "./mvnw"), ["./mvnw -B --fail-at-end test"]);
    checks[1].command = "export A=1\nB=2 mvn verify\necho done".into();
    assert_eq!(
        commands::to_fetch_for(&checks, "./mvnw"),
        ["mvn verify", "./mvnw -B --fail-at-end test-compile"]
    );
    checks[1].command = "make test".into();
    assert_eq!(commands::to_fetch_for(&checks, "./mvnw"), ["./mvnw -B test", "mvn -B test"]);
}

const APPLICATION: &str = "<project><parent><groupId>g</groupId><artifactId>parent</artifactId><version>1.0</version></parent>\
    <properties><platform>g</platform><bom>2.0</bom></properties><dependencyManagement><dependencies><dependency>\
    <groupId>${platform}</groupId><artifactId>bom</artifactId><version>${bom}</version><scope>import</scope></dependency>\
    </dependencies></dependencyManagement><dependencies><dependency><groupId>g</groupId><artifactId>managed</artifactId>\
    </dependency></dependencies><build><plugins><plugin><artifactId>pinned</artifactId><version>3.0</version><dependencies>\
    <dependency><groupId>g</groupId><artifactId>rules</artifactId><version>4.0</version></dependency></dependencies>\
    <configuration><annotationProcessorPaths><path><groupId>g</groupId><artifactId>processor</artifactId><version>5.0</version>\
    </path></annotationProcessorPaths><plugins><plugin><artifactId>other</artifactId><version>6.0</version></plugin></plugins>\
    </configuration></plugin><plugin><groupId>g</groupId><artifactId>bare</artifactId></plugin></plugins></build></project>";

#[test]
fn moves_parents_boms_plugins_and_what_plugins_are_given() {
    for (name, old, new) in [
        ("g:parent", "1.0", "9"),
        ("g:bom", "2.0", "9"),
        ("org.apache.maven.plugins:pinned", "3.0", "9"),
        ("g:rules", "4.0", "9"),
        ("g:processor", "5.0", "9"),
        ("g:bare", "bare</artifactId>", "bare</artifactId><version>9</version>"),
    ] {
        let expected = APPLICATION.replace(old, new);
        assert_eq!(upgraded(&[("pom.xml", APPLICATION)], &format!("{name}@9"))[0].1, expected);
        let [base, head] = [APPLICATION, &expected]
            .map(|pom| Maven.detect(&Survey::of(&[("pom.xml", pom)])).unwrap().unwrap());
        let moved = base.dependencies().moved_in(head.dependencies());
        assert_eq!(moved.iter().map(|target| &*target.name).collect::<Vec<_>>(), [name]);
    }
}

#[test]
fn what_a_parent_manages_is_not_looked_up_by_itself() {
    let project = Maven.detect(&Survey::of(&[("pom.xml", APPLICATION)])).unwrap().unwrap();
    let expected = ["g:bom", "g:parent", "g:processor", "g:rules", "org.apache.maven.plugins:pinned"];
    assert_eq!(project.registry_packages(), expected);
}

#[test]
fn moves_the_profiles_version_that_the_new_one_succeeds() {
    let pom = |usual: &str, newer: &str| {
        format!(
            "<project><properties><v>{usual}</v></properties>{}<profiles><profile><activation><jdk>[11,)</jdk></activation>\
             <properties><v>{newer}</v></properties></profile></profiles></project>",
            dependency("a", "<version>${v}</version>")
        )
    };
    for (upgrade, expected) in [("g:a@5.3", pom("4.1", "5.3")), ("g:a@4.11", pom("4.11", "5.2"))] {
        assert_eq!(upgraded(&[("pom.xml", &pom("4.1", "5.2"))], upgrade)[0].1, expected);
    }
    let keeps = |pom: &str| {
        Maven
            .detect(&Survey::of(&[("pom.xml", pom)]))
            .unwrap()
            .unwrap()
            .keeps_older_releases(&["g:a".into()], "21")
    };
    assert!(keeps(&pom("4.1", "5.2")) && !keeps(&pom("5.2", "5.2")));
}

#[test]
fn reads_which_java_a_release_needs() {
    for (log, expected) in [
        (
            "  bad class file: a.jar(/a/A.class)\n    class file has wrong version 65.0, should be 61.0",
            Some("21"),
        ),
        (
            "java.lang.UnsupportedClassVersionError: A has been compiled by a more recent version of the Java Runtime (class file version 69.0), this version of the Java Runtime only recognizes class file versions up to 61.0",
            Some("25"),
        ),
        (
            "[INFO] Restricted to JDK 1.8 yet g:a:jar:2:compile contains a/A.class targeted to JDK 11",
            Some("11"),
        ),
        ("Fatal error compiling: error: release version 21 not supported", Some("21")),
        ("Fatal error compiling: error: release version 5 not supported", None),
        ("java.lang.IllegalArgumentException: Unsupported class file major version 61", None),
    ] {
        assert_eq!(Maven.toolchain_needed(log).as_deref(), expected, "{log}");
    }
}

#[test]
fn runners_name_tests_and_libraries_do_not() {
    let runners = ["junit:junit", "org.junit.jupiter:junit-jupiter-params", "pl.pragmatists:JUnitParams"];
    assert!(
        runners.iter().all(|name| Maven.names_tests(name)) && !Maven.names_tests("org.assertj:assertj-core")
    );
}

#[test]
fn a_pom_is_read_in_the_encoding_that_it_declares() {
    let text =
        crate::ecosystem::formats::text_of(b"<?xml version='1.0' encoding='ISO-8859-1'?><a>caf\xE9</a>");
    assert!(text.ends_with("café</a>"), "{text}");
}
