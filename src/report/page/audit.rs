//! The middle of an audit's page: the findings, the speed, and each family's cost.

use maud::{Markup, html};

use super::paste::paste;
use super::plot::plot;
use super::{class, prose};
use crate::evidence::audit::{Family, Finding, Verdict};
use crate::receipt::Audit;
use crate::report::labels::audit::{self as labels, grouped, times};
use crate::text::{counted, pattern, printable, sha256};

const OPEN_CARDS: usize = 10;
/// Families that count against the change are always open.
const OPEN_PLOTS: usize = 4;
/// In shorter outcomes the eye finds the difference.
const SHORTEST_MARKED: usize = 24;

pub fn sections(audit: &Audit) -> Markup {
    let (cards, more_cards) = audit.findings.split_at(audit.findings.len().min(OPEN_CARDS));
    let costly = audit.families.iter().rposition(|family| family.severity != Verdict::Pass);
    let open_plots = costly.map_or(0, |last| last + 1).max(OPEN_PLOTS);
    let (plots, more_plots) = audit.families.split_at(audit.families.len().min(open_plots));
    let cards_of = |findings: &[Finding]| html! { @for finding in findings { (card(audit, finding)) } };
    let plots_of = |families: &[Family]| html! { div.plots { @for family in families { (figure(family)) } } };
    html! {
        @if !cards.is_empty() {
            section #findings {
                h2 { "Findings " span.count { (audit.findings.len()) } }
                (cards_of(cards))
                @if !more_cards.is_empty() {
                    details.more { summary { (counted(more_cards.len(), "more finding")) } (cards_of(more_cards)) }
                }
            }
        }
        (targets(audit))
        @if !plots.is_empty() {
            section #families {
                h2 { "Cost by input family " span.count { (audit.families.len()) } }
                p.muted {
                    "Head over base, the worst first. From " (times(audit.thresholds.review)) " a family is REVIEW, and from "
                    (times(audit.thresholds.block)) " BLOCK. Both axes are logarithmic."
                }
                (plots_of(plots))
                @if !more_plots.is_empty() {
                    details.more { summary { (more_plots.len()) " more, none against the change" } (plots_of(more_plots)) }
                }
            }
        }
    }
}

pub(super) fn badge(verdict: Verdict) -> Markup {
    html! { span.badge.(class(labels::tone(verdict))) { (verdict.name()) } }
}

fn anchor(family: &Family) -> String {
    format!("family-{:.12}", sha256(format!("{} {}", family.target, family.name)))
}

fn card(audit: &Audit, finding: &Finding) -> Markup {
    let [witness, base, head] = [&finding.witness, &finding.base, &finding.head].map(|text| printable(text));
    let family = audit.family_of(finding);
    html! {
        article.card.finding {
            div.row {
                h3 { (badge(finding.severity)) " " (prose(finding.class.title())) }
                small {
                    code { (printable(&finding.target)) }
                    @if let Some(family) = family { " · " a href={ "#" (anchor(family)) } { (labels::cost(family)) } }
                    @else if finding.count > 1 { " · " (grouped(finding.count.into())) " inputs differ in this way" }
                }
            }
            dl.row {
                dt { "Witness" } dd { code.value.id { (witness) } }
                dt { "Base" } dd { (outcome(&base, &head)) }
                dt { "Head" } dd { (outcome(&head, &base)) }
            }
            @if let Some(words) = &finding.explanation {
                div.row { span.muted { (labels::MODELS_WORDS) ": " } (prose(&printable(words))) }
            }
            @if !finding.test.is_empty() {
                details {
                    summary { "A test to paste " span.muted { "passes on base, fails on head" } }
                    (paste(&test_file(finding), &finding.test))
                }
            }
        }
    }
}

/// A Python test is named after its function, which no other finding shares.
fn test_file(finding: &Finding) -> String {
    let name = pattern!(r"(?m)^def (test_\w+)").captures(&finding.test).and_then(|found| found.get(1));
    let for_node = || format!("finding-{:.8}.test.mjs", sha256(&finding.test));
    name.map_or_else(for_node, |name| format!("{}.py", name.as_str()))
}

