//! What a Dockerfile says of the surroundings in which its commands run.

use super::dotenv::{self, Values};
use crate::ecosystem::Survey;
use crate::ecosystem::paths::{beside, from_folder, inside};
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

/// A `docker build`. Its paths are the repository's.
pub struct Build {
    tags: Vec<String>,
    context: String,
    file: String,
    target: String,
}

impl Build {
    pub fn read(command: &str, folder: &str) -> Option<Self> {
        let rest = pattern!(r"^(?:sudo )?docker (?:buildx |image )?build (.*)").captures(command)?;
        let is_switch = pattern!(r"^(-q|--(quiet|load|pull|push|rm|force-rm|no-cache))$");
        let (mut words, mut options, mut context) = (shlex::split(&rest[1])?.into_iter(), Vec::new(), None);
        while let Some(word) = words.next() {
            match word.split_once('=') {
                _ if !word.starts_with('-') => context = Some(word),
                Some((flag, value)) => options.push((flag.to_owned(), value.to_owned())),
                None if is_switch.is_match(&word) => {}
                None => options.push((word, words.next()?)),
            }
        }
        let values = |flags: [&'static str; 2]| {
            options.iter().filter(move |(flag, _)| flags.contains(&&**flag)).map(|(_, value)| value.clone())
        };
        let near = |path: &str| from_folder(folder, path);
        let context = near(&context?);
        Some(Self {
            tags: values(["-t", "--tag"]).collect(),
            file: values(["-f", "--file"]).next().map_or(inside(&context, "Dockerfile"), |file| near(&file)),
            target: values(["--target"; 2]).next().unwrap_or_default(),
            context,
        })
    }

    pub fn makes(&self, image: &str) -> bool {
        self.tags.iter().any(|tag| tag.trim_end_matches(":latest") == image.trim_end_matches(":latest"))
    }

    /// The image, and the folder of its context.
    pub fn read_in(&self, survey: &Survey) -> (Image, String) {
        (read(survey.texts.get(&self.file).map_or("", String::as_str), &self.target), self.context.clone())
    }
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
        format!("/{}", beside("", &format!("{from}/{path}")))
    }
}
