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
    let project = Maven.detect(&Survey::of(&[("pom.xml", "<project> </project>")])).unwrap().unwrap();
    for command in ["mvn -B package --file pom.xml", "./mvnw -ntp clean verify -Dgpg.skip -Pcoverage"] {
        assert_eq!(project.recognise(command), Some(CheckKind::Test), "{command}");
    }
    for command in [
        "mvn deploy",
        "mvn install -DskipTests",
        "mvn test -pl a",
        "mvn verify sonar:sonar",
        "mvn -Prelease verify",
        "mvn -v",
    ] {
        assert_eq!(project.recognise(command), None, "{command}");
    }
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
