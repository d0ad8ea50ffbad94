//! One POM, with the place of each version in it.

use std::collections::BTreeMap;
use std::ops::Range;

use roxmltree::Node;

use crate::ecosystem::{formats, invalid};
use crate::fault::Fault;

pub const POM: &str = "pom.xml";

#[derive(Clone)]
pub struct Pom {
    pub text: String,
    pub modules: Vec<String>,
    /// Every definition of each.
    pub properties: BTreeMap<String, Vec<Value>>,
    /// Managed or not. Imported BOMs are among them.
    pub dependencies: Vec<Mention>,
    /// Its parent, plugins and extensions, and what it gives to plugins.
    pub tools: Vec<Mention>,
    /// The artifacts of its parent and of the BOMs that it imports.
    pub managers: Vec<String>,
    pub artifact: String,
    /// The artifact and version of its parent, plugins and extensions, and of every dependency.
    pub versioned: Vec<(String, Value)>,
    /// Where a managed dependency can be added, and the tags that must go around it there.
    pub management: (usize, &'static [&'static str]),
}

/// An element that names a package.
#[derive(Clone)]
pub struct Mention {
    pub group: Value,
    pub artifact: Value,
    pub version: Option<Value>,
    /// Where a version can be added.
    pub after_artifact: usize,
}

/// An element's text, and where that is.
#[derive(Clone)]
pub struct Value {
    pub text: String,
    pub range: Range<usize>,
    pub profile: Option<Profile>,
}

/// How the profile around a value is turned on.
#[derive(Clone, Copy, PartialEq)]
pub enum Profile {
    ByJdk,
    Otherwise,
}

impl Value {
    fn of(element: Node) -> Option<Self> {
        let text = element
            .children()
            .find(|child| child.is_text() && child.text().is_some_and(|text| !text.trim().is_empty()))?;
        let profile = element.ancestors().find(|above| above.tag_name().name() == "profile").map(|profile| {
            let jdk = child(profile, "activation").and_then(|activation| child(activation, "jdk"));
            jdk.map_or(Profile::Otherwise, |_| Profile::ByJdk)
        });
        Some(Self { text: text.text()?.trim().to_owned(), range: text.range(), profile })
    }

    pub fn property(&self) -> Option<&str> {
        self.text.strip_prefix("${")?.strip_suffix('}')
    }
}

fn child<'a, 'i>(parent: Node<'a, 'i>, name: &str) -> Option<Node<'a, 'i>> {
    parent.children().find(|child| child.tag_name().name() == name)
}

impl Mention {
    fn of(element: Node) -> Option<Self> {
        let field = |name| child(element, name).and_then(Value::of);
        let of_plugins = || Value { text: "org.apache.maven.plugins".to_owned(), range: 0..0, profile: None };
        Some(Self {
            group: field("groupId").or_else(|| (element.tag_name().name() == "plugin").then(of_plugins))?,
            artifact: field("artifactId")?,
            version: field("version"),
            after_artifact: child(element, "artifactId")?.range().end,
        })
    }
}

/// Whether the element names something that the build runs with. A plugin's configuration may name anything else.
fn is_tool(element: &Node) -> bool {
    let path: Vec<&str> = element.ancestors().map(|above| above.tag_name().name()).collect();
    match path[..] {
        [_, "annotationProcessorPaths", ..] => true,
        _ if path.contains(&"configuration") => false,
        ["parent", "project", ..] | ["plugin", "plugins", ..] | ["extension", "extensions", ..] => true,
        ["dependency", "dependencies", "plugin", ..] => true,
        _ => false,
    }
}

impl Pom {
    pub fn parse(path: &str, text: String) -> Result<Self, Fault> {
        // Maven also takes HTML's entities, and a DTD's own could grow to any size. A stand-in
        // of the same length keeps every position true.
        let is_xml = |entity: &str| matches!(entity, "&amp;" | "&apos;" | "&gt;" | "&lt;" | "&quot;");
        let plain = crate::text::pattern!(r"&[^#&;<>\s][^&;<>\s]*;").replace_all(
            &text,
            |found: &regex_lite::Captures| {
                let (entity, []) = found.extract();
                if is_xml(entity) { entity.to_owned() } else { "_".repeat(entity.len()) }
            },
        );
        let document = formats::xml(path, &plain)?;
        let project = document.root_element();
        let named =
            |name: &'static str| project.descendants().filter(move |node| node.tag_name().name() == name);
        let outside_plugins = |node: &Node| node.ancestors().all(|above| above.tag_name().name() != "plugin");
        let field = |parent, name| child(parent, name).and_then(Value::of);
        let dependencies = named("dependency").filter(outside_plugins).filter_map(Mention::of);
        let imports = named("dependency")
            .filter(|one| field(*one, "scope").is_some_and(|scope| scope.text == "import"));
        let managers = imports.chain(child(project, "parent")).filter_map(|one| field(one, "artifactId"));
        let properties = named("properties").filter(outside_plugins).flat_map(|table| table.children());
        let start_of = |parent: Node| Some(parent.first_child()?.range().start);
        let management = child(project, "dependencyManagement");
        // First, so that it outranks what a BOM imports.
        let management =
            (management.and_then(|all| start_of(child(all, "dependencies")?)).map(|at| (at, &[][..])))
                .or_else(|| management.and_then(start_of).map(|at| (at, &["dependencies"][..])))
                .or_else(|| start_of(project).map(|at| (at, &["dependencies", "dependencyManagement"][..])));
        Ok(Self {
            modules: named("module")
                .filter(outside_plugins)
                .filter_map(Value::of)
                .map(|module| module.text)
                .collect(),
            properties: properties
                .filter_map(|entry| Some((entry.tag_name().name().to_owned(), Value::of(entry)?)))
                .fold(BTreeMap::new(), |mut all, (name, value)| {
                    all.entry(name).or_default().push(value);
                    all
                }),
            artifact: field(project, "artifactId").map(|artifact| artifact.text).unwrap_or_default(),
            versioned: project
                .descendants()
                .filter_map(|node| Some((field(node, "artifactId")?.text, field(node, "version")?)))
                .collect(),
            dependencies: dependencies.collect(),
            tools: project.descendants().filter(is_tool).filter_map(Mention::of).collect(),
            managers: managers.map(|artifact| artifact.text).collect(),
            management: management.ok_or_else(|| invalid(path, "it is empty"))?,
            text: text.clone(),
        })
    }
}