fn outcome(text: &str, other: &str) -> Markup {
    let [start, middle, end] = labels::split_at_difference(text, other);
    let is_marked = text.len() >= SHORTEST_MARKED && (1..=text.len() / 2).contains(&middle.len());
    html! { code.value { @if is_marked { (start) mark { (middle) } (end) } @else { (text) } } }
}

fn targets(audit: &Audit) -> Markup {
    html! {
        @if !audit.targets.is_empty() {
            section #targets {
                h2 { "Targets, and their speed on ordinary inputs" }
                div.card {
                    @for target in &audit.targets {
                        @let (claim, tone) = labels::claim(target.speed);
                        div.row.target {
                            p { (badge(target.verdict)) " " code.id { (printable(&target.name)) } " " span.muted { (labels::coverage(target)) } }
                            p { span.result.(class(tone)) { (claim) } ": " (labels::speed(target.speed)) }
                            @if !target.doubts.is_empty() { ul.notes { @for doubt in &target.doubts { li { (prose(doubt)) } } } }
                        }
                    }
                }
            }
        }
    }
}

fn figure(family: &Family) -> Markup {
    html! {
        figure.card id=(anchor(family)) {
            figcaption.row {
                code.value.id { (printable(&family.name)) }
                small { @if family.severity != Verdict::Pass { (badge(family.severity)) " " } (labels::cost(family)) }
            }
            div.row { (plot(family)) }
            details {
                summary { "The numbers" }
                table.numbers {
                    thead { tr { @for heading in ["n", "Base", "Head", "Ratio"] { th scope="col" { (heading) } } } }
                    tbody {
                        @for rung in &family.rungs {
                            tr {
                                th scope="row" { (grouped(rung.size.into())) }
                                td { (grouped(rung.base)) } td { (grouped(rung.head)) } td { (times(rung.ratio())) }
                            }
                        }
                    }
                }
            }
        }
    }
}

/// Rows for the list about the run.
pub fn about(audit: &Audit) -> Markup {
    html! {
        dt { "Seed" } dd { (audit.seed) }
        @if let Some(model) = &audit.model {
            dt { "Model" } dd { code { (printable(&model.name)) } ": " (labels::spending(model)) }
        }
        @if let Some(audit_image) = &audit.audit_image {
            dt { "Audit image" }
            dd {
                code { (audit_image.image) } @if audit_image.reused { ", from an earlier run" }
                br; "with base, head and the harness; content " code { (audit_image.content) }
            }
            dt { "CPU" }
            dd { code { (printable(&audit_image.architecture)) } ". Counts from another architecture cannot be compared with these." }
            dt { "Tools" } dd { (printable(&audit_image.runtime())) @if !audit_image.valgrind.is_empty() { ", Valgrind " (printable(&audit_image.valgrind)) } }
            dt { "Replay" } dd { code { "twinrun replay receipt.json" } " runs every finding again, from that image and seed." }
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::fault::Fault;
    use crate::receipt::{Receipt, Status, examples};
    use crate::report::page::{Visit, run_page, saved_page};

    #[test]
    fn a_repositorys_text_stays_text() {
        let page =
            run_page(&Visit::default(), &examples::audit_saying("\"></title></code><img src=x>\u{202E}"));
        let (_, main) = page.split_once("<main").unwrap();
        assert!(!page.contains("<img") && !main.contains('\u{202E}'), "{page}");
    }

    #[test]
    fn a_saved_page_links_only_into_itself() {
        for status in [Status::Finished, Status::Running] {
            let page = saved_page(&Receipt { status, ..examples::audit() });
            for link in page.split("<a href=\"").skip(1) {
                let (address, _) = link.split_once('"').unwrap();
                assert!(page.contains(&format!("id=\"{}\"", address.trim_start_matches('#'))), "{address}");
            }
            assert!(
                page.contains("<a href") && page.contains("default-src") && !page.contains("EventSource")
            );
        }
    }

    #[test]
    fn an_audit_that_failed_speaks_of_no_upgrade() {
        let error = Some(Fault::infrastructure("lost"));
        let page = run_page(
            &Visit::default(),
            &Receipt { status: Status::Failed, reason: None, error, ..examples::audit() },
        );
        assert!(page.contains("without a verdict. This says nothing about the change."));
    }
}
