//! What a Dockerfile says of the surroundings in which its commands run.

use super::dotenv::{self, Values};
use crate::text::{pattern, squeezed};

const MOST_INSTRUCTIONS: usize = 500;

/// One stage, with all that it inherits from earlier ones.
#[derive(Clone, Default)]
pub struct Image {
    /// The image from a registry that it starts from.
    pub base: String,
    pub variables: Values,
    pub workdir: String,
    /// Paths in the build's context, each with where it is copied to.
    pub copies: Vec<(String, String)>,
    /// The scripts of its `RUN` instructions.
    pub runs: Vec<String>,
    pub entrypoint: Option<String>,
    arguments: Values,
}

/// The stage named `target`, or else the last.
pub fn read(text: &str, target: &str) -> Image {
    let text = pattern!(r"(?m)^[ \t]*#.*\n").replace_all(text, "");
    let text = pattern!(r"\\[ \t\r]*\n").replace_all(&text, " ");
    let (mut outermost, mut stages) = (Image::default(), Vec::<(String, Image)>::new());
    let instructions = text.lines().map(squeezed).filter(|line| !line.is_empty()).take(MOST_INSTRUCTIONS);
    for line in instructions {
        let Some((verb, rest)) = line.split_once(' ') else { continue };
        if !verb.eq_ignore_ascii_case("FROM") {
            stages.last_mut().map_or(&mut outermost, |(_, image)| image).follow(&verb.to_uppercase(), rest);
            continue;
        }
        let rest = dotenv::expand(rest, &outermost.arguments);
        let mut words = rest.split(' ').filter(|word| !word.starts_with("--")).map(str::to_owned);
        let base = words.next().unwrap_or_default();
        let earlier = stages.iter().rfind(|(name, _)| *name == base).map(|(_, image)| image.clone());
        let image = earlier.unwrap_or_else(|| Image { base, workdir: "/".to_owned(), ..outermost.clone() });
        stages.push((words.nth(1).unwrap_or_default(), image));
    }
    let named = stages.iter().rfind(|(name, _)| !target.is_empty() && name == target);
    named.or(stages.last()).map(|(_, image)| image.clone()).unwrap_or_default()
}

impl Image {
    fn follow(&mut self, verb: &str, rest: &str) {
        let known = self.arguments.clone().into_iter().chain(self.variables.clone()).collect();
        let filled = dotenv::expand(rest, &known);
        let words: Vec<String> =
            serde_json::from_str(&filled).ok().or_else(|| shlex::split(&filled)).unwrap_or_default();
        let pairs = words.iter().filter_map(|word| word.split_once('='));
        let pairs = pairs.map(|(name, value)| (name.to_owned(), value.to_owned()));
        match (verb, words.as_slice()) {
            ("ARG", _) => self.arguments.extend(pairs),
            ("ENV", [name, value @ ..]) if !name.contains('=') => {
                self.variables.insert(name.clone(), value.join(" "));
            }
            ("ENV", _) => self.variables.extend(pairs),
            ("WORKDIR", [folder]) => self.workdir = self.absolute(folder),
            ("COPY" | "ADD", [sources @ .., target]) if !rest.contains("--from") => {
                let target = self.absolute(target);
                let sources = sources.iter().filter(|word| !word.starts_with("--"));
                self.copies.extend(sources.map(|source| (source.clone(), target.clone())));
            }
            ("RUN", _) => self.runs.push(pattern!(r"^(--\S+ )+").replace(rest, "").into_owned()),
            ("ENTRYPOINT", [.., script]) => self.entrypoint = Some(script.clone()),
            _ => {}
        }
    }

    /// Of a path in the container, as its commands would read it.
    pub fn absolute(&self, path: &str) -> String {
        let from = if path.starts_with('/') { "" } else { &self.workdir };
        format!("/{}", crate::ecosystem::paths::beside("", &format!("{from}/{path}")))
    }
}
