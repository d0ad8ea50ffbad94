//! A comparison of runs, as a file to keep.

use maud::{Markup, html};

use super::{Home, class, document_at, prose};
use crate::report::comparison::{Comparison, Pair, Run};
use crate::report::labels::audit::cost;
use crate::text::printable;

pub fn comparison_page(comparison: &Comparison) -> String {
    let (headline, tone) = comparison.headline();
    let content = html! {
        main {
            header {
                p.subject { strong { "A" } " " (value(&comparison.a)) " against " strong { "B" } " " (value(&comparison.b)) }
                div.verdict.(class(tone)) { h1 { (headline) } p.reason { (comparison.summary()) } }
            }
            @if comparison.totals.unpaired > 0 {
                section #unpaired {
                    h2 { "Unpaired " span.count { (comparison.totals.unpaired) } }
                    div.card {
                        @for (set, run) in comparison.unpaired() {
                            div.row.entry { span { "Only in " (set) ": " (value(&run.file)) small { (printable(&run.title)) } } (verdict(run)) }
                        }
                    }
                }
            }
            @for pair in &comparison.pairs { (section(pair)) }
        }
    };
    document_at(Home::File, headline, content)
}

fn value(text: &str) -> Markup {
    html! { code.exact { (printable(text)) } }
}

fn verdict(run: &Run) -> Markup {
    let (headline, tone) = &run.headline;
    html! { span.result.(class(*tone)) { (headline) } }
}

fn section(pair: &Pair) -> Markup {
    let (headline, tone) = pair.headline();
    let row = |heading: &str, cell: fn(&Run) -> Markup| {
        html! { tr { th scope="row" { (heading) } td { (cell(&pair.a)) } td { (cell(&pair.b)) } } }
    };
    html! {
        section.pair {
            h2 { span.result.(class(tone)) { (headline) } " · " (printable(&pair.a.title)) }
            div.card {
                div.row { @for sentence in pair.sentences() { div { (printable(&sentence)) } } }
                @for difference in &pair.differences {
                    @let [a, b] = difference.outcomes();
                    dl.row {
                        dt { "Differs" } dd { (prose(&difference.finding)) ": " (value(&difference.subject)) }
                        dt { "A" } dd { (value(&a)) }
                        dt { "B" } dd { (value(&b)) }
                    }
                }
                table {
                    thead { tr { td {} th scope="col" { "A" } th scope="col" { "B" } } }
                    tbody {
                        (row("Verdict", |run| html! { (verdict(run)) @if let Some(error) = &run.error { small { (printable(error)) } } }))
                        @if pair.a.worst_family.is_some() || pair.b.worst_family.is_some() {
                            (row("Worst family", |run| html! { @if let Some(family) = &run.worst_family { (value(&family.name)) small { (cost(family)) } } }))
                        }
                        (row("Backend", |run| html! { (printable(&run.place())) }))
                        (row("Image", |run| value(&run.images.join("\n"))))
                        (row("Cost", |run| html! { (run.cost()) }))
                        (row("File", |run| value(&run.file)))
                    }
                }
                @if pair.gaps().next().is_some() {
                    details {
                        summary { "Families whose counts differ " span.count { (pair.gaps().count()) } }
                        @for family in pair.gaps() { p.row { (value(&family.name)) small { (family.describe()) } } }
                    }
                }
            }
        }
    }
}
