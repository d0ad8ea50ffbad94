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
