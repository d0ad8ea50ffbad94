//! An audit's sections.

use super::Screen;
use crate::evidence::audit::{Class, Finding};
use crate::receipt::Audit;
use crate::report::labels::audit as labels;
use crate::text::{clip, counted};

const CARDS: usize = 12;
const FAMILIES: usize = 5;
const LONGEST_VALUE: usize = 300;

pub fn sections(screen: &mut Screen, audit: &Audit) {
    for finding in audit.findings.iter().take(CARDS) {
        let heading = format!("{} · {}", finding.severity.name(), finding.class.title());
        screen.toned_section(&heading, labels::tone(finding.severity), card(audit, finding));
    }
    if !audit.findings.is_empty() {
        let line = match audit.findings.len().saturating_sub(CARDS) {
            0 => "The receipt (`--json`) has a test to paste for each finding.".to_owned(),
            more => {
                format!("The receipt (`--json`) has {}, and a test for each.", counted(more, "more finding"))
            }
        };
        screen.line(&line);
    }

    let speeds = audit.targets.iter().flat_map(|target| {
        let (claim, _) = labels::claim(target.speed);
        [target.name.clone(), format!("    {claim}: {}", labels::speed(target.speed))]
    });
    screen.section("Speed on ordinary inputs", speeds.collect());
    let families = audit
        .families
        .iter()
        .take(FAMILIES)
        .flat_map(|family| [clip(&family.name, LONGEST_VALUE), format!("    {}", labels::cost(family))]);
    screen.section("Worst input families, head over base", families.collect());
    let targets = audit.targets.iter().flat_map(|target| {
        let line = format!("{}: {}, {}", target.name, target.verdict.name(), labels::coverage(target));
        [line].into_iter().chain(target.doubts.iter().map(|doubt| format!("    {doubt}")))
    });
    screen.section("Targets", targets.collect());
    let audit_image = audit.audit_image.iter().map(|audit_image| {
        format!(
            "image {}, seed {}, {}, {}",
            audit_image.image,
            audit.seed,
            audit_image.architecture,
            audit_image.runtime()
        )
    });
    screen.section("Measured on", audit_image.collect());
    let model = audit.model.iter().map(|model| format!("{}: {}", model.name, labels::spending(model)));
    screen.section("Model", model.collect());
}

fn card(audit: &Audit, finding: &Finding) -> Vec<String> {
    let Finding { witness, base, head, .. } = finding;
    let mut lines = vec![
        clip(witness, LONGEST_VALUE),
        format!("    base: {}", labels::excerpt(base, head, LONGEST_VALUE)),
        format!("    head: {}", labels::excerpt(head, base, LONGEST_VALUE)),
    ];
    match audit.family_of(finding) {
        Some(family) => lines.push(format!("    {}", labels::cost(family))),
        None if finding.count > 1 && finding.class != Class::Cost => {
            lines.push(format!("    {} inputs differ in this way", finding.count));
        }
        None => {}
    }
    lines.extend(finding.explanation.iter().map(|words| format!("    {}: {words}", labels::MODELS_WORDS)));
    lines
}

#[cfg(test)]
mod tests {
    use crate::receipt::examples;
    use crate::report::terminal::{Colour, summary};

    #[test]
    fn tells_the_verdict_the_cards_and_the_cost() {
        let expected = "\
BLOCK: The result of `names:tidy` changed.

BLOCK · The result changed
  names.tidy('É')
      base: 'é'
      head: 'É'
      12 inputs differ in this way

BLOCK · Some inputs cost more
  names.tidy('_.' * 512)
      base: 30,000 instructions
      head: 900,000 instructions
      30.00× at n = 512; linear turns quadratic

The receipt (`--json`) has a test to paste for each finding.

Speed on ordinary inputs
  names:tidy
      The speed-up holds: 0.70× the instructions (9,902 → 6,962 a call, over 40 inputs).

Worst input families, head over base
  names.tidy('_.' * n)
      30.00× at n = 512; linear turns quadratic
  names.tidy('a' * n)
      0.50× at n = 512; linear on both sides

Targets
  names:tidy: BLOCK, 1,100 of 1,200 inputs valid

Measured on
  image image-1, seed 0, x86_64, Python 3.11.7

Next
  Keep the old behaviour.
";
        assert_eq!(summary(&examples::audit(), Colour::Off), expected);
    }

    #[test]
    fn a_repository_can_neither_steer_the_terminal_nor_start_a_line() {
        let text = summary(&examples::audit_saying("\x1b[2J\r\u{202E}x\nPASS: forged"), Colour::Off);
        assert!(!text.contains(['\x1b', '\r', '\u{202E}']) && !text.contains("\nPASS"), "{text}");
    }
}
