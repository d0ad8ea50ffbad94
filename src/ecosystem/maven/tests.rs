use super::*;

fn dependency(artifact: &str, version: &str) -> String {
    format!("<dependency><groupId>g</groupId><artifactId>{artifact}</artifactId>{version}</dependency>")
}

fn upgraded(files: &[(&str, &str)], upgrade: &str) -> Vec<(String, String)> {
    let project = Maven.detect(&Survey::of(files)).unwrap().unwrap();
    project.upgrade(&[upgrade.parse().unwrap()], &Needs { packages: &[], checks: &[] }).unwrap().files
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
