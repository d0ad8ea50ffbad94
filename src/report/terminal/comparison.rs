//! A comparison of runs.

use super::{Colour, DETAILS_PER_KIND, Screen};
use crate::report::comparison::{Comparison, Pair, Run};
use crate::report::labels::audit::cost;
use crate::text::clip;

const GAPS: usize = 3;
const LONGEST_VALUE: usize = 300;

pub fn comparison(comparison: &Comparison, colour: Colour) -> String {
    let (headline, tone) = comparison.headline();
    let mut screen = Screen::new(headline, tone, &comparison.summary(), colour);
    screen.section("Compared", vec![format!("A  {}", comparison.a), format!("B  {}", comparison.b)]);
    for pair in &comparison.pairs {
        let (headline, tone) = pair.headline();
        screen.toned_section(&format!("{headline} · {}", pair.a.title), tone, lines(pair));
    }
    let unpaired = comparison
        .unpaired()
        .map(|(set, run)| format!("{set}  {}: {}, {}", run.file, run.headline.0, run.title));
    screen.section("Unpaired", unpaired.collect());
    screen.text
}

fn lines(pair: &Pair) -> Vec<String> {
    let mut lines = pair.sentences();
    for difference in pair.differences.iter().take(DETAILS_PER_KIND) {
        let [a, b] = difference.outcomes();
        lines.push(format!("{}: {}", difference.finding, clip(&difference.subject, LONGEST_VALUE)));
        lines.extend([format!("    A: {a}"), format!("    B: {b}")]);
    }
    lines.extend((pair.differences.len() > DETAILS_PER_KIND).then(|| "… and more, with `--json`".to_owned()));
    for family in pair.gaps().take(GAPS) {
        lines.extend([clip(&family.name, LONGEST_VALUE), format!("    {}", family.describe())]);
    }
    lines.extend(run_lines("A", &pair.a).chain(run_lines("B", &pair.b)));
    lines
}

fn run_lines(set: &str, run: &Run) -> impl Iterator<Item = String> {
    let worst = run.worst_family.as_ref();
    let lines = [
        Some(format!("{set}  {}: {}; {}", run.file, run.place(), run.cost())),
        run.error.as_ref().map(|error| format!("    error: {}", clip(error, LONGEST_VALUE))),
        (!run.images.is_empty()).then(|| format!("    image: {}", run.images.join(", "))),
        worst.map(|family| format!("    worst: {}, {}", clip(&family.name, LONGEST_VALUE), cost(family))),
    ];
    lines.into_iter().flatten()
}
