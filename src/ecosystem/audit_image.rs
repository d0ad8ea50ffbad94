//! The image that audits start from: Python's, with valgrind and the audit harness.

use super::{Ecosystem, ImageFiles, Python, embedded, recipe_of};
use crate::fault::Fault;
use crate::sandbox::Images;
use crate::sandbox::recipe::Recipe;

const HARNESS: &[(&str, &str)] = &[
    embedded!("harness/audit/run"),
    embedded!("harness/audit/twinrun_audit/__init__.py"),
    embedded!("harness/audit/twinrun_audit/__main__.py"),
    embedded!("harness/audit/twinrun_audit/briefing.py"),
    embedded!("harness/audit/twinrun_audit/cards.py"),
    embedded!("harness/audit/twinrun_audit/cost.py"),
    embedded!("harness/audit/twinrun_audit/counting.py"),
    embedded!("harness/audit/twinrun_audit/differences.py"),
    embedded!("harness/audit/twinrun_audit/families.py"),
    embedded!("harness/audit/twinrun_audit/grammar.py"),
    embedded!("harness/audit/twinrun_audit/guessing.py"),
    embedded!("harness/audit/twinrun_audit/harvest.py"),
    embedded!("harness/audit/twinrun_audit/install.py"),
    embedded!("harness/audit/twinrun_audit/layout.py"),
    embedded!("harness/audit/twinrun_audit/observing.py"),
    embedded!("harness/audit/twinrun_audit/operators.py"),
    embedded!("harness/audit/twinrun_audit/picking.py"),
    embedded!("harness/audit/twinrun_audit/plan.py"),
    embedded!("harness/audit/twinrun_audit/probe.py"),
    embedded!("harness/audit/twinrun_audit/reach.py"),
    embedded!("harness/audit/twinrun_audit/samples.py"),
    embedded!("harness/audit/twinrun_audit/sdist.py"),
    embedded!("harness/audit/twinrun_audit/search.py"),
    embedded!("harness/audit/twinrun_audit/seeds.py"),
    embedded!("harness/audit/twinrun_audit/sequences.py"),
    embedded!("harness/audit/twinrun_audit/shrinking.py"),
    embedded!("harness/audit/twinrun_audit/side.py"),
    embedded!("harness/audit/twinrun_audit/signatures.py"),
    embedded!("harness/audit/twinrun_audit/subject.py"),
    embedded!("harness/audit/twinrun_audit/terms.py"),
    embedded!("harness/audit/twinrun_audit/vetting.py"),
    embedded!("harness/audit/twinrun_audit/worker.py"),
];

pub fn audit_recipe(images: Images) -> Result<Recipe, Fault> {
    let dockerfile = embedded!("audit.Dockerfile").1;
    let files = ImageFiles {
        dockerfile,
        host_programs: &["python3", "valgrind"],
        host_packages: "python3 python3-venv valgrind",
        harness: HARNESS,
    };
    recipe_of(&files, Python.image_files().harness, images)
}
