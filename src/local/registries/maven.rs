//! Maven's `settings.xml`: its mirrors, its profiles' repositories, and the servers that name either.

use maud::{Markup, PreEscaped, html};
use roxmltree::{Document, Node};

use super::{Found, User, basic, parse};
use crate::sandbox::egress::Login;

fn all<'a, 'i>(parent: Node<'a, 'i>, name: &'a str) -> impl Iterator<Item = Node<'a, 'i>> {
    parent.descendants().filter(move |node| node.tag_name().name() == name)
}

fn field(user: &User, node: Node, name: &str) -> Option<String> {
    user.expand(node.children().find(|child| child.tag_name().name() == name)?.text()?.trim())
}

pub fn read(user: &User, found: &mut Found) {
    let text = user.file(&user.in_home(".m2/settings.xml"));
    let Ok(document) = Document::parse(text.trim_start()) else { return };
    let settings = document.root();
    // Its id and its address, as a sandbox may see them.
    let mut site = |node: Node| {
        let (id, url) = (field(user, node, "id")?, field(user, node, "url")?);
        let shown = found.registry(&url)?;
        let server = all(settings, "server").find(|server| field(user, *server, "id").as_ref() == Some(&id));
        if let Some(((url, _), login)) = parse(&url).zip(server.and_then(|server| login_of(user, server))) {
            found.login(&url, login);
        }
        Some(html! { id { (id) } url { (shown) } })
    };
    let mirrors: Vec<_> = all(settings, "mirror")
        .filter_map(|mirror| Some((site(mirror)?, field(user, mirror, "mirrorOf")?)))
        .collect();
    let mut profiles = Vec::new();
    for profile in all(settings, "profile") {
        let [repositories, plugins] = ["repository", "pluginRepository"].map(|kind| -> Vec<Markup> {
            let whole = |node| Some(html! { (site(node)?) (policies(user, node)) });
            all(profile, kind).filter_map(whole).collect()
        });
        let id = field(user, profile, "id");
        let is_named = |node: Node| node.text().map(str::trim) == id.as_deref();
        if all(settings, "activeProfile").any(is_named)
            || all(profile, "activeByDefault").any(|node| node.text().map(str::trim) == Some("true"))
        {
            profiles.push(html! { profile {
                id { (id.unwrap_or_default()) }
                activation { activeByDefault { "true" } }
                repositories { @for one in repositories { repository { (one) } } }
                pluginRepositories { @for one in plugins { pluginRepository { (one) } } }
            } });
        }
    }
    let PreEscaped(shown) = html! { settings {
        mirrors { @for (site, of) in mirrors { mirror { (site) mirrorOf { (of) } } } }
        @if !profiles.is_empty() { profiles { @for profile in profiles { (profile) } } }
    } };
    found.files.insert("/run/twinrun/maven.xml".into(), shown + "\n");
}

fn policies(user: &User, repository: Node) -> Markup {
    let is_enabled = |kind| all(repository, kind).find_map(|node| field(user, node, "enabled"));
    html! {
        @if let Some(value) = is_enabled("releases") { releases { enabled { (value) } } }
        @if let Some(value) = is_enabled("snapshots") { snapshots { enabled { (value) } } }
    }
}

fn login_of(user: &User, server: Node) -> Option<Login> {
    let header =
        all(server, "httpHeaders").flat_map(|headers| all(headers, "property")).find_map(|property| {
            Some(Login {
                header: field(user, property, "name")?,
                ..Login::authorization(field(user, property, "value")?)
            })
        });
    // One in braces is encrypted.
    let password = field(user, server, "password").filter(|password| !password.starts_with('{'));
    password.map(|password| basic(&field(user, server, "username").unwrap_or_default(), &password)).or(header)
}
