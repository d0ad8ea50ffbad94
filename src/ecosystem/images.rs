//! The images that steps start from: `dockerfiles/NAME.Dockerfile`, with the folders of `harness/` that it copies.

use include_dir::{Dir, DirEntry, include_dir};

use super::Ecosystem;
use crate::fault::Fault;
use crate::sandbox::Images;
use crate::sandbox::recipe::{ContextFile, HOST_BASE, Recipe};

static DOCKERFILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/dockerfiles");
static HARNESS: Dir = include_dir!("$CARGO_MANIFEST_DIR/harness");

/// What the host must have, for an image of its own toolchains.
pub struct HostNeeds {
    pub programs: &'static [&'static str],
    /// The Debian packages that bring those.
    pub packages: &'static str,
}

pub fn recipe(ecosystem: &dyn Ecosystem, images: Images) -> Result<Recipe, Fault> {
    recipe_of(ecosystem.name(), &ecosystem.host_needs(), images)
}

/// Python's, with valgrind and the audit's harness.
pub fn audit_recipe(images: Images) -> Result<Recipe, Fault> {
    let needs = HostNeeds { programs: &["python3", "valgrind"], packages: "python3 python3-venv valgrind" };
    recipe_of("audit", &needs, images)
}

/// That of npm projects, which has the audit's harness too. With no valgrind, cost is not measured.
pub fn javascript_audit_recipe(images: Images) -> Result<Recipe, Fault> {
    let needs = HostNeeds { programs: &["node", "npm", "python3"], packages: "nodejs npm python3 valgrind" };
    recipe_of("npm", &needs, images)
}

fn recipe_of(name: &str, needs: &HostNeeds, images: Images) -> Result<Recipe, Fault> {
    let dockerfile = DOCKERFILES.get_file(format!("{name}.Dockerfile")).and_then(|file| file.contents_utf8());
    let dockerfile =
        dockerfile.ok_or_else(|| Fault::infrastructure(format!("`{name}` has no Dockerfile")))?;
    match images {
        Images::Host => Recipe::parse(&on_host(dockerfile, needs), &files_in(&HARNESS)),
        Images::Dockerfiles => Recipe::parse(dockerfile, &files_in(&HARNESS)),
    }
}

/// What a tool left in a checkout must not change an image's tag.
fn files_in(folder: &'static Dir) -> Vec<ContextFile> {
    let is_own = |entry: &&DirEntry| {
        let name = entry.path().file_name().unwrap_or_default().to_string_lossy();
        !name.starts_with('.') && name != "__pycache__"
    };
    let files = |entry: &'static DirEntry| match entry {
        DirEntry::Dir(inner) => files_in(inner),
        DirEntry::File(file) => Vec::from_iter(file.path().to_str().zip(file.contents_utf8())),
    };
    folder.entries().iter().filter(is_own).flat_map(files).collect()
}

/// A Dockerfile installs its toolchain and then copies the harness. The host's toolchains replace the first part.
fn on_host(dockerfile: &str, needs: &HostNeeds) -> String {
    let require = |program| {
        let cure = format!("On Debian or Ubuntu: sudo apt-get install {}", needs.packages);
        format!("RUN command -v {program} || {{ echo '{program} must be on the PATH. {cure}'; exit 1; }}\n")
    };
    let requirements: String = needs.programs.iter().map(require).collect();
    let harness = dockerfile.split_once("\nCOPY ").map_or("", |(_, rest)| rest);
    format!("FROM {HOST_BASE}\n{requirements}COPY {harness}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_ecosystem_has_its_scripts_and_its_container() {
        let (files, deployment) = (files_in(&HARNESS), include_str!("../../wrangler.toml"));
        for ecosystem in super::super::ALL {
            let name = ecosystem.name();
            for script in ["environment.sh", "instrument.sh", "packages.sh"] {
                assert!(files.iter().any(|(path, _)| *path == format!("{name}/{script}")), "{name}/{script}");
            }
            assert!(
                deployment.contains(&format!("\n{name} = {{ dockerfile = \"dockerfiles/{name}.Dockerfile\""))
            );
            assert!(recipe(ecosystem, Images::Dockerfiles).unwrap().script.contains(&format!("/{name}/.")));
        }
    }
}
